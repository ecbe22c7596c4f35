#!/usr/bin/env bash
# Usage: apt.sh FOLDER APT-GET-ARGUMENT...
# apt-get for Debian 12 and 13 and both processors, with its state in FOLDER. It installs nothing and needs no root.
set -euo pipefail
state=$(realpath -m "$1")
shift

if [ ! -e "$state/complete" ]; then
    mkdir -p "$state/lists/partial" "$state/cache/archives/partial"
    keys=signed-by=/usr/share/keyrings/debian-archive-keyring.gpg
    "$(dirname "$0")/../mirror.sh" bookworm bookworm-security trixie trixie-security |
        sed -E "s|^deb|& [arch=amd64,arm64 $keys]|p; /-security main/d; s|^deb|&-src|" >"$state/sources.list"
    touch "$state/status"
fi

apt_get() {
    apt-get -qq -o Dir::Etc::SourceList="$state/sources.list" -o Dir::Etc::SourceParts=/dev/null \
        -o Dir::Etc::Preferences=/dev/null -o Dir::Etc::PreferencesParts=/dev/null -o Dir::State::Lists="$state/lists" \
        -o Dir::State::Status="$state/status" -o Dir::Cache="$state/cache" -o Dir::Cache::PkgCache=packages.bin \
        -o Dir::Cache::SrcPkgCache=sources.bin -o APT::Architectures=amd64,arm64 -o APT::Sandbox::User="$(id -un)" \
        -o Acquire::Languages=none -o Acquire::GzipIndexes=false -o Acquire::Retries=3 "$@"
}

if [ ! -e "$state/complete" ]; then
    apt_get update --error-on=any
    touch "$state/complete"
fi
apt_get "$@"
