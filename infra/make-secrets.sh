#!/bin/sh
# Writes new random secrets to infra/.env, which Compose reads, kubectl can read, and git ignores.
set -euC
umask 077
random() { od -An -N"$1" -tx1 /dev/urandom | tr -d ' \n'; }
cat > "$(dirname "$0")/.env" <<SECRETS
RAY_AUTH_TOKEN=$(random 32)
PREFECT_API_AUTH_STRING=admin:$(random 16)
POSTGRES_PASSWORD=$(random 16)
AWS_ACCESS_KEY_ID=$(random 10)
AWS_SECRET_ACCESS_KEY=$(random 20)
SECRETS
