# The job waits until the annotation is removed.
apiVersion: batch/v1
kind: Job
metadata:
  name: gated
  labels:
    kueue.x-k8s.io/queue-name: queue
  annotations:
    kueue.x-k8s.io/admission-gated-by: example.com/approval
spec:
  template:
    spec:
      restartPolicy: Never
      containers:
        - {name: main, image: busybox, command: [sleep, "60"], resources: {requests: {cpu: "1"}}}
