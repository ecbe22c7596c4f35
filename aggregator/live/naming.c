#include "aggregator/live/naming.h"

#include <string.h>

#include "aggregator/live/jobs.h"
#include "common/each.h"

// How far the clocks of two nodes may differ after correction.
#define SKEW_US (3 * US_PER_S)
// torchrun starts the workers of all nodes at once, when the rendezvous is complete.
#define TOGETHER_US (60 * US_PER_S)

static FleetJob *find_or_begin(Fleet *fleet, const char *id, int64_t now_us) {
    return jobs_recall(fleet, store_find_latest_job(fleet->store, id), now_us)
               ?: jobs_begin(fleet, id, JOB_ID_GIVEN, now_us);
}

FleetJob *naming_given_job(Fleet *fleet, const char *id, int64_t now_us) {
    g_autofree char *clean = jobs_clean_name(id);
    return find_or_begin(fleet, clean, now_us);
}

static char *process_name(const Fd__Event *event) {
    g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, event->process, -1);
    return g_strdup_printf("%s-%.12s", event->node, digest);
}

static bool is_foreign(const JobRecord *job, int64_t uid) {
    return uid >= 0 && job->uid >= 0 && uid != job->uid;
}

static int64_t uid_of(const Fd__Event *event) {
    return event->fact_case == FD__EVENT__FACT_START ? event->start->uid : -1;
}

// Whoever joined a job that is made of logs alone would become its user, and could read them. While it runs, that may
// be a rank whose peers were heard first.
static bool is_closed_to(const JobRecord *job, int64_t uid) {
    return is_foreign(job, uid) || (uid > 0 && job->uid < 0 && job->end != JOB_RUNNING);
}

static bool is_anothers(const Fleet *fleet, const char *id, int64_t uid) {
    g_auto(JobRecord) job = {0};
    return uid >= 0 && store_load_job(fleet->store, store_find_latest_job(fleet->store, id), &job) &&
           (is_closed_to(&job, uid) || (uid > 0 && job.uid < 0 && job.id_kind != JOB_ID_GIVEN));
}

// The id that the process gives. If that is another user's, the process gets one of its own user instead.
// Users who share a uid, as root in containers does, are not told apart. Nor are the lines of a console that several
// ranks share, on a node where both jobs run.
static char *claimed_id(const Fleet *fleet, const Fd__Event *event, int64_t uid) {
    g_autofree char *given = jobs_clean_name(event->job);
    GString *id = g_string_new(given);
    while (is_anothers(fleet, id->str, uid))
        job_id_append_user(id, uid);
    return g_string_free(id, FALSE);
}

// So that its events find the job even when that has left memory.
static void name_after_process(Fleet *fleet, const FleetJob *job, const Fd__Event *event) {
    g_autofree char *name = process_name(event);
    store_name_job(fleet->store, job->record.key, name);
}

static FleetJob *claimed_job(Fleet *fleet, const Fd__Event *event, int64_t uid, int64_t now_us) {
    g_autofree char *id = claimed_id(fleet, event, uid);
    FleetJob *job = find_or_begin(fleet, id, now_us);
    if (!g_str_equal(job->record.id, event->job))
        name_after_process(fleet, job, event);
    return job;
}

static bool run_has_room(const FleetJob *job, const Fd__Event *event) {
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
        if (job && job != except && run_has_room(job, event) && (!best || is_nearer(job, best, node, event)))
            best = job;
    }
    return best;
}

static void number_run(Fleet *fleet, FleetJob *job, const char *rendezvous, int run) {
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
        number_run(fleet, job, rendezvous, run);
        return job;
    }
}

// The run that a new launch belongs to, by the ProcessStart of its first process. Begun if there is none.
static FleetJob *run_of_launch(Fleet *fleet, const char *rendezvous, FleetNode *node, const Fd__Event *event,
                               int64_t now_us) {
    // A job that got this id from an older agent, or before an upgrade, is the first run.
    FleetJob *unnumbered = store_latest_run(fleet->store, rendezvous) ? NULL : jobs_find(fleet, rendezvous, now_us);
    if (unnumbered && g_str_equal(unnumbered->record.id, rendezvous) && !unnumbered->record.run)
        number_run(fleet, unnumbered, rendezvous, 1);
    return find_run(fleet, rendezvous, NULL, node, event, now_us) ?: begin_run(fleet, rendezvous, now_us);
}

// For a later ProcessStart of a launch. When an elastic job restarts, a node that is new to it may be heard first, and
// look like a run of its own. Returns the job, merged with that run.
static FleetJob *join_early_run(Fleet *fleet, FleetJob *job, FleetNode *node, const Fd__Event *event, int64_t now_us) {
    FleetJob *early =
        round_is_ended_by(job->round, event) ? find_run(fleet, job->record.rendezvous, job, node, event, now_us) : NULL;
    return early && round_distance_us(early->round, event) < TOGETHER_US ? jobs_merge(fleet, job, early, now_us) : job;
}

// The job of a process that starts in a launch.
static FleetJob *launched_job(Fleet *fleet, FleetNode *node, const Fd__Event *event, int64_t now_us) {
    g_autofree char *launch = jobs_clean_name(event->start->launch);
    FleetJob *job = jobs_find(fleet, launch, now_us);
    if (job && is_foreign(&job->record, event->start->uid))
        return NULL;
    // The caller of mp.spawn may have no rendezvous, though its workers do.
    if (*event->job && (!job || job->record.id_kind != JOB_ID_GIVEN)) {
        g_autofree char *rendezvous = claimed_id(fleet, event, event->start->uid);
        FleetJob *run = run_of_launch(fleet, rendezvous, node, event, now_us);
        store_name_job(fleet->store, run->record.key, launch);
        job = job && job != run ? jobs_merge(fleet, job, run, now_us) : run;
    } else {
        job = job ? join_early_run(fleet, job, node, event, now_us) : jobs_begin(fleet, launch, JOB_ID_PROCESS, now_us);
    }
    name_after_process(fleet, job, event);
    return job;
}

static bool has_id(const FleetJob *job, const char *given) {
    const char *own = job->record.run ? job->record.rendezvous : job->record.id;
    if (g_str_equal(own, given))
        return true;
    g_autofree char *id = jobs_clean_name(given);
    const char *rest = g_str_has_prefix(own, id) ? own + strlen(id) : NULL;
    return rest && (!*rest || g_str_has_prefix(rest, USER_MARK));
}

// A run's processes may give another rendezvous after a restart.
static bool answers_to(const FleetJob *job, const char *given) {
    return !*given || job->record.id_kind != JOB_ID_GIVEN || job->record.run || has_id(job, given);
}

static FleetJob *known_job(Fleet *fleet, const FleetNode *node, const Fd__Event *event, int64_t now_us) {
    EACH (const JobPart, part, node->parts)
        if (g_hash_table_contains(part->processes, event->process) && answers_to(part->job, event->job))
            return part->job;
    g_autofree char *name = process_name(event);
    FleetJob *job = jobs_find(fleet, name, now_us);
    return job && answers_to(job, event->job) ? job : NULL;
}

// A name that all processes of a job arrive at by themselves, if the event gives one and the job needs it.
static char *shared_name(const FleetJob *job, const Fd__Event *event) {
    if (event->fact_case == FD__EVENT__FACT_IDENTITY && *event->identity->generated_id)
        return job->record.id_kind != JOB_ID_GIVEN || round_lacks_ranks(job->round)
                   ? jobs_clean_name(event->identity->generated_id)
                   : NULL;
    // A rank table has no generated id, but its first device serves one job at a time.
    if (event->fact_case != FD__EVENT__FACT_MEMBER || job->record.id_kind != JOB_ID_PROCESS || *event->member->comm)
        return NULL;
    const Fd__Peer *peer = event->member->peer;
    if (peer->rank != 0 || !*peer->server)
        return NULL;
    g_autofree char *name = g_strdup_printf("table-%s-%d", peer->server, peer->device);
    return jobs_clean_name(name);
}

static bool may_be_one_job(const FleetJob *a, const FleetJob *b) {
    bool both_have_ids = a->record.id_kind == JOB_ID_GIVEN && b->record.id_kind == JOB_ID_GIVEN;
    return a != b && (!both_have_ids || rounds_are_complementary(a->round, b->round));
}

static FleetJob *join_peers(Fleet *fleet, FleetJob *job, const char *shared, int64_t now_us) {
    g_autoptr(GString) name = g_string_new(shared);
    for (FleetJob *peers; (peers = jobs_find(fleet, name->str, now_us));) {
        if (!is_closed_to(&peers->record, job->record.uid))
            return may_be_one_job(peers, job) ? jobs_merge(fleet, job, peers, now_us) : job;
        job_id_append_user(name, job->record.uid);
    }
    store_name_job(fleet->store, job->record.key, name->str);
    if (job->record.id_kind == JOB_ID_PROCESS) {
        g_free(job->record.id);
        job->record.id = g_strdup(name->str);
        job->record.id_kind = JOB_ID_COMMUNICATOR;
        g_clear_pointer(&job->verdict.engine, engine_unref); // it holds the old id
        store_save_job(fleet->store, &job->record);
    }
    return job;
}

static void note_start(Fleet *fleet, FleetJob *job, const Fd__ProcessStart *start) {
    bool learns_user = job->record.uid < 0 && start->uid >= 0;
    if (learns_user)
        job->record.uid = start->uid;
    if (jobs_describe(job, start->job_name, start->owner) || learns_user)
        store_save_job(fleet->store, &job->record);
}

FleetJob *naming_job_of(Fleet *fleet, FleetNode *node, const Fd__Event *event, int64_t now_us) {
    bool starts = event->fact_case == FD__EVENT__FACT_START;
    FleetJob *job = known_job(fleet, node, event, now_us);
    if (!job && starts && *event->start->launch)
        job = launched_job(fleet, node, event, now_us);
    if (*event->job && (!job || job->record.id_kind != JOB_ID_GIVEN)) {
        FleetJob *claimed = claimed_job(fleet, event, MAX(uid_of(event), job ? job->record.uid : -1), now_us);
        job = job && job != claimed ? jobs_merge(fleet, job, claimed, now_us) : claimed;
    } else if (!job) {
        g_autofree char *name = process_name(event);
        job = jobs_begin(fleet, name, JOB_ID_PROCESS, now_us);
    }
    if (starts)
        note_start(fleet, job, event->start);
    g_autofree char *name = shared_name(job, event);
    return name ? join_peers(fleet, job, name, now_us) : job;
}

// A launcher prints its report when the ranks have left.
static bool is_likelier_writer(const JobPart *a, const JobPart *b) {
    return !a->open != !b->open ? a->open > 0 : a->job->last_start_us > b->job->last_start_us;
}

FleetJob *naming_job_on(Fleet *fleet, FleetNode *node, const char *id, int64_t now_us) {
    FleetJob *named = naming_given_job(fleet, id, now_us);
    const JobPart *best = g_hash_table_lookup(named->parts, node);
    if (best && best->open)
        return named;
    EACH (const JobPart, part, node->parts)
        if (part->job->record.id_kind == JOB_ID_GIVEN && has_id(part->job, id) &&
            (!best || is_likelier_writer(part, best)))
            best = part;
    return best ? best->job : named;
}
