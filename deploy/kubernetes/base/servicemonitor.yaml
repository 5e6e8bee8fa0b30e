apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: f1mon
spec:
  # The workers' Service too, as a job of its own.
  selector:
    matchLabels: {app.kubernetes.io/name: f1mon}
  endpoints:
    - port: http
      interval: 15s
      scrapeTimeout: 10s
      relabelings:
        # A copy's series then go on unbroken when its pod gets a new address.
        - {action: replace, sourceLabels: [__meta_kubernetes_pod_name], targetLabel: instance}
