#!/bin/sh
# Print new secrets as an env file. The argument is the number of Compose workers.
set -eu
workers=${1:-2}
secret() { od -An -N24 -tx1 /dev/urandom | tr -d ' \n'; }

for name in SCRAPIX_API_KEY REDIS_PASSWORD MEILISEARCH_API_KEY AWS_SECRET_ACCESS_KEY \
    SEAWEEDFS_SIGNING_KEY GRAFANA_PASSWORD SCRAPYD_PASSWORD; do
    echo "$name=$(secret)"
done
echo "WORKERS=$workers"
# Compose fills the password in.
urls=$(seq -s, -f 'http://scrapix:${SCRAPYD_PASSWORD}@scrapix-worker-%g:6800' "$workers")
echo "SCRAPYD_URLS=$urls"
