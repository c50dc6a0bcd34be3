# crds.yaml is what `mkhub crds` prints. It lives here because Helm reads nothing outside the chart.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - crds.yaml
