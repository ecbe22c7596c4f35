#include "aggregator/diagnose/rules/rules.h"

typedef enum {
    ALWAYS,      // its evidence is independent of what was found before
    FIRST_CAUSE, // only while nothing has been found: its evidence would be an echo of that
} When;

static const struct {
    void (*apply)(Attempt *attempt);
    When when;
    bool by_elimination; // it reasons from who has not timed out
} rules[] = {
    // A device or process failed by itself, or is gone.
    {rule_own_fault, .when = ALWAYS},
    {rule_job_error, .when = ALWAYS},
    {rule_process_exit, .when = ALWAYS},
    {rule_early_exit, .when = FIRST_CAUSE},
    {rule_silent_node, .when = ALWAYS},
    // Ranks disagree.
    {rule_disagreement, .when = ALWAYS},
    // Devices cannot be reached, or stand still.
    {rule_port_down, .when = ALWAYS},
    {rule_lost_heartbeat, .when = ALWAYS},
    {rule_broken_path, .when = ALWAYS},
    {rule_stuck, .when = ALWAYS},
    {rule_restart_without_rank, .when = FIRST_CAUSE},
    // The shape of the waiting graph.
    {rule_operator_mismatch, .when = FIRST_CAUSE},
    {rule_certain_sink, .when = ALWAYS, .by_elimination = true},
    {rule_lone_exception, .when = FIRST_CAUSE},
    {rule_late_rank, .when = FIRST_CAUSE, .by_elimination = true},
    {rule_behind, .when = FIRST_CAUSE, .by_elimination = true},
    {rule_closed_cycle, .when = FIRST_CAUSE, .by_elimination = true},
    {rule_likely_sink, .when = FIRST_CAUSE, .by_elimination = true},
    {rule_root_unreachable, .when = FIRST_CAUSE, .by_elimination = true},
    {rule_reported_by_heartbeat, .when = FIRST_CAUSE},
    {rule_uncollected_sink, .when = FIRST_CAUSE, .by_elimination = true},
    {rule_missing_logs, .when = FIRST_CAUSE, .by_elimination = true},
    // Evidence from outside the graph.
    {rule_kv_link, .when = ALWAYS},
    {rule_host_fault, .when = ALWAYS},
    {rule_unplaced_fault, .when = FIRST_CAUSE},
    {rule_any_exception, .when = FIRST_CAUSE},
    {rule_reported_death, .when = FIRST_CAUSE},
    // The job failed, and the logs say little about why.
    {rule_vague_sink, .when = FIRST_CAUSE, .by_elimination = true},
    {rule_unexplained_waits, .when = FIRST_CAUSE, .by_elimination = true},
    {rule_errors_only, .when = FIRST_CAUSE},
    {rule_host_waiting, .when = FIRST_CAUSE},
    {rule_lost_peer, .when = FIRST_CAUSE},
    {rule_common_exit, .when = FIRST_CAUSE},
};

static void hold_while_timeouts_arrive(Attempt *attempt, unsigned first_finding) {
    const GPtrArray *findings = attempt->report->findings;
    for (unsigned i = first_finding; i < findings->len; i++)
        ((Finding *)findings->pdata[i])->tentative |=
            attempt_too_early(attempt, attempt->last_wait_us, TIMEOUTS_ARRIVE_US, &attempt->recheck_us);
}

void rules_apply(Attempt *attempt) {
    for (size_t i = 0; i < G_N_ELEMENTS(rules) && !attempt->ended_cleanly; i++) {
        unsigned found = attempt->report->findings->len;
        if (rules[i].when == ALWAYS || !found)
            rules[i].apply(attempt);
        if (rules[i].by_elimination)
            hold_while_timeouts_arrive(attempt, found);
    }
    findings_cite_waiters(attempt);
}

bool is_minority(const Attempt *attempt, unsigned count) {
    unsigned ranks = MAX(attempt->rank_count, attempt_world_size(attempt));
    return count * 2 <= ranks || (count == 1 && !attempt->world);
}

bool network_failed_by(const Attempt *attempt, int64_t time_us) {
    EACH_IN_ARRAY (const PathFailure, failure, attempt->path_failures)
        if (failure->seen.time_us <= time_us && failure->stands)
            return true;
    return false;
}

bool spans_servers(const Attempt *attempt) {
    EACH (const Server, server, attempt->servers)
        if (server->ranks)
            return server->ranks < attempt->rank_count || (attempt->world && (int)server->ranks < attempt->world->size);
    return false;
}
