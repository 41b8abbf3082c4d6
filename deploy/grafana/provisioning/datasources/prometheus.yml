apiVersion: 1
datasources:
  - name: Prometheus
    uid: hotlap-prometheus
    type: prometheus
    access: proxy
    url: $HOTLAP_PROMETHEUS_URL
    isDefault: true
    jsonData:
      timeInterval: 5s
