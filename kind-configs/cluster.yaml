# The manager and each worker: one node, named and given its image by src/sandbox/kind.
kind: Cluster
apiVersion: kind.x-k8s.io/v1alpha4
# For weightless-pods.yaml.
featureGates:
  MutatingAdmissionPolicy: true
runtimeConfig:
  admissionregistration.k8s.io/v1beta1: "true"
kubeadmConfigPatches:
  # Each runs once, and on a busy machine a late renewal would only restart it.
  - |
    kind: ClusterConfiguration
    controllerManager:
      extraArgs:
        leader-elect: "false"
    scheduler:
      extraArgs:
        leader-elect: "false"
nodes:
  - role: control-plane
