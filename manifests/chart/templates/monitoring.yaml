{{- if or .Values.metricsService .Values.monitoring }}
apiVersion: v1
kind: Service
metadata:
  name: mkhub-metrics
  namespace: {{ .Release.Namespace }}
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
{{- end }}
{{- if .Values.monitoring }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: mkhub
  namespace: {{ .Release.Namespace }}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: mkhub, app.kubernetes.io/component: metrics}
  endpoints:
    - port: https
      scheme: https
      bearerTokenFile: /var/run/secrets/kubernetes.io/serviceaccount/token
      # Each replica signs its own certificate.
      tlsConfig: {insecureSkipVerify: true}
---
{{- $alerts := .Files.Get "monitoring/alerts.yaml" | fromYaml }}
{{- $_ := set $alerts.metadata "namespace" .Release.Namespace }}
{{ toYaml $alerts }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: mkhub-dashboard
  namespace: {{ .Release.Namespace }}
  labels: {grafana_dashboard: "1"}
data:
  mkhub.json: {{ .Files.Get "monitoring/dashboard.json" | quote }}
{{- end }}
