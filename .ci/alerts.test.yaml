# For `promtool test rules`. check_monitoring.py writes the rule file, without the annotations.
rule_files: [rules.json]
evaluation_interval: 1m
tests:
  - name: a healthy fleet raises nothing, whatever a standby shows
    interval: 1m
    input_series:
      - {series: 'mkhub_build_info{replica_role="leader"}', values: 1x60}
      - {series: 'mkhub_synced{instance="x"}', values: 0 0 1x58}
      - {series: 'mkhub_worker_up{cluster="a"}', values: 1x10 0 1x48}
      - {series: 'mkhub_failovers_total{cluster="a"}', values: 3x60}
      - {series: 'mkhub_worker_awaiting_workloads{cluster="a"}', values: 0x10 4x10 0x38}
      - {series: 'mkhub_worker_unaccounted_copies{cluster="a"}', values: 0x10 1x10 0x38}
      - {series: 'mkhub_local_requests_total{result="conflict"}', values: 0+60x60}
      - {series: 'mkhub_worker_requests_total{cluster="a", result="success"}', values: 0+60x60}
      - {series: 'mkhub_worker_requests_total{cluster="a", result="failed"}', values: 0+1x60}
      - {series: 'mkhub_worker_request_duration_seconds_bucket{cluster="a", le="1"}', values: 0+60x60}
      - {series: 'mkhub_worker_request_duration_seconds_bucket{cluster="a", le="+Inf"}', values: 0+61x60}
      - {series: 'kueue_cluster_queue_status{cluster_queue="empty", status="pending"}', values: 1x60}
      - {series: 'kueue_pending_workloads{cluster_queue="empty"}', values: 0x60}
      - {series: 'kueue_pending_workloads{cluster_queue="empty", replica_role="follower"}', values: 1x60}
      # Its jobs are so short that no scrape catches one admitted.
      - {series: 'kueue_reserving_active_workloads{cluster_queue="brisk"}', values: 1x60}
      - {series: 'kueue_admitted_active_workloads{cluster_queue="brisk"}', values: 0x60}
      - {series: 'kueue_admitted_workloads_total{cluster_queue="brisk"}', values: 0+5x60}
      # A full fleet has a backlog.
      - {series: 'mkhub_pending_workloads_without_worker{cluster_queue="full"}', values: 9x60}
      - {series: 'kueue_admitted_active_workloads{cluster_queue="full"}', values: 4x60}
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS{alertstate="firing"}[1h])', eval_time: 60m, exp_samples: []}

  - name: replicas
    interval: 1m
    input_series:
      - {series: 'mkhub_build_info{replica_role="follower"}', values: 1x30}
      - {series: 'mkhub_synced{instance="x"}', values: 0x30}
      - {series: 'mkhub_local_requests_total{result="refused"}', values: 0+20x30}
      - {series: 'mkhub_local_requests_total{result="success"}', values: 0+80x30}
    alert_rule_test:
      - {alertname: MkhubNoLeader, eval_time: 4m, exp_alerts: []}
      - {alertname: MkhubNoLeader, eval_time: 6m, exp_alerts: [exp_labels: {severity: critical}]}
      - {alertname: MkhubOutOfSync, eval_time: 6m, exp_alerts: [exp_labels: {severity: critical, instance: x}]}
      - {alertname: MkhubRequestsFailing, eval_time: 20m, exp_alerts: [exp_labels: {severity: warning}]}

  - name: workers
    interval: 1m
    input_series:
      - {series: 'mkhub_worker_up{cluster="a"}', values: 0x40}
      - {series: 'mkhub_worker_up{cluster="b"}', values: 1x20 0x19}
      - {series: 'mkhub_failovers_total{cluster="a"}', values: 0x14 1x25}
      - {series: 'mkhub_worker_awaiting_workloads{cluster="a"}', values: 2x30 0x9}
      - {series: 'mkhub_worker_awaiting_workloads{cluster="b"}', values: 0x40}
      - {series: 'mkhub_worker_unaccounted_copies{cluster="a"}', values: 0x40}
      - {series: 'mkhub_worker_unaccounted_copies{cluster="b"}', values: 1x40}
      - {series: 'mkhub_worker_requests_total{cluster="b", result="failed"}', values: 0+20x40}
      - {series: 'mkhub_worker_requests_total{cluster="b", result="success"}', values: 0+80x40}
      - {series: 'mkhub_worker_request_duration_seconds_bucket{cluster="b", le="2.5"}', values: 0+80x40}
      - {series: 'mkhub_worker_request_duration_seconds_bucket{cluster="b", le="5"}', values: 0+100x40}
      - {series: 'mkhub_worker_request_duration_seconds_bucket{cluster="b", le="+Inf"}', values: 0+100x40}
    alert_rule_test:
      - {alertname: MkhubWorkerDown, eval_time: 6m, exp_alerts: [exp_labels: {severity: warning, cluster: a}]}
      - {alertname: MkhubAllWorkersDown, eval_time: 20m, exp_alerts: []}
      - {alertname: MkhubAllWorkersDown, eval_time: 24m, exp_alerts: [exp_labels: {severity: critical}]}
      - {alertname: MkhubJobsWaitForWorker, eval_time: 16m, exp_alerts: [exp_labels: {severity: critical, cluster: a}]}
      - {alertname: MkhubJobsWaitForWorker, eval_time: 32m, exp_alerts: []}
      - {alertname: MkhubUnaccountedCopies, eval_time: 16m, exp_alerts: [exp_labels: {severity: warning, cluster: b}]}
      - {alertname: MkhubJobsFailedOver, eval_time: 16m, exp_alerts: [exp_labels: {severity: warning, cluster: a}]}
      - {alertname: MkhubJobsFailedOver, eval_time: 35m, exp_alerts: []}
      - {alertname: MkhubWorkerRequestsFailing, eval_time: 20m, exp_alerts: [exp_labels: {severity: warning, cluster: b}]}
      - {alertname: MkhubWorkerSlow, eval_time: 20m, exp_alerts: [exp_labels: {severity: warning, cluster: b}]}

  - name: queues
    interval: 1m
    input_series:
      - {series: 'kueue_cluster_queue_status{cluster_queue="broken", status="pending"}', values: 1x40}
      - {series: 'kueue_pending_workloads{cluster_queue="broken", status="inadmissible"}', values: 2x40}
      - {series: 'kueue_reserving_active_workloads{cluster_queue="stuck"}', values: 1x40}
      - {series: 'kueue_admitted_active_workloads{cluster_queue="stuck"}', values: 0x40}
      - {series: 'mkhub_pending_workloads_without_worker{cluster_queue="unserved"}', values: 3x40}
      - {series: 'kueue_admitted_active_workloads{cluster_queue="unserved"}', values: 0x40}
    alert_rule_test:
      - {alertname: MkhubClusterQueueInactive, eval_time: 16m, exp_alerts: [exp_labels: {severity: warning, cluster_queue: broken}]}
      - alertname: MkhubClusterQueueStalled
        eval_time: 31m
        exp_alerts:
          - exp_labels: {severity: warning, cluster_queue: stuck}
          - exp_labels: {severity: warning, cluster_queue: unserved}

  - name: the queries of docs/metrics.md give GPU-hours by team, and the share that was lost
    interval: 1d
    input_series:
      - {series: 'mkhub_resource_seconds_total{workload_namespace="a", cluster_queue="q", resource="nvidia.com/gpu", cluster="x"}', values: 0+518400x30}
      - {series: 'mkhub_resource_seconds_total{workload_namespace="a", cluster_queue="q", resource="nvidia.com/gpu", cluster="y"}', values: 0+86400x30}
      - {series: 'mkhub_resource_seconds_total{workload_namespace="b", cluster_queue="q", resource="nvidia.com/gpu", cluster="x"}', values: 0+86400x30}
      - {series: 'mkhub_resource_seconds_total{workload_namespace="b", cluster_queue="q", resource="cpu", cluster="x"}', values: 0+864000x30}
      - {series: 'mkhub_evicted_resource_seconds_total{cluster_queue="q", resource="nvidia.com/gpu", reason="Preempted"}', values: 0+172800x30}
    promql_expr_test:
      - expr: sum by (workload_namespace) (increase(mkhub_resource_seconds_total{resource="nvidia.com/gpu"}[30d])) / 3600
        eval_time: 30d
        exp_samples:
          - {labels: '{workload_namespace="a"}', value: 5040}
          - {labels: '{workload_namespace="b"}', value: 720}
      - expr: sum by (cluster_queue) (increase(mkhub_evicted_resource_seconds_total{resource="nvidia.com/gpu"}[7d])) / sum by (cluster_queue) (increase(mkhub_resource_seconds_total{resource="nvidia.com/gpu"}[7d]))
        eval_time: 30d
        exp_samples:
          - {labels: '{cluster_queue="q"}', value: 0.25}
