#!/usr/bin/env bash
# Usage: unpack.sh PROCESSOR BUILD TARBALL
# Makes BUILD/trial look like a build folder, with the tarball's programs and a system of glibc 2.28 for them.
set -euo pipefail
processor=$1
build=$(realpath "$2")
trial=$build/trial

rm -rf "$trial"
mkdir -p "$trial/sim"
tar -xf "$3" -C "$trial" --strip-components=1
cp "$build/sim/libdcmi.so" "$trial/sim"
ln -s "$build"/../../sim/fd-{sim,step} "$trial/sim"

system=$trial/system
mkdir -p "$system/usr/lib64"
sysroot=$build/../sysroots/$processor-conda-linux-gnu/sysroot
cp -a "$sysroot"/lib "$sysroot"/lib64 "$system"
cp -a "$sysroot/usr/lib64/gconv" "$system/usr/lib64"
deploy/bundle/conda.sh "linux-${processor/x86_64/64}" "$trial/libgcc" --no-deps libgcc=16.2
cp "$trial/libgcc/lib/libgcc_s.so.1" "$build/sim/libsystemd.so.0" "$system/lib64"

if [ "$processor" = "$(uname -m)" ]; then
    patchelf --set-interpreter "$system/lib64/ld-2.28.so" --force-rpath --set-rpath "$system/lib64" "$trial"/bin/*
else
    # qemu makes its pages of 64 KB out of this machine's smaller ones. Unlike a kernel, it does not clear the rest of
    # the loader's last page, and it needs all of a page to lie within the file.
    loader=$system/lib64/ld-2.28.so
    truncate --size=$(($(readelf -lW "$loader" | awk '$1 == "LOAD" { end = $2 " + " $5 } END { print end }'))) "$loader"
    find "$system" "$trial"/{bin,sim} -type f -exec truncate --size=%64K {} +
fi
