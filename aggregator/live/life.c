// A job from its first event until it leaves memory, and its way back.
#include "aggregator/live/internal.h"
#include "aggregator/live/runs.h"
#include "common/text.h"

enum { LONGEST_NAME = 256 };

char *life_clean_name(const char *text) {
    return text_clean(span_of(text), LONGEST_NAME);
}

void assessment_outdate(Assessment *assessment, int64_t now_us) {
    assessment->outdated = true;
    assessment->outdated_us = now_us;
}

void assessment_clear(Assessment *assessment) {
    g_clear_pointer(&assessment->report, report_unref);
    g_clear_pointer(&assessment->json, g_free);
    g_clear_pointer(&assessment->brief_json, g_free);
}

static FleetJob *job_from(Fleet *fleet, const JobRecord *record, int64_t now_us) {
    FleetJob *job = g_new(FleetJob, 1);
    *job = (FleetJob){
        .record = *record,
        .presences = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)presence_free),
        .replayed = record->end == JOB_REPLAYED,
        .event_us = now_us,
        .used_us = now_us,
    };
    g_hash_table_insert(fleet->jobs, &job->record.key, job);
    return job;
}

void life_free(FleetJob *job) {
    g_hash_table_unref(job->presences);
    assessment_clear(&job->assessment);
    g_clear_pointer(&job->engine, job_free);
    g_clear_pointer(&job->round, round_free);
    job_record_clear(&job->record);
    g_free(job);
}

void life_save(Fleet *fleet, const FleetJob *job) {
    fleet->archive.save_job(fleet->archive.self, &job->record);
}

FleetJob *life_begin(Fleet *fleet, const char *id, JobIdKind id_kind, int64_t now_us) {
    JobRecord record = {
        .key = fleet->archive.next_number(fleet->archive.self),
        .id = g_strdup(id),
        .id_kind = id_kind,
        .uid = -1,
        .name = g_strdup(""),
        .owner = g_strdup(""),
        .rendezvous = g_strdup(""),
        .started_us = now_us,
    };
    FleetJob *job = job_from(fleet, &record, now_us);
    life_save(fleet, job);
    fleet->archive.name_job(fleet->archive.self, record.key, id);
    return job;
}

static bool fill_in(char **field, const char *text) {
    if (**field || !*text)
        return false;
    g_free(*field);
    *field = life_clean_name(text);
    return true;
}

bool life_describe(FleetJob *job, const char *name, const char *owner) {
    bool is_news = fill_in(&job->record.name, name);
    return fill_in(&job->record.owner, owner) || is_news;
}

typedef struct {
    Fleet *fleet;
    FleetJob *job;
    int64_t closed_serial;
    int64_t now_us;
} Reload;

static void reload_event(Filed filed, void *user) {
    const Reload *reload = user;
    const Fd__Event *event = filed.event;
    if (reload->job->engine)
        job_add(reload->job->engine, event);
    FleetNode *node = fleet_find_node(reload->fleet, event->node);
    if (!node)
        return;
    Presence *presence = presence_of(reload->job, node);
    losses_recall(presence, event);
    if (!*event->process)
        return;
    bool is_new = !g_hash_table_contains(presence->processes, event->process);
    presence_track(presence, event, reload->now_us);
    if (is_new && filed.serial <= reload->closed_serial)
        presence_close_process(presence, g_hash_table_lookup(presence->processes, event->process), reload->now_us);
}

static void reload_events(Fleet *fleet, FleetJob *job, const JobRecord *from, int64_t now_us) {
    Reload reload = {fleet, job, from->closed_serial, now_us};
    fleet->archive.each_event(fleet->archive.self, from->key, reload_event, &reload);
}

FleetJob *fleet_recall_job(Fleet *fleet, int64_t key, int64_t now_us) {
    FleetJob *job = fleet_peek_job(fleet, key);
    JobRecord record;
    if (!job && key && fleet->archive.load_job(fleet->archive.self, key, &record)) {
        job = job_from(fleet, &record, now_us);
        if (record.end == JOB_RUNNING || record.stale) {
            job->engine = job_new(record.id);
            assessment_outdate(&job->assessment, now_us);
        }
        reload_events(fleet, job, &record, now_us);
    }
    if (job)
        job->used_us = now_us;
    return job;
}

static void feed_engine(Filed filed, void *engine) {
    job_add(engine, filed.event);
}

Job *fleet_engine(Fleet *fleet, FleetJob *job) {
    if (!job->engine) {
        job->engine = job_new(job->record.id);
        fleet->archive.each_event(fleet->archive.self, job->record.key, feed_engine, job->engine);
    }
    return job->engine;
}

static void outdate(Fleet *fleet, FleetJob *job, int64_t now_us) {
    assessment_outdate(&job->assessment, now_us);
    job->used_us = now_us;
    if (job->record.end != JOB_RUNNING && !job->record.stale) {
        job->record.stale = true;
        life_save(fleet, job);
    }
}

// Every process of a large job without an id is a job of its own for a moment. None deserves an engine for that.
static bool is_preamble(const FleetJob *job, const Fd__Event *event) {
    Fd__Event__FactCase fact = event->fact_case;
    return fact == FD__EVENT__FACT_METRICS ||
           (job->record.id_kind == JOB_ID_PROCESS &&
            (fact == FD__EVENT__FACT_START || fact == FD__EVENT__FACT_IDENTITY || fact == FD__EVENT__FACT_SETTING ||
             fact == FD__EVENT__FACT_MARK || (fact == FD__EVENT__FACT_PORT && event->port->up)));
}

void life_file(Fleet *fleet, FleetJob *job, Filed filed, int64_t now_us) {
    fleet->archive.file(fleet->archive.self, job->record.key, filed);
    if (job->engine ? job_add(job->engine, filed.event) : !is_preamble(job, filed.event))
        outdate(fleet, job, now_us);
}

static void set_end(Fleet *fleet, FleetJob *job, JobEnd end, int64_t now_us) {
    job->record.end = end;
    job->record.ended_us = end == JOB_RUNNING ? 0 : now_us;
    job->record.stale = end != JOB_RUNNING;
    life_save(fleet, job);
    outdate(fleet, job, now_us);
    GHashTableIter presences;
    g_hash_table_iter_init(&presences, job->presences);
    for (void *node; g_hash_table_iter_next(&presences, &node, NULL);)
        assessment_outdate(&((FleetNode *)node)->assessment, now_us);
}

void life_reopen(Fleet *fleet, FleetJob *job, int64_t now_us) {
    if (job->record.end != JOB_RUNNING)
        set_end(fleet, job, JOB_RUNNING, now_us);
}

void life_end(Fleet *fleet, FleetJob *job, JobEnd end, int64_t now_us) {
    // Behind a silent agent, or unseen by any, the processes may well be alive.
    bool closes = end != JOB_SILENT && end != JOB_QUIET;
    if (closes)
        job->record.closed_serial = fleet->archive.next_number(fleet->archive.self);
    GHashTableIter presences;
    g_hash_table_iter_init(&presences, job->presences);
    for (void *presence; g_hash_table_iter_next(&presences, NULL, &presence);) {
        losses_state_refusals(fleet, presence, now_us);
        if (closes)
            presence_close(presence, now_us);
    }
    set_end(fleet, job, end, now_us);
}

void fleet_end_job(Fleet *fleet, FleetJob *job, int64_t now_us) {
    if (job->record.end == JOB_RUNNING || job->open)
        life_end(fleet, job, JOB_COMMANDED, now_us);
}

void fleet_mark_reported(Fleet *fleet, FleetJob *job) {
    job->record.stale = false;
    life_save(fleet, job);
}

// The better id stays. Between equals the smaller job moves, so that no event moves often.
static bool outranks(const FleetJob *a, const FleetJob *b) {
    if (a->record.id_kind != b->record.id_kind)
        return a->record.id_kind > b->record.id_kind;
    if (a->record.run && b->record.run)
        return runs_outranks(a, b);
    return a->processes != b->processes ? a->processes > b->processes : a->record.key < b->record.key;
}

FleetJob *life_merge(Fleet *fleet, FleetJob *a, FleetJob *b, int64_t now_us) {
    FleetJob *into = outranks(a, b) ? a : b, *from = into == a ? b : a;
    reload_events(fleet, into, &from->record, now_us);
    fleet->archive.merge_jobs(fleet->archive.self, from->record.key, into->record.key);
    if (from->record.run && !g_str_equal(from->record.rendezvous, into->record.rendezvous))
        fleet->archive.name_job(fleet->archive.self, into->record.key, from->record.rendezvous);
    into->record.started_us = MIN(into->record.started_us, from->record.started_us);
    into->record.uid = MAX(into->record.uid, from->record.uid);
    life_describe(into, from->record.name, from->record.owner);
    life_save(fleet, into);
    if (from->live)
        life_reopen(fleet, into, now_us);
    outdate(fleet, into, now_us);
    g_hash_table_remove(fleet->jobs, &from->record.key);
    return into;
}

static gboolean is_heard_from(void *key, void *value, void *now_us) {
    const FleetNode *node = key;
    const Presence *presence = value;
    return presence->open &&
           (!node->record.silent || *(const int64_t *)now_us - node->record.heard_us < JOB_SILENT_AFTER_US);
}

static JobEnd end_due(const FleetJob *job, int64_t now_us) {
    if (job->live)
        return g_hash_table_find(job->presences, is_heard_from, &now_us) ? JOB_RUNNING : JOB_SILENT;
    if (job->watched || (job->processes && !job->open))
        return ABS(now_us - job->exit_us) >= JOB_SETTLE_US ? JOB_EXITED : JOB_RUNNING;
    return now_us - job->event_us >= JOB_QUIET_AFTER_US ? JOB_QUIET : JOB_RUNNING;
}

bool life_tick(Fleet *fleet, FleetJob *job, int64_t now_us) {
    if (job->record.end == JOB_RUNNING) {
        JobEnd end = end_due(job, now_us);
        if (end != JOB_RUNNING)
            life_end(fleet, job, end, now_us);
        return false;
    }
    if (job->record.stale || now_us - job->used_us < JOB_LINGER_US)
        return false;
    g_clear_pointer(&job->engine, job_free);
    assessment_clear(&job->assessment);
    return job->record.end != JOB_SILENT || now_us - job->record.ended_us >= JOB_SILENT_LINGER_US;
}
