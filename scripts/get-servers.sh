#!/usr/bin/env bash
# Get the programs that the tests start. Those on PATH are used as they are.
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=scripts/debian.sh
source scripts/debian.sh

servers=$PWD/.servers
manual=/usr/share/doc/python-django-doc/html/index.html
missing=()

have() {
    PATH=$PATH:$servers/bin:/usr/sbin command -v "$1" >/dev/null
}

from_conda_forge() {
    local conda action=create
    conda=$(command -v micromamba || command -v mamba || command -v conda) || return 1
    echo "Installing $1 from conda-forge into .servers"
    # A prefix of its own, since conda refuses a folder that holds anything else.
    [ -d "$servers/conda/conda-meta" ] && action=install
    mkdir -p "$servers/bin"
    "$conda" "$action" --quiet --yes --prefix "$servers/conda" \
        --override-channels --channel conda-forge "$1" >/dev/null || return 1
    ln -sf "../conda/bin/$2" "$servers/bin/$2"
}

# Debian starts what it installs, and nginx would serve the whole network. Tests start their own.
service_from_debian() {
    apt_install "$1" || return 1
    if [ -d /run/systemd/system ]; then
        as_root systemctl disable --now --quiet "$1" || echo "The $1 service is left running" >&2
    fi
}

from_npm() {
    have npm || apt_install npm || return 1
    echo "Installing $1 from npm into .servers"
    npm install --silent --ignore-scripts --no-audit --no-fund --no-update-notifier \
        --prefix "$servers/npm" "$1"
}

needs_conda="needs micromamba, mamba or conda on PATH, and conda-forge"
needs_apt="needs apt-get, as root or through sudo"

have meilisearch || from_conda_forge meilisearch meilisearch ||
    missing+=("meilisearch ($needs_conda)")
# The version that docker-compose.yml runs.
have weed || from_conda_forge seaweedfs=4.18 weed || missing+=("seaweedfs ($needs_conda)")
have curl || apt_install curl || missing+=("curl ($needs_apt)")
have minio || from_conda_forge minio-server minio || missing+=("minio ($needs_conda)")
have redis-server || service_from_debian redis-server ||
    from_conda_forge redis-server redis-server ||
    missing+=("redis-server ($needs_apt, or conda-forge)")
have valkey-server || from_conda_forge valkey-server valkey-server ||
    missing+=("valkey-server ($needs_conda)")
have kvrocks || from_conda_forge kvrocks kvrocks || missing+=("kvrocks ($needs_conda)")
have postgres || compgen -G "/usr/lib/postgresql/*/bin/postgres" >/dev/null ||
    service_from_debian postgresql || from_conda_forge postgresql postgres ||
    missing+=("postgresql ($needs_apt, or conda-forge)")
have nginx || service_from_debian nginx || missing+=("nginx ($needs_apt)")
have tinyproxy || apt_install tinyproxy-bin || missing+=("tinyproxy ($needs_apt)")
have prometheus || service_from_debian prometheus || missing+=("prometheus ($needs_apt)")
have amtool || service_from_debian prometheus-alertmanager ||
    missing+=("prometheus-alertmanager ($needs_apt)")
have clickhouse-server || service_from_debian clickhouse-server ||
    missing+=("clickhouse-server ($needs_apt)")
have kustomize || from_conda_forge kustomize kustomize || missing+=("kustomize ($needs_conda)")
have docker-compose || from_conda_forge docker-compose docker-compose ||
    missing+=("docker-compose ($needs_conda)")
have openssl || apt_install openssl || missing+=("openssl ($needs_apt)")
have chromium || apt_install chromium || missing+=("chromium ($needs_apt)")
have npm || apt_install npm || missing+=("node and npm ($needs_apt)")
[ -d "$servers/npm/node_modules/meilisearch-docsearch" ] || from_npm meilisearch-docsearch@0.8.0 ||
    missing+=("meilisearch-docsearch (needs npm)")
have tesseract || apt_install tesseract-ocr || missing+=("tesseract-ocr ($needs_apt)")
# Slim images tell dpkg to leave out /usr/share/doc, which is all that this package holds.
[ -f "$manual" ] ||
    apt_install --reinstall -o "Dpkg::Options::=--path-include=/usr/share/doc/*" python-django-doc ||
    missing+=("python-django-doc ($needs_apt)")

if [ ${#missing[@]} -gt 0 ]; then
    echo "Could not get:" >&2
    printf '  %s\n' "${missing[@]}" >&2
    echo "The tests that need these will be skipped, or with CI=true will fail." >&2
fi
