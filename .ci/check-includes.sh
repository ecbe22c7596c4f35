#!/usr/bin/env bash
# Checks that includes point one way, and that the pure folders reach for no file, socket or clock.
set -euo pipefail
cd "$(dirname "$0")/.."
status=0

# forbid REASON PATTERN FOLDER...
forbid() {
    local reason=$1 pattern=$2
    shift 2
    if grep -rnE --include='*.[ch]' "$pattern" "$@"; then
        echo "^ $reason" >&2
        status=1
    fi
}

forbid 'common/ includes only proto/' '#include "(agent|aggregator|fdctl|tests)/' common
forbid 'the agent includes only common/ and proto/' '#include "(aggregator|fdctl|tests)/' agent
forbid 'the aggregator includes only common/ and proto/' '#include "(agent|fdctl|tests)/' aggregator
forbid 'fdctl takes only agent/parse, aggregator/diagnose and aggregator/report' \
    '#include "(tests/|agent/(collect/|uplink/|[a-z_]+\.h)|aggregator/(store/|serve/|alert/|[a-z_]+\.h))' fdctl
forbid 'parse/ and diagnose/ are pure' \
    '\b(f?open|opendir|socket|clock_gettime|g_get_(real|monotonic)_time|g_file_get_contents|uv_[a-z_]+)\(' \
    agent/parse aggregator/diagnose
exit "$status"
