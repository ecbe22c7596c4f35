#!/usr/bin/env bash
# Runs as Slurm's own user behind fd-scontrol.socket, and reads scontrol's arguments, one a line. It lets the caller
# show one node, drain one that is in service, and undrain one that has a "faultd:" reason. It refuses all else.
set -euo pipefail
exec 2>&1
export LC_ALL=C
name='[A-Za-z0-9][A-Za-z0-9._-]*'
end=$'\n'

refuse() {
    echo "fd-scontrol refuses: $1"
    exit 1
}

# Fails for ALL and for a NodeSet, each of which an update would take for many nodes.
read_reason() {
    local record
    record=$(scontrol --all show node "$1" 2>&1) || refuse "$record"
    [[ ${1^^} != ALL && $record == *"NodeName=$1 "* ]] || refuse "$1 is not one node"
    reason=$(sed -n 's/^   Reason=//p' <<<"$record")
}

request=$(head -c 4096)
show="^--all${end}show${end}node${end}$name\$"
drain="^update${end}NodeName=($name)${end}State=DRAIN${end}Reason=faultd: [^[:cntrl:]]+\$"
undrain="^update${end}NodeName=($name)${end}State=UNDRAIN\$"

if [[ $request =~ $drain ]]; then
    read_reason "${BASH_REMATCH[1]}"
    [ -z "$reason" ] || refuse "the node has a reason already"
elif [[ $request =~ $undrain ]]; then
    # With this name `fd-aggregator --check` tries the right.
    if [ "${BASH_REMATCH[1]}" != faultd-no-such-node ]; then
        read_reason "${BASH_REMATCH[1]}"
        [[ $reason == "faultd: "* ]] || refuse "the node's reason is not faultd's"
    fi
elif ! [[ $request =~ $show ]]; then
    refuse "this is not a command that faultd needs"
fi
mapfile -t arguments <<<"$request"
scontrol "${arguments[@]}"
echo "fd-scontrol: ok"
