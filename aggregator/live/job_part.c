#include "aggregator/live/job_part.h"

#include "common/limits.h"

static void process_free(FleetProcess *process) {
    fact_cap_clear(&process->cap);
    g_free(process->key);
    g_free(process);
}

JobPart *job_part_of(FleetJob *job, FleetNode *node) {
    JobPart *part = g_hash_table_lookup(job->parts, node);
    if (part)
        return part;
    part = g_new(JobPart, 1);
    *part = (JobPart){
        .job = job,
        .node = node,
        .processes = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)process_free),
    };
    g_hash_table_insert(job->parts, node, part);
    g_ptr_array_add(node->parts, part);
    return part;
}

void job_part_free(JobPart *part) {
    g_ptr_array_remove(part->node->parts, part);
    g_hash_table_unref(part->processes);
    fact_cap_clear(&part->cap);
    g_free(part);
}

static void open_process(JobPart *part, FleetProcess *process, int64_t now_us) {
    process->gone = false;
    part->open++;
    part->job->open++;
    verdict_outdate(&part->node->verdict, now_us);
}

void job_part_close_process(JobPart *part, FleetProcess *process, int64_t now_us) {
    if (process->gone)
        return;
    part->job->open--;
    part->job->live -= process->live;
    part->job->exit_us = now_us;
    process->gone = true;
    process->gone_us = now_us;
    process->live = false;
    if (--part->open == 0)
        part->left_us = now_us;
    verdict_outdate(&part->node->verdict, now_us);
}

// A late line of a forgotten process makes it anew, with no exit to come.
static bool is_forgotten_already(const JobPart *part, const FleetProcess *process) {
    return !process->live && process->latest_us && process->latest_us <= part->forgotten_until_us;
}

void job_part_forget_exited(JobPart *part, int64_t before_us, int64_t now_us) {
    GHashTableIter all;
    g_hash_table_iter_init(&all, part->processes);
    for (FleetProcess *process; g_hash_table_iter_next(&all, NULL, (void **)&process);) {
        if (process->exit_us ? !process->gone || process->gone_us >= before_us : !is_forgotten_already(part, process))
            continue;
        job_part_close_process(part, process, now_us);
        part->forgotten_until_us = MAX(part->forgotten_until_us, process->exit_us);
        part->job->processes--;
        g_hash_table_iter_remove(&all);
    }
}

static FleetProcess *process_of(JobPart *part, const char *key, int64_t now_us) {
    FleetProcess *process = g_hash_table_lookup(part->processes, key);
    if (process)
        return process;
    process = g_new(FleetProcess, 1);
    *process = (FleetProcess){.key = g_strdup(key), .device = -1};
    g_hash_table_insert(part->processes, process->key, process);
    part->job->processes++;
    open_process(part, process, now_us);
    return process;
}

bool job_part_admit(JobPart *part, const Fd__Event *event, int64_t now_us) {
    if (*event->process && part->job->open >= LIMIT_JOB_RANKS &&
        !g_hash_table_contains(part->processes, event->process))
        return false;
    bool is_of_process = fact_owner(event) == FACT_OF_PROCESS;
    return fact_cap_admit_any(is_of_process ? &process_of(part, event->process, now_us)->cap : &part->cap, event);
}

static bool start_process(JobPart *part, FleetProcess *process, int64_t start_us, int64_t now_us) {
    if (process->gone && process->exit_us && start_us > process->exit_us)
        open_process(part, process, now_us);
    if (process->gone || process->live)
        return false;
    process->live = part->job->watched = true;
    part->job->live++;
    return true;
}

bool job_part_track(JobPart *part, const Fd__Event *event, int64_t now_us) {
    FleetProcess *process = process_of(part, event->process, now_us);
    bool is_first_start = event->fact_case == FD__EVENT__FACT_START && !process->live && !process->gone;
    if (is_first_start && part->job->record.run && *event->start->launch)
        round_add(&part->job->round, event);
    part->job->event_us = now_us;
    process->latest_us = MAX(process->latest_us, event->time_us);
    if (event->device >= 0 && process->device < 0) {
        process->device = event->device;
        verdict_outdate(&part->node->verdict, now_us);
    }
    if (is_first_start) {
        process->boot = event->start->boot;
        part->job->world_size = start_world_size(event) ?: part->job->world_size;
        part->job->last_start_us = MAX(part->job->last_start_us, event->time_us);
    }
    process->is_rank |= event->fact_case == FD__EVENT__FACT_START && event->start->world_rank >= 0;
    if (event->fact_case == FD__EVENT__FACT_EXIT) {
        if (fleet_process_is_rank(process))
            job_progress_interrupt(part->job->progress, event->time_us);
        process->exit_us = event->time_us;
        part->job->last_exit_us = MAX(part->job->last_exit_us, event->time_us);
        job_part_close_process(part, process, now_us);
    }
    return event->fact_case == FD__EVENT__FACT_START && start_process(part, process, event->time_us, now_us);
}
