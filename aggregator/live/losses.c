#include "aggregator/live/losses.h"

#include "aggregator/live/job_part.h"
#include "aggregator/live/jobs.h"
#include "aggregator/store/spools.h"
#include "common/each.h"
#include "common/log.h"
#include "common/source.h"

#define SKIPPED_REASON N_("the aggregator lost events of this node, whose agent is too old to repeat them")
#define NO_START_REASON N_("earlier events were lost with the aggregator's damaged database")
#define NEW_SPOOL_REASON N_("the agent lost its spool, with any events that it had not sent")
#define LOST_NODE_REASON N_("the agent lost its spool, and the ranks that the job lacks may have run here")
#define PRESUMED_EXIT_REASON N_("a rank ended unseen; when and how is unknown, and its last lines were not read")

// An agent with a new spool has announced its running ranks by then.
#define ANNOUNCED_AFTER_US (3 * US_PER_S)

static Fd__Event event_at(int64_t time_us) {
    Fd__Event event = FD__EVENT__INIT;
    event.time_us = event.wall_us = time_us;
    return event;
}

static bool has_live_process(const JobPart *part) {
    EACH_VALUE (const FleetProcess, process, part->processes)
        if (process->live)
            return true;
    return false;
}

// Returns whether any job runs there.
static bool tell_running_jobs(Fleet *fleet, const FleetNode *node, Fd__Gap *gap, int64_t now_us) {
    bool any = false;
    EACH (const JobPart, part, node->parts) {
        if (!has_live_process(part))
            continue;
        jobs_add_gap(fleet, part, event_at(now_us), gap, now_us);
        any = true;
    }
    return any;
}

void losses_note_skipped_events(Fleet *fleet, FleetNode *node, int64_t now_us) {
    if (!node->lacks_starts)
        log_warning("events of %s are missing from the database, and its agent is too old to send them again",
                    node->record.name);
    node->lacks_starts = true;
    tell_running_jobs(fleet, node, EVENT_STORE_LOSS_GAP(SKIPPED_REASON), now_us);
}

void losses_note_new_spool(Fleet *fleet, FleetNode *node, int64_t now_us) {
    if (store_has_spool_of(fleet->store, node->record.name))
        fleet->spool_lost_us = node->spool_lost_us = now_us;
    if (tell_running_jobs(fleet, node, EVENT_GAP(NEW_SPOOL_REASON), now_us))
        log_warning("the agent of %s has lost its spool while jobs ran there", node->record.name);
}

// The gap has no time, since no later step of the job makes up for ranks that are unknown.
void losses_check_beginning(Fleet *fleet, JobPart *part, const Fd__Event *event, int64_t now_us) {
    if (part->node->lacks_starts && !part->has_begun && !g_hash_table_size(part->processes) &&
        event->fact_case != FD__EVENT__FACT_START)
        jobs_add_gap(fleet, part, event_at(0), EVENT_STORE_LOSS_GAP(NO_START_REASON), now_us);
    part->has_begun = true;
}

GPtrArray *losses_live_processes(const FleetNode *node) {
    GPtrArray *keys = g_ptr_array_new();
    EACH (const JobPart, part, node->parts)
        EACH_VALUE (const FleetProcess, process, part->processes)
            if (process->live)
                g_ptr_array_add(keys, process->key);
    return keys;
}

// Two machines may have one name by mistake, and then neither finds the other's processes.
static bool is_on_another_machine(const FleetProcess *process, const Fd__Event *exit) {
    return process->boot && process->boot != exit->exit->boot &&
           process->latest_us > exit->time_us - exit->exit->uptime_s * US_PER_S;
}

bool losses_accept_presumed_exit(Fleet *fleet, const FleetNode *node, const Fd__Event *exit, int64_t now_us) {
    EACH (const JobPart, part, node->parts) {
        const FleetProcess *process = g_hash_table_lookup(part->processes, exit->process);
        if (!process || !process->live || is_on_another_machine(process, exit))
            continue;
        Fd__Event event = *exit;
        event.source = EVENT_STRING(SOURCE_PLOG);
        jobs_add_gap(fleet, part, event, EVENT_GAP(PRESUMED_EXIT_REASON), now_us);
        return true;
    }
    return false;
}

static void repair_job(Fleet *fleet, FleetJob *job, int64_t now_us) {
    log_error("some stored events of job %s are damaged; its agents are asked to send them again", job->record.id);
    job->is_damaged = false;
    store_write_off_damage(fleet->store, job->record.key);
    job->verdict.has_stale_engine = true; // it holds the gaps that stood in for the damage
    EACH_VALUE (const JobPart, part, job->parts) {
        jobs_add_gap(fleet, part, event_at(0), DAMAGED_BLOCK_GAP(now_us), now_us);
        if (!job->replayed)
            store_rewind_spools(fleet->store, part->node->record.name);
    }
}

static void repair_node(Fleet *fleet, FleetNode *node) {
    log_error("the stored state of %s is damaged; its agent is asked to send it again", node->record.name);
    node->is_damaged = false;
    store_write_off_damage(fleet->store, node->record.key);
    store_rewind_spools(fleet->store, node->record.name);
}

static bool lacks_ranks(const FleetJob *job) {
    int64_t ranks = 0;
    EACH_VALUE (const JobPart, part, job->parts)
        EACH_VALUE (const FleetProcess, process, part->processes)
            ranks += fleet_process_is_rank(process);
    return job->watched && ranks < job->world_size;
}

// A spool may have been lost with all that there was of a job on that node. The job's other nodes may be heard later.
static void tell_jobs_that_lack_ranks(Fleet *fleet, int64_t now_us) {
    EACH_VALUE (FleetJob, job, fleet->jobs) {
        if (job->has_lost_node || !lacks_ranks(job))
            continue;
        EACH (FleetNode, node, fleet->nodes) {
            int64_t age_us = now_us - node->spool_lost_us;
            bool has_announced = age_us >= ANNOUNCED_AFTER_US || job->record.end != JOB_RUNNING;
            if (age_us >= JOB_LINGER_US || !has_announced || node->spool_lost_us < job->last_start_us ||
                g_hash_table_contains(job->parts, node))
                continue;
            jobs_add_gap(fleet, job_part_of(job, node), event_at(0), EVENT_GAP(LOST_NODE_REASON), now_us);
            job->has_lost_node = true;
            break;
        }
    }
}

void losses_tick(Fleet *fleet, int64_t now_us) {
    if (now_us - fleet->spool_lost_us < JOB_LINGER_US)
        tell_jobs_that_lack_ranks(fleet, now_us);
    // The stored report of an ended job was made before the damage, and stands until there is news.
    EACH_VALUE (FleetJob, job, fleet->jobs)
        if (job->is_damaged && (job->record.end == JOB_RUNNING || job->record.stale))
            repair_job(fleet, job, now_us);
    EACH (FleetNode, node, fleet->nodes)
        if (node->is_damaged)
            repair_node(fleet, node);
}
