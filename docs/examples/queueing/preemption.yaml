# After cohorts.yaml: vision takes its quota back from across the tree.
apiVersion: batch/v1
kind: Job
metadata:
  name: lender
  labels:
    kueue.x-k8s.io/queue-name: vision
spec:
  template:
    spec:
      restartPolicy: Never
      containers:
        - {name: main, image: busybox, command: [sleep, "60"], resources: {requests: {cpu: "4"}}}
