# sh deploy/make-secrets.sh > .env && docker compose up -d --wait      (docs/guides/deployment.md)
name: scrapix

x-environment: &environment
  HOST: 0.0.0.0
  SCRAPIX_STATE_DIR: /data
  SCRAPIX_LOG_FORMAT: json
  REDIS_URL: redis://:${REDIS_PASSWORD:?}@redis:6379/0
  MEILISEARCH_URL: http://meilisearch:7700
  MEILISEARCH_API_KEY: ${MEILISEARCH_API_KEY:?}
  AWS_ENDPOINT_URL: http://seaweedfs:8333
  AWS_ACCESS_KEY_ID: scrapix
  AWS_SECRET_ACCESS_KEY: ${AWS_SECRET_ACCESS_KEY:?}
  AWS_DEFAULT_REGION: us-east-1
  CLICKHOUSE_URL: ${CLICKHOUSE_URL:-}
  CLICKHOUSE_USER: ${CLICKHOUSE_USER:-}
  CLICKHOUSE_PASSWORD: ${CLICKHOUSE_PASSWORD:-}
  AI_PROVIDER: ${AI_PROVIDER:-}
  AI_MODEL: ${AI_MODEL:-}
  AI_API_BASE: ${AI_API_BASE:-}
  ANTHROPIC_API_KEY: ${ANTHROPIC_API_KEY:-}
  GOOGLE_GEMINI_API_KEY: ${GOOGLE_GEMINI_API_KEY:-}
  MISTRAL_API_KEY: ${MISTRAL_API_KEY:-}
  OPENAI_API_KEY: ${OPENAI_API_KEY:-}
  OPENAI_API_BASE: ${OPENAI_API_BASE:-}

x-scrapix: &scrapix
  build: {context: ., target: "${SCRAPIX_VARIANT:-slim}"}
  restart: unless-stopped
  stop_grace_period: 60s
  read_only: true
  tmpfs: [/tmp]
  shm_size: 512m
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-often: &often {interval: 5s, timeout: 5s, retries: 24}

services:
  api:
    <<: *scrapix
    command: [scrapix, serve]
    environment:
      <<: *environment
      PORT: 8080
      SCRAPIX_API_KEY: ${SCRAPIX_API_KEY:?}
      SCRAPIX_ARCHIVE_URL: s3://scrapix/archive
      SCRAPIX_ALLOW_NETWORKS: ${SCRAPIX_ALLOW_NETWORKS:-}
      SCRAPYD_URLS: ${SCRAPYD_URLS:?}
    ports: ["127.0.0.1:8080:8080"]
    healthcheck:
      <<: *often
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8080/health')"]
    depends_on:
      worker: {condition: service_healthy}

  # No port is published: whoever reaches scrapyd and has its password can run code.
  worker:
    <<: *scrapix
    command: [scrapix, worker]
    environment:
      <<: *environment
      SCRAPYD_HTTP_PORT: 6800
      SCRAPYD_PASSWORD: ${SCRAPYD_PASSWORD:?}
      WAKE_PORT: 8081
    deploy:
      replicas: ${WORKERS:-2}
    healthcheck:
      <<: *often
      test: [CMD, python, -c, "import socket; socket.create_connection(('127.0.0.1', 6800))"]
    depends_on:
      redis: {condition: service_healthy}
      meilisearch: {condition: service_healthy}
      seaweedfs: {condition: service_healthy}

  redis:
    image: redis:7.0
    restart: unless-stopped
    command: [redis-server, --bind, 0.0.0.0, --port, "6379", --dir, /data, --appendonly, "yes",
              --maxmemory-policy, noeviction, --requirepass, "${REDIS_PASSWORD:?}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?}
    volumes: ["redis:/data"]
    healthcheck:
      <<: *often
      test: [CMD, sh, -c, "redis-cli -p 6379 ping | grep -q PONG"]

  meilisearch:
    image: getmeili/meilisearch:${MEILISEARCH_VERSION:-v1.54.3}
    restart: unless-stopped
    command: [meilisearch, --no-analytics, --env, production, --http-addr, "0.0.0.0:7700",
              --db-path, /data/index,
              --import-dump, /data/upgrade.dump, --ignore-missing-dump, --ignore-dump-if-db-exists]
    environment:
      MEILI_MASTER_KEY: ${MEILISEARCH_API_KEY:?}
    ports: ["127.0.0.1:7700:7700"]
    volumes: ["meilisearch:/data"]
    healthcheck:
      <<: *often
      test: [CMD, curl, -fs, "http://127.0.0.1:7700/health"]

  # The tests start this service's entrypoint. Only the S3 gateway listens beyond the container.
  # The loop makes the bucket, and has writes to it synced to disk.
  seaweedfs:
    image: chrislusf/seaweedfs:4.18
    restart: unless-stopped
    entrypoint:
      - sh
      - -c
      - |
        until curl -fso /dev/null http://127.0.0.1:8888/buckets/scrapix/; do
          sleep 0.5
          curl -fs http://127.0.0.1:8333/healthz &&
            printf '%s\n' 'fs.configure -locationPrefix=/buckets/ -fsync -volumeGrowthCount=1 -apply' \
              's3.bucket.create -name scrapix' | weed shell -master=127.0.0.1:9333 -filer=127.0.0.1:8888
        done &
        exec weed server -dir=/data -ip=127.0.0.1 -master.telemetry=false \
          -master.port=9333 -volume.port=9340 -filer.port=8888 \
          -master.volumeSizeLimitMB=1024 -volume.max=0 -volume.preStopSeconds=0 \
          -s3 -s3.ip.bind=0.0.0.0 -s3.port=8333 -s3.port.iceberg=0 -s3.iam=false
    environment:
      AWS_ACCESS_KEY_ID: scrapix
      AWS_SECRET_ACCESS_KEY: ${AWS_SECRET_ACCESS_KEY:?}
      # An .env made for MinIO lacks this, so that stack does not start on an empty archive.
      WEED_JWT_FILER_SIGNING_KEY: ${SEAWEEDFS_SIGNING_KEY:?if your archive is in MinIO, see docs/guides/deployment.md}
    volumes: ["seaweedfs:/data"]
    healthcheck:
      <<: *often
      test: [CMD, sh, -c, "curl -fs http://127.0.0.1:8888/buckets/scrapix/ && curl -fs http://127.0.0.1:8333/healthz"]

  prometheus:
    image: prom/prometheus:v2.53.5
    profiles: [monitoring]
    restart: unless-stopped
    ports: ["127.0.0.1:9090:9090"]
    volumes: ["./deploy/monitoring:/etc/prometheus:ro", "prometheus:/prometheus"]

  alertmanager:
    image: prom/alertmanager:v0.28.1
    profiles: [monitoring]
    restart: unless-stopped
    ports: ["127.0.0.1:9093:9093"]
    volumes: ["./deploy/monitoring:/etc/alertmanager:ro"]

  grafana:
    image: grafana/grafana:11.6.0
    profiles: [monitoring]
    restart: unless-stopped
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?}
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
    ports: ["127.0.0.1:3000:3000"]
    volumes: ["./deploy/monitoring/grafana:/etc/grafana/provisioning:ro"]

volumes: {redis: {}, meilisearch: {}, seaweedfs: {}, prometheus: {}}
