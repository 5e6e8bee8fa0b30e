apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../base
  - deployment.yaml
  - service.yaml
configMapGenerator:
  - name: f1mon-environment
    behavior: merge
    literals: [F1MON_KAFKA__TALLY_TOPIC=f1mon-tallies]
