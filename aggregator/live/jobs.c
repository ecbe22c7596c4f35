#include "aggregator/live/jobs.h"

#include <string.h>

#include "aggregator/live/job_part.h"
#include "aggregator/store/attempts.h"
#include "common/each.h"
#include "common/text.h"

// A job ends once each node that still runs it has not been heard for this long.
#define JOB_SILENT_AFTER_US (35 * US_PER_S)
// It is then kept this long, in case its nodes come back.
#define JOB_SILENT_LINGER_US (US_PER_S * 24 * 3600)
// After the last exit, for the kernel's message about it.
#define AFTER_LAST_EXIT_US US_PER_S
#define JOB_QUIET_AFTER_US (30 * US_PER_S)
#define PAST_THE_LIMIT N_("past the limit on events or on ranks; only the earliest were kept")

enum { LONGEST_NAME = 256 };

char *jobs_clean_name(const char *text) {
    return text_clean(span_of(text), LONGEST_NAME);
}

static FleetJob *job_from(Fleet *fleet, const JobRecord *record, int64_t now_us) {
    FleetJob *job = g_new(FleetJob, 1);
    *job = (FleetJob){
        .record = *record,
        .progress = job_progress_new(),
        .parts = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)job_part_free),
        .replayed = record->end == JOB_REPLAYED,
        .event_us = now_us,
        .used_us = now_us,
    };
    g_hash_table_insert(fleet->jobs, &job->record.key, job);
    return job;
}

void jobs_free(FleetJob *job) {
    g_hash_table_unref(job->parts);
    job_progress_free(job->progress);
    g_clear_pointer(&job->recorded_crashes, g_hash_table_unref);
    g_clear_pointer(&job->recorded_attempts, g_array_unref);
    verdict_slot_clear(&job->verdict);
    g_clear_pointer(&job->round, round_free);
    job_record_clear(&job->record);
    g_free(job);
}

FleetJob *jobs_begin(Fleet *fleet, const char *id, JobIdKind id_kind, int64_t now_us) {
    JobRecord record = {
        .key = store_next_number(fleet->store),
        .id = g_strdup(id),
        .id_kind = id_kind,
        .uid = -1,
        .name = g_strdup(""),
        .owner = g_strdup(""),
        .rendezvous = g_strdup(""),
        .started_us = now_us,
    };
    FleetJob *job = job_from(fleet, &record, now_us);
    store_save_job(fleet->store, &job->record);
    store_name_job(fleet->store, record.key, id);
    return job;
}

static bool fill_in(char **field, const char *text) {
    if (**field || !*text)
        return false;
    g_free(*field);
    *field = jobs_clean_name(text);
    return true;
}

bool jobs_describe(FleetJob *job, const char *name, const char *owner) {
    bool is_news = fill_in(&job->record.name, name);
    return fill_in(&job->record.owner, owner) || is_news;
}

typedef struct {
    Fleet *fleet;
    FleetJob *job;
    int64_t closed_serial;
    int64_t now_us;
} JobReload;

static void reload_event(StoredEvent stored, void *user) {
    const JobReload *reload = user;
    const Fd__Event *event = stored.event;
    Engine *engine = reload->job->verdict.engine;
    if (engine) {
        g_autoptr(GBytes) packed = event_pack(event);
        engine_queue(engine, packed);
    }
    job_progress_add(reload->job->progress, event);
    FleetNode *node = fleet_find_node(reload->fleet, event->node);
    if (!node)
        return;
    JobPart *part = job_part_of(reload->job, node);
    if (event->fact_case == FD__EVENT__FACT_GAP && g_str_equal(event->gap->reason, PAST_THE_LIMIT))
        part->refused = part->refused_stated = MAX(part->refused, event->gap->lost);
    bool is_new = !g_hash_table_contains(part->processes, event->process);
    job_part_admit(part, event, reload->now_us);
    if (!*event->process)
        return;
    job_part_track(part, event, reload->now_us);
    if (is_new && stored.serial <= reload->closed_serial)
        job_part_close_process(part, g_hash_table_lookup(part->processes, event->process), reload->now_us);
}

// Measurements are most of the events, and only a job that still gets verdicts needs them.
static void reload_events(JobReload reload, int64_t key) {
    reload.job->is_damaged |= !store_list_evidence(reload.fleet->store, key, reload_event, &reload);
    if (reload.job->verdict.engine || reload.job->record.end == JOB_RUNNING)
        store_list_events(reload.fleet->store, key, LANE_METRICS, ALL_EVENTS, reload_event, &reload);
}

static FleetJob *load_job(Fleet *fleet, int64_t key, int64_t now_us) {
    JobRecord record;
    if (!key || !store_load_job(fleet->store, key, &record))
        return NULL;
    FleetJob *job = job_from(fleet, &record, now_us);
    job->wrong_attempt = store_last_wrong_attempt(fleet->store, key);
    if (record.end == JOB_RUNNING || record.stale)
        verdict_outdate(&job->verdict, now_us);
    reload_events((JobReload){fleet, job, record.closed_serial, now_us}, key);
    return job;
}

FleetJob *jobs_recall(Fleet *fleet, int64_t key, int64_t now_us) {
    FleetJob *job = fleet_peek_job(fleet, key) ?: load_job(fleet, key, now_us);
    if (job)
        job->used_us = now_us;
    return job;
}

FleetJob *jobs_find(Fleet *fleet, const char *id, int64_t now_us) {
    return jobs_recall(fleet, store_find_job(fleet->store, id), now_us);
}

void jobs_load(Fleet *fleet, int64_t now_us) {
    g_autoptr(GArray) keys = store_recent_jobs(fleet->store, now_us - JOB_LINGER_US, now_us - JOB_SILENT_LINGER_US);
    EACH_IN_ARRAY (const int64_t, key, keys)
        load_job(fleet, *key, now_us);
}

static void outdate(Fleet *fleet, FleetJob *job, int64_t now_us) {
    verdict_outdate(&job->verdict, now_us);
    job->used_us = now_us;
    if (job->record.end != JOB_RUNNING && !job->record.stale) {
        job->record.stale = true;
        store_save_job(fleet->store, &job->record);
    }
}

// Every process of a large job without an id is a job of its own for a moment. None deserves an engine for that.
static bool calls_for_verdict(const FleetJob *job, const Fd__Event *event) {
    const FactPolicy *policy = fact_policy(event);
    return policy->priority != PRIORITY_METRICS &&
           (job->verdict.engine || job->record.id_kind != JOB_ID_PROCESS || !policy->is_routine);
}

void jobs_add_event(Fleet *fleet, FleetJob *job, StoredEvent stored, int64_t now_us) {
    g_autoptr(GBytes) packed = event_pack(stored.event);
    store_add_event(fleet->store, job->record.key, stored, packed);
    job_progress_add(job->progress, stored.event);
    if (job->verdict.engine)
        engine_queue(job->verdict.engine, packed);
    if (calls_for_verdict(job, stored.event))
        outdate(fleet, job, now_us);
}

void jobs_add_gap(Fleet *fleet, const JobPart *part, Fd__Event event, Fd__Gap *gap, int64_t now_us) {
    event = event_with_gap(event, gap);
    event.node = part->node->record.name;
    jobs_add_event(fleet, part->job, fleet_number(fleet, &event), now_us);
}

// Without a time, so that the engine takes a later count for the same gap.
static void state_refusals(Fleet *fleet, JobPart *part, int64_t now_us) {
    if (part->refused > part->refused_stated)
        jobs_add_gap(fleet, part, (Fd__Event)FD__EVENT__INIT, EVENT_GAP(PAST_THE_LIMIT, .lost = part->refused), now_us);
    part->refused_stated = part->refused;
}

void jobs_refuse_event(Fleet *fleet, JobPart *part, int64_t now_us) {
    if (++part->refused >= 2 * part->refused_stated)
        state_refusals(fleet, part, now_us);
}

static void set_end(Fleet *fleet, FleetJob *job, JobEnd end, int64_t now_us) {
    job->record.end = end;
    job->record.ended_us = end == JOB_RUNNING ? 0 : now_us;
    job->record.stale = end != JOB_RUNNING;
    outdate(fleet, job, now_us);
    EACH_KEY (FleetNode, node, job->parts)
        verdict_outdate(&node->verdict, now_us);
}

void jobs_reopen(Fleet *fleet, FleetJob *job, int64_t now_us) {
    if (job->record.end == JOB_RUNNING)
        return;
    set_end(fleet, job, JOB_RUNNING, now_us);
    store_save_job(fleet->store, &job->record);
}

static void end_in_memory(Fleet *fleet, FleetJob *job, JobEnd end, int64_t now_us) {
    // Behind a silent agent, or unseen by any, the processes may well be alive.
    bool closes = end != JOB_SILENT && end != JOB_QUIET;
    if (closes)
        job->record.closed_serial = store_next_number(fleet->store);
    EACH_VALUE (JobPart, part, job->parts) {
        state_refusals(fleet, part, now_us);
        EACH_VALUE (FleetProcess, process, part->processes)
            if (closes)
                job_part_close_process(part, process, now_us);
    }
    set_end(fleet, job, end, now_us);
    job->verdict.awaited = true;
}

void jobs_end(Fleet *fleet, FleetJob *job, JobEnd end, int64_t now_us) {
    end_in_memory(fleet, job, end, now_us);
    store_save_job(fleet->store, &job->record);
}

// Nodes that are heard later look for the master's real address, and each run of a job must choose the same id.
static bool run_outranks(const FleetJob *a, const FleetJob *b) {
    int order = strcmp(a->record.rendezvous, b->record.rendezvous);
    if (!order)
        return a->record.run < b->record.run;
    bool b_is_local = round_meets_on_loopback(b->round);
    return round_meets_on_loopback(a->round) != b_is_local ? b_is_local : order < 0;
}

// The better id stays. Between equals the smaller job moves, so that no event moves often.
static bool outranks(const FleetJob *a, const FleetJob *b) {
    if (a->record.id_kind != b->record.id_kind)
        return a->record.id_kind > b->record.id_kind;
    if (a->record.run && b->record.run)
        return run_outranks(a, b);
    return a->processes != b->processes ? a->processes > b->processes : a->record.key < b->record.key;
}

FleetJob *jobs_merge(Fleet *fleet, FleetJob *a, FleetJob *b, int64_t now_us) {
    FleetJob *into = outranks(a, b) ? a : b, *from = into == a ? b : a;
    reload_events((JobReload){fleet, into, from->record.closed_serial, now_us}, from->record.key);
    store_merge_jobs(fleet->store, from->record.key, into->record.key);
    if (from->record.run && !g_str_equal(from->record.rendezvous, into->record.rendezvous))
        store_name_job(fleet->store, into->record.key, from->record.rendezvous);
    into->record.started_us = MIN(into->record.started_us, from->record.started_us);
    into->record.uid = MAX(into->record.uid, from->record.uid);
    jobs_describe(into, from->record.name, from->record.owner);
    store_save_job(fleet->store, &into->record);
    if (from->live)
        jobs_reopen(fleet, into, now_us);
    outdate(fleet, into, now_us);
    g_hash_table_remove(fleet->jobs, &from->record.key);
    return into;
}

static bool is_heard_from(const FleetJob *job, int64_t now_us) {
    EACH_VALUE (const JobPart, part, job->parts)
        if (part->open && (!part->node->record.silent || now_us - part->node->record.heard_us < JOB_SILENT_AFTER_US))
            return true;
    return false;
}

static JobEnd end_due(const FleetJob *job, int64_t now_us) {
    if (job->live)
        return is_heard_from(job, now_us) ? JOB_RUNNING : JOB_SILENT;
    if (job->watched || (job->processes && !job->open))
        return ABS(now_us - job->exit_us) >= AFTER_LAST_EXIT_US ? JOB_EXITED : JOB_RUNNING;
    return now_us - job->event_us >= JOB_QUIET_AFTER_US ? JOB_QUIET : JOB_RUNNING;
}

// Returns whether the job should leave memory.
static bool tick(Fleet *fleet, FleetJob *job, int64_t now_us) {
    if (job->record.end == JOB_RUNNING) {
        JobEnd end = end_due(job, now_us);
        // Saved with the final verdict, so that whoever waits for the end finds that too. A restart ends it again.
        if (end != JOB_RUNNING)
            end_in_memory(fleet, job, end, now_us);
        return false;
    }
    if (job->record.stale || now_us - job->used_us < JOB_LINGER_US)
        return false;
    verdict_slot_clear(&job->verdict);
    return job->record.end != JOB_SILENT || now_us - job->record.ended_us >= JOB_SILENT_LINGER_US;
}

void jobs_tick(Fleet *fleet, int64_t now_us) {
    GHashTableIter jobs;
    g_hash_table_iter_init(&jobs, fleet->jobs);
    for (FleetJob *job; g_hash_table_iter_next(&jobs, NULL, (void **)&job);)
        if (tick(fleet, job, now_us))
            g_hash_table_iter_remove(&jobs);
}
