#!/usr/bin/env bash
# Usage: check-elf.sh FILE...
# Fails if a program or library needs more than the oldest supported system has, or cannot be loaded with 64 KB pages.
set -euo pipefail

declare -A newest=([GLIBC]=2.28 [LIBSYSTEMD]=243 [GCC]=7.0.0)
on_every_system='^(lib(c|m|dl|rt|pthread|gcc_s|systemd)|ld-linux-[a-z0-9-]+)\.so\.[0-9]+$'

problems() {
    local details version library alignment
    details=$(LC_ALL=C readelf --wide --file-header --program-headers --dynamic --version-info "$1")
    sed -nE 's/.* Name: ([^ ]+) +Flags.*/\1/p' <<<"$details" | while read -r version; do
        local limit=${version%%_*}_${newest[${version%%_*}]:-}
        printf '%s\n' "$version" "$limit" | sort --version-sort --check=quiet || echo "$1 needs $version"
    done
    sed -nE 's/.*\(NEEDED\).*\[(.*)\]/\1/p' <<<"$details" | while read -r library; do
        [[ $library =~ $on_every_system || -e $(dirname "$1")/../lib/$library ]] || echo "$1 needs $library"
    done
    if [[ $details =~ Machine:\ +AArch64 ]]; then
        awk '$1 == "LOAD" { print $NF }' <<<"$details" | sort -u | while read -r alignment; do
            ((alignment >= 65536)) || echo "$1 is laid out for pages of $((alignment)) bytes"
        done
    fi
}

shopt -s inherit_errexit
status=0
for file in "$@"; do
    found=$(problems "$file")
    if [ -n "$found" ]; then
        echo "$found" >&2
        status=1
    fi
done
exit $status
