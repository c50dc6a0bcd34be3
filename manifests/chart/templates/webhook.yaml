# mkhub registers the webhook configurations itself. The names differ from stock Kueue's, whose objects can stay.
apiVersion: v1
kind: Service
metadata:
  name: mkhub-webhook
  namespace: {{ .Release.Namespace }}
spec:
  selector: {app.kubernetes.io/name: mkhub}
  ports:
    - {name: webhook, port: 443, targetPort: webhook}
---
# Empty, for mkhub to fill: the right to create a Secret cannot be confined to one name.
apiVersion: v1
kind: Secret
metadata:
  name: mkhub-webhook-cert
  namespace: {{ .Release.Namespace }}
