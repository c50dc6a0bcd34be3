apiVersion: apps/v1
kind: Deployment
metadata:
  name: mkhub
  namespace: {{ .Release.Namespace }}
spec:
  replicas: {{ .Values.replicas }}
  # No Job can be created while no replica serves the webhook.
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels: {app.kubernetes.io/name: mkhub}
  template:
    metadata:
      labels: {app.kubernetes.io/name: mkhub}
      annotations:
        # mkhub reads its configuration once, so a change must replace the pods.
        mkhub.dev/config-hash: {{ include "mkhub.config" . | sha256sum | quote }}
    spec:
      serviceAccountName: mkhub
      {{- range $key := list "imagePullSecrets" "nodeSelector" "priorityClassName" "tolerations" }}
      {{- with get $.Values $key }}
      {{ $key }}: {{ toJson . }}
      {{- end }}
      {{- end }}
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: mkhub}
      containers:
        - name: mkhub
          image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
          {{- with .Values.extraArgs }}
          args: {{ prepend . "run" | toJson }}
          {{- end }}
          ports:
            - {name: health, containerPort: 8081}
            - {name: metrics, containerPort: 8443}
            - {name: webhook, containerPort: 9443}
          readinessProbe:
            httpGet: {path: /readyz, port: health}
            periodSeconds: 2
            timeoutSeconds: 3
          livenessProbe:
            httpGet: {path: /healthz, port: health}
            periodSeconds: 20
            timeoutSeconds: 5
          # Keeps answering until the Service has stopped sending requests here.
          lifecycle:
            preStop:
              sleep: {seconds: 5}
          resources: {{ toJson .Values.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - {name: config, mountPath: /etc/mkhub, readOnly: true}
      volumes:
        - name: config
          configMap: {name: mkhub-config}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: mkhub
  namespace: {{ .Release.Namespace }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: mkhub}
