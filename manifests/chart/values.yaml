# manager or worker. A worker has the gate MultiKueue off, and may read no Secret but its certificate's.
role: manager
# On a worker that is registered by hand: an account for the manager. `mkhub join` makes its own.
hubAccount: false

image:
  # Where you pushed the image.
  repository: mkhub
  # The chart's appVersion, if empty.
  tag: ""
imagePullSecrets: []

replicas: 2
resources:
  requests: {cpu: 100m, memory: 128Mi}
nodeSelector: {}
tolerations: []
priorityClassName: ""

# Further flags of `mkhub run`, such as --best-fit-tie-break=emptiest.
extraArgs: []

# The Service mkhub-metrics, and the role that may read it.
metricsService: false
# Those, and a ServiceMonitor, alert rules and a dashboard. Needs the Prometheus Operator's CRDs.
monitoring: false

# Kueue's Configuration, as in docs/configuration.md. The chart fixes the namespaces, ports and certificate.
config:
  integrations:
    frameworks:
      - batch/job
      - jobset.x-k8s.io/jobset
      - kubeflow.org/jaxjob
      - kubeflow.org/mpijob
      - kubeflow.org/paddlejob
      - kubeflow.org/pytorchjob
      - kubeflow.org/tfjob
      - kubeflow.org/xgboostjob
      - trainer.kubeflow.org/trainjob
      - ray.io/raycluster
      - ray.io/rayjob
      - ray.io/rayservice
      - workload.codeflare.dev/appwrapper
      # With any of these, new Pods depend on mkhub's webhook.
      # - pod
      # - deployment
      # - statefulset
      # - leaderworkerset.x-k8s.io/leaderworkerset
