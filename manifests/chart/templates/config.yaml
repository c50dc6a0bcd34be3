apiVersion: v1
kind: ConfigMap
metadata:
  name: mkhub-config
  namespace: {{ .Release.Namespace }}
data:
  config.yaml: |
    {{- include "mkhub.config" . | nindent 4 }}
