#!/usr/bin/env bash
# Usage: py-spy.sh PROCESSOR FOLDER [PROGRAM]
# Puts py-spy into FOLDER/files as it is packaged: the given PROGRAM, or conda-forge's. Without either, it stays empty.
set -euo pipefail
here=$(dirname "$0")
processor=$1
folder=$2

rm -rf "$folder"
mkdir -p "$folder/files"
notices=$folder/files/py-spy.NOTICES

if [ $# -gt 2 ]; then
    if ! "$processor-linux-gnu-objdump" -f "$3" | grep -q "architecture: .*${processor/_/-}"; then
        echo "$3 is not a program for $processor" >&2
        exit 1
    fi
    install -D "$3" "$folder/files/bin/py-spy"
    echo "This py-spy was supplied by whoever built the bundle. py-spy is under the MIT licence." >"$notices"
elif "$here/conda.sh" "linux-${processor/x86_64/64}" "$folder/conda" py-spy=0.4.2 2>"$folder/log"; then
    install -D "$folder/conda/bin/py-spy" "$folder/files/bin/py-spy"
    # It finds these by a path relative to itself.
    for library in "$folder"/conda/lib/libunwind{,-ptrace,-"$processor"}.so.?; do
        [ ! -e "$library" ] || install -D -m 644 -t "$folder/files/lib" "$library"
    done
    for record in "$folder"/conda/conda-meta/{py-spy,libunwind}-[0-9]*.json; do
        [ -e "$record" ] || continue
        printf '======== %s, from conda-forge\n\n' "$(basename "$record" .json)"
        cat "$(sed -n 's/.*"extracted_package_dir": "\(.*\)".*/\1/p' "$record")"/info/licenses/*
    done >"$notices"
else
    echo "conda-forge gave no py-spy for $processor ($folder/log). To add one, set PY_SPY_$processor to its path." >&2
fi
