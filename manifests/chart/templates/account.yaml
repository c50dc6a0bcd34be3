# What queueing needs, on a manager and on a worker.
# The marked rules are generated from the job kinds by src/manifests; edit them there.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: mkhub
  namespace: {{ .Release.Namespace }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: mkhub
rules:
  - apiGroups: [kueue.x-k8s.io]
    resources: [workloads]
    verbs: [get, list, watch, create, patch, delete]
  # Patched for their finalizer.
  - apiGroups: [kueue.x-k8s.io]
    resources: [admissionchecks, clusterqueues, resourceflavors, topologies]
    verbs: [get, list, watch, patch]
  - apiGroups: [kueue.x-k8s.io]
    resources: [cohorts, localqueues, provisioningrequestconfigs, workloadpriorityclasses]
    verbs: [get, list, watch]
  - apiGroups: [kueue.x-k8s.io]
    resources: [admissionchecks/status, clusterqueues/status, cohorts/status, localqueues/status, workloads/status]
    verbs: [patch]
  # BEGIN generated: job kinds
  # A Pod is stopped by deleting it. The rest are deleted only under afterDeactivatedByKueue.
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get, list, watch, patch, delete]
  - apiGroups: [jobset.x-k8s.io]
    resources: [jobsets]
    verbs: [get, list, watch, patch, delete]
  - apiGroups: [kubeflow.org]
    resources: [jaxjobs, mpijobs, paddlejobs, pytorchjobs, tfjobs, xgboostjobs]
    verbs: [get, list, watch, patch, delete]
  - apiGroups: [trainer.kubeflow.org]
    resources: [trainjobs]
    verbs: [get, list, watch, patch, delete]
  - apiGroups: [ray.io]
    resources: [rayclusters, rayjobs, rayservices]
    verbs: [get, list, watch, patch, delete]
  - apiGroups: [workload.codeflare.dev]
    resources: [appwrappers]
    verbs: [get, list, watch, patch, delete]
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch, patch, delete]
  - apiGroups: [apps]
    resources: [statefulsets]
    verbs: [get, list, watch, patch, delete]
  - apiGroups: [leaderworkerset.x-k8s.io]
    resources: [leaderworkersets]
    verbs: [get, list, watch, patch, delete]
  - apiGroups: [batch]
    resources: [jobs/status]
    verbs: [patch]
  - apiGroups: [jobset.x-k8s.io]
    resources: [jobsets/status]
    verbs: [patch]
  - apiGroups: [kubeflow.org]
    resources:
      - jaxjobs/status
      - mpijobs/status
      - paddlejobs/status
      - pytorchjobs/status
      - tfjobs/status
      - xgboostjobs/status
    verbs: [patch]
  - apiGroups: [trainer.kubeflow.org]
    resources: [trainjobs/status]
    verbs: [patch]
  - apiGroups: [ray.io]
    resources: [rayclusters/status, rayjobs/status, rayservices/status]
    verbs: [patch]
  - apiGroups: [workload.codeflare.dev]
    resources: [appwrappers/status]
    verbs: [patch]
  - apiGroups: [""]
    resources: [pods/status]
    verbs: [patch]
  - apiGroups: [leaderworkerset.x-k8s.io]
    resources: [leaderworkersets/status]
    verbs: [patch]
  # Owner references with blockOwnerDeletion need these, where the API server enforces it.
  - apiGroups: [batch]
    resources: [jobs/finalizers]
    verbs: [update]
  - apiGroups: [jobset.x-k8s.io]
    resources: [jobsets/finalizers]
    verbs: [update]
  - apiGroups: [kubeflow.org]
    resources:
      - jaxjobs/finalizers
      - mpijobs/finalizers
      - paddlejobs/finalizers
      - pytorchjobs/finalizers
      - tfjobs/finalizers
      - xgboostjobs/finalizers
    verbs: [update]
  - apiGroups: [trainer.kubeflow.org]
    resources: [trainjobs/finalizers]
    verbs: [update]
  - apiGroups: [ray.io]
    resources: [rayclusters/finalizers, rayjobs/finalizers, rayservices/finalizers]
    verbs: [update]
  - apiGroups: [workload.codeflare.dev]
    resources: [appwrappers/finalizers]
    verbs: [update]
  - apiGroups: [""]
    resources: [pods/finalizers]
    verbs: [update]
  # They hold the pod templates of jobs that have none of their own.
  - apiGroups: [trainer.kubeflow.org]
    resources: [clustertrainingruntimes, trainingruntimes]
    verbs: [list, watch]
  # To learn whether a new Pod is part of a queued job.
  - apiGroups: [apps]
    resources: [deployments, replicasets]
    verbs: [get]
  # END generated: job kinds
  - apiGroups: [autoscaling.x-k8s.io]
    resources: [provisioningrequests]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [""]
    resources: [podtemplates]
    verbs: [get, list, watch, create, patch, delete]
  # Owner references with blockOwnerDeletion need these, where the API server enforces it.
  - apiGroups: [kueue.x-k8s.io]
    resources: [workloads/finalizers]
    verbs: [update]
  - apiGroups: [autoscaling.x-k8s.io]
    resources: [provisioningrequests/finalizers]
    verbs: [update]
  # What a job's requests and priority depend on, and the labels that its namespace gets on a worker.
  - apiGroups: [""]
    resources: [limitranges, namespaces]
    verbs: [list, watch]
  # Watched only while a flavor has a topology.
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list, watch]
  - apiGroups: [scheduling.k8s.io]
    resources: [podgroups, priorityclasses, workloads]
    verbs: [list, watch]
  - apiGroups: [node.k8s.io]
    resources: [runtimeclasses]
    verbs: [list, watch]
  - apiGroups: [resource.k8s.io]
    resources: [deviceclasses, resourceclaimtemplates]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [get]
  # Who may read the metrics and the aggregated API.
  - apiGroups: [authentication.k8s.io]
    resources: [tokenreviews]
    verbs: [create]
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
  # A server-side apply names its object, so even `create` can be confined.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    resourceNames: [mkhub]
    verbs: [get, list, watch, create, patch]
  - apiGroups: [apiregistration.k8s.io]
    resources: [apiservices]
    resourceNames: [v1alpha1.fleet.mkhub.dev, v1beta2.visibility.kueue.x-k8s.io]
    verbs: [get, list, watch, create, patch, delete]
  # This role owns the APIServices, so that they go when it does.
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterroles]
    resourceNames: [mkhub]
    verbs: [get]
  # Which client certificate is the API server's.
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [extension-apiserver-authentication]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: mkhub
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: mkhub}
subjects:
  - kind: ServiceAccount
    name: mkhub
    namespace: {{ .Release.Namespace }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: mkhub
  namespace: {{ .Release.Namespace }}
rules:
  # Stock Kueue's Lease, so that the two never lead together.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [{{ (.Values.config.leaderElection).resourceName | default "c1f6bfd2.kueue.x-k8s.io" | quote }}]
    verbs: [get, list, watch, patch]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [mkhub-webhook-cert]
    verbs: [get, list, watch, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: mkhub
  namespace: {{ .Release.Namespace }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: mkhub}
subjects:
  - kind: ServiceAccount
    name: mkhub
    namespace: {{ .Release.Namespace }}
