apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: mkhub
  namespace: kueue-system
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: mkhub, app.kubernetes.io/component: metrics}
  endpoints:
    - port: https
      scheme: https
      bearerTokenFile: /var/run/secrets/kubernetes.io/serviceaccount/token
      # Each replica signs its own certificate.
      tlsConfig: {insecureSkipVerify: true}
