# A step for an Argo Rollouts canary (1.8 or later) that waits for f1mon's verdict.
# See docs/rollouts.md.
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
    # These two are the labels of the monitor's series, so that no other monitor's verdict counts.
    - name: namespace
    - name: job
      value: f1mon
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
      # A query that fails is tried again every ten seconds, so this too is two hours.
      consecutiveErrorLimit: 720
      successCondition: result[0] == 1
      failureCondition: result[0] == -1
      provider:
        prometheus:
          address: "{{args.prometheus}}"
          # 1 is promote, and -1 is roll back. 0 is undecided, or that there are no labels yet.
          # Backquotes take a name as it is, with any quotes and backslashes.
          query: |
            max(f1mon_version_verdict{namespace=`{{args.namespace}}`, job=`{{args.job}}`, model=`{{args.model}}`, candidate=`{{args.candidate}}`, against=`{{args.against}}`, verdict="promote"})
            - max(f1mon_version_verdict{namespace=`{{args.namespace}}`, job=`{{args.job}}`, model=`{{args.model}}`, candidate=`{{args.candidate}}`, against=`{{args.against}}`, verdict="roll_back"})
            or vector(0)
