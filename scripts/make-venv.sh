#!/usr/bin/env bash
# make-venv.sh PYTHON FOLDER: make a virtual environment with pip, unless it is there.
set -euo pipefail
# shellcheck source=scripts/debian.sh
source "$(dirname "$0")/debian.sh"
python=$1
folder=$2

if "$folder/bin/python" -m pip --version >/dev/null 2>&1; then
    exit 0
fi
# Debian ships Python without ensurepip.
if [ "$python" = python3 ] && ! python3 -c "import ensurepip" 2>/dev/null; then
    apt_install python3-venv || true
fi
if ! "$python" -c "import ensurepip, sys; sys.exit(sys.version_info < (3, 11))" 2>/dev/null; then
    echo "Scrapix needs Python 3.11 or newer, with venv and ensurepip, and $python is not that." >&2
    echo "Install one (on Debian: python3-venv), or name one: make PYTHON=python3.12 ..." >&2
    exit 1
fi
"$python" -m venv "$folder"
