# sh infra/make-secrets.sh && docker compose -f infra/compose.yaml up --build
# Add `--profile gpu` for a GPU worker. Ports are published on loopback only, and each asks for a secret.
name: icds

x-node: &node
  image: icds:cpu
  pull_policy: never # `prefect` builds it for all
  init: true
  restart: unless-stopped
  shm_size: 1gb
  environment: &node-environment
    RAY_AUTH_TOKEN: ${RAY_AUTH_TOKEN:?run infra/make-secrets.sh}
    PREFECT_API_URL: http://prefect:4200/api
    PREFECT_API_AUTH_STRING: ${PREFECT_API_AUTH_STRING:?run infra/make-secrets.sh}
    AWS_ENDPOINT_URL: http://s3:9000
    AWS_ACCESS_KEY_ID: ${AWS_ACCESS_KEY_ID:?run infra/make-secrets.sh}
    AWS_SECRET_ACCESS_KEY: ${AWS_SECRET_ACCESS_KEY:?run infra/make-secrets.sh}
    ICDS_STORE: s3://icds/store

# Ray takes a container's limits for its size. Without them, each worker would claim the whole machine.
x-worker: &worker
  cpus: ${ICDS_WORKER_CPUS:-2}
  mem_limit: ${ICDS_WORKER_MEMORY:-8g}
  command: ray start --block --address=ray-head:6379 --object-store-memory=500000000
  depends_on:
    ray-head: {condition: service_healthy}

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: prefect
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?run infra/make-secrets.sh}
    volumes: [postgres:/var/lib/postgresql/data]
    healthcheck: {test: pg_isready -h 127.0.0.1 -U prefect, interval: 5s, retries: 20}

  prefect:
    <<: *node
    build: {context: .., dockerfile: infra/Dockerfile, target: cpu}
    command: prefect server start --host 0.0.0.0
    environment:
      PREFECT_SERVER_DATABASE_CONNECTION_URL: postgresql+asyncpg://prefect:${POSTGRES_PASSWORD}@postgres/prefect
      PREFECT_SERVER_API_AUTH_STRING: ${PREFECT_API_AUTH_STRING}
      PREFECT_SERVER_UI_API_URL: /api
    ports: ["127.0.0.1:4200:4200"]
    depends_on:
      postgres: {condition: service_healthy}
    healthcheck: {test: "wget -qO- http://127.0.0.1:4200/api/health", interval: 5s, retries: 40}

  # Of SeaweedFS's ports only S3's asks for credentials. So all stay on its loopback, and that one is forwarded.
  s3:
    image: chrislusf/seaweedfs:4.18
    restart: unless-stopped
    command: >-
      server -dir=/data -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false -volume.max=0
      -s3 -s3.ip.bind=127.0.0.1 -s3.port.iceberg=0
    environment:
      AWS_ACCESS_KEY_ID: ${AWS_ACCESS_KEY_ID}
      AWS_SECRET_ACCESS_KEY: ${AWS_SECRET_ACCESS_KEY}
    volumes: [s3:/data]
    ports: ["127.0.0.1:9000:9000"]
    healthcheck:
      test: echo 's3.bucket.create -name icds' | weed shell; echo s3.bucket.list | weed shell | grep -q icds
      interval: 10s
      retries: 20

  s3-door:
    image: alpine/socat:1.8.0.0
    restart: unless-stopped
    command: TCP-LISTEN:9000,fork,reuseaddr TCP:127.0.0.1:8333
    network_mode: service:s3

  ray-head:
    <<: *node
    command: >-
      ray start --block --head --num-cpus=0 --num-gpus=0 --dashboard-host=0.0.0.0 --object-store-memory=500000000
    ports: ["127.0.0.1:8265:8265"]
    volumes: [head-cache:/cache]
    healthcheck: {test: ray health-check, interval: 10s, retries: 20}

  ray-worker:
    <<: [*node, *worker]
    deploy: {replicas: 2}

  ray-gpu-worker:
    <<: [*node, *worker]
    image: icds:cuda
    build: {context: .., dockerfile: infra/Dockerfile, target: cuda}
    profiles: [gpu]
    deploy:
      resources:
        reservations:
          devices: [{driver: nvidia, count: all, capabilities: [gpu]}]

  # A driver must be on a node, so this joins as one that takes no work. If either part ends, both start again.
  schedule:
    <<: *node
    command:
      - bash
      - -c
      - >-
        ray start --block --address=ray-head:6379 --num-cpus=0 --num-gpus=0 --object-store-memory=500000000 &
        icds serve "$$SUITE" --cron "$$CRON" --cluster ray-head:6379 --out s3://icds/results --wait 600 &
        wait -n
    environment:
      <<: *node-environment
      SUITE: ${ICDS_SUITE:-quick}
      CRON: ${ICDS_CRON:-0 3 * * *}
    volumes: [schedule-cache:/cache]
    depends_on:
      prefect: {condition: service_healthy}
      ray-head: {condition: service_healthy}
      s3: {condition: service_healthy}

volumes: {postgres: {}, s3: {}, head-cache: {}, schedule-cache: {}}
