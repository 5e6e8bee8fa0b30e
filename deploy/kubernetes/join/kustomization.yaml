# Workers that also join late labels to their predictions. See docs/scaling.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../count
configMapGenerator:
  - name: f1mon-environment
    behavior: merge
    literals: [F1MON_JOIN__HORIZON=7d, F1MON_KAFKA__JOIN_PARTITIONS=12]
patches:
  - target: {kind: Deployment, name: f1mon-count}
    patch: |
      - op: replace
        path: /spec/template/spec/containers/0/resources
        value:
          requests: {cpu: "1", memory: 512Mi, ephemeral-storage: 2Gi}
          limits: {cpu: "2", memory: 2Gi}
