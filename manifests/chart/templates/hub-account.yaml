{{- if .Values.hubAccount }}
# What a manager's hub may do on a worker.
# The marked rules are generated from the job kinds by src/manifests; edit them there.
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
  # BEGIN generated: reading
  - apiGroups: [kueue.x-k8s.io]
    resources: [clusterqueues, cohorts, localqueues, resourceflavors, workloads]
    verbs: [get, list, watch]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get, list, watch]
  - apiGroups: [jobset.x-k8s.io]
    resources: [jobsets]
    verbs: [get, list, watch]
  - apiGroups: [kubeflow.org]
    resources: [jaxjobs, mpijobs, paddlejobs, pytorchjobs, tfjobs, xgboostjobs]
    verbs: [get, list, watch]
  - apiGroups: [trainer.kubeflow.org]
    resources: [trainjobs]
    verbs: [get, list, watch]
  - apiGroups: [ray.io]
    resources: [rayclusters, rayjobs, rayservices]
    verbs: [get, list, watch]
  - apiGroups: [workload.codeflare.dev]
    resources: [appwrappers]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [limitranges, namespaces, pods]
    verbs: [get, list, watch]
  - apiGroups: [apps]
    resources: [statefulsets]
    verbs: [get, list, watch]
  - apiGroups: [leaderworkerset.x-k8s.io]
    resources: [leaderworkersets]
    verbs: [get, list, watch]
  - apiGroups: [resource.k8s.io]
    resources: [resourceclaimtemplates]
    verbs: [get, list, watch]
  - apiGroups: [scheduling.k8s.io]
    resources: [podgroups, workloads]
    verbs: [get, list, watch]
  # END generated: reading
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
  # BEGIN generated: dispatching
  # Jobs are patched to pass on edits while they run.
  - apiGroups: [kueue.x-k8s.io]
    resources: [workloads]
    verbs: [create, delete, patch]
  - apiGroups: [kueue.x-k8s.io]
    resources: [workloads/status]
    verbs: [patch]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [create, delete, patch]
  - apiGroups: [jobset.x-k8s.io]
    resources: [jobsets]
    verbs: [create, delete, patch]
  - apiGroups: [kubeflow.org]
    resources: [jaxjobs, mpijobs, paddlejobs, pytorchjobs, tfjobs, xgboostjobs]
    verbs: [create, delete, patch]
  - apiGroups: [trainer.kubeflow.org]
    resources: [trainjobs]
    verbs: [create, delete, patch]
  - apiGroups: [ray.io]
    resources: [rayclusters, rayjobs, rayservices]
    verbs: [create, delete, patch]
  - apiGroups: [workload.codeflare.dev]
    resources: [appwrappers]
    verbs: [create, delete, patch]
  - apiGroups: [""]
    resources: [pods]
    verbs: [create, delete, patch]
  - apiGroups: [apps]
    resources: [statefulsets]
    verbs: [create, delete, patch]
  - apiGroups: [leaderworkerset.x-k8s.io]
    resources: [leaderworkersets]
    verbs: [create, delete, patch]
  - apiGroups: [resource.k8s.io]
    resources: [resourceclaimtemplates]
    verbs: [create, delete]
  - apiGroups: [scheduling.k8s.io]
    resources: [podgroups, workloads]
    verbs: [create, delete]
  # For users, who see their jobs' logs and Events from the manager.
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
  - apiGroups: [""]
    resources: [events]
    verbs: [list]
  - apiGroups: [apps]
    resources: [deployments, replicasets]
    verbs: [get]
  # Stock Kueue needs these besides, should it take the manager back.
  - apiGroups: [kueue.x-k8s.io]
    resources: [workloads]
    verbs: [update]
  - apiGroups: [kueue.x-k8s.io]
    resources: [workloads/status]
    verbs: [get, update]
  # END generated: dispatching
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
