// Ranks that differ from the rest in a setting, a version or an operator's parameters.
#include "aggregator/diagnose/rules/rules.h"

static Finding *blame_dissenters(Attempt *attempt, const GPtrArray *devices, Fd__Mismatch__Kind kind,
                                 int64_t since_us) {
    static const char *const advice[] = {
        [FD__MISMATCH__KIND__PARAMETER] =
            "Make every rank call the same collective with the same shape, type and settings.",
        [FD__MISMATCH__KIND__VERSION] = "Install the same CANN version on every node.",
        [FD__MISMATCH__KIND__TLS] =
            "Compare `hccn_tool -i <id> -tls -g` across devices and set the switch alike on all.",
        [FD__MISMATCH__KIND__RANK_TABLE] = "Correct those ranks' entries in the rank table.",
        [FD__MISMATCH__KIND__SUPER_POD] =
            "Give servers of different physical super pods different HCCL_LOGIC_SUPERPOD_ID values.",
    };
    bool is_tls = kind == FD__MISMATCH__KIND__TLS;
    Charge charge = {is_tls ? "tls-mismatch" : "mismatch",
                     VERDICT_CONFIRMED,
                     is_tls ? ACTION_CHECK_NETWORK : ACTION_FIX_JOB,
                     is_tls ? SYMPTOM_TLS : 0,
                     since_us,
                     .advice = advice[(size_t)kind < G_N_ELEMENTS(advice) ? kind : 0],
                     .by_server = kind == FD__MISMATCH__KIND__VERSION || kind == FD__MISMATCH__KIND__SUPER_POD};
    attempt->fatal_us = earliest(attempt->fatal_us, since_us);
    return finding_add(attempt, charge, devices);
}

// The other end is named by the transport error that the same thread prints next.
static Device *other_end(Attempt *attempt, const PlacedEvent *line) {
    if (line->event->mismatch->peer)
        return attempt_resolve(attempt, line->server, line->event->mismatch->peer, false);
    const ProcessRun *run = line->device->run;
    EACH_IN_ARRAY (const Block, block, run->blocks) {
        const Fd__Event *event = block->event;
        if (block->wait.kind != FD__WAIT__KIND__TRANSPORT || event->thread != line->event->thread ||
            !block->wait.peer || event->time_us < line->event->time_us ||
            (event->time_us == line->event->time_us && event->offset < line->event->offset))
            continue;
        Device *peer = attempt_resolve(attempt, line->server, block->wait.peer, false);
        const Membership *membership = membership_of(run, &block->wait);
        return peer || !membership ? peer : comm_member(attempt, membership->comm, block->wait.peer->rank);
    }
    return NULL;
}

static bool blame_by_values(Attempt *attempt, const PlacedEvent *first) {
    const Fd__Mismatch *about = first->event->mismatch;
    GArray *votes = pool_array(attempt->pool, sizeof(Vote)), *hearsay = pool_array(attempt->pool, sizeof(Vote));
    GHashTable *own_values = pool_table(attempt->pool);
    EACH_IN_ARRAY (const MismatchLine, item, attempt->mismatches)
        for (const PlacedEvent *line = &item->line; line; line = NULL) {
            const Fd__Mismatch *mismatch = line->event->mismatch;
            if (mismatch->kind != about->kind || mismatch->field != about->field)
                continue;
            vote_cast(votes, line->device, mismatch->local);
            g_hash_table_add(own_values, mismatch->local);
            if (*mismatch->remote)
                vote_cast(hearsay, other_end(attempt, line), mismatch->remote);
        }
    // A peer that cannot be named counts only if nobody spoke for that value, or it could be counted twice.
    EACH_IN_ARRAY (const Vote, vote, hearsay)
        if (vote->device || !g_hash_table_contains(own_values, vote->value))
            vote_cast(votes, vote->device, vote->value);
    const char *usual = "", *odd = "";
    GPtrArray *devices = dissenters(attempt, votes, &usual, &odd);
    if (!devices)
        return false;
    Finding *finding = blame_dissenters(attempt, devices, about->kind, first->time_us);
    finding_says(attempt, finding, "disagreed with the other ranks on %s: %s against %s.", about->field, odd, usual);
    EACH_IN_ARRAY (const MismatchLine, item, attempt->mismatches)
        for (const PlacedEvent *line = &item->line; line; line = NULL)
            if (line->device->blamed == finding || line == first)
                finding_cite(attempt, finding, line, NULL);
    return true;
}

// The line lists ranks of the communicator that its writer was creating.
static bool blame_listed(Attempt *attempt, const PlacedEvent *line) {
    const Fd__Mismatch *mismatch = line->event->mismatch;
    Comm *comm = attempt->world;
    EACH_IN_ARRAY (Membership, membership, line->device->run->memberships)
        if (membership->failed || !membership->ready_us)
            comm = membership->comm;
    GPtrArray *devices = pool_list(attempt->pool);
    for (size_t i = 0; comm && i < mismatch->n_odd; i++) {
        Device *device = comm_member(attempt, comm, mismatch->odd[i]->rank);
        if (device)
            g_ptr_array_add(devices, device);
    }
    if (!devices->len)
        return false;
    Finding *finding = blame_dissenters(attempt, devices, mismatch->kind, line->time_us);
    finding_says(attempt, finding, "disagreed with the other ranks on the %s.", mismatch->field);
    finding_cite(attempt, finding, line, NULL);
    return true;
}

// Without the check at init, a TLS mismatch shows only as links that never come up.
static void blame_tls_switches(Attempt *attempt) {
    GArray *votes = pool_array(attempt->pool, sizeof(Vote));
    const PlacedEvent *link_timeout = NULL;
    EACH_IN_ARRAY (const Rank, rank, attempt->ranks) {
        if (rank->run->tls >= 0)
            vote_cast(votes, rank->device, rank->run->tls ? "on" : "off");
        if (!link_timeout && rank->device->wait.event && rank->device->wait.event->wait->kind == FD__WAIT__KIND__LINK)
            link_timeout = &rank->device->wait;
    }
    const char *usual = "", *odd = "";
    GPtrArray *devices =
        link_timeout && !attempt->report->findings->len ? dissenters(attempt, votes, &usual, &odd) : NULL;
    if (!devices)
        return;
    Finding *finding = blame_dissenters(attempt, devices, FD__MISMATCH__KIND__TLS, attempt->wait_began_us);
    finding_says(attempt, finding,
                 "disagreed with the other devices on the TLS switch (%s against %s), so links timed out.", odd, usual);
    finding_cite(attempt, finding, link_timeout, NULL);
}

void rule_disagreement(Attempt *attempt) {
    GHashTable *tried = pool_table(attempt->pool);
    EACH_IN_ARRAY (const MismatchLine, item, attempt->mismatches)
        for (const PlacedEvent *line = &item->line; line; line = NULL) {
            const Fd__Mismatch *mismatch = line->event->mismatch;
            if (!g_hash_table_add(tried, mismatch->field) ||
                attempt_outlived(attempt, line->time_us, &attempt->recheck_us))
                continue;
            if (mismatch->n_odd ? blame_listed(attempt, line) : blame_by_values(attempt, line))
                return;
        }
    blame_tls_switches(attempt);
}
