apiVersion: v1
kind: Service
metadata:
  name: mkhub-metrics
  namespace: kueue-system
  labels: {app.kubernetes.io/name: mkhub, app.kubernetes.io/component: metrics}
spec:
  # Each replica has its own counters, so scrape the endpoints and not one shared address.
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: mkhub}
  ports:
    - {name: https, port: 8443, targetPort: metrics}
---
# Bind it to the scraper's ServiceAccount with a ClusterRoleBinding.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: mkhub-metrics-reader
rules:
  - nonResourceURLs: [/metrics]
    verbs: [get]
