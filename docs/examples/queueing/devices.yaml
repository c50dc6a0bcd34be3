# 4 pods with 2 devices each are charged 8.
apiVersion: resource.k8s.io/v1
kind: DeviceClass
metadata: {name: gpu.example.com}
spec: {}
---
apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata: {name: two-gpus}
spec:
  spec:
    devices:
      requests: [{name: gpu, exactly: {deviceClassName: gpu.example.com, count: 2}}]
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata: {name: gpus}
spec:
  namespaceSelector: {}
  resourceGroups:
    - coveredResources: [example.com/gpus]
      flavors:
        - name: standard
          resources: [{name: example.com/gpus, nominalQuota: 10}]
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata: {name: gpus}
spec:
  clusterQueue: gpus
---
apiVersion: batch/v1
kind: Job
metadata:
  name: per-pod
  labels:
    kueue.x-k8s.io/queue-name: gpus
spec:
  parallelism: 4
  template:
    spec:
      restartPolicy: Never
      resourceClaims: [{name: gpu, resourceClaimTemplateName: two-gpus}]
      containers:
        - {name: main, image: busybox, command: [sleep, "60"], resources: {claims: [{name: gpu}]}}
