#!/usr/bin/env bash
# Private Debian roots, to build and test in without touching this machine's packages. Needs root.
#   root.sh create NAME [MMDEBSTRAP OPTION]...   prints the root's path; it is cached until the options change
#   root.sh run ROOT FOLDER COMMAND...           runs a command there, in FOLDER of this machine, which is /mnt inside
set -euo pipefail

debian_sources() {
    # shellcheck disable=SC2016 # apt expands these.
    apt-get indextargets --format 'deb $(REPO_URI) $(RELEASE) $(COMPONENT)' 'Origin: Debian' | sort -u
}

create() {
    local cache=${FAULTD_CACHE:-/var/cache/faultd} name=$1 release root
    shift
    release=$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)
    root=$cache/$name-$release-$(echo "$*" | sha256sum | cut -c -8)
    mkdir -p "$cache"
    exec 9>"$root.lock"
    flock 9
    if [ ! -d "$root" ]; then
        "$(dirname "$0")/deps.sh" install root
        [ -n "$(debian_sources)" ] || apt-get update -qq
        [ -n "$(debian_sources)" ] || { echo "apt has no Debian source; use a Debian machine" && exit 1; }
        rm -rf --one-file-system "$root.partial"
        debian_sources | unshare --mount mmdebstrap --quiet --variant=apt --dpkgopt=force-unsafe-io \
            --skip=cleanup/apt/lists --aptopt='Acquire::Retries "3"' "$@" "$release" "$root.partial" -
        mv "$root.partial" "$root"
    fi >&2
    echo "$root"
}

run() {
    # shellcheck disable=SC2016 # The inner shell expands these.
    exec unshare --mount --pid --fork --kill-child sh -ec '
        root=$1
        mount --bind "$2" "$root/mnt"
        mount --rbind /dev "$root/dev"
        mount -t proc proc "$root/proc"
        shift 2
        exec chroot "$root" env -i -C /mnt PATH=/usr/sbin:/usr/bin HOME=/root LANG=C.UTF-8 "$@"' sh "$@"
}

case ${1:-} in
create | run) "$@" ;;
*)
    sed -n 's/^#   //p' "$0" >&2
    exit 2
    ;;
esac
