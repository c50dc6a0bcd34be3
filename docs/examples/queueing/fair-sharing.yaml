# Two queues own nothing and share the cohort's 4 CPUs. The light one takes them all.
apiVersion: kueue.x-k8s.io/v1beta2
kind: Cohort
metadata: {name: pool}
spec:
  resourceGroups:
    - coveredResources: [cpu]
      flavors:
        - name: standard
          resources: [{name: cpu, nominalQuota: 4}]
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata: {name: light}
spec:
  namespaceSelector: {}
  cohortName: pool
  resourceGroups:
    - coveredResources: [cpu]
      flavors:
        - name: standard
          resources: [{name: cpu, nominalQuota: 0}]
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata: {name: light}
spec:
  clusterQueue: light
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata: {name: heavy}
spec:
  namespaceSelector: {}
  cohortName: pool
  fairSharing: {weight: 3}
  preemption: {reclaimWithinCohort: Any}
  resourceGroups:
    - coveredResources: [cpu]
      flavors:
        - name: standard
          resources: [{name: cpu, nominalQuota: 0}]
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata: {name: heavy}
spec:
  clusterQueue: heavy
---
apiVersion: batch/v1
kind: Job
metadata:
  name: first
  labels:
    kueue.x-k8s.io/queue-name: light
spec:
  template:
    spec:
      restartPolicy: Never
      containers:
        - {name: main, image: busybox, command: [sleep, "60"], resources: {requests: {cpu: "4"}}}
