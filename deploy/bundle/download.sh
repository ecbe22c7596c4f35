#!/usr/bin/env bash
# Usage: download.sh FOLDER
# Fetches what the bundles of both processors share: the libraries' sources, and glibc 2.28 to link against.
set -euo pipefail
here=$(realpath "$(dirname "$0")")
mkdir -p "$1"
cd "$1"
rm -rf sources sysroots

"$here/conda.sh" linux-64 sysroots sysroot_linux-64=2.28 sysroot_linux-aarch64=2.28

grep '^source' "$here/libraries.txt" | while read -r _ suite name; do
    mkdir -p "sources/$name.download"
    (cd "sources/$name.download" && "$here/apt.sh" ../../apt source --download-only -t "/^$suite/" "$name" >/dev/null)
    dpkg-source -q --no-check --no-copy --extract "sources/$name.download"/*.dsc "sources/$name" >/dev/null
done
