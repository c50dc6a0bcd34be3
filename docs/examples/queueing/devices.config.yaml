# For devices.yaml and pod-group.yaml.
apiVersion: config.kueue.x-k8s.io/v1beta2
kind: Configuration
resources:
  deviceClassMappings:
    - {name: example.com/gpus, deviceClassNames: [gpu.example.com]}
