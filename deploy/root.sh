#!/usr/bin/env bash
# Private Debian roots, to test in without touching this machine's packages. Needs root.
#   root.sh create SUITE [MMDEBSTRAP OPTION]...  prints the root's path; it is cached until the options change
#   root.sh run ROOT FOLDER COMMAND...           runs a command there, in FOLDER of this machine, which is /mnt inside
#   root.sh mounts ROOT                          gives it a /proc and a /dev; call it in new mount and pid namespaces
#   root.sh limit COMMAND...                     runs a command that cannot restart the machine or set its clock
set -euo pipefail

create() {
    local cache=${FAULTD_CACHE:-/var/cache/faultd} suite=$1 root
    shift
    root=$cache/$suite-$(echo "$*" | sha256sum | cut -c -8)
    mkdir -p "$cache"
    exec 9>"$root.lock"
    flock 9
    if [ ! -d "$root" ]; then
        "$(dirname "$0")/deps.sh" install root
        rm -rf --one-file-system "$root.partial"
        "$(dirname "$0")/mirror.sh" "$suite" | unshare --mount mmdebstrap --quiet --variant=apt --dpkgopt=force-unsafe-io \
            --skip=cleanup/apt/lists --aptopt='Acquire::Retries "3"' "$@" "$suite" "$root.partial" -
        mv "$root.partial" "$root"
    fi >&2
    echo "$root"
}

# With none of this machine's disks or consoles, and its kernel settings read-only.
mounts() {
    if [ /proc/self/ns/mnt -ef /proc/1/ns/mnt ]; then
        echo "root.sh mounts needs a mount namespace of its own" >&2
        exit 1
    fi
    cd "$1"
    mount -t proc proc proc
    for path in proc/sys proc/sysrq-trigger; do
        [ ! -e $path ] || mount --bind -o ro $path $path
    done
    mount -t tmpfs -o mode=755 tmpfs dev
    # A user namespace may not make devices.
    for device in null zero full random urandom tty; do
        touch dev/$device
        mount --bind /dev/$device dev/$device
    done
    mkdir -m 1777 dev/shm dev/pts
    mount -t devpts -o newinstance,ptmxmode=666 devpts dev/pts
    ln -s pts/ptmx /proc/self/fd dev
    ln -s fd/0 dev/stdin
    ln -s fd/1 dev/stdout
    ln -s fd/2 dev/stderr
}

limit() {
    exec setpriv --bounding-set=-sys_boot,-sys_time,-sys_module,-sys_rawio,-syslog,-audit_read,-audit_control "$@"
}

run() {
    # shellcheck disable=SC2016 # The inner shell expands these.
    limit unshare --mount --pid --fork --kill-child sh -ec '
        root=$1
        mount --bind "$2" "$root/mnt"
        "$0" mounts "$root"
        shift 2
        exec chroot "$root" env -i -C /mnt PATH=/usr/sbin:/usr/bin HOME=/root LANG=C.UTF-8 "$@"' "$0" "$@"
}

case ${1:-} in
create | run | mounts | limit) "$@" ;;
*)
    sed -n 's/^#   //p' "$0" >&2
    exit 2
    ;;
esac
