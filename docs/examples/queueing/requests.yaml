# The default 500m, 250m of overhead and 1 for the license make 1750m. The storage is not counted.
apiVersion: v1
kind: LimitRange
metadata: {name: defaults}
spec:
  limits: [{type: Container, defaultRequest: {cpu: 500m}}]
---
apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata: {name: sandboxed}
handler: runc
overhead: {podFixed: {cpu: 250m}}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: licensed
  labels:
    kueue.x-k8s.io/queue-name: queue
spec:
  template:
    spec:
      restartPolicy: Never
      runtimeClassName: sandboxed
      containers:
        - {name: main, image: busybox, command: [sleep, "60"], resources: {limits: {example.com/license: "1", ephemeral-storage: 1Gi}}}
