#!/usr/bin/env bash
# Usage: deb.sh FOLDER [DPKG-BUILDPACKAGE OPTION]...
# Builds the Debian packages into FOLDER.
set -euo pipefail
cd "$(dirname "$0")/.."

maintainer=${MAINTAINER:?this is no git checkout, so set MAINTAINER to your name and <address>}
output=$(realpath -m "$1")
shift

rm -rf "$output/work" "$output"/*.deb
mkdir -p "$output/work"
cp -r deploy/debian "$output/work"
cp systemd/fd-aggregator.sysusers "$output/work/debian"
control=$(<deploy/debian/control)
echo "${control/@MAINTAINER@/"$maintainer"}" >"$output/work/debian/control"
cat >"$output/work/debian/changelog" <<EOF
faultd ($(<VERSION)) unstable; urgency=medium

  * The changes are in the project's git history.

 -- $maintainer  $(date -R)
EOF

export FAULTD_SOURCE=$PWD FAULTD_OBJECTS=$output/objects
cd "$output/work"
env -u MAKEFLAGS dpkg-buildpackage --build=binary --no-sign --no-check-builddeps "$@"
