# The job wants 6 pods, accepts 2, and gets the 4 that fit.
apiVersion: batch/v1
kind: Job
metadata:
  name: shrinkable
  labels:
    kueue.x-k8s.io/queue-name: queue
  annotations:
    kueue.x-k8s.io/job-min-parallelism: "2"
spec:
  parallelism: 6
  completions: 6
  template:
    spec:
      restartPolicy: Never
      containers:
        - {name: main, image: busybox, command: [sleep, "60"], resources: {requests: {cpu: "1"}}}
