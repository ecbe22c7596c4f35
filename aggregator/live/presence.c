// The processes of one job on one node.
#include "aggregator/live/internal.h"
#include "aggregator/live/runs.h"
#include "common/limits.h"

enum { EXTRAS_PER_PROCESS = 4 * LIMIT_PROCESS_EVENTS };

static void process_free(FleetProcess *process) {
    g_free(process->key);
    g_free(process);
}

Presence *presence_of(FleetJob *job, FleetNode *node) {
    Presence *presence = g_hash_table_lookup(job->presences, node);
    if (presence)
        return presence;
    presence = g_new(Presence, 1);
    *presence = (Presence){
        .job = job,
        .node = node,
        .processes = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)process_free),
    };
    g_hash_table_insert(job->presences, node, presence);
    g_ptr_array_add(node->presences, presence);
    return presence;
}

void presence_free(Presence *presence) {
    g_ptr_array_remove(presence->node->presences, presence);
    g_hash_table_unref(presence->processes);
    g_free(presence);
}

static void open_process(Presence *presence, FleetProcess *process, int64_t now_us) {
    process->gone = false;
    presence->open++;
    presence->job->open++;
    assessment_outdate(&presence->node->assessment, now_us);
}

void presence_close_process(Presence *presence, FleetProcess *process, int64_t now_us) {
    if (process->gone)
        return;
    presence->job->open--;
    presence->job->live -= process->live;
    presence->job->exit_us = now_us;
    process->gone = true;
    process->live = false;
    if (--presence->open == 0)
        presence->left_us = now_us;
    assessment_outdate(&presence->node->assessment, now_us);
}

void presence_close(Presence *presence, int64_t now_us) {
    GHashTableIter processes;
    g_hash_table_iter_init(&processes, presence->processes);
    for (void *process; g_hash_table_iter_next(&processes, NULL, &process);)
        presence_close_process(presence, process, now_us);
}

static bool is_always_kept(const Fd__Event *event) {
    switch (event->fact_case) {
    case FD__EVENT__FACT_START:
    case FD__EVENT__FACT_EXIT:
    case FD__EVENT__FACT_IDENTITY:
    case FD__EVENT__FACT_MEMBER:
    case FD__EVENT__FACT_METRICS:
        return true;
    default:
        return false;
    }
}

// What an agent still sends past the limit: higher counts, a fault of a new kind, a restart, the loss itself. These
// have room of their own, so that noise cannot crowd them out.
static bool is_extra(const Fd__Event *event) {
    Fd__Event__FactCase fact = event->fact_case;
    return event->count > 1 || fact == FD__EVENT__FACT_FAULT || fact == FD__EVENT__FACT_MARK ||
           fact == FD__EVENT__FACT_GAP;
}

bool presence_has_room(const Presence *presence, const Fd__Event *event) {
    const FleetProcess *process = g_hash_table_lookup(presence->processes, event->process);
    if (!process)
        return presence->job->open < LIMIT_JOB_RANKS;
    return is_always_kept(event) ||
           (is_extra(event) ? process->extras < EXTRAS_PER_PROCESS : process->distinct < LIMIT_PROCESS_EVENTS);
}

static FleetProcess *process_of(Presence *presence, const char *key, int64_t now_us) {
    FleetProcess *process = g_hash_table_lookup(presence->processes, key);
    if (process)
        return process;
    process = g_new(FleetProcess, 1);
    *process = (FleetProcess){.key = g_strdup(key), .device = -1};
    g_hash_table_insert(presence->processes, process->key, process);
    presence->job->processes++;
    open_process(presence, process, now_us);
    return process;
}

static bool start_process(Presence *presence, FleetProcess *process, int64_t start_us, int64_t now_us) {
    if (process->gone && process->exit_us && start_us > process->exit_us)
        open_process(presence, process, now_us);
    if (process->gone || process->live)
        return false;
    process->live = presence->job->watched = true;
    presence->job->live++;
    return true;
}

bool presence_track(Presence *presence, const Fd__Event *event, int64_t now_us) {
    FleetProcess *process = process_of(presence, event->process, now_us);
    if (event->fact_case == FD__EVENT__FACT_START && !process->live && !process->gone)
        runs_track(presence->job, event);
    presence->job->event_us = now_us;
    if (!is_always_kept(event))
        ++*(is_extra(event) ? &process->extras : &process->distinct);
    if (event->device >= 0 && process->device < 0) {
        process->device = event->device;
        assessment_outdate(&presence->node->assessment, now_us);
    }
    if (event->fact_case == FD__EVENT__FACT_EXIT) {
        process->exit_us = event->time_us;
        presence->job->last_exit_us = MAX(presence->job->last_exit_us, event->time_us);
        presence_close_process(presence, process, now_us);
    }
    return event->fact_case == FD__EVENT__FACT_START && start_process(presence, process, event->time_us, now_us);
}

static gboolean uses_device(G_GNUC_UNUSED void *key, void *value, void *wanted) {
    const FleetProcess *process = value;
    int device = GPOINTER_TO_INT(wanted);
    return !process->gone && (device < 0 || process->device == device);
}

const FleetJob *fleet_device_job(const FleetNode *node, int device) {
    for (unsigned i = 0; i < node->presences->len; i++) {
        const Presence *presence = node->presences->pdata[i];
        if (presence->job->record.end == JOB_RUNNING &&
            g_hash_table_find(presence->processes, uses_device, GINT_TO_POINTER(device)))
            return presence->job;
    }
    return NULL;
}
