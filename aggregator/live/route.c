#include "aggregator/live/route.h"

#include "aggregator/live/job_part.h"
#include "aggregator/live/jobs.h"
#include "aggregator/live/losses.h"
#include "aggregator/live/naming.h"
#include "aggregator/live/node_check.h"
#include "aggregator/live/node_state.h"
#include "aggregator/live/service.h"
#include "common/each.h"
#include "common/source.h"

// The year 3000. A time beyond it is nonsense, and would overflow sums.
#define LATEST_TIME_US (US_PER_S * INT64_C(32503680000))
// What a node says about the moments just after a job left it may still be about the job.
#define AFTER_END_US (5 * US_PER_S)

// 0 for no time, or one that makes no sense.
static int64_t corrected_time(int64_t time_us, int64_t offset_us) {
    return time_us > 0 && time_us < LATEST_TIME_US ? MAX(time_us + offset_us, 0) : 0;
}

// A shallow copy with the sender's name and with times on our clock.
static Fd__Event stamped(const Fd__Event *event, const FleetNode *node, int64_t offset_us) {
    Fd__Event copy = *event;
    copy.node = node->record.name;
    copy.time_us = corrected_time(event->time_us, offset_us);
    copy.last_us = corrected_time(event->last_us, offset_us);
    copy.wall_us = corrected_time(event->wall_us, 0);
    return copy;
}

typedef struct {
    Fleet *fleet;
    FleetJob *job;
    int64_t now_us;
} JobTarget;

static void inherit(StoredEvent stored, void *user) {
    const JobTarget *target = user;
    jobs_add_event(target->fleet, target->job, stored, target->now_us);
}

static void add_process_event(Fleet *fleet, FleetNode *node, const Fd__Event *event, int64_t now_us) {
    FleetJob *job = naming_job_of(fleet, node, event, now_us);
    JobPart *part = job_part_of(job, node);
    part->lacks_node_state |= !part->open;
    losses_check_beginning(fleet, part, event, now_us);
    if (!job_part_admit(part, event, now_us)) {
        jobs_refuse_event(fleet, part, now_us);
        return;
    }
    if (job_part_track(part, event, now_us)) {
        job->replayed = false;
        jobs_reopen(fleet, job, now_us);
    }
    jobs_add_event(fleet, job, fleet_number(fleet, event), now_us);
    if (part->lacks_node_state && part->open && job->record.end == JOB_RUNNING) {
        node_state_each(node, inherit, &(JobTarget){fleet, job, now_us});
        part->lacks_node_state = false;
    }
}

static bool concerns(const JobPart *part, const Fd__Event *event, int64_t now_us) {
    const JobRecord *job = &part->job->record;
    bool running = job->end == JOB_RUNNING;
    bool is_measurement = fact_policy(event)->priority == PRIORITY_METRICS;
    if (part->open && (running || job->end == JOB_QUIET))
        return running || !is_measurement;
    if (job->end == JOB_REPLAYED || is_measurement)
        return false;
    if (running)
        return now_us - part->left_us < JOB_LINGER_US;
    return event->time_us && event->time_us <= job->ended_us + AFTER_END_US && event->time_us >= job->started_us;
}

static void give(Fleet *fleet, JobPart *part, StoredEvent stored, int64_t now_us) {
    if (job_part_admit(part, stored.event, now_us))
        jobs_add_event(fleet, part->job, stored, now_us);
    else
        jobs_refuse_event(fleet, part, now_us);
}

static void add_node_event(Fleet *fleet, FleetNode *node, const Fd__Event *event, int64_t now_us) {
    StoredEvent stored = fleet_number(fleet, event);
    // Such as a line of a console that several ranks share.
    if (*event->job) {
        JobPart *part = job_part_of(naming_job_on(fleet, node, event->job, now_us), node);
        losses_check_beginning(fleet, part, event, now_us);
        give(fleet, part, stored, now_us);
        return;
    }
    // An older agent sends such a line of a job without an id as if it were the node's.
    bool is_console = g_str_equal(event->source, SOURCE_CONSOLE) && event->fact_case != FD__EVENT__FACT_GAP;
    bool is_restated = !is_console && node_state_is_restated(node, event);
    if (!is_console) {
        service_note_serial(fleet, node, event, now_us);
        node_state_note(fleet->store, node, stored, now_us);
    }
    // The jobs here have a restated setting already: they inherited it, or were given it when it changed.
    EACH (JobPart, part, is_restated ? NULL : node->parts)
        if (concerns(part, event, now_us) && !(is_console && part->job->record.id_kind == JOB_ID_GIVEN))
            give(fleet, part, stored, now_us);
}

void route_event(Fleet *fleet, FleetNode *node, const Fd__Event *event, int64_t now_us) {
    // Only the aggregator says that a job stalls.
    if (event->fact_case == FD__EVENT__FACT_STALL)
        return;
    if (event->fact_case == FD__EVENT__FACT_NODE_CHECK) {
        node_check_take(fleet, node, event);
        return;
    }
    Fd__Event ours = stamped(event, node, node->record.clock_offset_us);
    bool is_presumed = ours.fact_case == FD__EVENT__FACT_EXIT && ours.exit->presumed;
    if (is_presumed && !losses_accept_presumed_exit(fleet, node, &ours, now_us))
        return;
    if (*ours.process)
        add_process_event(fleet, node, &ours, now_us);
    else
        add_node_event(fleet, node, &ours, now_us);
    store_note_port(fleet->store, node->record.key, &ours);
}

void route_replayed(Fleet *fleet, FleetNode *node, const char *job_id, const Fd__Event *event, int64_t now_us) {
    FleetJob *job = naming_given_job(fleet, job_id, now_us);
    JobPart *part = job_part_of(job, node);
    Fd__Event ours = stamped(event, node, 0);
    ours.job = job->record.id;
    job->event_us = now_us;
    job->replayed = job->replayed || !job->watched;
    if (!job_part_admit(part, &ours, now_us)) {
        jobs_refuse_event(fleet, part, now_us);
        return;
    }
    if (*ours.process)
        job_part_track(part, &ours, now_us);
    jobs_add_event(fleet, job, fleet_number(fleet, &ours), now_us);
}

FleetJob *route_end_replay(Fleet *fleet, FleetNode *node, const char *job_id, int64_t now_us) {
    // Even a node with nothing to say has been heard.
    Fd__NodeState state = FD__NODE_STATE__INIT;
    Fd__Event event = FD__EVENT__INIT;
    event.fact_case = FD__EVENT__FACT_NODE_STATE;
    event.node_state = &state;
    route_replayed(fleet, node, job_id, &event, now_us);
    FleetJob *job = naming_given_job(fleet, job_id, now_us);
    // Collected logs may add to a job that agents watch, but cannot end it.
    if (job->replayed)
        jobs_end(fleet, job, JOB_REPLAYED, now_us);
    return job;
}
