// Which of ascend-fd's symptom codes fits. A code describes what the logs show, in ascend-fd's order of precedence, and
// not why the culprit is blamed: a dead card that drew a CQE is a 116.
#include "aggregator/diagnose/rules/rules.h"

static bool is_event_wait(const Fd__Wait *wait) {
    return wait->kind == FD__WAIT__KIND__RUNTIME && wait->local;
}

Symptom symptom_of_waits(const Attempt *attempt) {
    const Block *first = NULL;
    int64_t first_us = 0;
    bool has_transport = false, names_transport_peer = false, has_aicpu = false;
    EACH_IN_ARRAY (Rank, rank, attempt->ranks) {
        EACH_IN_ARRAY (const Block, block, rank->run->blocks) {
            Fd__Wait__Kind kind = block->wait.kind;
            int64_t time_us = node_time(rank->device->server->node, block->event->time_us);
            has_transport |= kind == FD__WAIT__KIND__TRANSPORT;
            names_transport_peer |=
                kind == FD__WAIT__KIND__TRANSPORT && block->wait.peer && block->wait.peer->device >= 0;
            has_aicpu |= kind == FD__WAIT__KIND__AICPU_TASK;
            bool counts = kind != FD__WAIT__KIND__SOCKET && kind != FD__WAIT__KIND__TRANSPORT &&
                          kind != FD__WAIT__KIND__AICPU_TASK && !is_event_wait(&block->wait);
            if (counts && (!first || time_us < first_us)) {
                first = block;
                first_us = time_us;
            }
        }
    }
    if (names_transport_peer)
        return SYMPTOM_TRANSPORT;
    if (!first)
        return has_transport ? SYMPTOM_TRANSPORT_NO_PEER : has_aicpu ? SYMPTOM_AICPU_WAIT : SYMPTOM_ERRORS_ONLY;
    if (first->wait.kind < FD__WAIT__KIND__LINK)
        return SYMPTOM_INIT_SOME;
    return first->wait.kind < FD__WAIT__KIND__TASK ? SYMPTOM_LINK : SYMPTOM_WAIT_SOME;
}

static bool indexes_differ(const WaitGroup *group) {
    int64_t first = g_array_index(group->waiters, Waiter, 0).block->wait.index;
    EACH_IN_ARRAY (const Waiter, waiter, group->waiters)
        if (first >= 0 && waiter->block->wait.index >= 0 && waiter->block->wait.index != first)
            return true;
    return false;
}

bool any_indexes_differ(const Attempt *attempt) {
    EACH (const WaitGroup, group, attempt->graph->wait_groups)
        if (indexes_differ(group))
            return true;
    return false;
}

static bool is_spread_past_timeout(const WaitGroup *group) {
    int64_t first_us = 0;
    EACH_IN_ARRAY (const Waiter, waiter, group->waiters)
        first_us = earliest(first_us, waiter->time_us);
    EACH_IN_ARRAY (const Waiter, waiter, group->waiters)
        if (waiter->timeout_us && waiter->time_us - waiter->timeout_us > first_us)
            return true;
    return false;
}

static bool leads_out_of_the_logs(const Attempt *attempt) {
    EACH_IN_ARRAY (const Edge, edge, attempt->graph->edges)
        if (waitgraph_device(attempt, edge->to) && !waitgraph_device(attempt, edge->to)->run)
            return true;
    return false;
}

// Refines the code for "some ranks timed out" where every member that has a log did.
static Symptom symptom_if_all_waited(const Attempt *attempt, Symptom some) {
    Stage stage = some == SYMPTOM_INIT_SOME ? STAGE_NEGOTIATION : some == SYMPTOM_LINK ? STAGE_LINK : STAGE_EXECUTION;
    bool names_peers = false, is_spread = false;
    EACH (const WaitGroup, group, attempt->graph->wait_groups) {
        if (group->stage != stage)
            continue;
        if (group->absent)
            return some;
        names_peers |= group->names_peers;
        is_spread |= is_spread_past_timeout(group);
    }
    if (stage == STAGE_NEGOTIATION)
        return is_spread ? SYMPTOM_INIT_LATE : SYMPTOM_INIT_ALL;
    if (stage == STAGE_LINK)
        return is_spread ? SYMPTOM_LINK_LATE : SYMPTOM_LINK;
    if (is_spread)
        return SYMPTOM_WAIT_LATE;
    if (any_indexes_differ(attempt))
        return SYMPTOM_INDEX;
    return names_peers && !leads_out_of_the_logs(attempt) ? SYMPTOM_WAIT_CYCLE : SYMPTOM_WAIT_ALL;
}

static bool has_timed_out(const Device *device) {
    EACH_IN_ARRAY (const Block, block, device->wait.event && device->run ? device->run->blocks : NULL)
        if (block->wait.kind != FD__WAIT__KIND__SOCKET && !block->wait.copy_failed && !is_event_wait(&block->wait))
            return true;
    return false;
}

// An earlier error of a rank that went on to wait is noise, and does not take the culprit's first place.
static bool erred_first(const Attempt *attempt, const Device *culprit, const Device *first_to_err) {
    if (attempt->mismatches->len)
        return false;
    if (first_to_err && first_to_err->blamed && !has_timed_out(first_to_err))
        return true;
    return culprit->own_error.event && culprit->own_error.time_us < attempt->gave_up_us - LEAD_IN_US;
}

static Symptom refine(const Attempt *attempt, Symptom some, const Device *culprit, const Device *first_to_err) {
    if (!culprit || !culprit->run || has_timed_out(culprit))
        return symptom_if_all_waited(attempt, some);
    // A process that failed before it had a rank is no member, and is simply missing from the negotiation.
    bool is_member = some != SYMPTOM_INIT_SOME || culprit->run->has_identity;
    return is_member && erred_first(attempt, culprit, first_to_err) ? SYMPTOM_ERROR_BEFORE_WAITS : some;
}

static bool has_cqe(const Attempt *attempt) {
    EACH_IN_ARRAY (const PathFailure, failure, attempt->path_failures)
        if (failure->is_cqe && (failure->stands || (failure->from && failure->from->blamed)))
            return true;
    return false;
}

static bool has_summary(const Attempt *attempt) {
    EACH (const Device, device, attempt->devices)
        if (device->named_in_summary && (device->run || device->blamed))
            return true;
    return false;
}

static bool knows_ranks(const Attempt *attempt) {
    return attempt->world || (attempt->events->is_inference && attempt->rank_count);
}

Symptom symptom_of_attempt(const Attempt *attempt, const Device *culprit, const Device *first_to_err) {
    const GPtrArray *findings = attempt->report->findings;
    Symptom stated = findings->len ? GPOINTER_TO_INT(g_hash_table_lookup(attempt->symptoms, findings->pdata[0])) : 0;
    if (stated == SYMPTOM_RESTART_NO_RANK)
        return stated;
    if (!attempt->has_plog)
        return SYMPTOM_NO_PLOG;
    if (!knows_ranks(attempt))
        return first_to_err ? SYMPTOM_NO_RANKS : stated == SYMPTOM_HEARTBEAT ? stated : SYMPTOM_EMPTY_PLOG;
    if (!findings->len)
        return first_to_err ? SYMPTOM_ERRORS_ONLY : SYMPTOM_NO_ERRORS;
    if (has_cqe(attempt))
        return SYMPTOM_CQE;
    if (has_summary(attempt))
        return SYMPTOM_HEARTBEAT;
    if (!stated && !first_to_err)
        return SYMPTOM_NO_ERRORS;
    Symptom symptom = stated ? stated : symptom_of_waits(attempt);
    bool is_of_waits = symptom == SYMPTOM_INIT_SOME || symptom == SYMPTOM_LINK || symptom == SYMPTOM_WAIT_SOME;
    return is_of_waits ? refine(attempt, symptom, culprit, first_to_err) : symptom;
}
