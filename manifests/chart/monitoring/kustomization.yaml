# These files are here because Helm reads nothing outside the chart. Install ../../monitoring.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: kueue-system
resources:
  - alerts.yaml
configMapGenerator:
  - name: mkhub-dashboard
    files: [mkhub.json=dashboard.json]
    options:
      disableNameSuffixHash: true
      labels: {grafana_dashboard: "1"}
