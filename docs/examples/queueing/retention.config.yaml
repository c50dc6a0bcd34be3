# Try it with gates.yaml and execution-time.yaml.
apiVersion: config.kueue.x-k8s.io/v1beta2
kind: Configuration
objectRetentionPolicies:
  workloads: {afterFinished: 2s, afterDeactivatedByKueue: 2s}
