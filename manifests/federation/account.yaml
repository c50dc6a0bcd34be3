# Beside stock Kueue, mkhub has a Lease and webhook configurations of its own.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: mkhub-federation
rules:
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    resourceNames: [mkhub-federation]
    verbs: [get, list, watch, create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: mkhub-federation
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: mkhub-federation}
subjects:
  - {kind: ServiceAccount, name: mkhub, namespace: kueue-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: mkhub-federation
  namespace: kueue-system
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [mkhub-federation]
    verbs: [get, list, watch, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: mkhub-federation
  namespace: kueue-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: mkhub-federation}
subjects:
  - {kind: ServiceAccount, name: mkhub, namespace: kueue-system}
