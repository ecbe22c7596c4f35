// Which of ascend-fd's symptom codes fits. A code describes what the logs show, in ascend-fd's order of precedence, and
// not why the culprit is blamed: a dead card that drew a CQE is a 116.
#include "aggregator/diagnose/rules/rules.h"

static bool is_event_wait(const Fd__Wait *wait) {
    return wait->kind == FD__WAIT__KIND__RUNTIME && wait->local;
}

Symptom symptom_of_waits(const Scene *scene) {
    const Block *first = NULL;
    int64_t first_us = 0;
    bool has_transport = false, names_transport_peer = false, has_aicpu = false;
    EACH_IN_ARRAY (Rank, rank, scene->ranks) {
        EACH_IN_ARRAY (const Block, block, rank->life->blocks) {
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

static bool indexes_differ(const Party *party) {
    int64_t first = g_array_index(party->waiters, Waiter, 0).block->wait.index;
    EACH_IN_ARRAY (const Waiter, waiter, party->waiters)
        if (first >= 0 && waiter->block->wait.index >= 0 && waiter->block->wait.index != first)
            return true;
    return false;
}

bool any_indexes_differ(const Scene *scene) {
    EACH (const Party, party, scene->graph->parties)
        if (indexes_differ(party))
            return true;
    return false;
}

static bool is_spread_past_timeout(const Party *party) {
    int64_t first_us = 0;
    EACH_IN_ARRAY (const Waiter, waiter, party->waiters)
        first_us = earliest(first_us, waiter->time_us);
    EACH_IN_ARRAY (const Waiter, waiter, party->waiters)
        if (waiter->timeout_us && waiter->time_us - waiter->timeout_us > first_us)
            return true;
    return false;
}

static bool leads_out_of_the_logs(const Scene *scene) {
    EACH_IN_ARRAY (const Edge, edge, scene->graph->edges)
        if (waitgraph_device(scene, edge->to) && !waitgraph_device(scene, edge->to)->life)
            return true;
    return false;
}

// Refines the code for "some ranks timed out" where every member that has a log did.
static Symptom symptom_if_all_waited(const Scene *scene, Symptom some) {
    Stage stage = some == SYMPTOM_INIT_SOME ? STAGE_NEGOTIATION : some == SYMPTOM_LINK ? STAGE_LINK : STAGE_EXECUTION;
    bool names_peers = false, is_spread = false;
    EACH (const Party, party, scene->graph->parties) {
        if (party->stage != stage)
            continue;
        if (party->absent)
            return some;
        names_peers |= party->names_peers;
        is_spread |= is_spread_past_timeout(party);
    }
    if (stage == STAGE_NEGOTIATION)
        return is_spread ? SYMPTOM_INIT_LATE : SYMPTOM_INIT_ALL;
    if (stage == STAGE_LINK)
        return is_spread ? SYMPTOM_LINK_LATE : SYMPTOM_LINK;
    if (is_spread)
        return SYMPTOM_WAIT_LATE;
    if (any_indexes_differ(scene))
        return SYMPTOM_INDEX;
    return names_peers && !leads_out_of_the_logs(scene) ? SYMPTOM_WAIT_CYCLE : SYMPTOM_WAIT_ALL;
}

static bool has_timed_out(const Device *device) {
    EACH_IN_ARRAY (const Block, block, device->wait.event && device->life ? device->life->blocks : NULL)
        if (block->wait.kind != FD__WAIT__KIND__SOCKET && !block->wait.copy_failed && !is_event_wait(&block->wait))
            return true;
    return false;
}

// An earlier error of a rank that went on to wait is noise, and does not take the culprit's first place.
static bool erred_first(const Scene *scene, const Device *culprit, const Device *first_to_err) {
    if (scene->mismatches->len)
        return false;
    if (first_to_err && first_to_err->blamed && !has_timed_out(first_to_err))
        return true;
    return culprit->own_error.event && culprit->own_error.time_us < scene->gave_up_us - LEAD_IN_US;
}

static Symptom refine(const Scene *scene, Symptom some, const Device *culprit, const Device *first_to_err) {
    if (!culprit || !culprit->life || has_timed_out(culprit))
        return symptom_if_all_waited(scene, some);
    // A process that failed before it had a rank is no member, and is simply missing from the negotiation.
    bool is_member = some != SYMPTOM_INIT_SOME || culprit->life->has_identity;
    return is_member && erred_first(scene, culprit, first_to_err) ? SYMPTOM_ERROR_BEFORE_WAITS : some;
}

static bool has_cqe(const Scene *scene) {
    EACH_IN_ARRAY (const Contact, contact, scene->contacts)
        if (contact->is_cqe && (contact->stands || (contact->from && contact->from->blamed)))
            return true;
    return false;
}

static bool has_summary(const Scene *scene) {
    EACH (const Device, device, scene->devices)
        if (device->named_in_summary && (device->life || device->blamed))
            return true;
    return false;
}

static bool knows_ranks(const Scene *scene) {
    return scene->world || (scene->history->is_inference && scene->rank_count);
}

Symptom symptom_of_attempt(const Scene *scene, const Device *culprit, const Device *first_to_err) {
    const GPtrArray *findings = scene->report->findings;
    Symptom stated = findings->len ? GPOINTER_TO_INT(g_hash_table_lookup(scene->symptoms, findings->pdata[0])) : 0;
    if (stated == SYMPTOM_RESTART_NO_RANK)
        return stated;
    if (!scene->has_plog)
        return SYMPTOM_NO_PLOG;
    if (!knows_ranks(scene))
        return first_to_err ? SYMPTOM_NO_RANKS : stated == SYMPTOM_HEARTBEAT ? stated : SYMPTOM_EMPTY_PLOG;
    if (!findings->len)
        return first_to_err ? SYMPTOM_ERRORS_ONLY : SYMPTOM_NO_ERRORS;
    if (has_cqe(scene))
        return SYMPTOM_CQE;
    if (has_summary(scene))
        return SYMPTOM_HEARTBEAT;
    if (!stated && !first_to_err)
        return SYMPTOM_NO_ERRORS;
    Symptom symptom = stated ? stated : symptom_of_waits(scene);
    bool is_of_waits = symptom == SYMPTOM_INIT_SOME || symptom == SYMPTOM_LINK || symptom == SYMPTOM_WAIT_SOME;
    return is_of_waits ? refine(scene, symptom, culprit, first_to_err) : symptom;
}
