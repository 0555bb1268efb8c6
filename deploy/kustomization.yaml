apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - sidecar.yaml
configMapGenerator:
  - name: mqgate
    files:
      - mqgate.toml
      - objects.mqsc
