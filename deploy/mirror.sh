#!/usr/bin/env bash
# Usage: mirror.sh SUITE...
# Prints an apt source for each of Debian's suites, on the mirror that this machine uses or on DEBIAN_MIRROR.
set -euo pipefail

mirror_with_label() {
    # shellcheck disable=SC2016 # apt expands this.
    apt-get indextargets --format '$(REPO_URI)' "Label: $1" 'Origin: Debian' | sort -u | sed -n 1p
}

mirror=${DEBIAN_MIRROR:-$(mirror_with_label Debian)}
if [ -z "$mirror" ] && [ "$(id -u)" = 0 ]; then
    apt-get update -qq >&2
    mirror=$(mirror_with_label Debian)
fi
if [ -z "$mirror" ]; then
    echo "apt knows no Debian mirror: run apt-get update, or set DEBIAN_MIRROR to the address of one" >&2
    exit 1
fi
security=${DEBIAN_SECURITY_MIRROR:-$(mirror_with_label Debian-Security)}

for suite in "$@"; do
    case $suite in
    *-security) echo "deb ${security:-${mirror%/}-security} $suite main" ;;
    *) echo "deb $mirror $suite main" ;;
    esac
done
