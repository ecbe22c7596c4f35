// Devices that their peers could not reach: dead ones, and live ones behind a broken path.
#include "aggregator/diagnose/events/sets.h"
#include "aggregator/diagnose/rules/rules.h"

static bool was_alive(const PathFailure *failure) {
    if (failure->is_undated && failure->to->wait.event)
        return true;
    return failure->seen.time_us && failure->to->alive_us >= failure->seen.time_us - SAME_BEAT_US;
}

static bool touches_blamed(const PathFailure *failure) {
    return failure->to->blamed || (failure->from && failure->from->blamed);
}

// After one process has died, its launcher kills others; only a death elsewhere at the same moment is independent.
static bool is_independent_death(const Attempt *attempt, const PathFailure *failure, GHashTable *bereaved) {
    return !attempt->fatal_us || (failure->seen.time_us - LOST_AFTER_US <= attempt->fatal_us + SAME_BEAT_US &&
                                  !g_hash_table_contains(bereaved, failure->to->server));
}

static void blame_lost(Attempt *attempt, const GPtrArray *path_failures) {
    const PathFailure *first = path_failures->pdata[0];
    GHashTable *seen = pool_table(attempt->pool);
    GPtrArray *devices = pool_list(attempt->pool);
    // Inside one server nobody's death is noticed late, so there the order of the events tells.
    EACH (const PathFailure, failure, path_failures)
        if ((spans_servers(attempt) || failure->seen.time_us <= first->seen.time_us + SAME_BEAT_US) &&
            g_hash_table_add(seen, failure->to))
            g_ptr_array_add(devices, failure->to);
    int64_t since_us = first->seen.time_us ? first->seen.time_us - LOST_AFTER_US : 0;
    Charge charge = {"heartbeat-lost",
                     attempt->gave_up_us ? VERDICT_CONFIRMED : VERDICT_SUSPECTED,
                     ACTION_INVESTIGATE,
                     SYMPTOM_HEARTBEAT,
                     since_us,
                     attempt_too_early(attempt, first->seen.time_us, FLUSH_US, &attempt->recheck_us),
                     .advice = DEATH_ADVICE};
    bool whole_server = devices->len > 1 && spans_servers(attempt);
    Finding *finding =
        whole_server ? finding_add_server(attempt, charge, first->to->server) : finding_add(attempt, charge, devices);
    if (whole_server)
        finding_says(attempt, finding,
                     "stopped answering heartbeats on %u devices: the server failed, or one process died "
                     "and its launcher killed the rest.",
                     devices->len);
    else
        finding_says(attempt, finding,
                     "stopped answering heartbeats and logged nothing more: its process died or froze.");
    EACH (const PathFailure, failure, path_failures)
        finding_cite(attempt, finding, &failure->seen, NULL);
    finding_cite(attempt, finding, &first->to->own_error, NULL);
}

void rule_lost_heartbeat(Attempt *attempt) {
    GHashTable *bereaved = pool_table(attempt->pool), *by_server = pool_table(attempt->pool);
    EACH (const Device, device, attempt->devices)
        if (device->blamed)
            g_hash_table_add(bereaved, device->server);
    GPtrArray *groups = pool_list(attempt->pool);
    EACH_IN_ARRAY (PathFailure, failure, attempt->path_failures) {
        if (failure->is_cqe || !failure->stands || touches_blamed(failure) || was_alive(failure))
            continue;
        GPtrArray *group = g_hash_table_lookup(by_server, failure->to->server);
        if (!group && is_independent_death(attempt, failure, bereaved)) {
            g_ptr_array_add(groups, group = pool_list(attempt->pool));
            g_hash_table_insert(by_server, failure->to->server, group);
            if (failure->seen.time_us)
                attempt->fatal_us = earliest(attempt->fatal_us, failure->seen.time_us - LOST_AFTER_US);
        }
        if (group)
            g_ptr_array_add(group, failure);
    }
    EACH (const GPtrArray, group, groups)
        blame_lost(attempt, group);
}

// Two devices that cannot reach each other.
typedef struct {
    const PathFailure *first;
    bool is_two_sided; // a CQE, or word from both ends
} Path;

typedef struct {
    GPtrArray *paths;
    unsigned *degrees; // by device
    bool *guilty;
} Paths;

static Paths collect_paths(Attempt *attempt, const GArray *path_failures) {
    Paths all = {pool_list(attempt->pool), pool_alloc(attempt->pool, attempt->devices->len * sizeof(unsigned)),
                 pool_alloc(attempt->pool, attempt->devices->len * sizeof(bool))};
    GHashTable *known = pool_table(attempt->pool);
    EACH_IN_ARRAY (const PathFailure, failure, path_failures) {
        size_t a = (failure->from ? failure->from : failure->to)->index, b = failure->to->index;
        void *key = GSIZE_TO_POINTER(MIN(a, b) * attempt->devices->len + MAX(a, b));
        Path *path = g_hash_table_lookup(known, key);
        if (!path) {
            path = POOL_NEW(attempt->pool, Path);
            path->first = failure;
            g_hash_table_insert(known, key, path);
            g_ptr_array_add(all.paths, path);
            all.degrees[a]++;
            all.degrees[b] += a != b;
        }
        path->is_two_sided |= failure->from && (failure->is_cqe || failure->to != path->first->to);
    }
    return all;
}

// The sender lived on until its wait expired, like most ranks; the target never logged again.
static bool leads_to_the_dead(const Attempt *attempt, const Path *path) {
    const Device *from = path->first->from, *to = path->first->to;
    bool is_silent = to->observed && !to->wait.event && !was_alive(path->first);
    return is_silent && from && from->wait.event && attempt->waiter_count * 2 >= attempt->rank_count;
}

static void find_guilty_ends(const Attempt *attempt, const Paths *all) {
    EACH (const Path, path, all->paths) {
        const Device *from = path->first->from, *to = path->first->to;
        if (leads_to_the_dead(attempt, path))
            all->guilty[to->index] = true;
        else if (from && all->degrees[from->index] != all->degrees[to->index])
            all->guilty[(all->degrees[from->index] > all->degrees[to->index] ? from : to)->index] = true;
    }
    // Where neither end stands out, both are named; but a bare address adds nothing to the end that is known.
    g_autoptr(GPtrArray) even = g_ptr_array_new();
    EACH (Path, path, all->paths)
        if (!all->guilty[path->first->to->index] && !(path->first->from && all->guilty[path->first->from->index]))
            g_ptr_array_add(even, path);
    EACH (const Path, path, even) {
        all->guilty[path->first->to->index] |= path->first->to->server || !path->is_two_sided;
        if (path->is_two_sided)
            all->guilty[path->first->from->index] = true;
    }
}

static bool may_yet_be_retried(Attempt *attempt, const PathFailure *failure) {
    EACH_IN_ARRAY (const PlacedEvent, mark, attempt->marks)
        if (event_is_mark(mark->event, FD__MARK__KIND__RETRY_FAILED))
            return false;
    const Fd__Event *event = failure->seen.event;
    bool retrying = event->fact_case == FD__EVENT__FACT_CQE && event->cqe->retrying;
    return attempt_too_early(attempt, failure->seen.time_us, retrying ? RETRY_US : SAME_BEAT_US, &attempt->recheck_us);
}

static void blame_paths(Attempt *attempt, const Paths *all, const GPtrArray *paths, Symptom symptom) {
    GPtrArray *devices = pool_list(attempt->pool);
    EACH (const Path, path, paths) {
        Device *ends[] = {path->first->from, path->first->to};
        for (size_t i = 0; i < G_N_ELEMENTS(ends); i++) {
            if (ends[i] && all->guilty[ends[i]->index]) {
                all->guilty[ends[i]->index] = false;
                g_ptr_array_add(devices, ends[i]);
            }
        }
    }
    const PathFailure *first = ((const Path *)paths->pdata[0])->first;
    bool stands_out = devices->len < paths->len;
    bool is_dead = leads_to_the_dead(attempt, paths->pdata[0]);
    Charge charge = {"network",
                     stands_out && attempt->gave_up_us ? VERDICT_CONFIRMED : VERDICT_SUSPECTED,
                     ACTION_CHECK_NETWORK,
                     symptom,
                     first->seen.time_us,
                     may_yet_be_retried(attempt, first),
                     "Check these ports with `hccn_tool -i <id> -link_stat -g` and `-net_health -g`, then the switches "
                     "between them. Logs cannot tell a cable from a switch.",
                     .by_server = paths->len > 1};
    if (is_dead) {
        charge.reason = "no-answer";
        charge.action = ACTION_INVESTIGATE;
        charge.advice = DEATH_ADVICE;
    }
    // A cut through the middle of the job looks the same from both sides.
    bool has_no_side = devices->len > 2 && !is_minority(attempt, devices->len);
    Finding *finding = finding_add(attempt, charge, has_no_side ? NULL : devices);
    if (has_no_side)
        finding_says(attempt, finding,
                     "The network failed on %u paths, such as from %s to %s; no device or server stands out.",
                     paths->len, (first->from ? first->from : first->to)->place.name, first->to->place.name);
    else if (is_dead)
        finding_says(attempt, finding,
                     "stopped answering traffic and logged nothing more, while the others timed out.");
    else if (paths->len > 1)
        finding_says(attempt, finding, "could not exchange traffic with peers on %u network paths.", paths->len);
    else if (devices->len > 1)
        finding_says(attempt, finding, "could not reach each other; the fault is at one end or between them.");
    else if (devices->pdata[0] == first->from)
        finding_says(attempt, finding, "got no answer from %s; the fault is at one end or between them.",
                     first->to->place.name);
    else
        finding_says(attempt, finding, "stopped answering heartbeats although it went on logging.");
    EACH (const Path, path, paths)
        finding_cite(attempt, finding, &path->first->seen, NULL);
}

// Paths that share a device are one fault. So are more than two faults between the same servers: that is the fabric.
void blame_contacts(Attempt *attempt, const GArray *path_failures, Symptom symptom) {
    enum { MOST_SEPARATE_FAULTS = 2 };
    Paths all = collect_paths(attempt, path_failures);
    find_guilty_ends(attempt, &all);
    g_autofree unsigned *sets = sets_new(attempt->devices->len);
    EACH (const Path, path, all.paths)
        if (path->first->from)
            sets_join(sets, path->first->from->index, path->first->to->index);
    GHashTable *by_set = pool_table(attempt->pool);
    GPtrArray *groups = pool_list(attempt->pool);
    EACH (Path, path, all.paths) {
        void *set = GUINT_TO_POINTER(sets_find(sets, path->first->to->index));
        if (!g_hash_table_contains(by_set, set)) {
            g_ptr_array_add(groups, pool_list(attempt->pool));
            g_hash_table_insert(by_set, set, groups->pdata[groups->len - 1]);
        }
        g_ptr_array_add(g_hash_table_lookup(by_set, set), path);
    }
    if (groups->len > MOST_SEPARATE_FAULTS)
        blame_paths(attempt, &all, all.paths, symptom);
    else
        EACH (const GPtrArray, group, groups)
            blame_paths(attempt, &all, group, symptom);
}

// A CQE towards a device that is not heard from again is explained by any earlier death.
void rule_broken_path(Attempt *attempt) {
    GArray *path_failures = pool_array(attempt->pool, sizeof(PathFailure));
    Symptom symptom = SYMPTOM_HEARTBEAT;
    EACH_IN_ARRAY (const PathFailure, failure, attempt->path_failures) {
        bool may_be_dead = !was_alive(failure) &&
                           (!failure->is_cqe || (attempt->fatal_us && attempt->fatal_us <= failure->seen.time_us));
        if (!failure->stands || touches_blamed(failure) || may_be_dead)
            continue;
        g_array_append_vals(path_failures, failure, 1);
        symptom = failure->is_cqe ? SYMPTOM_CQE : symptom;
    }
    if (path_failures->len)
        blame_contacts(attempt, path_failures, symptom);
}
