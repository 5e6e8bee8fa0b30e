apiVersion: v1
kind: Service
metadata:
  # This becomes the job's name, which rules and dashboards go by.
  name: f1mon-count
  labels: {app.kubernetes.io/name: f1mon, app.kubernetes.io/component: count}
spec:
  clusterIP: None
  selector: {app.kubernetes.io/name: f1mon, app.kubernetes.io/component: count}
  ports:
    - {name: http, port: 9741, targetPort: http}
