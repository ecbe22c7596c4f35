#!/usr/bin/env bash
# Checks for, or installs, the Debian packages listed in deploy/deps/GROUP*.txt.
# A line holds one package, or alternatives joined by "|".
set -euo pipefail

if [ $# -lt 2 ]; then
    echo "usage: $0 check|install GROUP..." >&2
    exit 2
fi
mode=$1
shift
lists=$(dirname "$0")/deps

if ! command -v dpkg-query >/dev/null; then
    # Package names differ elsewhere; the compiler will name what is missing.
    [ "$mode" = check ] || echo "This is not Debian or Ubuntu: install the equivalents of $lists/*.txt yourself." >&2
    exit 0
fi

installed=$(dpkg-query -W -f '${db:Status-Status} ${Package}\n' | sed -n 's/^installed //p')
missing=()
for group in "$@"; do
    while read -r choices; do
        grep -qxFf <(tr '|' '\n' <<<"$choices") <<<"$installed" || missing+=("$choices")
    done < <(grep -hvE '^(#|$)' "$lists/$group"*.txt)
done
[ ${#missing[@]} -gt 0 ] || exit 0

if [ "$mode" = check ]; then
    echo "Missing packages: ${missing[*]%%|*}" >&2
    echo "Install them with: $0 install $*" >&2
    exit 1
fi

as_root=()
[ "$(id -u)" = 0 ] || as_root=(sudo)
echo "Installing missing packages: ${missing[*]%%|*}" >&2
"${as_root[@]}" apt-get update -qq
packages=()
for choices in "${missing[@]}"; do
    for package in ${choices//|/ }; do
        [ -z "$(apt-cache madison "$package")" ] || break
    done
    packages+=("$package")
done
"${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq -o DPkg::Lock::Timeout=300 --no-install-recommends "${packages[@]}" >/dev/null
