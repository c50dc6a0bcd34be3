# The job is deactivated after 3 seconds.
apiVersion: batch/v1
kind: Job
metadata:
  name: limited
  labels:
    kueue.x-k8s.io/queue-name: queue
    kueue.x-k8s.io/max-exec-time-seconds: "3"
spec:
  template:
    spec:
      restartPolicy: Never
      containers:
        - {name: main, image: busybox, command: [sleep, "60"], resources: {requests: {cpu: "1"}}}
