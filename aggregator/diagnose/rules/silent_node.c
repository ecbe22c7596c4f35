// Nodes whose agents went silent during the job.
#include "aggregator/diagnose/rules/candidate.h"
#include "aggregator/diagnose/rules/queries.h"

typedef struct {
    bool has_live_rank, is_missed, is_heard;
} SilentNode;

// What the other nodes' logs say about a silent one. If only its agent died, its ranks are heard from later.
static void read_other_logs(const Attempt *attempt, GHashTable *silent_nodes) {
    EACH (const Device, device, attempt->devices) {
        SilentNode *silent = g_hash_table_lookup(silent_nodes, device->server);
        if (silent && device->run) {
            silent->has_live_rank |= !device->exit.event;
            silent->is_heard |= device->alive_us > device->server->silent.time_us + FAILURE_WAVE_US;
        }
    }
    EACH_IN_ARRAY (const PathFailure, failure, attempt->path_failures) {
        SilentNode *silent = g_hash_table_lookup(silent_nodes, failure->to->server);
        if (silent && failure->stands)
            silent->is_missed = true;
    }
}

static void blame_node(const Server *server, bool is_missed, Candidates *out) {
    Candidate candidate = {
        BASIS_SILENT_NODE,
        "node-silent",
        is_missed ? VERDICT_CONFIRMED : VERDICT_SUSPECTED,
        is_missed ? ACTION_DRAIN_NODE : ACTION_INVESTIGATE,
        .since_us = server->silent.time_us,
        .advice =
            N_("Check the server's power and console through its BMC, and `systemctl status fd-agent` if it is up."),
        .gives_way.to_any = !is_missed,
        .death_us = is_missed ? server->silent.time_us : 0,
    };
    Candidate *found = candidate_add_server(out, candidate, server);
    candidate_says(out, found,
                   is_missed ? N_("went silent during the job, and its peers lost contact with it.")
                             : N_("went silent during the job; it may be only its agent that stopped."));
    candidate_cite(found, &server->silent, N_("its agent stopped reporting"));
}

void rule_silent_node(const Attempt *attempt, Candidates *out) {
    g_autoptr(GHashTable) silent_nodes = g_hash_table_new(NULL, NULL);
    unsigned silent_ranks = 0;
    EACH (Server, server, attempt->servers) {
        if (server->silent.event) {
            g_hash_table_insert(silent_nodes, server, POOL_NEW(out->pool, SilentNode));
            silent_ranks += server->ranks;
        }
    }
    // When most nodes fall silent together, it is the way to the aggregator that failed.
    if (!silent_ranks || (spans_servers(attempt) && !is_minority(attempt, silent_ranks)))
        return;
    read_other_logs(attempt, silent_nodes);
    EACH (const Server, server, attempt->servers) {
        const SilentNode *silent = g_hash_table_lookup(silent_nodes, server);
        int64_t since_us = server->silent.time_us;
        if (!silent || !silent->has_live_rank || silent->is_heard)
            continue;
        bool came_too_late = attempt->cancelled_us || (attempt->teardown_us && since_us > attempt->teardown_us);
        if (silent->is_missed || !(came_too_late || attempt_outlived(attempt, since_us, &out->recheck_us)))
            blame_node(server, silent->is_missed, out);
    }
}
