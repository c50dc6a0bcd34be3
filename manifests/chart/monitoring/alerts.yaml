# Without the Prometheus Operator, `spec` is a rule file.
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: mkhub
spec:
  groups:
    - name: mkhub
      rules:
        - alert: MkhubNoLeader
          expr: absent(mkhub_build_info{replica_role!="follower"})
          for: 5m
          labels: {severity: critical}
          annotations:
            summary: No mkhub replica leads, or the leader cannot be scraped.
        - alert: MkhubOutOfSync
          expr: min by (job, instance) (mkhub_synced) == 0
          for: 5m
          labels: {severity: critical}
          annotations:
            summary: "{{ $labels.instance }} has no current view of its own cluster, and decides nothing."
        - alert: MkhubRequestsFailing
          expr: |
            sum by (job) (rate(mkhub_local_requests_total{result=~"failed|refused"}[10m]))
              / sum by (job) (rate(mkhub_local_requests_total[10m])) > 0.1
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: Over a tenth of mkhub's requests to its own cluster fail or are refused; its log names them.
    - name: mkhub-workers
      rules:
        - alert: MkhubWorkerDown
          expr: max by (job, cluster) (mkhub_worker_up) == 0
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: "Worker {{ $labels.cluster }} takes no jobs; its MultiKueueCluster's Active condition says why."
        - alert: MkhubAllWorkersDown
          expr: max by (job) (mkhub_worker_up) == 0
          for: 2m
          labels: {severity: critical}
          annotations:
            summary: No worker takes jobs.
        - alert: MkhubJobsWaitForWorker
          expr: max by (job, cluster) (mkhub_worker_awaiting_workloads) > 0
          for: 15m
          labels: {severity: critical}
          annotations:
            summary: "Jobs wait for worker {{ $labels.cluster }}, where the hub cannot see them."
            description: >-
              `mkhub status` says which, why and since when. Mend that or, once nothing runs there, release
              them with `mkhub drain {{ $labels.cluster }} --out-of-service`.
        - alert: MkhubUnaccountedCopies
          expr: max by (job, cluster) (mkhub_worker_unaccounted_copies) > 0
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: "Worker {{ $labels.cluster }} runs copies that the manager has no record of."
            description: >-
              `mkhub status` lists them. Let them end, or remove them with
              `mkhub discard {{ $labels.cluster }} NAMESPACE/NAME`.
        - alert: MkhubJobsFailedOver
          expr: sum by (job, cluster) (increase(mkhub_failovers_total[15m])) > 0
          labels: {severity: warning}
          annotations:
            summary: "Worker {{ $labels.cluster }} was lost with jobs on it, which may still be running there."
        - alert: MkhubWorkerRequestsFailing
          expr: |
            sum by (job, cluster) (rate(mkhub_worker_requests_total{result=~"failed|refused"}[10m]))
              / sum by (job, cluster) (rate(mkhub_worker_requests_total[10m])) > 0.1
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: "Over a tenth of the requests to worker {{ $labels.cluster }} fail or are refused."
        - alert: MkhubWorkerSlow
          expr: |
            histogram_quantile(0.9,
              sum by (job, cluster, le) (rate(mkhub_worker_request_duration_seconds_bucket[10m]))) > 2.5
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: "Over a tenth of the requests to worker {{ $labels.cluster }} take more than 2.5 s."
    - name: mkhub-queues
      rules:
        - alert: MkhubClusterQueueInactive
          expr: |
            max by (job, cluster_queue) (kueue_cluster_queue_status{status="pending", replica_role!="follower"}) == 1
              and sum by (job, cluster_queue) (kueue_pending_workloads{replica_role!="follower"}) > 0
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: "Jobs wait in the inactive ClusterQueue {{ $labels.cluster_queue }}; its Active condition says why."
        - alert: MkhubClusterQueueStalled
          expr: |
            (sum by (job, cluster_queue) (kueue_reserving_active_workloads{replica_role!="follower"}) > 0
                or sum by (job, cluster_queue) (mkhub_pending_workloads_without_worker{replica_role!="follower"}) > 0)
              and sum by (job, cluster_queue) (kueue_admitted_active_workloads{replica_role!="follower"}) == 0
              unless sum by (job, cluster_queue) (increase(kueue_admitted_workloads_total[30m])) > 0
          for: 30m
          labels: {severity: warning}
          annotations:
            summary: "{{ $labels.cluster_queue }} has quota for its jobs, but no worker or check admits any."
