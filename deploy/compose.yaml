# The services on one host, with PostgreSQL and Prometheus. docs/guides/deployment.md has the steps.
name: repasse

x-addresses: &addresses
  REPASSE_CONFIG_ADDRESS: config:50051
  REPASSE_CRM_ADDRESS: crm:50051
  REPASSE_EXECUTOR_ADDRESS: executor:50051
  REPASSE_ROUTER_ADDRESS: router:50051

x-settings: &settings
  <<: *addresses
  REPASSE_ADMIN_KEY: ${REPASSE_ADMIN_KEY:?set it in deploy/.env}
  REPASSE_SERVICE_TOKEN: ${REPASSE_SERVICE_TOKEN:?set it in deploy/.env}
  REPASSE_METRICS_PORT: "9464"
  REPASSE_HEALTH_PORT: "50050"

x-database: &database
  REPASSE_DATABASE_URL: postgresql://repasse:${POSTGRES_PASSWORD:?set it in deploy/.env}@postgres:5432/repasse

x-repasse: &repasse
  image: repasse:0.2.0
  # The router's entry builds it, once for all, and no registry has it.
  pull_policy: never
  env_file: [{path: settings.env, required: false}]
  restart: unless-stopped
  stop_grace_period: 45s
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  depends_on:
    postgres: {condition: service_healthy}
  # Healthy while the service's database takes writes. Compose restarts nothing for being unhealthy.
  healthcheck:
    test:
      - CMD
      - python
      - -c
      - |
        import grpc
        from grpc_health.v1 import health_pb2 as pb, health_pb2_grpc as rpc
        health = rpc.HealthStub(grpc.insecure_channel("127.0.0.1:50050"))
        answer = health.Check(pb.HealthCheckRequest(service="readiness"), timeout=3)
        raise SystemExit(answer.status != answer.SERVING)
    interval: 10s
    start_period: 3m

services:
  router:
    <<: *repasse
    build: {context: .., dockerfile: deploy/Dockerfile}
    command: [serve, router, --host, 0.0.0.0, --port, "50051"]
    environment:
      <<: [*settings, *database]
      REPASSE_MEDIA_URL: ${REPASSE_MEDIA_URL:-file:///data/media}
    env_file: [{path: settings.env, required: false}, {path: s3.env, required: false}]
    volumes: ["media:/data"]
    ports: ["127.0.0.1:50051:50051"]

  config:
    <<: *repasse
    command: [serve, config, --host, 0.0.0.0, --port, "50051"]
    environment:
      <<: [*settings, *database]
      REPASSE_SECRET_KEY: ${REPASSE_SECRET_KEY:?set it in deploy/.env}
    ports: ["127.0.0.1:50052:50051"]

  crm:
    <<: *repasse
    command: [serve, crm, --host, 0.0.0.0, --port, "50051"]
    environment:
      <<: [*settings, *database]
    ports: ["127.0.0.1:50053:50051"]

  executor:
    <<: *repasse
    command: [serve, executor, --host, 0.0.0.0, --port, "50051"]
    environment: *settings
    env_file: [{path: settings.env, required: false}, {path: model-keys.env, required: false}]

  channels:
    <<: *repasse
    profiles: [channels]
    command: [serve, channels, --host, 0.0.0.0, --port, "50051"]
    environment:
      <<: [*settings, *database]
      REPASSE_CHANNELS_PORT: "8081"
    ports: ["127.0.0.1:8081:8081"]

  http:
    <<: *repasse
    profiles: [http]
    command: [serve, http, --host, 0.0.0.0, --port, "50051"]
    environment:
      <<: *addresses
      REPASSE_HTTP_PORT: "8082"
      REPASSE_METRICS_PORT: "9464"
      REPASSE_HEALTH_PORT: "50050"
    ports: ["127.0.0.1:8082:8082"]

  # For `docker compose run`: docs/guides/backups.md has the commands. It has the database, the files and the secrets' key.
  backup:
    image: repasse:0.2.0
    pull_policy: never
    profiles: [backup]
    command: [backup, --help]
    environment:
      <<: *database
      REPASSE_SECRET_KEY: ${REPASSE_SECRET_KEY:?set it in deploy/.env}
      REPASSE_MEDIA_URL: ${REPASSE_MEDIA_URL:-file:///data/media}
    env_file: [{path: s3.env, required: false}]
    volumes: ["media:/data", "./backups:/backups"]
    working_dir: /backups
    depends_on:
      postgres: {condition: service_healthy}

  console:
    <<: *repasse
    profiles: [console]
    command: [console, --host, 0.0.0.0, --port, "8080"]
    environment:
      <<: *addresses
      REPASSE_CONSOLE_SECRET: ${REPASSE_CONSOLE_SECRET:-}
      REPASSE_CHANNELS_URL: ${REPASSE_CHANNELS_URL:-}
    healthcheck:
      test: [CMD, python, -c, "from urllib.request import urlopen; urlopen('http://127.0.0.1:8080/healthz', timeout=3)"]
    ports: ["127.0.0.1:8080:8080"]

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: repasse
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in deploy/.env}
    healthcheck:
      # Over TCP, since the server that first fills the data folder listens on a socket alone.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, repasse]
      interval: 2s
      retries: 30
    volumes: ["postgres:/var/lib/postgresql/data"]

  prometheus:
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./prometheus/prometheus.yaml:/etc/prometheus/prometheus.yml:ro
      - ./helm/files/alerts.yaml:/etc/helm/files/alerts.yaml:ro
      - prometheus:/prometheus

volumes:
  media:
  postgres:
  prometheus:
