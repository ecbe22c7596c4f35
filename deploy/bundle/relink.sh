#!/bin/sh
# Links faultd's three programs from the files beside this script, on a machine of the same processor with gcc and
# libsystemd's development files. First put your own build of a library, such as one under the LGPL, into lib/.
set -eu
cd "$(dirname "$0")"
for program in fd-agent fd-aggregator fdctl; do
    ${CC:-gcc} $program.o -Llib @link-flags -o $program
done
