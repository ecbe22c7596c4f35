// Devices that could not reach each other: by error CQEs, or by heartbeats lost between live processes.
#include "aggregator/diagnose/events/sets.h"
#include "aggregator/diagnose/rules/candidate.h"
#include "aggregator/diagnose/rules/path_advice.h"
#include "aggregator/diagnose/rules/queries.h"

// More faults than this between the same servers are one fault of the fabric.
enum { MOST_SEPARATE_FAULTS = 2 };
// As many as fail when one port does.
enum { FEW_PATHS = 6 };

// Two devices that cannot reach each other.
typedef struct {
    const PathFailure *first;
    bool is_two_sided; // a CQE, or word from both ends
} FailedPath;

typedef struct {
    Basis basis;
    GPtrArray *paths;  // FailedPath
    unsigned *degrees; // by device
    bool *at_fault;
} FailedPaths;

static bool is_only_an_address(const Device *device) {
    return device->place.device < 0 && (device->server || device->place.rank < 0);
}

static void note_peer(GHashTable *only_peers, GHashTable *has_address, Device *device, Device *peer) {
    if (peer->place.device < 0 || g_hash_table_contains(has_address, peer))
        return;
    bool is_only = !g_hash_table_contains(only_peers, device) || g_hash_table_lookup(only_peers, device) == peer;
    g_hash_table_insert(only_peers, device, is_only ? peer : NULL);
}

// A CQE names its target by address and a heartbeat by server and id, and only the target's log ties the two. Without
// that, a sender's one lost peer of unknown address is taken to be the one that its CQEs are about.
static const GPtrArray *with_addresses_tied(const Attempt *attempt, const GPtrArray *failures, Pool *pool) {
    GHashTable *has_address = pool_table(pool), *only_peers = pool_table(pool), *owners = pool_table(pool);
    bool has_any = false;
    EACH (const PathFailure, failure, failures)
        has_any |= is_only_an_address(failure->to);
    if (!has_any)
        return failures;
    EACH_KEY (const char, address, attempt->addresses)
        g_hash_table_add(has_address, g_hash_table_lookup(attempt->addresses, address));
    EACH (const PathFailure, failure, failures) {
        if (!failure->from)
            continue;
        note_peer(only_peers, has_address, failure->from, failure->to);
        note_peer(only_peers, has_address, failure->to, failure->from);
    }
    EACH (const PathFailure, failure, failures)
        if (is_only_an_address(failure->to) && g_hash_table_lookup(only_peers, failure->from))
            g_hash_table_insert(owners, failure->to, g_hash_table_lookup(only_peers, failure->from));
    GPtrArray *tied = pool_list(pool);
    EACH (const PathFailure, failure, failures) {
        PathFailure *copy = pool_copy(pool, failure, sizeof *failure);
        copy->from = g_hash_table_lookup(owners, failure->from) ?: failure->from;
        copy->to = g_hash_table_lookup(owners, failure->to) ?: failure->to;
        g_ptr_array_add(tied, copy);
    }
    return tied;
}

static FailedPaths collect_paths(const Attempt *attempt, const GPtrArray *failures, Basis basis, Pool *pool) {
    size_t count = attempt->devices->len;
    FailedPaths all = {basis, pool_list(pool), pool_alloc(pool, count * sizeof(unsigned)),
                       pool_alloc(pool, count * sizeof(bool))};
    g_autoptr(GHashTable) known = g_hash_table_new(NULL, NULL);
    EACH (const PathFailure, failure, failures) {
        size_t a = (failure->from ?: failure->to)->index, b = failure->to->index;
        void *key = GSIZE_TO_POINTER(MIN(a, b) * count + MAX(a, b));
        FailedPath *path = g_hash_table_lookup(known, key);
        if (!path) {
            path = POOL_NEW(pool, FailedPath);
            path->first = failure;
            g_hash_table_insert(known, key, path);
            g_ptr_array_add(all.paths, path);
            all.degrees[a]++;
            all.degrees[b] += a != b;
        }
        path->is_two_sided |= failure->from && path->first->from && (failure->is_cqe || failure->to != path->first->to);
    }
    return all;
}

// The sender lived on until its wait expired, like most ranks; the target never logged again.
static bool has_dead_target(const Attempt *attempt, const PathFailure *failure) {
    bool is_silent = failure->to->observed && !failure->to->wait.event && !target_was_alive(failure);
    return is_silent && failure->from && failure->from->wait.event && attempt->waiter_count * 2 >= attempt->rank_count;
}

// With no word from the target, it may as well have died, and the sender is then only the one that noticed.
static bool has_unheard_target(const PathFailure *failure) {
    return failure->is_cqe && failure->from && failure->to->server && !failure->to->run && !target_was_alive(failure);
}

static void find_faulty_ends(const Attempt *attempt, const FailedPaths *all) {
    EACH (const FailedPath, path, all->paths) {
        const Device *from = path->first->from, *to = path->first->to;
        if (has_dead_target(attempt, path->first))
            all->at_fault[to->index] = true;
        else if (from && all->degrees[from->index] != all->degrees[to->index])
            all->at_fault[(all->degrees[from->index] > all->degrees[to->index] ? from : to)->index] = true;
    }
    // Where neither end stands out, both are named; but a bare address adds nothing to the end that is known.
    g_autoptr(GPtrArray) even = g_ptr_array_new();
    EACH (FailedPath, path, all->paths)
        if (!all->at_fault[path->first->to->index] && !(path->first->from && all->at_fault[path->first->from->index]))
            g_ptr_array_add(even, path);
    EACH (const FailedPath, path, even) {
        if (has_unheard_target(path->first))
            continue;
        all->at_fault[path->first->to->index] |= path->first->to->server || !path->is_two_sided;
        if (path->is_two_sided)
            all->at_fault[path->first->from->index] = true;
    }
}

int64_t path_in_doubt_until(const Attempt *attempt, const PathFailure *failure) {
    EACH_IN_ARRAY (const PlacedEvent, mark, attempt->marks)
        if (event_is_mark(mark->event, FD__MARK__KIND__RETRY_FAILED))
            return 0;
    const Fd__Event *event = failure->seen.event;
    bool retrying = event->fact_case == FD__EVENT__FACT_CQE && event->cqe->retrying;
    return failure->seen.time_us + (retrying ? RETRY_US : SAME_BEAT_US);
}

// Each end is listed once.
static GPtrArray *take_faulty_ends(const FailedPaths *all, const GPtrArray *paths, Pool *pool) {
    GPtrArray *devices = pool_list(pool);
    EACH (const FailedPath, path, paths) {
        Device *ends[] = {path->first->from, path->first->to};
        for (size_t i = 0; i < G_N_ELEMENTS(ends); i++) {
            if (ends[i] && all->at_fault[ends[i]->index]) {
                all->at_fault[ends[i]->index] = false;
                g_ptr_array_add(devices, ends[i]);
            }
        }
    }
    return devices;
}

static GPtrArray *all_ends(const GPtrArray *paths, Pool *pool) {
    GPtrArray *ends = pool_list(pool);
    g_autoptr(GHashTable) listed = g_hash_table_new(NULL, NULL);
    EACH (const FailedPath, path, paths) {
        if (g_hash_table_add(listed, path->first->to))
            g_ptr_array_add(ends, path->first->to);
        if (path->first->from && g_hash_table_add(listed, path->first->from))
            g_ptr_array_add(ends, path->first->from);
    }
    return ends;
}

static void describe(const GPtrArray *paths, bool is_dead, Candidate *found, Candidates *out) {
    const PathFailure *first = ((const FailedPath *)paths->pdata[0])->first;
    const GPtrArray *blamed = found->devices;
    const char *to = first->to->place.name;
    const char *from = first->from     ? first->from->place.name
                       : first->is_cqe ? first->seen.server->place.name
                                       : N_("a peer");
    if (!blamed->len && paths->len == 1)
        candidate_says(
            out, found,
            "%s got no answer from %s, which has no log here: that process died, or the path between them failed.",
            from, to);
    else if (!blamed->len)
        candidate_says(out, found,
                       "The network failed on %u paths, such as from %s to %s; no device or server stands out.",
                       paths->len, from, to);
    else if (is_dead)
        candidate_says(out, found,
                       "stopped answering traffic from %s and logged nothing more, while the others timed out.", from);
    else if (paths->len > 1)
        candidate_says(out, found, "could not exchange traffic with peers on %u network paths, such as from %s to %s.",
                       paths->len, from, to);
    else if (blamed->len > 1)
        candidate_says(out, found, "could not reach each other; the fault is at one end or between them.");
    else if (blamed->pdata[0] == first->from)
        candidate_says(out, found, "got no answer from %s; the fault is at one end or between them.", to);
    else if (first->is_cqe)
        candidate_says(out, found, "did not answer traffic from %s.", from);
    else
        candidate_says(out, found, "stopped answering the heartbeats of %s although it went on logging.", from);
}

void describe_half_told_loss(const PathFailure *loss, Candidate *found, Candidates *out) {
    found->state = VERDICT_UNDETERMINED;
    found->action = ACTION_INVESTIGATE;
    found->advice = phrase(out->pool,
                           "Read the console output of %s: it tells whether that process ended, and why. If it "
                           "was alive, %s.",
                           loss->to->place.name, path_checks(out->pool, loss));
    candidate_says(out, found, "%s lost the heartbeat of %s, and the logs do not show which of the two failed, if any.",
                   loss->from ? loss->from->place.name : N_("A peer"), loss->to->place.name);
}

static const char *advice_for(const PathFailure *failure, Pool *pool) {
    const char *checks = path_checks(pool, failure);
    if (target_was_alive(failure))
        return phrase(
            pool, "To test the path, %s; then check the switches on the way. Logs cannot tell a cable from a switch.",
            checks);
    return phrase(pool,
                  "See first whether the process on %s ended earlier: if so, its log has the cause. Otherwise %s.",
                  failure->to->place.name, checks);
}

static bool has_end_without_node(const GPtrArray *devices) {
    EACH (const Device, device, devices)
        if (device->server && !device->server->node)
            return true;
    return false;
}

// A cut through the middle of the job looks the same from both sides. Ends on several servers stand out only by how
// many paths failed at each. That takes every rank's log and, among a few paths, that no device goes by two names.
static bool has_no_side(const Attempt *attempt, const GPtrArray *devices, unsigned path_count) {
    bool is_one_server = true;
    EACH (const Device, device, devices)
        is_one_server &= device->server == ((const Device *)devices->pdata[0])->server;
    if (devices->len > 2 && (!is_minority(attempt, devices->len) || (!is_one_server && lacks_some_ranks(attempt))))
        return true;
    return !is_one_server && path_count > 1 && path_count <= FEW_PATHS &&
           (any_rank_is_unread(attempt) || has_end_without_node(devices));
}

static void blame_one_fault(const Attempt *attempt, const FailedPaths *all, const GPtrArray *paths, Candidates *out) {
    const GPtrArray *devices = take_faulty_ends(all, paths, out->pool);
    const PathFailure *first = ((const FailedPath *)paths->pdata[0])->first;
    bool stands_out = devices->len && devices->len < paths->len, is_dead = has_dead_target(attempt, first);
    Candidate candidate = {
        all->basis,
        is_dead ? "no-answer" : "network",
        stands_out && attempt->gave_up_us ? VERDICT_CONFIRMED : VERDICT_SUSPECTED,
        is_dead ? ACTION_INVESTIGATE : ACTION_CHECK_NETWORK,
        .since_us = first->seen.time_us,
        .advice = is_dead ? DEATH_ADVICE : advice_for(first, out->pool),
        .by_server = paths->len > 1,
        .held_until_us = path_in_doubt_until(attempt, first),
        .has_no_known_cause = is_dead,
    };
    bool is_cut_short = paths->len == 1 && loss_may_be_half_told(attempt, first);
    Candidate *found =
        candidate_add(out, candidate, has_no_side(attempt, devices, paths->len) || is_cut_short ? NULL : devices);
    if (!found->devices->len)
        candidate_suspects(found, all_ends(paths, out->pool));
    if (is_cut_short)
        describe_half_told_loss(first, found, out);
    else
        describe(paths, is_dead, found, out);
    EACH (const FailedPath, path, paths)
        candidate_cite(found, &path->first->seen, NULL);
}

// Paths that share a device are one fault.
void blame_failed_paths(const Attempt *attempt, const GPtrArray *failures, Basis basis, Candidates *out) {
    FailedPaths all = collect_paths(attempt, with_addresses_tied(attempt, failures, out->pool), basis, out->pool);
    find_faulty_ends(attempt, &all);
    g_autofree unsigned *sets = sets_new(attempt->devices->len);
    EACH (const FailedPath, path, all.paths)
        if (path->first->from)
            sets_join(sets, path->first->from->index, path->first->to->index);
    KeyedLists faults = keyed_lists(out->pool);
    EACH (const FailedPath, path, all.paths)
        keyed_lists_add(&faults, GUINT_TO_POINTER(sets_find(sets, path->first->to->index)), path);
    if (faults.lists->len > MOST_SEPARATE_FAULTS)
        blame_one_fault(attempt, &all, all.paths, out);
    else
        EACH (const GPtrArray, paths, faults.lists)
            blame_one_fault(attempt, &all, paths, out);
}

static void blame_broken_paths(const Attempt *attempt, const GPtrArray *failures, Candidates *out) {
    blame_failed_paths(attempt, failures, BASIS_BROKEN_PATH, out);
}

// A CQE towards a device that is not heard from again is explained by any earlier death. So is a heartbeat lost inside
// the server where a process died, whatever the clock of the server that logged it says.
void rule_network(const Attempt *attempt, Candidates *out) {
    EACH_IN_ARRAY (const PathFailure, failure, attempt->path_failures) {
        bool was_alive = target_was_alive(failure);
        GivesWay gives_way = {.to_blame_of = {failure->from, failure->to},
                              .to_death_before_us = was_alive ? 0 : failure->seen.time_us + 1};
        if (!failure->is_cqe && failure->from && failure->from->server == failure->to->server)
            gives_way.to_death_next_to = failure->to;
        if (failure->stands && (was_alive || failure->is_cqe))
            clue_add(out, BASIS_BROKEN_PATH, blame_broken_paths, (Clue){failure, gives_way});
    }
}
