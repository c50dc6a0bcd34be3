# For a worker that is registered by hand. `mkhub join` makes an account with the same rules itself.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - account.yaml
