#!/bin/sh
# Usage: page.sh PROGRAM SECTION
# Prints the man page of a built program: its --help, and that of each of its commands.
set -eu
export LC_ALL=C LANGUAGE=en
program=$1
help=$("$program" --help)
version=$("$program" --version)
commands=$(printf '%s\n' "$help" | sed -n 's/^  \([a-z][a-z-]*\)  .*/\1/p' | sort)

# The commands come between the options and the notes, which start with the files.
text=$(
    printf '%s\n' "$help" | sed '/^Files:$/,$d'
    for command in $commands; do
        "$program" "$command" --help || exit
        echo
    done
    printf '%s\n' "$help" | sed -n '/^Files:$/,$p'
)
printf '%s\n' "$text" | awk -v name="${program##*/}" -v section="$2" -v version="${version##* v}" -f "${0%/*}/roff.awk"
