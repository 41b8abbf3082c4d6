apiVersion: 1
providers:
  - name: hotlap
    type: file
    options:
      path: $HOTLAP_MONITORING/grafana/dashboards
