// A code describes what the logs show, in ascend-fd's order of precedence, and not why the culprit is blamed: a dead
// card that drew a CQE is a 116.
#include "aggregator/diagnose/ascend_fd/symptom.h"

#include "aggregator/diagnose/rules/queries.h"

typedef enum {
    SYMPTOM_NONE,
    SYMPTOM_ERRORS_ONLY = 101,
    SYMPTOM_NO_ERRORS = 102,
    SYMPTOM_LINK_LATE = 107,
    SYMPTOM_LINK = 108,
    SYMPTOM_AICPU_WAIT = 109,
    SYMPTOM_WAIT_LATE = 110,
    SYMPTOM_WAIT_ALL = 111,
    SYMPTOM_WAIT_SOME = 112,
    SYMPTOM_ERROR_BEFORE_WAITS = 113,
    SYMPTOM_NO_RANKS = 114,
    SYMPTOM_NO_PLOG = 115,
    SYMPTOM_CQE = 116,
    SYMPTOM_INIT_LATE = 117,
    SYMPTOM_INIT_ALL = 118,
    SYMPTOM_INIT_SOME = 119,
    SYMPTOM_TLS = 120,
    SYMPTOM_INIT_NO_LOG = 121,
    SYMPTOM_INDEX = 122,
    SYMPTOM_OPERATOR = 123,
    SYMPTOM_WAIT_CYCLE = 124,
    SYMPTOM_WAIT_LOCAL = 125,
    SYMPTOM_HEARTBEAT = 126,
    SYMPTOM_EMPTY_PLOG = 127,
    SYMPTOM_RESTART_NO_RANK = 128,
    SYMPTOM_KV_PULL = 129,
    SYMPTOM_HOST_WAITING = 130,
    SYMPTOM_KV_LINK = 131,
    SYMPTOM_TRANSPORT = 132,
    SYMPTOM_TRANSPORT_NO_PEER = 133,
} Symptom;

static const char *const texts[] = {
    [SYMPTOM_ERRORS_ONLY] = N_("Some ranks logged errors, and none logged a timeout."),
    [SYMPTOM_NO_ERRORS] = N_("No plog has an error line."),
    [SYMPTOM_LINK_LATE] = N_("All ranks of a group timed out making links, further apart than the timeout."),
    [SYMPTOM_LINK] = N_("Ranks timed out while making links to their peers."),
    [SYMPTOM_AICPU_WAIT] = N_("AI CPU tasks timed out waiting for a peer."),
    [SYMPTOM_WAIT_LATE] = N_("All ranks of a group timed out in a collective, further apart than the timeout."),
    [SYMPTOM_WAIT_ALL] = N_("All known ranks of a group timed out in a collective together."),
    [SYMPTOM_WAIT_SOME] = N_("Some ranks of a group timed out in a collective, and others logged no timeout."),
    [SYMPTOM_ERROR_BEFORE_WAITS] = N_("A rank failed with an error of its own, and others then timed out."),
    [SYMPTOM_NO_RANKS] = N_("The plog has errors but no line that gives a rank."),
    [SYMPTOM_NO_PLOG] = N_("There is no plog."),
    [SYMPTOM_CQE] = N_("RoCE retransmissions ran out (error CQE)."),
    [SYMPTOM_INIT_LATE] = N_("All ranks timed out creating a communicator, further apart than the timeout."),
    [SYMPTOM_INIT_ALL] = N_("All known ranks timed out creating a communicator together."),
    [SYMPTOM_INIT_SOME] = N_("Some ranks timed out creating a communicator that others did not join."),
    [SYMPTOM_TLS] = N_("The TLS switch is not the same on all devices."),
    [SYMPTOM_INIT_NO_LOG] = N_("A rank never reached the root of its communicator and has no log."),
    [SYMPTOM_INDEX] = N_("Ranks of a group timed out at different operator indexes."),
    [SYMPTOM_OPERATOR] = N_("Ranks of a group timed out in different operators, or with different parameters."),
    [SYMPTOM_WAIT_CYCLE] = N_("Ranks wait for each other in a loop."),
    [SYMPTOM_WAIT_LOCAL] = N_("The waiting chain ends at a device that waits for one of its own streams."),
    [SYMPTOM_HEARTBEAT] = N_("HCCL's heartbeat reported a device."),
    [SYMPTOM_EMPTY_PLOG] = N_("The plog has neither a rank nor an error."),
    [SYMPTOM_RESTART_NO_RANK] = N_("After a restart, a process never logged its rank."),
    [SYMPTOM_KV_PULL] = N_("Pulling the KV cache from another instance failed."),
    [SYMPTOM_HOST_WAITING] = N_("No plog has an error line, but most hosts keep waiting for their devices."),
    [SYMPTOM_KV_LINK] = N_("Setting up a KV-cache link to another instance failed."),
    [SYMPTOM_TRANSPORT] = N_("Setting up a transport to a peer failed."),
    [SYMPTOM_TRANSPORT_NO_PEER] = N_("Setting up a transport failed, and the peer cannot be tied to a device."),
};

// The code for the waits, given that the rank they lead to logged no timeout.
static Symptom symptom_of_waits(const Attempt *attempt) {
    static const Symptom symptoms[] = {
        [STALL_NONE] = SYMPTOM_ERRORS_ONLY,
        [STALL_NEGOTIATION] = SYMPTOM_INIT_SOME,
        [STALL_LINK] = SYMPTOM_LINK,
        [STALL_TRANSPORT] = SYMPTOM_TRANSPORT,
        [STALL_TRANSPORT_WITHOUT_PEER] = SYMPTOM_TRANSPORT_NO_PEER,
        [STALL_COLLECTIVE] = SYMPTOM_WAIT_SOME,
        [STALL_AICPU] = SYMPTOM_AICPU_WAIT,
    };
    return symptoms[stall_kind(attempt)];
}

static bool has_cqe(const Attempt *attempt, const Findings *findings) {
    EACH_IN_ARRAY (const PathFailure, failure, attempt->path_failures)
        if (failure->is_cqe && (failure->stands || finding_against(findings, failure->from)))
            return true;
    return false;
}

// The code that goes with what a finding rests on; SYMPTOM_NONE where only the waits can tell.
static Symptom symptom_of_finding(const Attempt *attempt, const Findings *findings, const Candidate *finding) {
    static const struct {
        const char *reason;
        Symptom symptom;
    } by_reason[] = {
        {"tls-mismatch", SYMPTOM_TLS},
        {"heartbeat-lost", SYMPTOM_HEARTBEAT},
        {"restart-failed", SYMPTOM_RESTART_NO_RANK},
        {"operator-mismatch", SYMPTOM_OPERATOR},
        {"behind", SYMPTOM_INDEX},
        {"deadlock", SYMPTOM_WAIT_CYCLE},
        {"root-unreachable", SYMPTOM_INIT_ALL},
        {"device-stalled", SYMPTOM_WAIT_LOCAL},
    };
    static const Symptom late[] = {[STAGE_NEGOTIATION] = SYMPTOM_INIT_LATE,
                                   [STAGE_LINK] = SYMPTOM_LINK_LATE,
                                   [STAGE_EXECUTION] = SYMPTOM_WAIT_LATE};
    for (size_t i = 0; i < G_N_ELEMENTS(by_reason); i++)
        if (g_str_equal(finding->reason, by_reason[i].reason))
            return by_reason[i].symptom;
    if (g_str_equal(finding->reason, "late"))
        return late[finding->group->stage];
    const Device *first = finding->devices->len ? finding->devices->pdata[0] : NULL;
    switch (finding->basis) {
    case BASIS_BROKEN_PATH:
        return has_cqe(attempt, findings) ? SYMPTOM_CQE : SYMPTOM_HEARTBEAT;
    case BASIS_HEARTBEAT_SUMMARY: // ascend-fd has no code for the form that does not say which end was lost
        return finding->decisive->heartbeat->status == FD__HEARTBEAT__STATUS__LOST_EITHER_WAY ? SYMPTOM_NONE
                                                                                              : SYMPTOM_HEARTBEAT;
    case BASIS_REPORTED_STUCK:
        return first && first->wait.event ? SYMPTOM_WAIT_LATE : SYMPTOM_HEARTBEAT;
    case BASIS_HOSTS_WAITING:
        return SYMPTOM_HOST_WAITING;
    case BASIS_LONE_EXCEPTION:
        return SYMPTOM_ERROR_BEFORE_WAITS;
    case BASIS_ERRORS_ONLY:
        return SYMPTOM_ERRORS_ONLY;
    case BASIS_AWAITED_SURELY:
    case BASIS_AWAITED_LIKELY:
    case BASIS_AWAITED_VAGUELY:
    case BASIS_UNEXPLAINED_WAIT:
        return first && !first->run && stall_kind(attempt) == STALL_NEGOTIATION ? SYMPTOM_INIT_NO_LOG
                                                                                : symptom_of_waits(attempt);
    default:
        return SYMPTOM_NONE;
    }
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
    EACH_IN_ARRAY (const WaitBlock, block, device->wait.event && device->run ? device->run->blocks : NULL)
        if (block->wait.kind != FD__WAIT__KIND__SOCKET && !block->wait.copy_failed && !is_event_wait(&block->wait))
            return true;
    return false;
}

// An earlier error of a rank that went on to wait is noise, and does not take the culprit's first place.
static bool erred_first(const Attempt *attempt, const Findings *findings, const Device *culprit,
                        const Device *first_to_err) {
    if (attempt->mismatches->len)
        return false;
    if (first_to_err && finding_against(findings, first_to_err) && !has_timed_out(first_to_err))
        return true;
    return culprit->own_error.event && culprit->own_error.time_us < attempt->gave_up_us - LEAD_IN_US;
}

static bool has_summary(const Attempt *attempt, const Findings *findings) {
    EACH (const Device, device, attempt->devices)
        if (device->named_in_summary && (device->run || finding_against(findings, device)))
            return true;
    return false;
}

static Symptom symptom_of(const Attempt *attempt, const Findings *findings, const Device *culprit,
                          const Device *first_to_err) {
    const Candidate *finding = first_finding(findings);
    Symptom stated = finding ? symptom_of_finding(attempt, findings, finding) : SYMPTOM_NONE;
    bool knows_ranks = attempt->world || (attempt->events->is_inference && attempt->rank_count);
    if (stated == SYMPTOM_RESTART_NO_RANK)
        return stated;
    if (!attempt->has_plog)
        return SYMPTOM_NO_PLOG;
    if (!knows_ranks)
        return first_to_err ? SYMPTOM_NO_RANKS : stated == SYMPTOM_HEARTBEAT ? stated : SYMPTOM_EMPTY_PLOG;
    if (!finding)
        return first_to_err ? SYMPTOM_ERRORS_ONLY : SYMPTOM_NO_ERRORS;
    if (has_cqe(attempt, findings))
        return SYMPTOM_CQE;
    if (has_summary(attempt, findings))
        return SYMPTOM_HEARTBEAT;
    if (!stated && !first_to_err)
        return SYMPTOM_NO_ERRORS;
    Symptom symptom = stated ?: symptom_of_waits(attempt);
    if (symptom != SYMPTOM_INIT_SOME && symptom != SYMPTOM_LINK && symptom != SYMPTOM_WAIT_SOME)
        return symptom;
    if (!culprit || !culprit->run || has_timed_out(culprit))
        return symptom_if_all_waited(attempt, symptom);
    // A process that failed before it had a rank is no member, and is simply missing from the negotiation.
    bool is_member = symptom != SYMPTOM_INIT_SOME || culprit->run->has_identity;
    return is_member && erred_first(attempt, findings, culprit, first_to_err) ? SYMPTOM_ERROR_BEFORE_WAITS : symptom;
}

// A failed KV-cache pull replaces the code; a failed link only adds to its text.
void symptom_state(Report *report, const Attempt *attempt, const Findings *findings, const Device *culprit,
                   const Device *first_to_err) {
    bool has_kv_link = false, has_kv_pull = false;
    EACH_IN_ARRAY (const PathFailure, link, attempt->kv_links) {
        has_kv_link |= link->to != NULL;
        has_kv_pull |= link->to && link->seen.event->kv_link->pull;
    }
    Symptom symptom = has_kv_pull ? SYMPTOM_KV_PULL : symptom_of(attempt, findings, culprit, first_to_err);
    report->symptom_code = (int)symptom;
    report->symptom = has_kv_link && !has_kv_pull
                          ? phrase(report->pool, "%s %s", texts[symptom], texts[SYMPTOM_KV_LINK])
                          : texts[symptom];
}
