#!/usr/bin/env bash
# Usage: conda.sh PLATFORM FOLDER PACKAGE...
# Installs packages of conda-forge into FOLDER, for a machine that has glibc 2.28.
set -euo pipefail
platform=$1
folder=$(realpath -m "$2")
shift 2

if ! conda=$(command -v micromamba || command -v mamba || command -v conda); then
    echo "Install micromamba, mamba or conda: this needs $* from conda-forge." >&2
    exit 1
fi
rm -rf "$folder"
# With --quiet, micromamba would hide its errors too.
if ! printed=$(CONDA_SUBDIR=$platform CONDA_OVERRIDE_GLIBC=2.28 \
    "$conda" create --yes --prefix "$folder" --override-channels --channel conda-forge "$@" 2>&1); then
    printf '%s\nCannot install %s from conda-forge.\n' "$printed" "$*" >&2
    exit 1
fi
