# The whole stack on one machine. docs/cluster.md lists the variables.
#   docker compose up --detach --build --scale worker=2
name: hotlap

x-hotlap: &hotlap
  build: { context: ., dockerfile: deploy/Dockerfile }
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
x-bizhawk: &bizhawk
  type: bind
  source: ${BIZHAWK:-./emulator_lua}
  target: /game/bizhawk
  read_only: true

# The head writes their configuration, targets and token to this volume.
x-monitoring: &monitoring
  user: "1000:1000"
  restart: unless-stopped
  volumes: [monitoring:/monitoring]
  depends_on:
    head: { condition: service_healthy }

services:
  head:
    <<: *hotlap
    command: >-
      hotlap cluster up ${GAME:-} --foreground --listen head --dashboard-address head
      --no-monitoring --run /runs/${RUN:-compose} --actors 1
      ${ROM:+--rom /game/rom.sfc} ${BIZHAWK:+--bizhawk /game/bizhawk} ${ARGS:-}
    # A run that has reached its length, or that keeps failing, stays stopped.
    restart: on-failure:3
    stop_grace_period: 5m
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
    restart: unless-stopped
    volumes: [state:/head:ro, *rom, *bizhawk]
    depends_on:
      head: { condition: service_healthy }

  prometheus:
    <<: *monitoring
    image: prom/prometheus:v3.5.0
    working_dir: /monitoring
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
      GF_SERVER_HTTP_ADDR: 0.0.0.0
      GF_PATHS_CONFIG: /monitoring/grafana/grafana.ini
      GF_PATHS_DATA: /monitoring/grafana-data
      GF_PATHS_LOGS: /monitoring/grafana-data/logs
      GF_PATHS_PLUGINS: /monitoring/grafana-data/plugins
      GF_PATHS_PROVISIONING: /monitoring/grafana/provisioning
    ports: ["127.0.0.1:3000:3000"]
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:3000/api/health"]

volumes:
  state:
  monitoring:
  runs:
