#include "aggregator/live/runs.h"

#include "aggregator/live/jobs.h"
#include "common/each.h"

// How far the clocks of two nodes may differ after correction.
#define SKEW_US (3 * US_PER_S)
// torchrun starts the workers of all nodes at once, when the rendezvous is complete.
#define TOGETHER_US (60 * US_PER_S)

static bool has_room(const FleetJob *job, const Fd__Event *event) {
    if (job->record.end == JOB_REPLAYED ||
        (!job->open && job->processes && job->last_exit_us < event->time_us - SKEW_US))
        return false;
    // An older agent says nothing of launches.
    return job->round ? round_admits(job->round, event) : job->record.end == JOB_RUNNING;
}

// An address on a container bridge means another container on each node.
static bool is_nearer(const FleetJob *a, const FleetJob *b, const FleetNode *node, const Fd__Event *event) {
    bool a_is_here = g_hash_table_contains(a->parts, node);
    if (a_is_here != g_hash_table_contains(b->parts, node))
        return a_is_here;
    return round_distance_us(a->round, event) < round_distance_us(b->round, event);
}

// Of the runs other than `except` that have room for the process, the likeliest; or NULL.
static FleetJob *find_run(Fleet *fleet, const char *rendezvous, const FleetJob *except, const FleetNode *node,
                          const Fd__Event *event, int64_t now_us) {
    g_autoptr(GArray) keys = store_runs_since(fleet->store, rendezvous, event->time_us - SKEW_US);
    FleetJob *best = NULL;
    EACH_IN_ARRAY (const int64_t, key, keys) {
        FleetJob *job = jobs_recall(fleet, *key, now_us);
        if (job && job != except && has_room(job, event) && (!best || is_nearer(job, best, node, event)))
            best = job;
    }
    return best;
}

static void number(Fleet *fleet, FleetJob *job, const char *rendezvous, int run) {
    g_autofree char *name = g_strdup_printf("%s" RUN_MARK "%d", rendezvous, run);
    g_free(job->record.rendezvous);
    job->record.rendezvous = g_strdup(rendezvous);
    job->record.run = run;
    store_save_job(fleet->store, &job->record);
    if (!store_find_job(fleet->store, name))
        store_name_job(fleet->store, job->record.key, name);
}

static FleetJob *begin_run(Fleet *fleet, const char *rendezvous, int64_t now_us) {
    g_auto(JobRecord) latest = {0};
    store_load_job(fleet->store, store_latest_run(fleet->store, rendezvous), &latest);
    for (int run = latest.run + 1;; run++) {
        g_autofree char *id = run == 1 ? g_strdup(rendezvous) : g_strdup_printf("%s" RUN_MARK "%d", rendezvous, run);
        if (store_find_job(fleet->store, id))
            continue;
        FleetJob *job = jobs_begin(fleet, id, JOB_ID_GIVEN, now_us);
        number(fleet, job, rendezvous, run);
        return job;
    }
}

FleetJob *runs_job_of(Fleet *fleet, const char *rendezvous, FleetNode *node, const Fd__Event *event, int64_t now_us) {
    // A job that got this id from an older agent, or before an upgrade, is the first run.
    FleetJob *unnumbered = store_latest_run(fleet->store, rendezvous) ? NULL : jobs_find(fleet, rendezvous, now_us);
    if (unnumbered && g_str_equal(unnumbered->record.id, rendezvous) && !unnumbered->record.run)
        number(fleet, unnumbered, rendezvous, 1);
    return find_run(fleet, rendezvous, NULL, node, event, now_us) ?: begin_run(fleet, rendezvous, now_us);
}

FleetJob *runs_gather(Fleet *fleet, FleetJob *job, FleetNode *node, const Fd__Event *event, int64_t now_us) {
    FleetJob *early =
        round_is_ended_by(job->round, event) ? find_run(fleet, job->record.rendezvous, job, node, event, now_us) : NULL;
    return early && round_distance_us(early->round, event) < TOGETHER_US ? jobs_merge(fleet, job, early, now_us) : job;
}
