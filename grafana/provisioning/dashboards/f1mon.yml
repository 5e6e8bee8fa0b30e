apiVersion: 1
providers:
  - name: f1mon
    folder: f1mon
    type: file
    options:
      path: /etc/grafana/dashboards
