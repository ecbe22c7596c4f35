#include "aggregator/diagnose/history/attempts.h"

#include "aggregator/diagnose/history/lineup.h"
#include "aggregator/diagnose/history/sets.h"

// Ranks of an old attempt that still log this long after a restart were not restarted at all.
#define LINGER_US (120 * US_PER_S)
// How long a replacement may need from its start until the survivors recover with it.
#define RESCHEDULE_US (600 * US_PER_S)
// The kernel gives a process's start in ticks.
#define START_GRAIN_US (US_PER_S / 20)

static const void *device_key(const Life *life) {
    int device = life_device(life);
    return life->memberships && device >= 0 && device < 1024
               ? GUINT_TO_POINTER((life->process->node->order + 1) * 1024 + (unsigned)device)
               : NULL;
}

// Without an exit or an error, only silence says that the old process was gone; two that began together are peers.
static bool was_over(const Life *old, int64_t at_us, bool silence_counts) {
    const Node *node = old->process->node;
    if (old->exit)
        return node_time(node, old->exit->time_us) <= at_us + HANDOVER_US;
    if (life_gave_up_before(old, at_us))
        return true;
    return silence_counts && !old->start && node_time(node, old->last_us) <= at_us + HANDOVER_US &&
           at_us - life_begin_us(old) > HANDOVER_US;
}

// A launcher starts a rank anew only after the old process has gone.
static bool was_restarted(const Life *old, const Life *life) {
    if (old->process->node != life->process->node)
        return was_over(old, life_begin_us(life), false);
    return old->exit && old->exit->time_us <= life->begin_us + START_GRAIN_US;
}

typedef struct {
    const GPtrArray *lives;
    unsigned *runs;    // lives that share a generated id
    int *predecessors; // the life whose place each one took, or -1
    bool *replaced;
} Succession;

static void find_predecessors(const Succession *succession) {
    const GPtrArray *lives = succession->lives;
    g_autoptr(GHashTable) devices = g_hash_table_new(NULL, NULL), processes = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) launched = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) ranks = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (unsigned i = 0; i < lives->len; i++) {
        const Life *life = life_at(lives, i);
        const Membership *world = life_widest(life);
        int same_process = take_over(processes, life->process, i);
        int same_device = device_key(life) ? take_over(devices, device_key(life), i) : -1;
        int same_rank =
            world ? take_over(ranks, g_strdup_printf("%d %d %s", world->rank, world->size, world->name), i) : -1;
        int same_launch = life_is_worker(life) ? take_over(launched, GINT_TO_POINTER(life_launcher_rank(life)), i) : -1;
        int old = same_process;
        if (old < 0 && same_launch >= 0 && was_restarted(life_at(lives, (unsigned)same_launch), life))
            old = same_launch;
        if (old < 0 && life->begin_us && same_device >= 0 &&
            was_over(life_at(lives, (unsigned)same_device), life_begin_us(life), true))
            old = same_device;
        if (old < 0 && life->begin_us && same_rank >= 0 &&
            was_over(life_at(lives, (unsigned)same_rank), life_begin_us(life), false))
            old = same_rank;
        if (old >= 0 && sets_find(succession->runs, (unsigned)old) == sets_find(succession->runs, i))
            old = -1;
        succession->predecessors[i] = old;
        if (old >= 0)
            succession->replaced[old] = true;
    }
}

// A few processes that start over while most of the job goes on make no new attempt.
static bool job_went_on(const Succession *succession, const unsigned *numbers, unsigned from, unsigned restart) {
    int64_t restart_us = life_begin_us(life_at(succession->lives, restart));
    unsigned lingering = 0, replaced = 0;
    for (unsigned i = from; i < restart; i++) {
        const Life *life = life_at(succession->lives, i);
        if (numbers[i] != numbers[restart - 1])
            continue;
        replaced += succession->replaced[i];
        lingering += !succession->replaced[i] && node_time(life->process->node, life->last_us) > restart_us + LINGER_US;
    }
    return lingering >= replaced;
}

// A replacement on another server takes nobody's device, and starts before the survivors recover. Returns the first
// of the lives just before `restart` that belong with it and not with the attempt that began at `from`.
static unsigned first_newcomer(const Succession *succession, unsigned from, unsigned restart) {
    int64_t from_us = life_begin_us(life_at(succession->lives, from));
    int64_t restart_us = life_begin_us(life_at(succession->lives, restart));
    int64_t since_us = MAX(restart_us - RESCHEDULE_US, from_us + (restart_us - from_us) / 2);
    unsigned first = restart;
    while (first > from && !succession->replaced[first - 1] && life_at(succession->lives, first - 1)->has_identity &&
           life_begin_us(life_at(succession->lives, first - 1)) > since_us)
        first--;
    return first;
}

GPtrArray *split_attempts(GPtrArray *lives) {
    lives_sort_by_begin(lives);
    g_autofree unsigned *runs = sets_new(lives->len);
    g_autofree int *predecessors = g_new(int, lives->len);
    g_autofree bool *replaced = g_new0(bool, lives->len);
    Succession succession = {lives, runs, predecessors, replaced};
    lives_join_by_generated_id(lives, runs);
    find_predecessors(&succession);

    g_autofree unsigned *numbers = g_new0(unsigned, lives->len);
    g_autofree unsigned *run_numbers = g_new0(unsigned, lives->len);
    unsigned current = 0, current_from = 0;
    int64_t refused_us = INT64_MIN;
    for (unsigned i = 0; i < lives->len; i++) {
        bool succeeds = predecessors[i] >= 0 && numbers[predecessors[i]] == current;
        if (succeeds && life_begin_us(life_at(lives, i)) - LINGER_US > refused_us) {
            if (job_went_on(&succession, numbers, current_from, i)) {
                refused_us = life_begin_us(life_at(lives, i));
            } else {
                current++;
                current_from = first_newcomer(&succession, current_from, i);
                for (unsigned newcomer = current_from; newcomer < i; newcomer++)
                    numbers[newcomer] = run_numbers[newcomer] = current;
            }
        }
        numbers[i] = current;
        // A replacement on a new server has no predecessor and may start first; its communicator places it.
        unsigned run = sets_find(runs, i);
        if (run == i || predecessors[i] >= 0)
            run_numbers[run] = current;
    }
    for (unsigned i = 0; i < lives->len; i++)
        numbers[i] = run_numbers[sets_find(runs, i)];
    return lives_group_by(lives, numbers);
}
