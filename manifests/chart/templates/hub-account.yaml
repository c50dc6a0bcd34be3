{{- if .Values.hubAccount }}
# What a manager's hub may do on a worker.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: mkhub-hub
  namespace: {{ .Release.Namespace }}
automountServiceAccountToken: false
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: mkhub-hub-read
rules:
  - apiGroups: [kueue.x-k8s.io]
    resources: [clusterqueues, localqueues, workloads]
    verbs: [get, list, watch]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: mkhub-hub-read
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: mkhub-hub-read}
subjects:
  - kind: ServiceAccount
    name: mkhub-hub
    namespace: {{ .Release.Namespace }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: mkhub-hub-dispatch
rules:
  - apiGroups: [kueue.x-k8s.io]
    resources: [workloads]
    verbs: [create, patch, delete]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [create, delete]
  # Stock Kueue needs these two besides, should it take the manager back.
  - apiGroups: [kueue.x-k8s.io]
    resources: [workloads]
    verbs: [update]
  - apiGroups: [kueue.x-k8s.io]
    resources: [workloads/status]
    verbs: [get, update, patch]
---
# To confine the hub to some namespaces, use a RoleBinding in each instead.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: mkhub-hub-dispatch
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: mkhub-hub-dispatch}
subjects:
  - kind: ServiceAccount
    name: mkhub-hub
    namespace: {{ .Release.Namespace }}
{{- end }}
