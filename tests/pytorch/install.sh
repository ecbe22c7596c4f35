#!/usr/bin/env bash
# Prints the folder of a PyTorch for the CPU, with Ray, for the system tests. Installs it from conda-forge on first use.
# FAULTD_PYTORCH names an installation of your own instead.
set -euo pipefail

packages=(python=3.12 'pytorch-cpu=2.10' 'ray-core=2.54' setproctitle numpy tqdm 'py-spy=0.4')
prefix=${FAULTD_PYTORCH:-${FAULTD_CACHE:-/var/cache/faultd}/pytorch-$(echo "${packages[*]}" | sha256sum | cut -c -8)}
if [ -z "${FAULTD_PYTORCH:-}" ] && [ ! -e "$prefix/complete" ]; then
    if ! command -v micromamba >/dev/null; then
        echo "Install micromamba, or set FAULTD_PYTORCH to a folder whose bin/python has: ${packages[*]}" >&2
        exit 1
    fi
    rm -rf "$prefix"
    micromamba create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "${packages[@]}" >&2
    touch "$prefix/complete"
fi
echo "$prefix"
