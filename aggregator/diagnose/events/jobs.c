// Tells apart the jobs whose collected logs share a folder.
#include <stdlib.h>
#include <string.h>

#include "aggregator/diagnose/events/attempts.h"
#include "aggregator/diagnose/events/sets.h"
#include "aggregator/diagnose/events/start_order.h"

// What a run without a generated id has in common with its job, and whether a run can vouch for such a one.
typedef struct {
    char *(*key)(const ProcessRun *run);
    bool (*is_loose)(const ProcessRun *run);
} Kinship;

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

// Ties each loose run that is not tied yet to the kin that began nearest to it: one pass forwards, one backwards.
static void attach_loose(const GPtrArray *runs, Kinship kinship, int *kin) {
    g_autofree int64_t *distances_us = g_new0(int64_t, runs->len);
    for (int backwards = 0; backwards <= 1; backwards++) {
        g_autoptr(GHashTable) nearest = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
        for (unsigned step = 0; step < runs->len; step++) {
            unsigned i = backwards ? runs->len - 1 - step : step;
            const ProcessRun *run = process_run_at(runs, i);
            g_autofree char *key = kinship.key(run);
            if (key && !kinship.is_loose(run))
                take_over(nearest, g_steal_pointer(&key), i);
            int other = key ? GPOINTER_TO_INT(g_hash_table_lookup(nearest, key)) - 1 : -1;
            if (other < 0)
                continue;
            int64_t distance_us =
                llabs(process_run_begin_us(process_run_at(runs, (unsigned)other)) - process_run_begin_us(run));
            if (kin[i] < 0 || distance_us < distances_us[i]) {
                kin[i] = other;
                distances_us[i] = distance_us;
            }
        }
    }
}

// Jobs that start from a rank table all go by one name, so a rank that comes a second time begins another run. Runs
// that never said who they are, and have no kin, make one run.
static void tie_the_rest(const GPtrArray *runs, int *kin) {
    g_autoptr(GHashTable) latest = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) turns = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (unsigned i = 0; i < runs->len; i++) {
        const ProcessRun *run = process_run_at(runs, i);
        if (kin[i] >= 0 || (run->memberships && *process_run_widest(run)->generated_id))
            continue;
        g_autofree char *comm = world_key(run);
        unsigned turn = 0;
        if (comm) {
            char *seat = g_strdup_printf("%d %s", process_run_widest(run)->rank, comm);
            turn = GPOINTER_TO_UINT(g_hash_table_lookup(turns, seat)) + 1;
            g_hash_table_insert(turns, seat, GUINT_TO_POINTER(turn));
        }
        kin[i] = take_over(latest, g_strdup_printf("%u %s", turn, comm ? comm : ""), i);
    }
}

// A run that takes over the devices of a finished run of its own size is that job's next attempt. Runs that use a
// device side by side are different jobs. Only a physical id counts: every container numbers its devices from 0.
static void join_successors(const GPtrArray *runs, unsigned *sets) {
    g_autofree unsigned *starts = g_new(unsigned, runs->len);
    g_autofree int64_t *start_ends_us = g_new0(int64_t, runs->len);
    for (unsigned i = 0; i < runs->len; i++) {
        starts[i] = sets_find(sets, i);
        start_ends_us[starts[i]] = MAX(start_ends_us[starts[i]], process_run_at(runs, i)->last_us);
    }
    g_autoptr(GHashTable) processes = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) devices = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (unsigned i = 0; i < runs->len; i++) {
        const ProcessRun *run = process_run_at(runs, i);
        int old = take_over(processes, run->process, i);
        if (old >= 0)
            sets_join(sets, i, (unsigned)old);
        if (run->device < 0 || !run->has_identity || !run->memberships)
            continue;
        int size = process_run_widest(run)->size;
        old = take_over(devices, g_strdup_printf("%u %d %d", run->process->node->order, run->device, size), i);
        if (old >= 0 && (start_ends_us[starts[old]] <= run->begin_us + HANDOVER_US ||
                         process_run_gave_up_before(process_run_at(runs, (unsigned)old), run->begin_us)))
            sets_join(sets, i, (unsigned)old);
    }
}

GPtrArray *split_jobs(GPtrArray *runs) {
    process_runs_sort_by_begin(runs);
    g_autofree unsigned *sets = sets_new(runs->len);
    process_runs_join_by_generated_id(runs, sets);

    g_autofree int *kin = g_new(int, runs->len + 1);
    memset(kin, -1, runs->len * sizeof *kin);
    attach_loose(runs, (Kinship){world_key, knows_world_by_name}, kin);
    attach_loose(runs, (Kinship){node_key, has_no_identity}, kin);
    attach_loose(runs, (Kinship){any_key, has_no_identity}, kin);
    tie_the_rest(runs, kin);

    for (unsigned i = 0; i < runs->len; i++)
        if (kin[i] >= 0)
            sets_join(sets, i, (unsigned)kin[i]);
    join_successors(runs, sets);
    for (unsigned i = 0; i < runs->len; i++)
        sets[i] = sets_find(sets, i);
    return process_runs_group_by(runs, sets);
}
