apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - statefulset.yaml
  - service.yaml
  - servicemonitor.yaml
  - prometheusrule.yaml
configMapGenerator:
  - name: f1mon-settings
    files: [f1mon.yaml]
  # Overlays merge F1MON_ variables in here.
  - name: f1mon-environment
    literals: ["F1MON_LISTEN=0.0.0.0:9741"]
