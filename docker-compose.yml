# The whole system on one machine, fed with synthetic tickets. See docs/reference/deploy.md.
name: streamclf

x-streamclf: &streamclf
  build:
    context: .
    dockerfile: deploy/Dockerfile
  environment:
    STREAMCLF_BROKERS: kafka:19092
    # So many scorers can share the documents.
    STREAMCLF_PARTITIONS: 6
    STREAMCLF_LEARN_ONLY: ${STREAMCLF_LEARN_ONLY:-false}
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]

services:
  kafka:
    image: apache/kafka:4.3.1
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@kafka:19093
      KAFKA_LISTENERS: HOST://:9092,INTERNAL://:19092,CONTROLLER://:19093
      KAFKA_ADVERTISED_LISTENERS: HOST://127.0.0.1:9092,INTERNAL://kafka:19092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: HOST:PLAINTEXT,INTERNAL:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INTERNAL
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      # Transactions and groups want three brokers unless told otherwise.
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["kafka:/var/lib/kafka/data"]
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-broker-api-versions.sh, --bootstrap-server, "kafka:19092"]
      interval: 30s
      timeout: 20s
      start_period: 90s
    restart: unless-stopped

  streamclf:
    <<: *streamclf
    command: [run, --state, /var/lib/streamclf]
    ports: ["127.0.0.1:9464:9464"]
    volumes: ["state:/var/lib/streamclf", "kernels:/var/cache/streamclf"]
    depends_on:
      kafka: { condition: service_healthy }
    # Time to finish the batch and save.
    stop_grace_period: 60s
    restart: unless-stopped

  # STREAMCLF_LEARN_ONLY=true docker compose --profile scale up. See docs/reference/scaling.md.
  scorer:
    <<: *streamclf
    profiles: [scale]
    command: [score]
    deploy: { replicas: 2 }
    volumes: ["kernels:/var/cache/streamclf"]
    depends_on:
      streamclf: { condition: service_healthy }
    stop_grace_period: 30s
    restart: unless-stopped

  feed:
    <<: *streamclf
    entrypoint: [sh, -c]
    command: ["streamclf demo --emit --documents 90000 | streamclf feed - --rate 100 --label-delay 200"]
    volumes: ["kernels:/var/cache/streamclf"]
    init: true
    healthcheck: { disable: true }
    depends_on:
      streamclf: { condition: service_healthy }

  prometheus:
    image: prom/prometheus:v3.5.0
    ports: ["127.0.0.1:9090:9090"]
    volumes: ["./deploy/prometheus:/etc/prometheus:ro", "prometheus:/prometheus"]
    restart: unless-stopped

  grafana:
    image: grafana/grafana:12.3.1
    environment:
      # There is no account at all: whoever reaches the port can look, and change nothing.
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_AUTH_BASIC_ENABLED: "false"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_ANONYMOUS_ORG_ROLE: Viewer
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/streamclf.json
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./deploy/grafana/provisioning:/etc/grafana/provisioning:ro
      - ./deploy/grafana/dashboards:/etc/grafana/dashboards:ro
    depends_on: [prometheus]
    restart: unless-stopped

volumes:
  kafka:
  state:
  kernels:
  prometheus:
