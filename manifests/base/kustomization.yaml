# What a manager and a worker have in common. Install ../manager or ../worker, which add the configuration.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - account.yaml
  - batch-roles.yaml
  - deployment.yaml
  - webhook.yaml
images:
  - name: mkhub
    newName: mkhub # Where you pushed the image.
    newTag: 0.1.0
