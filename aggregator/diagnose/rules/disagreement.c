// Ranks that differ from the rest in a setting, a version, or the operator that they called.
#include <string.h>

#include "aggregator/diagnose/rules/candidate.h"
#include "aggregator/diagnose/rules/queries.h"

// A device and its value.
typedef struct {
    Device *device; // NULL if it is not known
    const char *value;
} Vote;

typedef struct {
    // Those that differ from the most common value, or all of them if no value leads; empty if they agree.
    GPtrArray *devices;
    const char *usual, *odd; // one value of each side
    bool is_tied;
} VoteResult;

static void vote_cast(GArray *votes, Device *device, const char *value) {
    g_array_append_vals(votes, &(Vote){device, value}, 1);
}

// Each device's first vote counts.
static VoteResult count_votes(const GArray *votes, Pool *pool) {
    g_autoptr(GHashTable) voted = g_hash_table_new(NULL, NULL), counts = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GPtrArray) counted = g_ptr_array_new();
    VoteResult result = {pool_list(pool), "", "", false};
    unsigned most = 0;
    bool tied = false;
    EACH_IN_ARRAY (Vote, vote, votes) {
        if (vote->device && !g_hash_table_add(voted, vote->device))
            continue;
        g_ptr_array_add(counted, vote);
        unsigned count = GPOINTER_TO_UINT(g_hash_table_lookup(counts, vote->value)) + 1;
        g_hash_table_insert(counts, (void *)vote->value, GUINT_TO_POINTER(count));
        tied = count == most || (tied && count < most);
        result.usual = count > most ? vote->value : result.usual;
        most = MAX(most, count);
    }
    if (g_hash_table_size(counts) < 2)
        return result;
    result.is_tied = tied;
    EACH (const Vote, vote, counted) {
        bool differs = !g_str_equal(vote->value, result.usual);
        result.odd = differs ? vote->value : result.odd;
        if (vote->device && (differs || tied))
            g_ptr_array_add(result.devices, vote->device);
    }
    return result;
}

static Candidate candidate_of(Basis basis, Fd__Mismatch__Kind kind, int64_t since_us) {
    static const char *const advice[] = {
        [FD__MISMATCH__KIND__PARAMETER] =
            N_("Make every rank call the same collective with the same shape, type and settings."),
        [FD__MISMATCH__KIND__VERSION] = N_("Install the same CANN version on every node."),
        [FD__MISMATCH__KIND__TLS] =
            N_("Compare `hccn_tool -i DEVICE -tls -g` across devices and set the switch alike on all."),
        [FD__MISMATCH__KIND__RANK_TABLE] = N_("Correct those ranks' entries in the rank table."),
        [FD__MISMATCH__KIND__SUPER_POD] =
            N_("Give servers of different physical super pods different HCCL_LOGIC_SUPERPOD_ID values."),
    };
    bool is_tls = kind == FD__MISMATCH__KIND__TLS;
    return (Candidate){
        basis,
        is_tls ? "tls-mismatch" : "mismatch",
        VERDICT_CONFIRMED,
        is_tls ? ACTION_CHECK_NETWORK : ACTION_FIX_JOB,
        .since_us = since_us,
        .advice = advice[(size_t)kind < G_N_ELEMENTS(advice) ? kind : 0],
        .code = kind == FD__MISMATCH__KIND__SUPER_POD ? CATALOG_SUPER_POD_LINK : NULL,
        .by_server = kind == FD__MISMATCH__KIND__VERSION || kind == FD__MISMATCH__KIND__SUPER_POD,
        .death_us = since_us,
    };
}

static bool blame_by_values(const Attempt *attempt, const MismatchLine *first, Candidates *out) {
    const Fd__Mismatch *about = first->line.event->mismatch;
    GArray *votes = pool_array(out->pool, sizeof(Vote)), *quoted = pool_array(out->pool, sizeof(Vote));
    g_autoptr(GHashTable) own_values = g_hash_table_new(NULL, NULL), blamed = g_hash_table_new(NULL, NULL);
    EACH_IN_ARRAY (const MismatchLine, each, attempt->mismatches) {
        const Fd__Mismatch *mismatch = each->line.event->mismatch;
        if (mismatch->kind != about->kind || mismatch->field != about->field)
            continue;
        vote_cast(votes, each->line.device, mismatch->local);
        g_hash_table_add(own_values, mismatch->local);
        if (*mismatch->remote)
            vote_cast(quoted, each->peer, mismatch->remote);
    }
    // A peer that cannot be named counts only if nobody spoke for that value, or it could be counted twice.
    EACH_IN_ARRAY (const Vote, vote, quoted)
        if (vote->device || !g_hash_table_contains(own_values, vote->value))
            vote_cast(votes, vote->device, vote->value);
    VoteResult result = count_votes(votes, out->pool);
    if (!result.devices->len)
        return false;
    // The job's other ranks are on one of the two sides, and their logs do not say on which.
    bool is_open =
        result.is_tied && (about->kind == FD__MISMATCH__KIND__TLS ||
                           (about->kind == FD__MISMATCH__KIND__PARAMETER && attempt->rank_count > result.devices->len));
    Candidate *found = candidate_add(out, candidate_of(BASIS_MISMATCH_LINE, about->kind, first->line.time_us),
                                     is_open ? NULL : result.devices);
    if (is_open) {
        candidate_suspects(found, result.devices);
        candidate_says(out, found, "%s disagreed on %s: %s against %s. The logs do not show which value the rest had.",
                       devices_text(out->pool, result.devices), about->field, result.odd, result.usual);
    } else if (result.is_tied) {
        candidate_says(out, found, "disagreed on %s: %s against %s.", about->field, result.odd, result.usual);
    } else {
        candidate_says(out, found, "disagreed with the other ranks on %s: %s against %s.", about->field, result.odd,
                       result.usual);
    }
    EACH (Device, device, result.devices)
        g_hash_table_add(blamed, device);
    EACH_IN_ARRAY (const MismatchLine, each, attempt->mismatches)
        if (each == first || g_hash_table_contains(blamed, each->line.device))
            candidate_cite(found, &each->line, NULL);
    return true;
}

static bool blame_listed(const MismatchLine *list, Candidates *out) {
    const Fd__Mismatch *mismatch = list->line.event->mismatch;
    if (!list->listed->len)
        return false;
    Candidate *found =
        candidate_add(out, candidate_of(BASIS_MISMATCH_LINE, mismatch->kind, list->line.time_us), list->listed);
    candidate_says(out, found, "disagreed with the other ranks on the %s.", mismatch->field);
    candidate_cite(found, &list->line, NULL);
    return true;
}

// A line that was cut before its list gives way to one that has it.
static void blame_first_mismatch(const Attempt *attempt, Candidates *out) {
    g_autoptr(GHashTable) tried = g_hash_table_new(NULL, NULL), with_list = g_hash_table_new(NULL, NULL);
    EACH_IN_ARRAY (const MismatchLine, each, attempt->mismatches)
        if (each->listed && each->listed->len)
            g_hash_table_add(with_list, each->line.event->mismatch->field);
    EACH_IN_ARRAY (const MismatchLine, each, attempt->mismatches)
        if (((each->listed && each->listed->len) ||
             !g_hash_table_contains(with_list, each->line.event->mismatch->field)) &&
            g_hash_table_add(tried, each->line.event->mismatch->field) &&
            !attempt_outlived(attempt, each->line.time_us, &out->recheck_us) &&
            (each->listed ? blame_listed(each, out) : blame_by_values(attempt, each, out)))
            return;
}

// Without the check at init, a TLS mismatch shows only as links that never come up.
static void blame_tls_switches(const Attempt *attempt, Candidates *out) {
    const PlacedEvent *link_timeout = NULL;
    EACH_IN_ARRAY (const Rank, rank, attempt->ranks)
        if (!link_timeout && rank->device->wait.event && rank->device->wait.event->wait->kind == FD__WAIT__KIND__LINK)
            link_timeout = &rank->device->wait;
    if (!link_timeout)
        return;
    g_autoptr(GArray) votes = g_array_new(false, false, sizeof(Vote));
    EACH_IN_ARRAY (const Rank, rank, attempt->ranks)
        if (rank->run->tls >= 0)
            vote_cast(votes, rank->device, rank->run->tls ? "on" : "off");
    VoteResult result = count_votes(votes, out->pool);
    if (!result.devices->len)
        return;
    Candidate *found = candidate_add(
        out, candidate_of(BASIS_TLS_SWITCHES, FD__MISMATCH__KIND__TLS, attempt->wait_began_us), result.devices);
    candidate_says(out, found,
                   "disagreed with the other devices on the TLS switch (%s against %s), so links timed out.",
                   result.odd, result.usual);
    candidate_cite(found, link_timeout, NULL);
}

// Something that all members must pass to one call alike; NULL where a wait does not tell it.
typedef const char *(*CallAspect)(const Fd__Wait *wait, const Comm *comm, Pool *pool);

static const char *operator_name(const Fd__Wait *wait, const Comm *comm, Pool *pool) {
    Span name = operator_of(wait->tag, comm);
    return name.len ? pool_printf(pool, "%.*s", (int)name.len, name.at) : NULL;
}

// Counts rightly differ between the ranks of an all-to-all and of the V operators.
static const char *element_count(const Fd__Wait *wait, const Comm *comm, Pool *pool) {
    Span name = operator_of(wait->tag, comm);
    bool may_differ = !name.len || name.at[name.len - 1] == 'V' || strcasestr(wait->tag, "alltoall");
    return wait->count < 0 || may_differ ? NULL : pool_printf(pool, "%" G_GINT64_FORMAT, wait->count);
}

static const char *data_type(const Fd__Wait *wait, G_GNUC_UNUSED const Comm *comm, G_GNUC_UNUSED Pool *pool) {
    return *wait->data_type ? wait->data_type : NULL;
}

// Only ranks at one index are in the same call. Without indexes, that is known only if nobody is absent. Members
// that print the same need no vote.
static bool may_differ_in_one_call(const WaitGroup *group) {
    const Fd__Wait *first = &g_array_index(group->waiters, Waiter, 0).block->wait;
    int64_t index = -1;
    bool all_alike = true;
    EACH_IN_ARRAY (const Waiter, waiter, group->waiters) {
        const Fd__Wait *wait = &waiter->block->wait;
        if (wait_is_pairwise(wait) || (index >= 0 && wait->index >= 0 && wait->index != index))
            return false;
        index = MAX(index, wait->index);
        all_alike &= wait->tag == first->tag && wait->count == first->count && wait->data_type == first->data_type;
    }
    return !all_alike && group->stage == STAGE_EXECUTION && (index >= 0 || !group->absent);
}

static bool blame_aspect(const Attempt *attempt, const WaitGroup *group, CallAspect aspect, const char *what,
                         Candidates *out) {
    g_autoptr(GArray) votes = g_array_new(false, false, sizeof(Vote));
    EACH_IN_ARRAY (const Waiter, waiter, group->waiters) {
        const char *value = aspect(&waiter->block->wait, group->comm, out->pool);
        if (value)
            vote_cast(votes, waiter->device, value);
    }
    VoteResult result = count_votes(votes, out->pool);
    if (!result.devices->len)
        return false;
    Candidate candidate = {
        BASIS_OPERATORS,
        "operator-mismatch",
        result.devices->len < votes->len ? VERDICT_CONFIRMED : VERDICT_SUSPECTED,
        ACTION_FIX_JOB,
        .since_us = attempt->wait_began_us,
        .advice = N_("Find the branch in the program that makes the ranks differ; no hardware is at fault.")};
    Candidate *found = candidate_add(out, candidate, result.devices);
    candidate_says(out, found, "called a collective in %s with a different %s from the other ranks: %s against %s.",
                   group->comm->name, what, result.odd, result.usual);
    // The runtime's timeout comes first, but only HCCL's line names the call.
    EACH_IN_ARRAY (const Waiter, waiter, group->waiters) {
        PlacedEvent line = waiter->device->wait;
        line.event = waiter->block->event;
        if (g_ptr_array_find(result.devices, waiter->device, NULL))
            candidate_cite(found, &line, NULL);
    }
    return true;
}

void rule_disagreement(const Attempt *attempt, Candidates *out) {
    blame_first_mismatch(attempt, out);
    blame_tls_switches(attempt, out);
    EACH (const WaitGroup, group, attempt->graph->wait_groups)
        if (may_differ_in_one_call(group) && (blame_aspect(attempt, group, operator_name, N_("operator"), out) ||
                                              blame_aspect(attempt, group, element_count, N_("element count"), out) ||
                                              blame_aspect(attempt, group, data_type, N_("data type"), out)))
            return;
}
