# The keys are in docs/configuration.md.
apiVersion: config.kueue.x-k8s.io/v1beta2
kind: Configuration
internalCertManagement:
  webhookServiceName: mkhub-webhook
  webhookSecretName: mkhub-webhook-cert
featureGates:
  # A worker may read no kubeconfig.
  MultiKueue: false
