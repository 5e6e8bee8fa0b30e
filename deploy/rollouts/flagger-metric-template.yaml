# A metric for a Flagger canary, with the variables model, candidate and against.
# See docs/guides/rollout.md.
apiVersion: flagger.app/v1beta1
kind: MetricTemplate
metadata:
  name: f1mon-verdict
spec:
  provider:
    type: prometheus
    address: http://prometheus-operated.monitoring:9090
  # 1 is promote, and -1 is roll back. 0 is undecided, or that there are no labels yet.
  query: |
    max(f1mon_version_verdict{model="{{ variables.model }}", candidate="{{ variables.candidate }}", against="{{ variables.against }}", verdict="promote"})
    - max(f1mon_version_verdict{model="{{ variables.model }}", candidate="{{ variables.candidate }}", against="{{ variables.against }}", verdict="roll_back"})
    or vector(0)
