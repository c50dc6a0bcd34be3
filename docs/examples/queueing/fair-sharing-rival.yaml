# After fair-sharing.yaml: the same request makes a lower share under three times the weight.
apiVersion: batch/v1
kind: Job
metadata:
  name: second
  labels:
    kueue.x-k8s.io/queue-name: heavy
spec:
  template:
    spec:
      restartPolicy: Never
      containers:
        - {name: main, image: busybox, command: [sleep, "60"], resources: {requests: {cpu: "4"}}}
