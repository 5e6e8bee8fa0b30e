apiVersion: v1
kind: Service
metadata:
  # This becomes the job's name, which rules and dashboards go by.
  name: f1mon
  labels: {app.kubernetes.io/name: f1mon, app.kubernetes.io/component: run}
spec:
  clusterIP: None
  # Operators reach each copy by its own name, also while it catches up.
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: f1mon, app.kubernetes.io/component: run}
  ports:
    - {name: http, port: 9741, targetPort: http}
