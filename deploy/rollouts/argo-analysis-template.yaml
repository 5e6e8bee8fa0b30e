# A step for an Argo Rollouts canary (1.8 or later) that waits for f1mon's verdict.
# See docs/guides/rollout.md.
apiVersion: argoproj.io/v1alpha1
kind: AnalysisTemplate
metadata:
  name: f1mon-verdict
spec:
  args:
    - name: model
    # These two are what the events have as their `version`.
    - name: candidate
    - name: against
    - name: prometheus
      value: http://prometheus-operated.monitoring:9090
  metrics:
    - name: f1mon-verdict
      interval: 1m
      # The first verdict ends it. After two hours with none it is inconclusive, and the rollout pauses.
      count: 120
      inconclusiveLimit: 120
      consecutiveSuccessLimit: 1
      failureLimit: 0
      successCondition: result[0] == 1
      failureCondition: result[0] == -1
      provider:
        prometheus:
          address: "{{args.prometheus}}"
          # 1 is promote, and -1 is roll back. 0 is undecided, or that there are no labels yet.
          query: |
            max(f1mon_version_verdict{model="{{args.model}}", candidate="{{args.candidate}}", against="{{args.against}}", verdict="promote"})
            - max(f1mon_version_verdict{model="{{args.model}}", candidate="{{args.candidate}}", against="{{args.against}}", verdict="roll_back"})
            or vector(0)
