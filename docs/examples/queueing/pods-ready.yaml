# Nobody lifts the pod's scheduling gate, so it is never ready.
apiVersion: batch/v1
kind: Job
metadata:
  name: stuck
  labels:
    kueue.x-k8s.io/queue-name: queue
spec:
  template:
    spec:
      restartPolicy: Never
      schedulingGates: [{name: example.com/never}]
      containers:
        - {name: main, image: busybox, command: [sleep, "60"], resources: {requests: {cpu: "1"}}}
