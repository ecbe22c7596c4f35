// What HCCL's heartbeat says of devices that logged nothing more: that they were lost, or only a vague summary.
#include "aggregator/diagnose/rules/candidate.h"
#include "aggregator/diagnose/rules/queries.h"

static int64_t died_us(const PathFailure *loss) {
    return loss->seen.time_us ? loss->seen.time_us - LOST_AFTER_US : 0;
}

// Every living rank logs a loss, so one that few logged came after most had left.
static bool most_had_left(const Attempt *attempt, const PathFailure *loss) {
    unsigned living = 0;
    EACH (const Device, device, attempt->devices)
        living += device->run && device->alive_us >= loss->seen.time_us - SAME_BEAT_US;
    return living * 4 < attempt->rank_count;
}

// Nothing says that the job failed, and the line with which the rank closed down may be unread or left out.
static bool may_have_finished(const Attempt *attempt, const PathFailure *loss) {
    if (attempt->is_watched || attempt->waiter_count || attempt->launcher_failed ||
        attempt_first_failed_exit(attempt) || loss->to->own_error.event)
        return false;
    return (!loss->to->observed && any_rank_is_unread(attempt)) || most_had_left(attempt, loss);
}

static void list_ends_of_loss(const PathFailure *loss, GPtrArray *lost, Candidate candidate, Candidates *out) {
    candidate.death_us = 0;
    candidate.gives_way.to_death_before_us = loss->seen.time_us;
    Candidate *found = candidate_add(out, candidate, NULL);
    if (loss->from && !g_ptr_array_find(lost, loss->from, NULL))
        g_ptr_array_add(lost, loss->from);
    candidate_suspects(found, lost);
    describe_half_told_loss(loss, found, out);
    candidate_cite(found, &loss->seen, NULL);
}

static void blame_lost_on_server(const Attempt *attempt, const GPtrArray *losses, bool is_one_sided, Candidates *out) {
    const PathFailure *first = losses->pdata[0];
    bool has_other_servers = spans_servers(attempt) || (first->to->server && !first->to->server->node);
    g_autoptr(GHashTable) listed = g_hash_table_new(NULL, NULL);
    g_autoptr(GPtrArray) devices = g_ptr_array_new();
    // Inside one server nobody's death is noticed late, so there the order of the events tells.
    EACH (const PathFailure, loss, losses)
        if ((has_other_servers || loss->seen.time_us <= first->seen.time_us + SAME_BEAT_US) &&
            g_hash_table_add(listed, loss->to))
            g_ptr_array_add(devices, loss->to);
    Candidate candidate = {
        BASIS_LOST_HEARTBEAT,
        "heartbeat-lost",
        attempt->gave_up_us ? VERDICT_CONFIRMED : VERDICT_SUSPECTED,
        ACTION_INVESTIGATE,
        .since_us = died_us(first),
        .advice = DEATH_ADVICE,
        .gives_way.to_death_before_us = died_us(first) - SAME_BEAT_US,
        .held_until_us = first->seen.time_us + FLUSH_US,
        .death_us = died_us(first),
        .has_no_known_cause = true,
    };
    if (is_one_sided || may_have_finished(attempt, first) ||
        (devices->len == 1 && loss_may_be_half_told(attempt, first))) {
        list_ends_of_loss(first, devices, candidate, out);
        return;
    }
    bool whole_server = devices->len > 1 && has_other_servers && first->to->server;
    Candidate *found =
        whole_server ? candidate_add_server(out, candidate, first->to->server) : candidate_add(out, candidate, devices);
    if (whole_server)
        candidate_says(out, found,
                       "stopped answering heartbeats on %u devices: the server failed, or one process died "
                       "and its launcher killed the rest.",
                       devices->len);
    else
        candidate_says(out, found,
                       candidate_names_several(found)
                           ? N_("stopped answering heartbeats and logged nothing more: their processes died or froze.")
                           : N_("stopped answering heartbeats and logged nothing more: its process died or froze."));
    EACH (const PathFailure, loss, losses)
        candidate_cite(found, &loss->seen, NULL);
    candidate_cite(found, &first->to->own_error, NULL);
}

// One server that loses several others at once may be the one that was cut off, and only their logs would tell.
static bool is_one_servers_word(const GPtrArray *losses) {
    const PathFailure *first = losses->pdata[0];
    EACH (const PathFailure, loss, losses)
        if (loss->to->run || !loss->from || loss->from->server != first->from->server)
            return false;
    return true;
}

// After one process has died, its launcher kills others; only a death elsewhere at the same moment is independent.
static void blame_lost(const Attempt *attempt, const GPtrArray *losses, Candidates *out) {
    int64_t first_us = died_us(losses->pdata[0]);
    KeyedLists by_server = keyed_lists(out->pool);
    EACH (const PathFailure, loss, losses)
        if (died_us(loss) <= first_us + SAME_BEAT_US || g_hash_table_contains(by_server.by_key, loss->to->server))
            keyed_lists_add(&by_server, loss->to->server, loss);
    bool is_one_sided = by_server.lists->len > 1 && is_one_servers_word(losses);
    EACH (const GPtrArray, group, by_server.lists)
        blame_lost_on_server(attempt, group, is_one_sided, out);
}

// The 2024 form of the summary does not say which of its two devices is the subject. The one that went on to time out
// was alive, so it was the informer.
static Device *silent_end(const Attempt *attempt, const HeartbeatLine *report) {
    Device *one = report->subject, *other = report->informer;
    if (!one || !other || !one->wait.event == !other->wait.event)
        return NULL;
    Device *silent = one->wait.event ? other : one;
    return silent->run || (attempt->world && (int)attempt->rank_count < attempt->world->size) ? silent : NULL;
}

static Device *subject_of_summary(const Attempt *attempt, const HeartbeatLine *report) {
    const Fd__Heartbeat *heartbeat = report->line.event->heartbeat;
    if (!heartbeat->summary || heartbeat->status == FD__HEARTBEAT__STATUS__LOST)
        return NULL;
    return heartbeat->status == FD__HEARTBEAT__STATUS__LOST_EITHER_WAY ? silent_end(attempt, report) : report->subject;
}

// A summary of a CQE names the sender of the traffic that failed, which is one end of the faulty path. A rank
// that was reported stuck and also timed out counts only here.
static void blame_by_summaries(const Attempt *attempt, Candidates *out) {
    g_autoptr(GHashTable) listed = g_hash_table_new(NULL, NULL);
    g_autoptr(GPtrArray) devices = g_ptr_array_new();
    const PlacedEvent *first = NULL;
    EACH_IN_ARRAY (const HeartbeatLine, report, attempt->heartbeats) {
        Device *device = subject_of_summary(attempt, report);
        if (device && g_hash_table_add(listed, device)) {
            g_ptr_array_add(devices, device);
            first = first ?: &report->line;
        }
    }
    if (!first || devices->len > 2)
        return;
    Candidate candidate = {
        BASIS_HEARTBEAT_SUMMARY,    "heartbeat-report",
        VERDICT_SUSPECTED,          ACTION_CHECK_NETWORK,
        .since_us = first->time_us, .advice = N_("Read that rank's own plog, which names its peer.")};
    Candidate *found = candidate_add(out, candidate, devices);
    Fd__Heartbeat__Status status = first->event->heartbeat->status;
    const char *what = N_("reported failed traffic to a peer before the timeout.");
    if (status == FD__HEARTBEAT__STATUS__INCONSISTENT) {
        found->action = ACTION_FIX_JOB;
        what = N_("reported an operator that a peer did not call, before the timeout.");
    } else if (status == FD__HEARTBEAT__STATUS__STUCK) {
        found->action = ACTION_INVESTIGATE;
        found->advice = STUCK_ADVICE;
        what = N_("reported standing still before the timeout.");
    } else if (status == FD__HEARTBEAT__STATUS__LOST_EITHER_WAY) {
        found->action = ACTION_INVESTIGATE;
        found->advice = DEATH_ADVICE;
        what = N_("lost the heartbeat with a live peer before the timeout.");
    }
    candidate_says(out, found, "%s", what);
    candidate_cite(found, first, NULL);
}

// A rank that closes its communicators stops its heartbeat too. When the first did, provided that most did and none
// timed out; else INT64_MAX.
static int64_t began_to_close_us(const Attempt *attempt) {
    unsigned closed = 0;
    int64_t first_us = 0;
    EACH (const Device, device, attempt->gave_up_us ? NULL : attempt->devices) {
        closed += device_closed_us(device) != 0;
        first_us = earliest(first_us, device_closed_us(device));
    }
    return closed * 2 >= attempt->rank_count && closed ? first_us : INT64_MAX;
}

// A collected log may have been cut before its last line. That is likelier than a death of which no rank took harm.
static bool may_have_closed_unread(const Attempt *attempt, const PathFailure *loss, int64_t closing_us) {
    bool may_be_cut =
        !attempt->is_watched && !attempt->waiter_count && !attempt->launcher_failed && !loss->to->own_error.event;
    return (!loss->to->run || loss->to->unread || may_be_cut) && loss->seen.time_us >= closing_us;
}

// The devices (a set) at the ends of paths that failed between live processes.
static GHashTable *find_cut_off(const Attempt *attempt, Pool *pool) {
    GHashTable *cut_off = pool_table(pool);
    EACH_IN_ARRAY (const PathFailure, failure, attempt->path_failures) {
        if (!failure->stands || !target_was_alive(failure))
            continue;
        g_hash_table_add(cut_off, failure->to);
        if (failure->from)
            g_hash_table_add(cut_off, failure->from);
    }
    return cut_off;
}

// A device that is cut off loses the living too. And where a log is unread, nothing shows that its process went first.
void rule_heartbeat(const Attempt *attempt, Candidates *out) {
    int64_t closing_us = began_to_close_us(attempt);
    GHashTable *cut_off = find_cut_off(attempt, out->pool);
    EACH_IN_ARRAY (const PathFailure, loss, attempt->path_failures) {
        if (loss->is_cqe || !loss->stands || target_was_alive(loss) ||
            may_have_closed_unread(attempt, loss, closing_us) || g_hash_table_contains(cut_off, loss->from))
            continue;
        GivesWay gives_way = {.to_blame_of = {loss->from, loss->to},
                              .to_death_before_us = loss->to->run && !loss->to->unread ? 0 : loss->seen.time_us,
                              .to_death_next_to = loss->to};
        clue_add(out, BASIS_LOST_HEARTBEAT, blame_lost, (Clue){loss, gives_way});
    }
    blame_by_summaries(attempt, out);
}
