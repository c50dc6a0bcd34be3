# The sample jobs request more CPUs than a laptop has. Quota is counted from the Job, so their pods can go without.
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicy
metadata:
  name: weightless-pods
spec:
  reinvocationPolicy: Never
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}
  matchConditions:
    - name: is-a-sample
      expression: object.spec.containers[0].image.startsWith("mkhub-job:")
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        expression: '[JSONPatch{op: "remove", path: "/spec/containers/0/resources"}]'
---
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicyBinding
metadata:
  name: weightless-pods
spec:
  policyName: weightless-pods
