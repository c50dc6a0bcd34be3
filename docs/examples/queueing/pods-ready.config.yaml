# For pods-ready.yaml. The times are short so that there is something to watch.
apiVersion: config.kueue.x-k8s.io/v1beta2
kind: Configuration
waitForPodsReady:
  timeout: 2s
  requeuingStrategy: {backoffLimitCount: 1, backoffBaseSeconds: 1}
