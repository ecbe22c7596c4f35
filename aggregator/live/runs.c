#include "aggregator/live/runs.h"

#include "aggregator/live/internal.h"
#include "common/each.h"
#include "common/span.h"

// How far the clocks of two nodes may differ after correction.
#define SKEW_US (3 * US_PER_S)
// torchrun starts the workers of all nodes at once, when the rendezvous is complete.
#define TOGETHER_US (60 * US_PER_S)

struct Round {
    GHashTable *seats; // see seat_of
    Fd__Event *first;  // a ProcessStart, if possible one that has the master's real address
};

void round_free(Round *round) {
    g_hash_table_unref(round->seats);
    event_free(round->first);
    g_free(round);
}

static const char *value_of(const Fd__Event *event, const char *name) {
    for (size_t i = 0; i < event->start->n_environment; i++)
        if (g_str_equal(event->start->environment[i]->name, name))
            return event->start->environment[i]->value;
    return "";
}

// What no two launches of one attempt have in common.
static char *seat_of(const Fd__Event *event) {
    const char *rank = value_of(event, "RANK");
    if (event->start->world_rank >= 0)
        return g_strdup_printf("%d", event->start->world_rank);
    return *rank ? g_strdup(rank) : g_strjoin(" ", event->node, event->start->network, NULL);
}

static bool is_seated(const Round *round, const Fd__Event *event) {
    g_autofree char *seat = seat_of(event);
    return round && g_hash_table_contains(round->seats, seat);
}

static bool is_loopback(const char *address) {
    return g_str_has_prefix(address, "127.") ||
           g_strv_contains((const char *[]){"localhost", "::1", "0.0.0.0", NULL}, address);
}

static bool meets_on_loopback(const Round *round) {
    return round && is_loopback(value_of(round->first, "MASTER_ADDR"));
}

static bool begins_round(const Round *round, const Fd__Event *event) {
    return event->start->is_worker && is_seated(round, event);
}

void runs_track(FleetJob *job, const Fd__Event *event) {
    if (!job->record.run || !*event->start->launch)
        return;
    if (begins_round(job->round, event))
        g_clear_pointer(&job->round, round_free);
    if (!job->round) {
        job->round = g_new(Round, 1);
        *job->round = (Round){g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL), event_copy(event)};
    } else if (meets_on_loopback(job->round) && !is_loopback(value_of(event, "MASTER_ADDR"))) {
        event_free(job->round->first);
        job->round->first = event_copy(event);
    }
    g_hash_table_add(job->round->seats, seat_of(event));
}

static bool differ_in(const Fd__Event *a, const Fd__Event *b, const char *name) {
    const char *one = value_of(a, name), *other = value_of(b, name);
    return *one && *other && !g_str_equal(one, other);
}

static bool has_all_ranks(const Fd__Event *event) {
    const char *size = value_of(event, "WORLD_SIZE");
    return *size && g_str_equal(size, value_of(event, "LOCAL_WORLD_SIZE"));
}

static bool agree_on_port_and_size(const Fd__Event *a, const Fd__Event *b) {
    return !differ_in(a, b, "MASTER_PORT") && !differ_in(a, b, "WORLD_SIZE");
}

static bool may_meet(const Fd__Event *a, const Fd__Event *b) {
    if (!agree_on_port_and_size(a, b))
        return false;
    bool same_network = g_str_equal(a->start->network, b->start->network);
    if ((has_all_ranks(a) || has_all_ranks(b)) && !(same_network && g_str_equal(a->node, b->node)))
        return false;
    // The master may call itself localhost, and one node may know it by name and another by address.
    const char *one = value_of(a, "MASTER_ADDR"), *other = value_of(b, "MASTER_ADDR");
    if (is_loopback(one) || is_loopback(other))
        return same_network || is_loopback(one) != is_loopback(other);
    return !differ_in(a, b, "MASTER_ADDR") || g_hostname_is_ip_address(one) != g_hostname_is_ip_address(other);
}

static bool has_room(const FleetJob *job, const Fd__Event *event) {
    if (job->record.end == JOB_REPLAYED ||
        (!job->open && job->processes && job->last_exit_us < event->time_us - SKEW_US))
        return false;
    // An older agent says nothing of launches.
    if (!job->round)
        return job->record.end == JOB_RUNNING;
    return !is_seated(job->round, event) && may_meet(job->round->first, event);
}

static int64_t distance_us(const FleetJob *job, const Fd__Event *event) {
    return job->round ? ABS(job->round->first->time_us - event->time_us) : 0;
}

// An address on a container bridge means another container on each node.
static bool is_nearer(const FleetJob *a, const FleetJob *b, const FleetNode *node, const Fd__Event *event) {
    bool a_is_here = g_hash_table_contains(a->presences, node);
    if (a_is_here != g_hash_table_contains(b->presences, node))
        return a_is_here;
    return distance_us(a, event) < distance_us(b, event);
}

// Of the runs other than `except` that have room for the process, the likeliest; or NULL.
static FleetJob *find_run(Fleet *fleet, const char *rendezvous, const FleetJob *except, const FleetNode *node,
                          const Fd__Event *event, int64_t now_us) {
    g_autoptr(GArray) keys = fleet->archive.runs_since(fleet->archive.self, rendezvous, event->time_us - SKEW_US);
    FleetJob *best = NULL;
    EACH_IN_ARRAY (const int64_t, key, keys) {
        FleetJob *job = fleet_recall_job(fleet, *key, now_us);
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
    life_save(fleet, job);
    if (!fleet->archive.find_job(fleet->archive.self, name))
        fleet->archive.name_job(fleet->archive.self, job->record.key, name);
}

static FleetJob *begin_run(Fleet *fleet, const char *rendezvous, int64_t now_us) {
    const Archive *archive = &fleet->archive;
    g_auto(JobRecord) latest = {0};
    archive->load_job(archive->self, archive->latest_run(archive->self, rendezvous), &latest);
    for (int run = latest.run + 1;; run++) {
        g_autofree char *id = run == 1 ? g_strdup(rendezvous) : g_strdup_printf("%s" RUN_MARK "%d", rendezvous, run);
        if (archive->find_job(archive->self, id))
            continue;
        FleetJob *job = life_begin(fleet, id, JOB_ID_GIVEN, now_us);
        number(fleet, job, rendezvous, run);
        return job;
    }
}

FleetJob *runs_job_of(Fleet *fleet, const char *rendezvous, FleetNode *node, const Fd__Event *event, int64_t now_us) {
    // A job that got this id from an older agent, or before an upgrade, is the first run.
    FleetJob *unnumbered =
        fleet->archive.latest_run(fleet->archive.self, rendezvous) ? NULL : fleet_find_job(fleet, rendezvous, now_us);
    if (unnumbered && g_str_equal(unnumbered->record.id, rendezvous) && !unnumbered->record.run)
        number(fleet, unnumbered, rendezvous, 1);
    return find_run(fleet, rendezvous, NULL, node, event, now_us) ?: begin_run(fleet, rendezvous, now_us);
}

FleetJob *runs_gather(Fleet *fleet, FleetJob *job, FleetNode *node, const Fd__Event *event, int64_t now_us) {
    FleetJob *early =
        begins_round(job->round, event) ? find_run(fleet, job->record.rendezvous, job, node, event, now_us) : NULL;
    return early && distance_us(early, event) < TOGETHER_US ? life_merge(fleet, job, early, now_us) : job;
}

bool runs_lacks_ranks(const FleetJob *job) {
    return job->round &&
           g_hash_table_size(job->round->seats) < span_int(span_of(value_of(job->round->first, "WORLD_SIZE")), 0);
}

static gboolean is_taken(void *seat, void *value G_GNUC_UNUSED, void *seats) {
    return g_hash_table_contains(seats, seat);
}

bool runs_are_complementary(const FleetJob *a, const FleetJob *b) {
    return runs_lacks_ranks(a) && runs_lacks_ranks(b) && agree_on_port_and_size(a->round->first, b->round->first) &&
           !g_hash_table_find(a->round->seats, is_taken, b->round->seats);
}

// Nodes that are heard later look for the master's real address, and each run of a job must choose the same id.
bool runs_outranks(const FleetJob *a, const FleetJob *b) {
    int order = strcmp(a->record.rendezvous, b->record.rendezvous);
    if (!order)
        return a->record.run < b->record.run;
    return meets_on_loopback(a->round) != meets_on_loopback(b->round) ? meets_on_loopback(b->round) : order < 0;
}
