# Prometheus and Grafana beside a head that is not in a container. `hotlap cluster up` runs this,
# and sets the variables. They share the host's network, since the exporter is on its loopback.
x-beside-the-head: &beside-the-head
  network_mode: host
  user: ${HOTLAP_USER:?}
  volumes:
    - type: bind
      source: ${HOTLAP_MONITORING:?}
      target: /monitoring
      bind: { create_host_path: false }
  logging:
    driver: json-file
    options: { max-size: 10m, max-file: "3" }

services:
  prometheus:
    <<: *beside-the-head
    image: prom/prometheus:v3.5.0
    command:
      - --config.file=/monitoring/prometheus/prometheus.yml
      - --storage.tsdb.path=/monitoring/prometheus-data
      - --web.listen-address=127.0.0.1:${HOTLAP_PROMETHEUS_PORT:?}

  grafana:
    <<: *beside-the-head
    image: grafana/grafana:12.1.1
    environment:
      HOTLAP_MONITORING: /monitoring
      HOTLAP_PROMETHEUS_URL: ${HOTLAP_PROMETHEUS_URL:?}
      GF_SERVER_HTTP_PORT: ${GF_SERVER_HTTP_PORT:?}
      GF_PATHS_CONFIG: /monitoring/grafana/grafana.ini
      GF_PATHS_DATA: /monitoring/grafana-data
      GF_PATHS_LOGS: /monitoring/grafana-data/logs
      GF_PATHS_PLUGINS: /monitoring/grafana-data/plugins
      GF_PATHS_PROVISIONING: /monitoring/grafana/provisioning
