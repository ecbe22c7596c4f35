#!/usr/bin/env bash
# Usage: boot.sh ROOT CGROUP. Runs ROOT's systemd as process 1 of new namespaces, with no network but its own loopback.
set -euo pipefail
root=$1
root_sh=${0%/*}/../../deploy/root.sh

if [ $$ != 1 ]; then
    echo $$ >"$2/cgroup.procs"
    exec "$root_sh" limit unshare --pid --fork --mount --net --uts --ipc --cgroup --kill-child "$0" "$root"
fi

# The agent knows the host by its pid 2, a kernel thread. This process keeps that number for a view of the real one,
# or the agent would rightly take the root for a container. So nothing may fork before it.
sleep infinity &

# With 127.0.0.1 alone, getaddrinfo() takes it that there is no IPv4.
ip address add 127.0.0.2/8 dev lo
mount --bind "$root" "$root"
"$root_sh" mounts "$root"
cd "$root"
mount --bind -o ro /proc/2 proc/2
mount -t sysfs -o ro sysfs sys
mount -t cgroup2 cgroup2 sys/fs/cgroup
mount -t tmpfs -o mode=755 tmpfs run
pivot_root . mnt
umount --lazy /mnt
exec env -i container=faultd-test /lib/systemd/systemd --unit=basic.target
