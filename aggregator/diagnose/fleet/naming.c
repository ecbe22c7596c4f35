#include "aggregator/diagnose/fleet/naming.h"

#include <string.h>

#include "aggregator/diagnose/fleet/internal.h"
#include "common/each.h"
#include "common/text.h"

enum { LONGEST_ID = 256 };
// What follows a borrowed id in the id of the borrower's job.
#define BORROWER_MARK "@uid"

static char *clean_id(const char *id) {
    return text_clean(span_of(id), LONGEST_ID);
}

static FleetJob *find_or_begin(Fleet *fleet, const char *id, int64_t now_us) {
    FleetJob *job = fleet_find_job(fleet, id, now_us);
    return job ? job : life_begin(fleet, id, JOB_ID_GIVEN, now_us);
}

FleetJob *naming_given_job(Fleet *fleet, const char *id, int64_t now_us) {
    g_autofree char *clean = clean_id(id);
    return find_or_begin(fleet, clean, now_us);
}

static char *process_name(const Fd__Event *event) {
    g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, event->process, -1);
    return g_strdup_printf("%s-%.12s", event->node, digest);
}

static bool is_foreign(const FleetJob *job, int64_t uid) {
    return uid >= 0 && job->record.uid >= 0 && uid != job->record.uid;
}

static int64_t uid_of(const Fd__Event *event) {
    return event->fact_case == FD__EVENT__FACT_START ? event->start->uid : -1;
}

// The job whose id the process gives. If that is another user's, the process gets a job of its own user instead.
static FleetJob *claimed_job(Fleet *fleet, const Fd__Event *event, int64_t uid, int64_t now_us) {
    FleetJob *job = naming_given_job(fleet, event->job, now_us);
    if (!is_foreign(job, uid))
        return job;
    while (is_foreign(job, uid)) {
        g_autofree char *id = g_strdup_printf("%s" BORROWER_MARK "%" G_GINT64_FORMAT, job->record.id, uid);
        job = find_or_begin(fleet, id, now_us);
    }
    g_autofree char *name = process_name(event);
    fleet->archive.name_job(fleet->archive.self, job->record.key, name);
    return job;
}

static bool answers_to(const FleetJob *job, const char *claim) {
    if (!*claim || job->record.id_kind != JOB_ID_GIVEN || g_str_equal(job->record.id, claim))
        return true;
    g_autofree char *id = clean_id(claim);
    const char *rest = g_str_has_prefix(job->record.id, id) ? job->record.id + strlen(id) : NULL;
    return rest && (!*rest || g_str_has_prefix(rest, BORROWER_MARK));
}

static FleetJob *known_job(Fleet *fleet, const FleetNode *node, const Fd__Event *event, int64_t now_us) {
    EACH (const Presence, presence, node->presences)
        if (g_hash_table_contains(presence->processes, event->process) && answers_to(presence->job, event->job))
            return presence->job;
    g_autofree char *name = process_name(event);
    FleetJob *job = fleet_find_job(fleet, name, now_us);
    return job && answers_to(job, event->job) ? job : NULL;
}

// A name that all processes of a job arrive at by themselves, if the event gives one.
static char *shared_name(const FleetJob *job, const Fd__Event *event) {
    if (event->fact_case == FD__EVENT__FACT_IDENTITY && *event->identity->generated_id)
        return clean_id(event->identity->generated_id);
    // A rank table has no generated id, but its first device serves one job at a time.
    if (event->fact_case != FD__EVENT__FACT_MEMBER || job->record.id_kind != JOB_ID_PROCESS || *event->member->comm)
        return NULL;
    const Fd__Peer *peer = event->member->peer;
    if (peer->rank != 0 || !*peer->server)
        return NULL;
    g_autofree char *name = g_strdup_printf("table-%s-%d", peer->server, peer->device);
    return clean_id(name);
}

static FleetJob *join_peers(Fleet *fleet, FleetJob *job, const char *name, int64_t now_us) {
    FleetJob *peers = fleet_find_job(fleet, name, now_us);
    if (peers)
        return peers == job || is_foreign(peers, job->record.uid) ? job : life_merge(fleet, job, peers, now_us);
    fleet->archive.name_job(fleet->archive.self, job->record.key, name);
    if (job->record.id_kind == JOB_ID_PROCESS) {
        g_free(job->record.id);
        job->record.id = g_strdup(name);
        job->record.id_kind = JOB_ID_COMMUNICATOR;
        g_clear_pointer(&job->engine, job_free); // it holds the old id
        life_save(fleet, job);
    }
    return job;
}

FleetJob *naming_job_of(Fleet *fleet, FleetNode *node, const Fd__Event *event, int64_t now_us) {
    FleetJob *job = known_job(fleet, node, event, now_us);
    if (*event->job && (!job || job->record.id_kind != JOB_ID_GIVEN)) {
        FleetJob *claimed = claimed_job(fleet, event, MAX(uid_of(event), job ? job->record.uid : -1), now_us);
        job = job && job != claimed ? life_merge(fleet, job, claimed, now_us) : claimed;
    } else if (!job) {
        g_autofree char *name = process_name(event);
        job = life_begin(fleet, name, JOB_ID_PROCESS, now_us);
    }
    if (job->record.uid < 0 && uid_of(event) >= 0) {
        job->record.uid = uid_of(event);
        life_save(fleet, job);
    }
    g_autofree char *name = job->record.id_kind == JOB_ID_GIVEN ? NULL : shared_name(job, event);
    return name ? join_peers(fleet, job, name, now_us) : job;
}

FleetJob *naming_job_on(Fleet *fleet, FleetNode *node, const char *id, int64_t now_us) {
    FleetJob *named = naming_given_job(fleet, id, now_us);
    const Presence *own = g_hash_table_lookup(named->presences, node);
    if (own && own->open)
        return named;
    EACH (const Presence, presence, node->presences)
        if (presence->job->record.id_kind == JOB_ID_GIVEN && answers_to(presence->job, id) && (!own || presence->open))
            return presence->job;
    return named;
}
