#include "agent/collect/load/cpu_competitors.h"

#include <sched.h>

#include "agent/collect/load/procfs.h"
#include "common/each.h"

// Of one core.
#define LEAST_TAKEN_SHARE 0.1

typedef struct {
    int pid;
    ProcessStat stat;
    int64_t taken_us;
} BusyProcess;

struct Takers {
    GHashTable *seen, *seen_before; // pid -> ProcessStat
    int64_t looked_us, least_taken_us;
    GArray *busy; // BusyProcess
};

Takers *takers_new(void) {
    Takers *takers = g_new0(Takers, 1);
    takers->busy = g_array_new(FALSE, FALSE, sizeof(BusyProcess));
    return takers;
}

void takers_free(Takers *takers) {
    g_clear_pointer(&takers->seen, g_hash_table_unref);
    g_array_unref(takers->busy);
    g_free(takers);
}

static void note_process(int pid, const ProcessStat *stat, void *user) {
    Takers *takers = user;
    g_hash_table_insert(takers->seen, GINT_TO_POINTER(pid), g_memdup2(stat, sizeof *stat));
    if (!takers->seen_before)
        return;
    const ProcessStat *before = g_hash_table_lookup(takers->seen_before, GINT_TO_POINTER(pid));
    bool same = before && before->start_ticks == stat->start_ticks;
    BusyProcess process = {pid, *stat, stat->cpu_us - (same ? before->cpu_us : 0)};
    if (process.taken_us > takers->least_taken_us)
        g_array_append_val(takers->busy, process);
}

void takers_look(Takers *takers) {
    int64_t now_us = g_get_monotonic_time();
    takers->least_taken_us = (int64_t)(LEAST_TAKEN_SHARE * (now_us - takers->looked_us));
    takers->looked_us = now_us;
    takers->seen_before = takers->seen;
    takers->seen = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    g_array_set_size(takers->busy, 0);
    procfs_each_process(note_process, takers);
    g_clear_pointer(&takers->seen_before, g_hash_table_unref);
}

bool takers_find(const Takers *takers, int pid, GHashTable *ranks, Taker *taker) {
    cpu_set_t cores;
    bool cores_known = sched_getaffinity(pid, sizeof cores, &cores) == 0;
    const BusyProcess *busiest = NULL;
    EACH_IN_ARRAY (BusyProcess, process, takers->busy) {
        bool competes = !cores_known || CPU_ISSET(process->stat.last_core, &cores);
        if (competes && !g_hash_table_contains(ranks, GINT_TO_POINTER(process->pid)) &&
            (!busiest || process->taken_us > busiest->taken_us))
            busiest = process;
    }
    if (busiest) {
        taker->pid = busiest->pid;
        g_strlcpy(taker->name, busiest->stat.name, sizeof taker->name);
    }
    return busiest;
}
