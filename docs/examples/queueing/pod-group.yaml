# After devices.yaml, where PodGroups are served: 4 pods that share the claim are charged 2.
apiVersion: scheduling.k8s.io/v1alpha2
kind: PodGroup
metadata: {name: gang}
spec:
  schedulingPolicy: {gang: {minCount: 4}}
  resourceClaims: [{name: gpu, resourceClaimTemplateName: two-gpus}]
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: Workload
metadata: {name: shared}
spec:
  queueName: gpus
  podSets:
    - name: main
      count: 4
      template:
        spec:
          schedulingGroup: {podGroupName: gang}
          resourceClaims: [{name: gpu, resourceClaimTemplateName: two-gpus}]
          containers: [{name: main, image: busybox}]
