# For a manager that keeps stock Kueue for its queueing. See docs/install.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../manager
  - account.yaml
patches:
  - target: {kind: Deployment, name: mkhub}
    patch: |
      - {op: add, path: /spec/template/spec/containers/0/args, value: [run, --controllers, federation]}
