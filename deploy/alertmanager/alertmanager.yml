templates: [templates/*.tmpl]

route:
  receiver: tickets
  # Each alert is a group of its own. A pager makes one incident of a group, and once that is
  # acknowledged, an alert that joins it wakes nobody.
  group_by: ["..."]
  # Drift often shows just before F1 falls, and the page then speaks for both.
  group_wait: 5m
  group_interval: 5m
  repeat_interval: 1d
  routes:
    # To give a team its own pager, put a route like this one above it, with `owner="risk"` too.
    # Alerts about the monitor itself have no owner. To keep staging off the pager, route its
    # `namespace` or `job` to `tickets` in the same way.
    - receiver: pages
      matchers: [severity="page"]
      group_wait: 30s
      # An all-clear waits up to this long.
      group_interval: 1m
      repeat_interval: 4h

# An alert mutes only those of its own installation. A label that both lack counts as equal.
# No page mutes F1monDataQuality: a page names only the features that broke at its onset.
inhibit_rules:
  # A model-wide drop speaks for the drift that comes with it.
  - source_matchers: [alertname="F1monF1Drop", segment=""]
    target_matchers: ['alertname=~"F1mon(Drift|NewClass)"']
    equal: [cluster, namespace, job, model]
  # The same for one slice.
  - source_matchers: [alertname="F1monF1Drop"]
    target_matchers: [alertname="F1monDrift"]
    equal: [cluster, namespace, job, model, segment, segment_value]
  # A page has taken the decay over, which goes on firing for some minutes.
  - source_matchers: [alertname="F1monF1Drop"]
    target_matchers: [alertname="F1monF1Decay"]
    equal: [cluster, namespace, job, model]
  # A monitor that gets no input cannot tell whether the models are silent.
  - source_matchers: ['alertname=~"F1mon(Down|KafkaUnreachable|Incomplete)"']
    target_matchers: ['alertname=~"F1mon(Lagging|NoPredictions|NoLabels)"']
    equal: [cluster, namespace, job]
  - source_matchers: [alertname="F1monLagging"]
    target_matchers: ['alertname=~"F1mon(NoPredictions|NoLabels)"']
    equal: [cluster, namespace, job]
  - source_matchers: [alertname="F1monNoPredictions"]
    target_matchers: [alertname="F1monNoLabels"]
    equal: [cluster, namespace, job, model]
  # Workers have a job of their own.
  - source_matchers: [alertname="F1monKafkaUnreachable", job=~"f1mon-count.*", installation!=""]
    target_matchers: [alertname="F1monIncomplete"]
    equal: [cluster, namespace, installation]

# Compose's `inbox` prints what it is sent. Put your pager and your ticket queue here.
# examples/slack-and-pagerduty.yaml has receivers for those two.
receivers:
  - name: pages
    webhook_configs:
      - url: http://inbox:9742/pages
  - name: tickets
    webhook_configs:
      - url: http://inbox:9742/tickets
