#include "aggregator/diagnose/attempt/attempt.h"

#define DEFAULT_CONNECT_US (120 * US_PER_S)
#define DEFAULT_EXEC_US (1836 * US_PER_S)
// Waits begin up to a training step after their cause.
#define STEP_US (180 * US_PER_S)

Attempt *attempt_new(const JobEvents *events, const DiagnoseOptions *options, Report *report) {
    Pool *pool = pool_new();
    Attempt *attempt = POOL_NEW(pool, Attempt);
    *attempt = (Attempt){
        .events = events,
        .options = options,
        .report = report,
        .pool = pool,
        .servers = pool_list(pool),
        .devices = pool_list(pool),
        .ranks = pool_array(pool, sizeof(Rank)),
        .comms = pool_list(pool),
        .servers_by_name = g_hash_table_new(g_str_hash, g_str_equal),
        .servers_by_id = pool_table(pool),
        .addresses = pool_table(pool),
        .strangers = pool_table(pool),
        .cqes = pool_array(pool, sizeof(Sighting)),
        .heartbeats = pool_array(pool, sizeof(Sighting)),
        .mismatches = pool_array(pool, sizeof(Sighting)),
        .marks = pool_array(pool, sizeof(Sighting)),
        .recoveries = pool_array(pool, sizeof(Sighting)),
        .ports = pool_array(pool, sizeof(Sighting)),
        .hits = pool_array(pool, sizeof(FaultHit)),
        .contacts = pool_array(pool, sizeof(Contact)),
        .symptoms = pool_table(pool),
    };
    return attempt;
}

void attempt_free(Attempt *attempt) {
    if (!attempt)
        return;
    g_hash_table_unref(attempt->servers_by_name);
    pool_free(attempt->pool);
}

int64_t timeout_of(const ProcessRun *run, const Fd__Wait *wait, bool *known) {
    bool executing = wait->kind >= FD__WAIT__KIND__TASK;
    int64_t timeout_us = wait->timeout_s > 0 ? wait->timeout_s * US_PER_S : executing ? run->exec_us : run->connect_us;
    if (known)
        *known = timeout_us >= 0;
    return timeout_us >= 0 ? timeout_us : executing ? DEFAULT_EXEC_US : DEFAULT_CONNECT_US;
}

bool attempt_too_early(Attempt *attempt, int64_t time_us, int64_t delay_us) {
    if (!attempt->running || attempt->options->now_us >= time_us + delay_us)
        return false;
    attempt->report->recheck_us = earliest(attempt->report->recheck_us, time_us + delay_us);
    return true;
}

bool attempt_outlived(Attempt *attempt, int64_t time_us) {
    if (!time_us || !attempt->patience_us)
        return false;
    if (attempt->gave_up_us)
        return time_us <
               (attempt->wait_began_known ? attempt->wait_began_us : attempt->gave_up_us - attempt->patience_us) -
                   STEP_US;
    if (attempt->running)
        return !attempt_too_early(attempt, time_us, attempt->patience_us + STEP_US);
    return attempt->end_us > time_us + attempt->patience_us + STEP_US;
}
