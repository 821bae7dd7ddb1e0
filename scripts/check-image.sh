#!/usr/bin/env bash
# Build the Dockerfile's default target with buildah, then crawl, search and serve in the image.
# It pulls no image: Debian with its own Python stands in for the base. Needs root, mmdebstrap and
# buildah, and about 5 GB in TMPDIR.
set -euo pipefail
cd "$(dirname "$0")/.."

work=$(mktemp -d)
trap 'rm -rf --one-file-system "$work"' EXIT
# The image's user must be able to reach its files.
chmod 755 "$work"
export BUILDAH_ISOLATION=chroot
# buildah's own limits are higher than a container or a sandbox may set.
limits=(--ulimit nofile=1024:1024 --ulimit nproc=1024:1024)
# The build trusts what this machine trusts, such as a proxy. The image keeps Debian's own list.
certificates=/etc/ssl/certs/ca-certificates.crt

buildah() {
    command buildah --root "$work/storage" --runroot "$work/run" --storage-driver vfs "$@"
}

mmdebstrap --quiet --variant=apt --include=ca-certificates,python3-venv,python-is-python3 \
    bookworm "$work/base.tar"
base=$(buildah from scratch)
buildah add --quiet "$base" "$work/base.tar" /
buildah config --env PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin "$base"
buildah commit --quiet --rm "$base" debian-python

buildah build --pull=never "${limits[@]}" --volume "$certificates:$certificates:ro" \
    --build-arg BASE=localhost/debian-python --tag scrapix .
buildah images scrapix

container=$(buildah from --pull=never "${limits[@]}" localhost/scrapix)
buildah run --volume "$PWD/scripts/check_image.py:/check_image.py:ro" "$container" \
    tini -s -- python /check_image.py
