# One image for the driver, Ray's nodes and Prefect's server. From the repository's root:
#   docker build -f infra/Dockerfile --target cpu -t icds:cpu .
#   docker build -f infra/Dockerfile --target cuda -t icds:cuda .
FROM python:3.11-slim-bookworm AS base
# KubeRay's probes use wget.
RUN apt-get update \
    && apt-get install -y --no-install-recommends wget \
    && rm -rf /var/lib/apt/lists/* \
    && pip install --no-cache-dir uv \
    && useradd --create-home --uid 1000 icds \
    && install -d -o icds /work /cache \
    && echo '{}' > /home/icds/ray_bootstrap_config.yaml
# With the empty file above, these keep Ray and Prefect from contacting anything outside.
ENV RAY_USAGE_STATS_ENABLED=0 \
    RAY_USAGE_STATS_REPORT_URL=http://127.0.0.1:9/ \
    PREFECT_SERVER_ANALYTICS_ENABLED=false \
    DO_NOT_TRACK=1 \
    HF_HUB_DISABLE_TELEMETRY=1
ENV RAY_AUTH_MODE=token \
    ICDS_HOME=/cache/icds \
    HF_HOME=/cache/huggingface \
    NUMBA_CACHE_DIR=/cache/numba \
    PREFECT_SERVER_UI_STATIC_DIRECTORY=/cache/prefect-pages \
    PYTHONUNBUFFERED=1 \
    UV_SYSTEM_PYTHON=1 \
    UV_NO_CACHE=1 \
    UV_COMPILE_BYTECODE=1
COPY pyproject.toml constraints.txt README.md data_catalog.yaml /source/
COPY icds_core /source/icds_core
COPY tasks /source/tasks
COPY flows /source/flows
WORKDIR /work

FROM base AS cuda
RUN uv pip install --torch-backend cu130 --constraint /source/constraints.txt '/source[cluster,spacy]'
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility
USER 1000

FROM base AS cpu
RUN uv pip install --torch-backend cpu --constraint /source/constraints.txt '/source[cluster,spacy]'
USER 1000
