# Apart from the rest, because deleting these deletes users' queues, Workloads and credentials.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - namespace.yaml
  - ../chart/crds
