# What federation needs besides.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: mkhub-manager
rules:
  - apiGroups: [kueue.x-k8s.io]
    resources: [multikueueclusters, multikueueconfigs]
    verbs: [get, list, watch]
  - apiGroups: [kueue.x-k8s.io]
    resources: [multikueueclusters/status]
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: mkhub-manager
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: mkhub-manager}
subjects:
  - {kind: ServiceAccount, name: mkhub, namespace: kueue-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: mkhub-manager
  namespace: kueue-system
rules:
  # The workers' kubeconfigs, patched when their tokens are renewed.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, list, watch, patch]
  - apiGroups: [multicluster.x-k8s.io]
    resources: [clusterprofiles]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: mkhub-manager
  namespace: kueue-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: mkhub-manager}
subjects:
  - {kind: ServiceAccount, name: mkhub, namespace: kueue-system}
