#!/usr/bin/env bash
# Usage: emulated.sh SYSTEM COMMAND...
# Runs a command for which the kernel starts aarch64 programs, with the libraries of SYSTEM, on an emulated processor
# like Kunpeng 920's: ARMv8.2 with NEON and no SVE, and pages of 64 KB or PAGE_BYTES. Needs Linux 6.7 or later, where a
# user namespace can have emulators of its own, so that the rest of the machine is not changed.
set -euo pipefail

if [ $$ != 1 ]; then
    if [ -e /dev/davinci_manager ]; then
        echo "Run this on a machine without NPUs: an agent in here could keep them from other containers." >&2
        exit 1
    fi
    exec unshare --map-root-user --mount --pid --fork --kill-child "$0" "$@"
fi

# As in tests/system/boot.sh, an agent is to take this for a host. So nothing may fork before pid 2 is taken.
sleep infinity &

own=$(mktemp -d)
trap 'umount --lazy "$own/proc" && rm -r --one-file-system "$own"' EXIT
mkdir "$own/proc"
mount -t proc proc "$own/proc"
mount --bind /proc/2 "$own/proc/2"
mount --rbind "$own/proc" /proc

# A script, because the agent gives its children an empty environment.
cat >"$own/emulator" <<END
#!/bin/sh
exec /usr/bin/qemu-aarch64-static -L "$(realpath "$1")" -cpu neoverse-n1 -p ${PAGE_BYTES:-65536} "\$@"
END
chmod +x "$own/emulator"
mount -t binfmt_misc none /proc/sys/fs/binfmt_misc
sed "s|:/usr/.*|:$own/emulator:|" /usr/lib/binfmt.d/qemu-aarch64.conf >/proc/sys/fs/binfmt_misc/register

ulimit -c 0
shift
"$@"
