#!/usr/bin/env bash
# As Slurm's EpilogSlurmctld, ends the job in faultd. As its Epilog, appends the report to the job's output file.
# /etc/faultd/slurm.env sets FD_SERVER, FD_CA_FILE and FD_TOKEN_FILE. Only the controller needs the admin token.
set -euo pipefail
# Slurm drains a node whose epilog fails.
trap 'exit 0' EXIT
export PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin

# Sets `job` to faultd's id, which has the uid if another user has had Slurm's. Fails for a job that used no NPU.
find_job() {
    for job in "$SLURM_JOB_ID@uid$SLURM_JOB_UID" "$SLURM_JOB_ID"; do
        timeout 5 fdctl report "$job" >/dev/null && return
    done
    return 1
}

# Waits up to $1 seconds for the agents to deliver the job's end.
await_end() {
    find_job || return
    timeout $(($1 + 5)) fdctl report "$job" --wait "$1" >/dev/null || true
}

end_job() {
    await_end 5 && timeout 5 fdctl job end "$job"
}

append_report() {
    local output
    [ "$(scontrol show hostnames "$SLURM_NODELIST" | head -n 1)" = "$SLURMD_NODENAME" ] || return
    # An aggregator without tokens lets root end a job, but not the controller's user.
    if [ -n "${FD_TOKEN_FILE:-}${FD_TOKEN:-}" ]; then await_end 10; else end_job; fi || return
    # An array's id also shows its other tasks.
    output=$(timeout 5 scontrol show job "$SLURM_JOB_ID" | sed -n "/^JobId=$SLURM_JOB_ID /,/^$/s/^   StdOut=//p")
    [ -n "$output" ] || return
    # The owner chose that path, so it is opened with the owner's rights.
    { printf '\n--- faultd ---\n' && timeout 5 fdctl report "$job"; } |
        timeout 10 runuser -u "$SLURM_JOB_USER" -- tee --append -- "$output" >/dev/null
}

if [ -r /etc/faultd/slurm.env ]; then
    set -a
    # shellcheck source=/dev/null
    . /etc/faultd/slurm.env
    set +a
fi
case $SLURM_SCRIPT_CONTEXT in
epilog_slurmctld) end_job ;;
epilog_slurmd) append_report ;;
esac
