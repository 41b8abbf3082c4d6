# The whole stack on one machine. docs/cluster.md lists the variables.
#   docker compose up --detach --build --scale worker=2
name: hotlap

# Docker keeps a container's output without limit unless told otherwise, and runs last for days.
x-logging: &logging
  driver: json-file
  options: { max-size: 10m, max-file: "3" }

x-hotlap: &hotlap
  build:
    context: .
    dockerfile: deploy/Dockerfile
    args: { TORCH_BUILD: "${TORCH_BUILD:-}" }
  platform: linux/amd64
  logging: *logging
  init: true
  shm_size: 512m
  healthcheck:
    test: [CMD, hotlap, cluster, status]
    interval: 30s
    start_period: 10m

# Without ROM or BIZHAWK, these mount something harmless that no flag names.
x-rom: &rom
  type: bind
  source: ${ROM:-./actors/games/racer.sfc}
  target: /game/rom.sfc
  read_only: true
  bind: { create_host_path: false }
x-bizhawk: &bizhawk
  type: bind
  source: ${BIZHAWK:-./emulator_lua}
  target: /game/bizhawk
  read_only: true
  bind: { create_host_path: false }

# The head writes their configuration, targets and token to this volume. Give neither a
# working_dir in it: Docker would make that folder as root, and then give the empty volume to root.
x-monitoring: &monitoring
  user: "1000:1000"
  logging: *logging
  restart: unless-stopped
  volumes: [monitoring:/monitoring]
  depends_on:
    head: { condition: service_healthy }

services:
  head:
    <<: *hotlap
    command: >-
      hotlap cluster up ${GAME:-} --foreground --listen head --dashboard-address head
      --no-monitoring --run "/runs/${RUN:-compose}" --actors 1
      ${ROM:+--rom /game/rom.sfc} ${BIZHAWK:+--bizhawk /game/bizhawk} ${ARGS:-}
    # A run that has reached its length, or that keeps failing, stays stopped.
    restart: on-failure:3
    # Longer than a save may take, since Docker then kills it.
    stop_grace_period: 11m
    ports: ["127.0.0.1:8265:8265"]
    volumes: [state:/state, monitoring:/state/monitoring, runs:/runs, *rom, *bizhawk]

  worker:
    <<: *hotlap
    command:
      - sh
      - -c
      - >-
        exec hotlap cluster join - --foreground --actors ${ACTORS:-1}
        ${ROM:+--rom /game/rom.sfc} ${BIZHAWK:+--bizhawk /game/bizhawk} < /head/join-code
    # Like the head, it stays down after a reboot, where Docker takes no notice of depends_on.
    restart: on-failure
    volumes: [state:/head:ro, *rom, *bizhawk]
    depends_on:
      head: { condition: service_healthy }

  prometheus:
    <<: *monitoring
    image: prom/prometheus:v3.5.0
    command:
      - --config.file=/monitoring/prometheus/prometheus.yml
      - --storage.tsdb.path=/monitoring/prometheus-data
    ports: ["127.0.0.1:9090:9090"]
    healthcheck:
      test: [CMD, promtool, query, instant, "http://127.0.0.1:9090", up]

  grafana:
    <<: *monitoring
    image: grafana/grafana:12.1.1
    environment:
      HOTLAP_MONITORING: /monitoring
      HOTLAP_PROMETHEUS_URL: http://prometheus:9090
      # Docker gives every container the proxy of its client's settings, if they name one.
      NO_PROXY: prometheus
      GF_SERVER_HTTP_ADDR: 0.0.0.0
      GF_PATHS_CONFIG: /monitoring/grafana/grafana.ini
      GF_PATHS_DATA: /monitoring/grafana-data
      GF_PATHS_LOGS: /monitoring/grafana-data/logs
      GF_PATHS_PLUGINS: /monitoring/grafana-data/plugins
      GF_PATHS_PROVISIONING: /monitoring/grafana/provisioning
    ports: ["127.0.0.1:3000:3000"]
    healthcheck:
      # /api/health passes even when Grafana cannot query Prometheus. BusyBox's wget ignores NO_PROXY.
      test: >-
        http_proxy= wget -q -O /dev/null
        http://127.0.0.1:3000/api/datasources/uid/hotlap-prometheus/health
      start_period: 2m

volumes:
  state:
  monitoring:
  runs:
