#!/usr/bin/env bash
# Runs make for aarch64 in a root of its own, since the arm64 libraries cannot be installed beside the native ones.
# The results are in build/arm64. Needs root.
set -euo pipefail
cd "$(dirname "$0")/.."

libraries=$(sed -n 's/^\(lib[^|]*\).*/\1:arm64/p' deploy/deps/build.txt deploy/deps/test.txt | paste -sd,)
tools=build-essential,crossbuild-essential-arm64,debhelper,gettext,pkgconf:arm64,protobuf-c-compiler,qemu-user-static,tzdata
root=$(deploy/root.sh create aarch64 --architectures=amd64,arm64 --include="$tools,$libraries")

# Criterion starts a program for each test, so the kernel must know the emulator. In a user namespace (Linux 6.7 or
# later) it can be told without changing the rest of the machine.
mkdir -p build/arm64
# shellcheck disable=SC2016 # The inner shell expands these.
exec unshare --map-root-user --mount sh -ec '
    mount -t binfmt_misc none /proc/sys/fs/binfmt_misc
    sed "s|:/usr/|:$1/usr/|" "$1/usr/lib/binfmt.d/qemu-aarch64.conf" >/proc/sys/fs/binfmt_misc/register
    exec deploy/root.sh run "$@"' sh "$root" "$PWD" env MAINTAINER="${MAINTAINER:-}" WERROR="${WERROR:-}" "$@"
