#include "aggregator/diagnose/events/split.h"

#include <stdlib.h>
#include <string.h>

#include "aggregator/diagnose/events/sets.h"
#include "aggregator/diagnose/time_limits.h"
#include "common/each.h"
#include "common/order.h"

static ProcessRun *run_at(const GPtrArray *runs, unsigned index) {
    return runs->pdata[index];
}

// On the job's clock. An unknown start is later than any other.
static int64_t begin_of(const ProcessRun *run) {
    return run->begin_us ? node_time(run->process->node, run->begin_us) : INT64_MAX / 2; // last, with room for sums
}

// The physical id, else the logical one, else -1.
static int device_of(const ProcessRun *run) {
    return run->device >= 0 ? run->device : run->logical_device;
}

static int compare_places(const void *left, const void *right) {
    const ProcessRun *a = *(const ProcessRun *const *)left, *b = *(const ProcessRun *const *)right;
    int order = ORDER(a->process->node->order, b->process->node->order);
    order = order ? order : ORDER(device_of(a), device_of(b));
    order = order ? order : ORDER(a->begin_us, b->begin_us);
    return order ? order : strcmp(a->process->key, b->process->key);
}

static int compare_begins(const void *left, const void *right) {
    int order = ORDER(begin_of(*(const ProcessRun *const *)left), begin_of(*(const ProcessRun *const *)right));
    return order ? order : compare_places(left, right);
}

// Records `index` as the latest with a key, and returns the one before it, or -1.
static int replace_latest(GHashTable *latest, const void *key, unsigned index) {
    int previous = GPOINTER_TO_INT(g_hash_table_lookup(latest, key)) - 1;
    g_hash_table_insert(latest, (void *)key, GUINT_TO_POINTER(index + 1));
    return previous;
}

// Joins, in `sets`, the indexes of runs that share a generated communicator id.
static void join_by_generated_id(const GPtrArray *runs, unsigned *sets) {
    g_autoptr(GHashTable) latest = g_hash_table_new(NULL, NULL);
    for (unsigned i = 0; i < runs->len; i++) {
        EACH_IN_ARRAY (Membership, membership, run_at(runs, i)->memberships) {
            bool counts = *membership->generated_id && !membership->inherited;
            int other = counts ? replace_latest(latest, membership->generated_id, i) : -1;
            if (other >= 0)
                sets_join(sets, i, (unsigned)other);
        }
    }
}

// One list of runs for each label, in the order of their places. Labels are below the number of runs.
static GPtrArray *group_by(const GPtrArray *runs, const unsigned *labels) {
    GPtrArray *groups = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    g_autofree GPtrArray **by_label = g_new0(GPtrArray *, runs->len + 1);
    for (unsigned i = 0; i < runs->len; i++)
        lazy_add(&by_label[labels[i]], run_at(runs, i));
    for (unsigned label = 0; label < runs->len; label++) {
        if (by_label[label]) {
            g_ptr_array_sort(by_label[label], compare_places);
            g_ptr_array_add(groups, by_label[label]);
        }
    }
    return groups;
}

static bool gave_up_before(const ProcessRun *run, int64_t at_us) {
    return run->blocks && node_time(run->process->node, process_run_gave_up_us(run)) <= at_us;
}

// Notes that the attempts depend on whether the run had ended by then.
static void compare_end(ProcessRun *run, int64_t at_us) {
    run->use.compared_us = MAX(run->use.compared_us, at_us + run->process->node->skew_us);
}

static const void *device_key(const ProcessRun *run) {
    int device = device_of(run);
    return run->memberships && device >= 0 && device < 1024
               ? GUINT_TO_POINTER((run->process->node->order + 1) * 1024 + (unsigned)device)
               : NULL;
}

// Without an exit or an error, only silence says that the old process was gone; two that began together are peers.
static bool was_over(ProcessRun *old, int64_t at_us, bool silence_counts) {
    const JobNode *node = old->process->node;
    if (old->exit)
        return node_time(node, old->exit->time_us) <= at_us + HANDOVER_US;
    compare_end(old, at_us + HANDOVER_US);
    if (gave_up_before(old, at_us))
        return true;
    return silence_counts && !old->start && node_time(node, old->last_us) <= at_us + HANDOVER_US &&
           at_us - begin_of(old) > HANDOVER_US;
}

// A launcher starts a rank anew only after the old process has gone.
static bool was_restarted(ProcessRun *old, const ProcessRun *run) {
    if (old->process->node != run->process->node)
        return was_over(old, begin_of(run), false);
    return old->exit && old->exit->time_us <= run->begin_us + START_GRAIN_US;
}

typedef struct {
    const GPtrArray *runs;
    unsigned *starts;  // runs that share a generated id
    int *predecessors; // the run whose place each one took, or -1
    bool *replaced;
} Replacements;

static void find_predecessors(const Replacements *replacements) {
    const GPtrArray *runs = replacements->runs;
    g_autoptr(GHashTable) devices = g_hash_table_new(NULL, NULL), processes = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) launched = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) ranks = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (unsigned i = 0; i < runs->len; i++) {
        const ProcessRun *run = run_at(runs, i);
        const Membership *world = process_run_widest(run);
        int same_process = replace_latest(processes, run->process, i);
        int same_device = device_key(run) ? replace_latest(devices, device_key(run), i) : -1;
        int same_rank =
            world ? replace_latest(ranks, g_strdup_printf("%d %d %s", world->rank, world->size, world->name), i) : -1;
        int same_launch = process_run_is_worker(run)
                              ? replace_latest(launched, GINT_TO_POINTER(process_run_launcher_rank(run)), i)
                              : -1;
        int old = same_process;
        if (old < 0 && same_launch >= 0 && was_restarted(run_at(runs, (unsigned)same_launch), run))
            old = same_launch;
        // A job may return to the devices of an attempt before the last, so the later of the two counts.
        if (old < 0 && run->begin_us) {
            if (same_device >= 0 && was_over(run_at(runs, (unsigned)same_device), begin_of(run), true))
                old = same_device;
            if (same_rank > old && was_over(run_at(runs, (unsigned)same_rank), begin_of(run), false))
                old = same_rank;
        }
        if (old >= 0 && sets_find(replacements->starts, (unsigned)old) == sets_find(replacements->starts, i))
            old = -1;
        replacements->predecessors[i] = old;
        if (old >= 0)
            replacements->replaced[old] = true;
    }
}

// A few processes that start over while most of the job goes on make no new attempt.
static bool job_went_on(const Replacements *replacements, const unsigned *numbers, unsigned from, unsigned restart) {
    int64_t restart_us = begin_of(run_at(replacements->runs, restart));
    unsigned lingering = 0, replaced = 0;
    for (unsigned i = from; i < restart; i++) {
        ProcessRun *run = run_at(replacements->runs, i);
        if (numbers[i] != numbers[restart - 1])
            continue;
        compare_end(run, replacements->replaced[i] ? 0 : restart_us + LINGER_US);
        replaced += replacements->replaced[i];
        lingering += !replacements->replaced[i] && node_time(run->process->node, run->last_us) > restart_us + LINGER_US;
    }
    return lingering >= replaced;
}

// A replacement on another server takes nobody's device, and starts before the survivors recover. Returns the first
// of the runs just before `restart` that belong with it and not with the attempt that began at `from`.
static unsigned first_replacement(const Replacements *replacements, unsigned from, unsigned restart) {
    int64_t from_us = begin_of(run_at(replacements->runs, from));
    int64_t restart_us = begin_of(run_at(replacements->runs, restart));
    int64_t since_us = MAX(restart_us - RESCHEDULE_US, from_us + (restart_us - from_us) / 2);
    unsigned first = restart;
    while (first > from && !replacements->replaced[first - 1] && run_at(replacements->runs, first - 1)->has_identity &&
           begin_of(run_at(replacements->runs, first - 1)) > since_us)
        first--;
    return first;
}

GPtrArray *split_attempts(GPtrArray *runs) {
    g_ptr_array_sort(runs, compare_begins);
    g_autofree unsigned *starts = sets_new(runs->len);
    g_autofree int *predecessors = g_new(int, runs->len);
    g_autofree bool *replaced = g_new0(bool, runs->len);
    Replacements replacements = {runs, starts, predecessors, replaced};
    join_by_generated_id(runs, starts);
    find_predecessors(&replacements);

    g_autofree unsigned *numbers = g_new0(unsigned, runs->len);
    g_autofree unsigned *start_numbers = g_new0(unsigned, runs->len);
    unsigned current = 0, current_from = 0;
    int64_t refused_us = INT64_MIN;
    for (unsigned i = 0; i < runs->len; i++) {
        bool succeeds = predecessors[i] >= 0 && numbers[predecessors[i]] == current;
        if (succeeds && begin_of(run_at(runs, i)) - LINGER_US > refused_us) {
            if (job_went_on(&replacements, numbers, current_from, i)) {
                refused_us = begin_of(run_at(runs, i));
            } else {
                current++;
                current_from = first_replacement(&replacements, current_from, i);
                for (unsigned added = current_from; added < i; added++)
                    numbers[added] = start_numbers[added] = current;
            }
        }
        numbers[i] = current;
        // A replacement on a new server has no predecessor and may start first; its communicator places it.
        unsigned start = sets_find(starts, i);
        if (start == i || predecessors[i] >= 0)
            start_numbers[start] = current;
    }
    for (unsigned i = 0; i < runs->len; i++)
        numbers[i] = start_numbers[sets_find(starts, i)];
    return group_by(runs, numbers);
}

// What a run without a generated id has in common with its job, and whether a run can vouch for such a one.
typedef struct {
    char *(*key)(const ProcessRun *run);
    bool (*lacks_id)(const ProcessRun *run);
} JobMatch;

static char *world_key(const ProcessRun *run) {
    const Membership *world = run->has_identity ? process_run_widest(run) : NULL;
    return world ? g_strdup_printf("%d %s", world->size, world->name) : NULL;
}

static char *node_key(const ProcessRun *run) {
    return g_strdup(run->process->node->name);
}

static char *any_key(G_GNUC_UNUSED const ProcessRun *run) {
    return g_strdup("");
}

// The root of a small communicator prints its generated id even if no other line does, and that ties it to nobody.
static bool knows_world_by_name(const ProcessRun *run) {
    return run->has_identity && run->memberships && !*process_run_widest(run)->generated_id;
}

static bool has_no_identity(const ProcessRun *run) {
    return !run->has_identity;
}

// `other` may be -1.
static void offer_partner(const GPtrArray *runs, unsigned index, int other, int *partners, int64_t *distances_us) {
    if (other < 0)
        return;
    int64_t distance_us = llabs(begin_of(run_at(runs, (unsigned)other)) - begin_of(run_at(runs, index)));
    if (partners[index] < 0 || distance_us < distances_us[index]) {
        partners[index] = other;
        distances_us[index] = distance_us;
    }
}

// Gives each run that lacks an id and has no partner yet the one that began nearest to it: one pass forwards, one
// backwards.
static void match_unidentified(const GPtrArray *runs, JobMatch match, int *partners) {
    g_autofree int64_t *distances_us = g_new0(int64_t, runs->len);
    for (int backwards = 0; backwards <= 1; backwards++) {
        g_autoptr(GHashTable) nearest = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
        for (unsigned step = 0; step < runs->len; step++) {
            unsigned i = backwards ? runs->len - 1 - step : step;
            const ProcessRun *run = run_at(runs, i);
            g_autofree char *key = match.key(run);
            if (key && !match.lacks_id(run))
                replace_latest(nearest, g_steal_pointer(&key), i);
            offer_partner(runs, i, key ? GPOINTER_TO_INT(g_hash_table_lookup(nearest, key)) - 1 : -1, partners,
                          distances_us);
        }
    }
}

static char *member_key(const ProcessRun *run) {
    g_autofree char *comm = world_key(run);
    return comm ? g_strdup_printf("%d %s", process_run_widest(run)->rank, comm) : NULL;
}

static bool is_unmatched(const ProcessRun *run, int partner) {
    return partner < 0 && !(run->memberships && *process_run_widest(run)->generated_id);
}

// The times that each rank of a communicator was started.
typedef struct {
    GHashTable *runs;  // member_key -> its runs (GPtrArray), in order
    GHashTable *most;  // world_key -> the longest of those lists
    GHashTable *taken; // member_key -> its last turn so far, from 1
} Turns;

static void turns_clear(Turns *turns) {
    g_hash_table_unref(turns->runs);
    g_hash_table_unref(turns->most);
    g_hash_table_unref(turns->taken);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Turns, turns_clear)

static Turns turns_new(const GPtrArray *runs, const int *partners) {
    Turns turns = {g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_ptr_array_unref),
                   g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                   g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
    for (unsigned i = 0; i < runs->len; i++) {
        ProcessRun *run = run_at(runs, i);
        g_autofree char *member = is_unmatched(run, partners[i]) ? member_key(run) : NULL, *comm = world_key(run);
        if (!member)
            continue;
        GPtrArray *own = g_hash_table_lookup(turns.runs, member), *most = g_hash_table_lookup(turns.most, comm);
        if (!own)
            g_hash_table_insert(turns.runs, g_steal_pointer(&member), own = g_ptr_array_new());
        g_ptr_array_add(own, run);
        if (!most || own->len > most->len)
            g_hash_table_insert(turns.most, g_steal_pointer(&comm), own);
    }
    return turns;
}

// Gives a launch the first turn that none of its ranks has had. If they all lack some, it may get a later one that
// began at the same time.
static unsigned take_turn(const Turns *turns, const GPtrArray *launch) {
    g_autofree char *comm = world_key(run_at(launch, 0));
    if (!comm)
        return 0;
    unsigned first = 0, count = 0;
    EACH (const ProcessRun, run, launch) {
        g_autofree char *member = member_key(run);
        first = MAX(first, GPOINTER_TO_UINT(g_hash_table_lookup(turns->taken, member)) + 1);
        count = MAX(count, ((const GPtrArray *)g_hash_table_lookup(turns->runs, member))->len);
    }
    const GPtrArray *most = g_hash_table_lookup(turns->most, comm);
    unsigned turn = first;
    for (unsigned later = MIN(most->len, first + most->len - count); later >= first; later--)
        if (llabs(begin_of(run_at(most, later - 1)) - begin_of(run_at(launch, 0))) <= LOADING_US)
            turn = later;
    EACH (const ProcessRun, run, launch)
        g_hash_table_insert(turns->taken, member_key(run), GUINT_TO_POINTER(turn));
    return turn;
}

// Labels the unmatched runs that one launcher started: on one node, in one communicator, each close after the last, and
// no rank twice. Returns a list of runs at the index of each launch's first.
static GPtrArray **find_launches(const GPtrArray *runs, const int *partners, unsigned *launch_of) {
    g_autoptr(GHashTable) latest = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) members = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    GPtrArray **launches = g_new0(GPtrArray *, runs->len + 1);
    for (unsigned i = 0; i < runs->len; i++) {
        const ProcessRun *run = run_at(runs, i);
        if (!is_unmatched(run, partners[i]))
            continue;
        g_autofree char *comm = world_key(run);
        unsigned node = run->process->node->order;
        int last = comm ? replace_latest(latest, g_strdup_printf("%u %s", node, comm), i) : -1;
        int same =
            comm ? replace_latest(members, g_strdup_printf("%u %d %s", node, process_run_widest(run)->rank, comm), i)
                 : -1;
        bool goes_on = last >= 0 && begin_of(run) - begin_of(run_at(runs, (unsigned)last)) <= LOADING_US &&
                       (same < 0 || launch_of[same] != launch_of[last]);
        launch_of[i] = goes_on ? launch_of[last] : i;
        lazy_add(&launches[launch_of[i]], run);
    }
    return launches;
}

// Jobs that start from a rank table all go by one name, so a rank that comes a second time begins another run, with
// all that were launched with it. Runs that never said who they are, and have no partner, make one run.
static void match_the_rest(const GPtrArray *runs, int *partners) {
    g_autoptr(GHashTable) latest = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_auto(Turns) turns = turns_new(runs, partners);
    g_autofree unsigned *launch_of = g_new0(unsigned, runs->len + 1), *turn_of = g_new0(unsigned, runs->len + 1);
    g_autofree GPtrArray **launches = find_launches(runs, partners, launch_of);
    for (unsigned i = 0; i < runs->len; i++) {
        if (!is_unmatched(run_at(runs, i), partners[i]))
            continue;
        g_autoptr(GPtrArray) launch = launches[i];
        turn_of[i] = launch ? take_turn(&turns, launch) : turn_of[launch_of[i]];
        g_autofree char *comm = world_key(run_at(runs, i));
        partners[i] = replace_latest(latest, g_strdup_printf("%u %s", turn_of[i], comm ? comm : ""), i);
    }
}

// A run whose log has lost its widest communicator belongs with the nearest run that has the next widest as a smaller
// one.
static void match_by_smaller_comms(const GPtrArray *runs, int *partners) {
    g_autofree int64_t *distances_us = g_new0(int64_t, runs->len + 1);
    for (int backwards = 0; backwards <= 1; backwards++) {
        g_autoptr(GHashTable) nearest = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
        for (unsigned step = 0; step < runs->len; step++) {
            unsigned i = backwards ? runs->len - 1 - step : step;
            const ProcessRun *run = run_at(runs, i);
            int widest = run->memberships ? process_run_widest(run)->size : 0;
            EACH_IN_ARRAY (const Membership, membership, run->memberships)
                if (membership->size < widest && *membership->name)
                    replace_latest(nearest, g_strdup_printf("%d %s", membership->size, membership->name), i);
            g_autofree char *key = knows_world_by_name(run) ? world_key(run) : NULL;
            offer_partner(runs, i, key ? GPOINTER_TO_INT(g_hash_table_lookup(nearest, key)) - 1 : -1, partners,
                          distances_us);
        }
    }
}

// A run that takes over the devices of a finished run of its own size is that job's next attempt. Runs that use a
// device side by side are different jobs. Only a physical id counts: every container numbers its devices from 0.
// So kernels that crash in runs of one size in one folder never count as those of different jobs, or blame the card.
static void join_successors(const GPtrArray *runs, unsigned *sets) {
    g_autofree unsigned *starts = g_new(unsigned, runs->len);
    g_autofree int64_t *start_ends_us = g_new0(int64_t, runs->len);
    for (unsigned i = 0; i < runs->len; i++) {
        starts[i] = sets_find(sets, i);
        start_ends_us[starts[i]] = MAX(start_ends_us[starts[i]], run_at(runs, i)->last_us);
    }
    g_autoptr(GHashTable) processes = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) devices = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (unsigned i = 0; i < runs->len; i++) {
        const ProcessRun *run = run_at(runs, i);
        int old = replace_latest(processes, run->process, i);
        if (old >= 0)
            sets_join(sets, i, (unsigned)old);
        if (run->device < 0 || !run->has_identity || !run->memberships)
            continue;
        int size = process_run_widest(run)->size;
        old = replace_latest(devices, g_strdup_printf("%u %d %d", run->process->node->order, run->device, size), i);
        if (old >= 0 && (start_ends_us[starts[old]] <= run->begin_us + HANDOVER_US ||
                         gave_up_before(run_at(runs, (unsigned)old), run->begin_us)))
            sets_join(sets, i, (unsigned)old);
    }
}

GPtrArray *split_jobs(GPtrArray *runs) {
    g_ptr_array_sort(runs, compare_begins);
    g_autofree unsigned *sets = sets_new(runs->len);
    join_by_generated_id(runs, sets);

    g_autofree int *partners = g_new(int, runs->len + 1);
    memset(partners, -1, runs->len * sizeof *partners);
    match_unidentified(runs, (JobMatch){world_key, knows_world_by_name}, partners);
    match_unidentified(runs, (JobMatch){node_key, has_no_identity}, partners);
    match_unidentified(runs, (JobMatch){any_key, has_no_identity}, partners);
    match_by_smaller_comms(runs, partners);
    match_the_rest(runs, partners);

    for (unsigned i = 0; i < runs->len; i++)
        if (partners[i] >= 0)
            sets_join(sets, i, (unsigned)partners[i]);
    join_successors(runs, sets);
    for (unsigned i = 0; i < runs->len; i++)
        sets[i] = sets_find(sets, i);
    return group_by(runs, sets);
}
