// Takes each event to the jobs that it concerns.
#include "aggregator/live/internal.h"
#include "aggregator/live/naming.h"
#include "aggregator/live/standing.h"
#include "common/each.h"
#include "common/limits.h"
#include "common/source.h"

// The year 3000. A time beyond it is nonsense, and would overflow sums.
#define LATEST_TIME_US (US_PER_S * INT64_C(32503680000))
// What a node says about the moments just after a job left it may still be about the job.
#define AFTERMATH_US (5 * US_PER_S)

int64_t fleet_corrected_time(int64_t time_us, int64_t offset_us) {
    return time_us > 0 && time_us < LATEST_TIME_US ? MAX(time_us + offset_us, 0) : 0;
}

// A shallow copy with the sender's name and with times on our clock.
static Fd__Event stamped(const Fd__Event *event, const FleetNode *node, int64_t offset_us) {
    Fd__Event copy = *event;
    copy.node = node->record.name;
    copy.time_us = fleet_corrected_time(event->time_us, offset_us);
    copy.last_us = fleet_corrected_time(event->last_us, offset_us);
    copy.wall_us = fleet_corrected_time(event->wall_us, 0);
    return copy;
}

typedef struct {
    Fleet *fleet;
    FleetJob *job;
    int64_t now_us;
} Heir;

static void inherit(Filed filed, void *user) {
    const Heir *heir = user;
    life_file(heir->fleet, heir->job, filed, heir->now_us);
}

static void add_process_event(Fleet *fleet, FleetNode *node, const Fd__Event *event, int64_t now_us) {
    FleetJob *job = naming_job_of(fleet, node, event, now_us);
    Presence *presence = presence_of(job, node);
    if (!presence_has_room(presence, event)) {
        losses_refuse(fleet, presence, now_us);
        return;
    }
    if (fleet->evidence_lost && event->fact_case != FD__EVENT__FACT_START && !g_hash_table_size(presence->processes))
        losses_state_damage(fleet, presence, now_us);
    bool was_absent = !presence->open;
    if (presence_track(presence, event, now_us)) {
        job->replayed = false;
        life_reopen(fleet, job, now_us);
    }
    life_file(fleet, job, fleet_number(fleet, event), now_us);
    if (was_absent && presence->open && job->record.end == JOB_RUNNING)
        standing_each(node, inherit, &(Heir){fleet, job, now_us});
}

static bool concerns(const Presence *presence, const Fd__Event *event, int64_t now_us) {
    const JobRecord *job = &presence->job->record;
    bool running = job->end == JOB_RUNNING;
    if (presence->open && (running || job->end == JOB_QUIET))
        return running || event->fact_case != FD__EVENT__FACT_METRICS;
    if (job->end == JOB_REPLAYED || event->fact_case == FD__EVENT__FACT_METRICS)
        return false;
    if (running)
        return now_us - presence->left_us < JOB_LINGER_US;
    return event->time_us && event->time_us <= job->ended_us + AFTERMATH_US && event->time_us >= job->started_us;
}

static void give(Fleet *fleet, Presence *presence, Filed filed, int64_t now_us) {
    Fd__Event__FactCase fact = filed.event->fact_case;
    if ((fact == FD__EVENT__FACT_FAULT || fact == FD__EVENT__FACT_GAP) && filed.event->count <= 1 &&
        presence->reports++ >= LIMIT_PROCESS_EVENTS)
        losses_refuse(fleet, presence, now_us);
    else
        life_file(fleet, presence->job, filed, now_us);
}

static void add_node_event(Fleet *fleet, FleetNode *node, const Fd__Event *event, int64_t now_us) {
    Filed filed = fleet_number(fleet, event);
    // Such as a line of a console that several ranks share.
    if (*event->job) {
        give(fleet, presence_of(naming_job_on(fleet, node, event->job, now_us), node), filed, now_us);
        return;
    }
    // An older agent sends such a line of a job without an id as if it were the node's.
    bool is_console = g_str_equal(event->source, SOURCE_CONSOLE) && event->fact_case != FD__EVENT__FACT_GAP;
    if (!is_console)
        standing_note(&fleet->archive, node, filed, now_us);
    EACH (Presence, presence, node->presences)
        if (concerns(presence, event, now_us) && !(is_console && presence->job->record.id_kind == JOB_ID_GIVEN))
            give(fleet, presence, filed, now_us);
}

void fleet_add(Fleet *fleet, FleetNode *node, const Fd__Event *event, int64_t now_us) {
    Fd__Event ours = stamped(event, node, node->record.clock_offset_us);
    if (*ours.process)
        add_process_event(fleet, node, &ours, now_us);
    else
        add_node_event(fleet, node, &ours, now_us);
}

void fleet_replay(Fleet *fleet, FleetNode *node, const char *job_id, const Fd__Event *event, int64_t now_us) {
    FleetJob *job = naming_given_job(fleet, job_id, now_us);
    Presence *presence = presence_of(job, node);
    Fd__Event ours = stamped(event, node, 0);
    ours.job = job->record.id;
    job->event_us = now_us;
    job->replayed = job->replayed || !job->watched;
    if (!*ours.process) {
        give(fleet, presence, fleet_number(fleet, &ours), now_us);
    } else if (presence_has_room(presence, &ours)) {
        presence_track(presence, &ours, now_us);
        life_file(fleet, job, fleet_number(fleet, &ours), now_us);
    } else {
        losses_refuse(fleet, presence, now_us);
    }
}

FleetJob *fleet_end_replay(Fleet *fleet, FleetNode *node, const char *job_id, int64_t now_us) {
    // Even a node with nothing to say has been heard.
    Fd__NodeState state = FD__NODE_STATE__INIT;
    Fd__Event event = FD__EVENT__INIT;
    event.fact_case = FD__EVENT__FACT_NODE_STATE;
    event.node_state = &state;
    fleet_replay(fleet, node, job_id, &event, now_us);
    FleetJob *job = naming_given_job(fleet, job_id, now_us);
    // Collected logs may add to a job that agents watch, but cannot end it.
    if (job->replayed)
        life_end(fleet, job, JOB_REPLAYED, now_us);
    return job;
}
