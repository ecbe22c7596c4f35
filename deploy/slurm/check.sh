#!/usr/bin/env bash
# As Slurm's HealthCheckProgram, drains this node if `fdctl node check` finds a fault. As its Prolog, fails instead.
# /etc/faultd/slurm.env sets FD_SERVER, FD_CA_FILE and FD_TOKEN_FILE; the read token is enough. It may also set FD_NODE,
# if the agent's name is not Slurm's, and FD_PATH, to folders that hold fdctl or Slurm's commands.
# It never undrains, and faultd takes its drain for a person's, so `fdctl node release` does not lift that.

if [ -r /etc/faultd/slurm.env ]; then
    set -a
    # shellcheck source=/dev/null
    . /etc/faultd/slurm.env
    set +a
fi
export PATH=${FD_PATH:+$FD_PATH:}/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
slurm_node=${SLURMD_NODENAME:-${HOSTNAME%%.*}}

# Slurm kills a health check after 60 s.
lines=$(LANGUAGE=en timeout 55 fdctl node check "${FD_NODE:-$slurm_node}" 2>&1)
status=$?
first_line=${lines%%$'\n'*}
[ "$status" = 0 ] || logger -t faultd-check -- "${first_line:-no answer within 55 s}" 2>/dev/null
# A node that could not be checked is not known to be bad.
[ "$status" = 3 ] || exit 0
[ "${SLURM_SCRIPT_CONTEXT:-}" != prolog_slurmd ] || exit 1

# A node has one reason, and it may be a person's.
[ "$(timeout 2 sinfo -h -N -n "$slurm_node" -o %E | head -n 1)" = none ] || exit 0
timeout 2 scontrol update NodeName="$slurm_node" State=DRAIN Reason="faultd-check: ${first_line#*: }"
