# shellcheck shell=bash
# Installing Debian's packages, for the other scripts to source.

as_root() {
    if [ "$(id -u)" = 0 ]; then
        "$@"
    elif [ -t 0 ]; then
        sudo "$@"
    else
        sudo --non-interactive "$@"
    fi
}

# apt_install [OPTION...] PACKAGE
apt_install() {
    command -v apt-get >/dev/null || return 1
    echo "Installing ${*: -1} with apt-get"
    if [ -z "${apt_is_updated:-}" ]; then
        # One broken source fails the update, and the install may work all the same.
        as_root apt-get update -qq || echo "apt-get update failed" >&2
        apt_is_updated=1
    fi
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends \
        -o DPkg::Lock::Timeout=120 "$@" >/dev/null
}
