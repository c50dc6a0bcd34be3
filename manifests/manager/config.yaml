# The keys are in docs/configuration.md.
apiVersion: config.kueue.x-k8s.io/v1beta2
kind: Configuration
internalCertManagement:
  webhookServiceName: mkhub-webhook
  webhookSecretName: mkhub-webhook-cert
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
