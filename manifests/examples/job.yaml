apiVersion: batch/v1
kind: Job
metadata:
  name: hello
  namespace: default
  labels:
    kueue.x-k8s.io/queue-name: batch
spec:
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: hello
          image: busybox:1.37
          command: [sleep, "10"]
          resources:
            requests: {cpu: 100m, memory: 32Mi}
