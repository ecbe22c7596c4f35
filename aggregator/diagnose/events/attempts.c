#include "aggregator/diagnose/events/attempts.h"

#include "aggregator/diagnose/events/sets.h"
#include "aggregator/diagnose/events/start_order.h"
#include "aggregator/diagnose/time_limits.h"

static const void *device_key(const ProcessRun *run) {
    int device = process_run_device(run);
    return run->memberships && device >= 0 && device < 1024
               ? GUINT_TO_POINTER((run->process->node->order + 1) * 1024 + (unsigned)device)
               : NULL;
}

// Without an exit or an error, only silence says that the old process was gone; two that began together are peers.
static bool was_over(const ProcessRun *old, int64_t at_us, bool silence_counts) {
    const Node *node = old->process->node;
    if (old->exit)
        return node_time(node, old->exit->time_us) <= at_us + HANDOVER_US;
    if (process_run_gave_up_before(old, at_us))
        return true;
    return silence_counts && !old->start && node_time(node, old->last_us) <= at_us + HANDOVER_US &&
           at_us - process_run_begin_us(old) > HANDOVER_US;
}

// A launcher starts a rank anew only after the old process has gone.
static bool was_restarted(const ProcessRun *old, const ProcessRun *run) {
    if (old->process->node != run->process->node)
        return was_over(old, process_run_begin_us(run), false);
    return old->exit && old->exit->time_us <= run->begin_us + START_GRAIN_US;
}

typedef struct {
    const GPtrArray *runs;
    unsigned *starts;  // runs that share a generated id
    int *predecessors; // the run whose place each one took, or -1
    bool *replaced;
} Succession;

static void find_predecessors(const Succession *succession) {
    const GPtrArray *runs = succession->runs;
    g_autoptr(GHashTable) devices = g_hash_table_new(NULL, NULL), processes = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) launched = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) ranks = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (unsigned i = 0; i < runs->len; i++) {
        const ProcessRun *run = process_run_at(runs, i);
        const Membership *world = process_run_widest(run);
        int same_process = take_over(processes, run->process, i);
        int same_device = device_key(run) ? take_over(devices, device_key(run), i) : -1;
        int same_rank =
            world ? take_over(ranks, g_strdup_printf("%d %d %s", world->rank, world->size, world->name), i) : -1;
        int same_launch =
            process_run_is_worker(run) ? take_over(launched, GINT_TO_POINTER(process_run_launcher_rank(run)), i) : -1;
        int old = same_process;
        if (old < 0 && same_launch >= 0 && was_restarted(process_run_at(runs, (unsigned)same_launch), run))
            old = same_launch;
        if (old < 0 && run->begin_us && same_device >= 0 &&
            was_over(process_run_at(runs, (unsigned)same_device), process_run_begin_us(run), true))
            old = same_device;
        if (old < 0 && run->begin_us && same_rank >= 0 &&
            was_over(process_run_at(runs, (unsigned)same_rank), process_run_begin_us(run), false))
            old = same_rank;
        if (old >= 0 && sets_find(succession->starts, (unsigned)old) == sets_find(succession->starts, i))
            old = -1;
        succession->predecessors[i] = old;
        if (old >= 0)
            succession->replaced[old] = true;
    }
}

// A few processes that start over while most of the job goes on make no new attempt.
static bool job_went_on(const Succession *succession, const unsigned *numbers, unsigned from, unsigned restart) {
    int64_t restart_us = process_run_begin_us(process_run_at(succession->runs, restart));
    unsigned lingering = 0, replaced = 0;
    for (unsigned i = from; i < restart; i++) {
        const ProcessRun *run = process_run_at(succession->runs, i);
        if (numbers[i] != numbers[restart - 1])
            continue;
        replaced += succession->replaced[i];
        lingering += !succession->replaced[i] && node_time(run->process->node, run->last_us) > restart_us + LINGER_US;
    }
    return lingering >= replaced;
}

// A replacement on another server takes nobody's device, and starts before the survivors recover. Returns the first
// of the runs just before `restart` that belong with it and not with the attempt that began at `from`.
static unsigned first_newcomer(const Succession *succession, unsigned from, unsigned restart) {
    int64_t from_us = process_run_begin_us(process_run_at(succession->runs, from));
    int64_t restart_us = process_run_begin_us(process_run_at(succession->runs, restart));
    int64_t since_us = MAX(restart_us - RESCHEDULE_US, from_us + (restart_us - from_us) / 2);
    unsigned first = restart;
    while (first > from && !succession->replaced[first - 1] &&
           process_run_at(succession->runs, first - 1)->has_identity &&
           process_run_begin_us(process_run_at(succession->runs, first - 1)) > since_us)
        first--;
    return first;
}

GPtrArray *split_attempts(GPtrArray *runs) {
    process_runs_sort_by_begin(runs);
    g_autofree unsigned *starts = sets_new(runs->len);
    g_autofree int *predecessors = g_new(int, runs->len);
    g_autofree bool *replaced = g_new0(bool, runs->len);
    Succession succession = {runs, starts, predecessors, replaced};
    process_runs_join_by_generated_id(runs, starts);
    find_predecessors(&succession);

    g_autofree unsigned *numbers = g_new0(unsigned, runs->len);
    g_autofree unsigned *start_numbers = g_new0(unsigned, runs->len);
    unsigned current = 0, current_from = 0;
    int64_t refused_us = INT64_MIN;
    for (unsigned i = 0; i < runs->len; i++) {
        bool succeeds = predecessors[i] >= 0 && numbers[predecessors[i]] == current;
        if (succeeds && process_run_begin_us(process_run_at(runs, i)) - LINGER_US > refused_us) {
            if (job_went_on(&succession, numbers, current_from, i)) {
                refused_us = process_run_begin_us(process_run_at(runs, i));
            } else {
                current++;
                current_from = first_newcomer(&succession, current_from, i);
                for (unsigned newcomer = current_from; newcomer < i; newcomer++)
                    numbers[newcomer] = start_numbers[newcomer] = current;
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
    return process_runs_group_by(runs, numbers);
}
