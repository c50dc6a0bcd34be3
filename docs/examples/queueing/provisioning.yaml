# Needs the cluster autoscaler's ProvisioningRequest CRD. The job starts once its request is Provisioned.
apiVersion: kueue.x-k8s.io/v1beta2
kind: ProvisioningRequestConfig
metadata: {name: nodes}
spec:
  provisioningClassName: best-effort-atomic-scale-up.autoscaling.x-k8s.io
  managedResources: [cpu]
  retryStrategy: {backoffLimitCount: 2, backoffBaseSeconds: 1}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: AdmissionCheck
metadata: {name: nodes}
spec:
  controllerName: kueue.x-k8s.io/provisioning-request
  parameters: {apiGroup: kueue.x-k8s.io, kind: ProvisioningRequestConfig, name: nodes}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata: {name: autoscaled}
spec:
  namespaceSelector: {}
  admissionChecksStrategy: {admissionChecks: [{name: nodes}]}
  resourceGroups:
    - coveredResources: [cpu]
      flavors:
        - name: standard
          resources: [{name: cpu, nominalQuota: 4}]
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata: {name: autoscaled}
spec:
  clusterQueue: autoscaled
---
apiVersion: batch/v1
kind: Job
metadata:
  name: scale-up
  labels:
    kueue.x-k8s.io/queue-name: autoscaled
  annotations:
    provreq.kueue.x-k8s.io/ValidUntilSeconds: "600"
spec:
  template:
    spec:
      restartPolicy: Never
      containers:
        - {name: main, image: busybox, command: [sleep, "60"], resources: {requests: {cpu: "1"}}}
