#include "agent/collect/load/cpu_competitors.h"

#include <sched.h>

#include "common/each.h"

// Of one core.
#define LEAST_USED_SHARE 0.1

void cpu_competitors_sample(CpuCompetitors *competitors) {
    g_autoptr(GHashTable) earlier = competitors->by_pid;
    int64_t now_us = g_get_monotonic_time();
    *competitors =
        (CpuCompetitors){g_hash_table_new_full(NULL, NULL, NULL, g_free), now_us, now_us - competitors->sampled_us};
    g_autoptr(GArray) pids = process_list_numbers("/proc", G_MAXUINT);
    EACH_IN_ARRAY (const int, pid, pids) {
        CpuCompetitor process = {.pid = *pid};
        if (!process_read_stat(*pid, &process.stat))
            continue;
        const CpuCompetitor *before = earlier ? g_hash_table_lookup(earlier, GINT_TO_POINTER(*pid)) : NULL;
        bool same = before && before->stat.start_ticks == process.stat.start_ticks;
        process.used_us = earlier ? process.stat.cpu_us - (same ? before->stat.cpu_us : 0) : 0;
        g_hash_table_insert(competitors->by_pid, GINT_TO_POINTER(*pid), g_memdup2(&process, sizeof process));
    }
}

void cpu_competitors_clear(CpuCompetitors *competitors) {
    g_clear_pointer(&competitors->by_pid, g_hash_table_unref);
}

const CpuCompetitor *cpu_competitors_find(const CpuCompetitors *competitors, int pid, GHashTable *ranks) {
    cpu_set_t cores;
    bool cores_known = sched_getaffinity(pid, sizeof cores, &cores) == 0;
    int64_t least_us = (int64_t)(LEAST_USED_SHARE * competitors->interval_us);
    const CpuCompetitor *busiest = NULL;
    EACH_VALUE (const CpuCompetitor, process, competitors->by_pid) {
        bool competes = !cores_known || CPU_ISSET(process->stat.last_core, &cores);
        if (competes && process->used_us > (busiest ? busiest->used_us : least_us) &&
            !g_hash_table_contains(ranks, GINT_TO_POINTER(process->pid)))
            busiest = process;
    }
    return busiest;
}
