# Needs the Prometheus Operator's CRDs. Without them, apply service.yaml alone.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - service.yaml
  - service-monitor.yaml
  - ../chart/monitoring
