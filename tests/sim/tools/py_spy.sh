#!/bin/bash
# Stand-in for py-spy. It answers from files in the folder "py-spy" beside the log root of the process; N is its pid.
#
#   N.dump     what `dump` prints, N.record what `record` prints; without it, the process is not Python
#   N.hang     exists: it never answers
#   N.flood    exists: it prints without end
#   calls      if it exists, each call is appended to it, with the rights that it ran with
if [ "$1" = --version ]; then
    echo "py-spy 0.4.2"
    exit
fi
pid=${*: -1}
while IFS= read -r -d '' variable; do
    [[ $variable != ASCEND_PROCESS_LOG_PATH=* ]] || folder=${variable#*=}/../py-spy
done <"/proc/$pid/environ"

if [ -e "$folder/calls" ]; then
    kill -0 "$pid" 2>/dev/null && signals=allowed || signals=refused
    echo "$* | $(grep -E '^(CapEff|NoNewPrivs)' /proc/$$/status | tr -s '\t\n' ' ')signals $signals" >>"$folder/calls"
fi
[ ! -e "$folder/$pid.hang" ] || exec sleep 600
[ ! -e "$folder/$pid.flood" ] || exec yes
[ ! -e "$folder/$pid.$1" ] || exec cat "$folder/$pid.$1"
echo "Error: Failed to find python version from target process" >&2
exit 1
