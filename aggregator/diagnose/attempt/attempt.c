#include "aggregator/diagnose/attempt/attempt.h"

#include "common/each.h"

Attempt *attempt_new(const JobEvents *events, const Catalog *catalog, int64_t now_us) {
    Pool *pool = pool_new();
    Attempt *attempt = POOL_NEW(pool, Attempt);
    *attempt = (Attempt){
        .events = events,
        .catalog = catalog,
        .pool = pool,
        .place_names = g_ptr_array_new_with_free_func(g_free),
        .now_us = now_us,
        .servers = pool_list(pool),
        .devices = pool_list(pool),
        .ranks = pool_array(pool, sizeof(Rank)),
        .comms = pool_list(pool),
        .servers_by_name = g_hash_table_new(g_str_hash, g_str_equal),
        .servers_by_id = pool_table(pool),
        .addresses = pool_table(pool),
        .unknown_devices = pool_table(pool),
        .cqes = pool_array(pool, sizeof(PlacedEvent)),
        .heartbeats = pool_array(pool, sizeof(HeartbeatLine)),
        .mismatches = pool_array(pool, sizeof(MismatchLine)),
        .marks = pool_array(pool, sizeof(PlacedEvent)),
        .recoveries = pool_array(pool, sizeof(PlacedEvent)),
        .ports = pool_array(pool, sizeof(PlacedEvent)),
        .hits = pool_array(pool, sizeof(FaultHit)),
        .path_failures = pool_array(pool, sizeof(PathFailure)),
        .kv_links = pool_array(pool, sizeof(PathFailure)),
    };
    return attempt;
}

void attempt_free(Attempt *attempt) {
    if (!attempt)
        return;
    g_hash_table_unref(attempt->servers_by_name);
    g_ptr_array_unref(attempt->place_names);
    pool_free(attempt->pool);
}

void attempt_resolve_remaining_peers(Attempt *attempt) {
    unsigned absent = 0;
    EACH (Server, server, attempt->servers)
        if (!server->node)
            attempt->absent_server = absent++ ? NULL : server;
    EACH_IN_ARRAY (HeartbeatLine, heartbeat, attempt->heartbeats) {
        const Fd__Heartbeat *fact = heartbeat->line.event->heartbeat;
        if (fact->status == FD__HEARTBEAT__STATUS__LOST_EITHER_WAY)
            heartbeat->informer = attempt_resolve(attempt, heartbeat->line.server, fact->informer, false);
    }
    attempt_resolve_mismatches(attempt);
    attempt_gather_kv_links(attempt);
}

int64_t timeout_of(const ProcessRun *run, const Fd__Wait *wait, bool *known) {
    bool executing = wait->kind >= FD__WAIT__KIND__TASK;
    int64_t timeout_us = wait->timeout_s > 0 ? wait->timeout_s * US_PER_S : executing ? run->exec_us : run->connect_us;
    if (known)
        *known = timeout_us >= 0;
    return timeout_us >= 0 ? timeout_us : executing ? DEFAULT_EXEC_US : DEFAULT_CONNECT_US;
}

bool attempt_too_early(const Attempt *attempt, int64_t time_us, int64_t delay_us, int64_t *recheck_us) {
    if (!attempt->running || attempt->now_us >= time_us + delay_us)
        return false;
    *recheck_us = earliest(*recheck_us, time_us + delay_us);
    return true;
}

bool attempt_outlived(const Attempt *attempt, int64_t time_us, int64_t *recheck_us) {
    if (!time_us || !attempt->longest_timeout_us)
        return false;
    if (attempt->gave_up_us)
        return time_us < (attempt->wait_began_known ? attempt->wait_began_us
                                                    : attempt->gave_up_us - attempt->longest_timeout_us) -
                             TRAINING_STEP_US;
    if (attempt->running)
        return !attempt_too_early(attempt, time_us, attempt->longest_timeout_us + TRAINING_STEP_US, recheck_us);
    return attempt->end_us > time_us + attempt->longest_timeout_us + TRAINING_STEP_US;
}
