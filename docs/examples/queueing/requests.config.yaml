# For requests.yaml.
apiVersion: config.kueue.x-k8s.io/v1beta2
kind: Configuration
resources:
  excludeResourcePrefixes: [ephemeral-storage]
  transformations:
    - {input: example.com/license, strategy: Replace, outputs: {cpu: "1"}}
