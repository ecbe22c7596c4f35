// Tells apart the jobs whose collected logs share a folder.
#include <stdlib.h>
#include <string.h>

#include "aggregator/diagnose/history/attempts.h"
#include "aggregator/diagnose/history/lineup.h"
#include "aggregator/diagnose/history/sets.h"

// What a life without a generated id has in common with its job, and whether a life can vouch for such a one.
typedef struct {
    char *(*key)(const Life *life);
    bool (*is_loose)(const Life *life);
} Kinship;

static char *world_key(const Life *life) {
    const Membership *world = life->has_identity ? life_widest(life) : NULL;
    return world ? g_strdup_printf("%d %s", world->size, world->name) : NULL;
}

static char *node_key(const Life *life) {
    return g_strdup(life->process->node->name);
}

static char *any_key(G_GNUC_UNUSED const Life *life) {
    return g_strdup("");
}

// The root of a small communicator prints its generated id even if no other line does, and that ties it to nobody.
static bool knows_world_by_name(const Life *life) {
    return life->has_identity && life->memberships && !*life_widest(life)->generated_id;
}

static bool has_no_identity(const Life *life) {
    return !life->has_identity;
}

// Ties each loose life that is not tied yet to the kin that began nearest to it: one pass forwards, one backwards.
static void attach_loose(const GPtrArray *lives, Kinship kinship, int *kin) {
    g_autofree int64_t *distances_us = g_new0(int64_t, lives->len);
    for (int backwards = 0; backwards <= 1; backwards++) {
        g_autoptr(GHashTable) nearest = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
        for (unsigned step = 0; step < lives->len; step++) {
            unsigned i = backwards ? lives->len - 1 - step : step;
            const Life *life = life_at(lives, i);
            g_autofree char *key = kinship.key(life);
            if (key && !kinship.is_loose(life))
                take_over(nearest, g_steal_pointer(&key), i);
            int other = key ? GPOINTER_TO_INT(g_hash_table_lookup(nearest, key)) - 1 : -1;
            if (other < 0)
                continue;
            int64_t distance_us = llabs(life_begin_us(life_at(lives, (unsigned)other)) - life_begin_us(life));
            if (kin[i] < 0 || distance_us < distances_us[i]) {
                kin[i] = other;
                distances_us[i] = distance_us;
            }
        }
    }
}

// Jobs that start from a rank table all go by one name, so a rank that comes a second time begins another run. Lives
// that never said who they are, and have no kin, make one run.
static void tie_the_rest(const GPtrArray *lives, int *kin) {
    g_autoptr(GHashTable) latest = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) turns = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (unsigned i = 0; i < lives->len; i++) {
        const Life *life = life_at(lives, i);
        if (kin[i] >= 0 || (life->memberships && *life_widest(life)->generated_id))
            continue;
        g_autofree char *comm = world_key(life);
        unsigned turn = 0;
        if (comm) {
            char *seat = g_strdup_printf("%d %s", life_widest(life)->rank, comm);
            turn = GPOINTER_TO_UINT(g_hash_table_lookup(turns, seat)) + 1;
            g_hash_table_insert(turns, seat, GUINT_TO_POINTER(turn));
        }
        kin[i] = take_over(latest, g_strdup_printf("%u %s", turn, comm ? comm : ""), i);
    }
}

// A run that takes over the devices of a finished run of its own size is that job's next attempt. Runs that use a
// device side by side are different jobs. Only a physical id counts: every container numbers its devices from 0.
static void join_successors(const GPtrArray *lives, unsigned *sets) {
    g_autofree unsigned *runs = g_new(unsigned, lives->len);
    g_autofree int64_t *run_ends_us = g_new0(int64_t, lives->len);
    for (unsigned i = 0; i < lives->len; i++) {
        runs[i] = sets_find(sets, i);
        run_ends_us[runs[i]] = MAX(run_ends_us[runs[i]], life_at(lives, i)->last_us);
    }
    g_autoptr(GHashTable) processes = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) devices = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (unsigned i = 0; i < lives->len; i++) {
        const Life *life = life_at(lives, i);
        int old = take_over(processes, life->process, i);
        if (old >= 0)
            sets_join(sets, i, (unsigned)old);
        if (life->device < 0 || !life->has_identity || !life->memberships)
            continue;
        int size = life_widest(life)->size;
        old = take_over(devices, g_strdup_printf("%u %d %d", life->process->node->order, life->device, size), i);
        if (old >= 0 && (run_ends_us[runs[old]] <= life->begin_us + HANDOVER_US ||
                         life_gave_up_before(life_at(lives, (unsigned)old), life->begin_us)))
            sets_join(sets, i, (unsigned)old);
    }
}

GPtrArray *split_jobs(GPtrArray *lives) {
    lives_sort_by_begin(lives);
    g_autofree unsigned *sets = sets_new(lives->len);
    lives_join_by_generated_id(lives, sets);

    g_autofree int *kin = g_new(int, lives->len + 1);
    memset(kin, -1, lives->len * sizeof *kin);
    attach_loose(lives, (Kinship){world_key, knows_world_by_name}, kin);
    attach_loose(lives, (Kinship){node_key, has_no_identity}, kin);
    attach_loose(lives, (Kinship){any_key, has_no_identity}, kin);
    tie_the_rest(lives, kin);

    for (unsigned i = 0; i < lives->len; i++)
        if (kin[i] >= 0)
            sets_join(sets, i, (unsigned)kin[i]);
    join_successors(lives, sets);
    for (unsigned i = 0; i < lives->len; i++)
        sets[i] = sets_find(sets, i);
    return lives_group_by(lives, sets);
}
