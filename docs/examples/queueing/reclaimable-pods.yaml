# Once 3 of the 6 completions are done, one of the 4 CPUs goes back to the queue.
apiVersion: batch/v1
kind: Job
metadata:
  name: tapering
  labels:
    kueue.x-k8s.io/queue-name: queue
spec:
  parallelism: 4
  completions: 6
  template:
    spec:
      restartPolicy: Never
      containers:
        - {name: main, image: busybox, command: [sleep, "60"], resources: {requests: {cpu: "1"}}}
