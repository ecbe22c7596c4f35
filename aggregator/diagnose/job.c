// Keeps a job's attempts up to date as its events arrive, and evicts those that are long over.
#include "aggregator/diagnose/job.h"

#include <string.h>

#include "aggregator/diagnose/afresh.h"
#include "aggregator/diagnose/events/clocks.h"
#include "aggregator/diagnose/events/split.h"
#include "aggregator/diagnose/slow/slow.h"
#include "common/each.h"
#include "common/text.h"

struct Job {
    char *id;
    JobEvents *events;
    SlowState *slow;
    Pace *pace;
    StackState *stacks;
    AttemptList attempts;
    Catalog *catalog; // that they were diagnosed with
    PastClocks *past_clocks;
    int64_t evicted_until_us; // the first attempt that is still in memory began
    int64_t keep_until_us;    // no attempt is evicted before this
    GPtrArray *evicted;       // Report: see job_take_evicted; may be NULL
    JobCounters counters;
};

static AttemptSource source_of(Job *job) {
    return (AttemptSource){job->id, job->events, job->slow, job->pace, job->stacks, &job->counters};
}

Job *job_new(const char *id) {
    Job *job = g_new(Job, 1);
    *job = (Job){g_strdup(id),
                 job_events_new(),
                 slow_state_new(),
                 pace_new(),
                 stack_state_new(),
                 attempt_list_new(),
                 .past_clocks = past_clocks_new()};
    return job;
}

void job_free(Job *job) {
    if (!job)
        return;
    attempt_list_clear(&job->attempts);
    past_clocks_free(job->past_clocks);
    job_events_free(job->events);
    slow_state_free(job->slow);
    pace_free(job->pace);
    stack_state_free(job->stacks);
    g_clear_pointer(&job->evicted, g_ptr_array_unref);
    catalog_unref(job->catalog);
    g_free(job->id);
    g_free(job);
}

void job_clear(Job *job) {
    JobEvents *events = job_events_new();
    g_hash_table_unref(events->late_digests);
    events->late_digests = g_hash_table_ref(job->events->late_digests);
    attempt_list_clear(&job->attempts);
    past_clocks_free(job->past_clocks);
    job_events_free(job->events);
    job->attempts = attempt_list_new();
    job->past_clocks = past_clocks_new();
    job->events = events;
    g_clear_pointer(&job->evicted, g_ptr_array_unref);
}

bool job_add(Job *job, const Fd__Event *event) {
    slow_state_add(job->slow, event);
    pace_add(job->pace, event);
    stack_state_add(job->stacks, event);
    return job_events_add(job->events, event);
}

JobCounters job_counters(const Job *job) {
    JobCounters counters = job->counters;
    counters.events = g_hash_table_size(job->events->by_digest);
    return counters;
}

GPtrArray *job_instances(Job *job) {
    GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
    if (!job->events->is_inference)
        return names;
    job_events_settle(job->events);
    g_autoptr(GHashTable) instances = job_events_instances(job->events), seen = g_hash_table_new(NULL, NULL);
    EACH (const JobNode, node, job->events->nodes) {
        char *name = g_hash_table_lookup(instances, node);
        if (name && g_hash_table_add(seen, name))
            g_ptr_array_add(names, g_strdup(name));
    }
    text_sort_natural(names);
    return names;
}

bool job_has_ranks_outside_instances(Job *job) {
    job_events_settle(job->events);
    g_autoptr(GHashTable) instances = job_events_instances(job->events);
    EACH (const JobProcess, process, job->events->processes)
        if (!g_hash_table_contains(instances, process->node))
            return true;
    return false;
}

static GPtrArray *runs_in_memory(const JobEvents *events) {
    GPtrArray *runs = g_ptr_array_new();
    EACH (const JobProcess, process, events->processes)
        EACH (ProcessRun, run, process->runs)
            if (!run->use.is_evicted)
                g_ptr_array_add(runs, run);
    return runs;
}

// Whether anything has arrived that bears on a replaced attempt. Marks its runs as unchanged.
static bool take_changes(const JobEvents *events, const AttemptScope *scope) {
    bool has_changed =
        events->shared_changed_us != UNCHANGED && attempt_scope_reaches(scope, events->shared_changed_us);
    EACH_IN_ARRAY (const NodeScope, part, scope->nodes) {
        int64_t changed_us = part->node->filed.changed_us;
        has_changed |= changed_us != UNCHANGED && attempt_scope_reaches(scope, node_time(part->node, changed_us));
    }
    EACH (ProcessRun, run, scope->runs) {
        has_changed |= run->use.has_changed;
        run->use.has_changed = false;
    }
    return has_changed;
}

// Brings the job's own list of attempts up to date with its events, and diagnoses nothing.
static void catch_up(Job *job) {
    JobEvents *events = job->events;
    AttemptList *list = &job->attempts;
    job_events_settle(events);
    if (events->topology_changed) {
        g_autoptr(GPtrArray) runs = runs_in_memory(events);
        events->has_late_event |= !clocks_estimate(job->past_clocks, events, runs);
        attempt_list_regroup(list, runs, events->nodes, false);
        events->has_late_event |=
            list->evicted &&
            attempt_start_us(attempt_list_at(list, list->evicted)->scope->runs) != job->evicted_until_us;
        events->topology_changed = false;
    }
    for (unsigned i = list->evicted; i + 1 < list->records->len; i++)
        attempt_list_at(list, i)->is_diagnosed &= !take_changes(events, attempt_list_at(list, i)->scope);
    EACH (JobNode, node, events->nodes) {
        // A node without processes takes part in every attempt, even in those evicted before it was heard.
        events->has_late_event |= !node->has_run_process && node->filed.changed_us < events->eviction_horizon_us;
        node->filed.changed_us = UNCHANGED;
    }
    events->shared_changed_us = UNCHANGED;
}

// Whether the attempts from `first` on would still be told apart as they are, without the runs of those before.
static bool stand_alone(const AttemptList *list, unsigned first) {
    g_autoptr(GPtrArray) runs = g_ptr_array_new();
    for (unsigned i = first; i < list->records->len; i++)
        g_ptr_array_extend(runs, attempt_list_at(list, i)->scope->runs, NULL, NULL);
    g_autoptr(GPtrArray) groups = split_attempts(runs);
    bool is_same = first + groups->len == list->records->len;
    for (unsigned i = 0; is_same && i < groups->len; i++) {
        const GPtrArray *group = groups->pdata[i], *known = attempt_list_at(list, first + i)->scope->runs;
        is_same = group->len == known->len && !memcmp(group->pdata, known->pdata, known->len * sizeof(void *));
    }
    return is_same;
}

// Some of its ranks may have logged on after the next attempt began. 0 if that is not known.
static int64_t over_since_us(const AttemptRecord *record) {
    return record->scope->until_us ? MAX(record->scope->until_us, record->summary.end_us) : 0;
}

static void evict(Job *job, AttemptRecord *record) {
    int64_t horizon_us = job->events->eviction_horizon_us =
        MAX(job->events->eviction_horizon_us, over_since_us(record) + AFTER_RESTART_US);
    EACH (ProcessRun, run, record->scope->runs)
        run->use.is_evicted = true;
    EACH_IN_ARRAY (const NodeScope, part, record->scope->nodes)
        part->node->eviction_horizon_us = horizon_us;
    job->evicted_until_us = record->scope->until_us;
    g_clear_pointer(&record->scope, attempt_scope_free);
    job->evicted = job->evicted ?: g_ptr_array_new_with_free_func((GDestroyNotify)report_unref);
    g_ptr_array_add(job->evicted, g_steal_pointer(&record->report));
}

GPtrArray *job_take_evicted(Job *job) {
    return g_steal_pointer(&job->evicted);
}

// The attempts of an inference service stay: each instance has its own, and its links lead to any process.
static void evict_old_attempts(Job *job, int64_t now_us) {
    AttemptList *list = &job->attempts;
    unsigned kept = list->evicted;
    while (over_since_us(attempt_list_at(list, kept)) &&
           now_us > over_since_us(attempt_list_at(list, kept)) + KEEP_ATTEMPT_US)
        kept++;
    if (kept == list->evicted || now_us < job->keep_until_us || job->events->is_inference)
        return;
    if (!stand_alone(list, kept)) {
        job->keep_until_us = now_us + KEEP_ATTEMPT_US;
        return;
    }
    g_autoptr(GPtrArray) runs = runs_in_memory(job->events);
    for (; list->evicted < kept; list->evicted++)
        evict(job, attempt_list_at(list, list->evicted));
    clocks_remember(job->past_clocks, job->events, runs);
    g_clear_pointer(&list->latest, attempt_free);
    job_events_shrink(job->events, job->evicted_until_us);
    slow_state_forget_ranks(job->slow, job->evicted_until_us);
    stack_state_forget(job->stacks, job->evicted_until_us);
}

static void forget_diagnoses(const AttemptList *list) {
    for (unsigned i = list->evicted; i < list->records->len; i++)
        attempt_list_at(list, i)->is_diagnosed = false;
}

// An instance, and each job in collected logs, has attempts and clocks of its own, so nothing is kept.
static Report *diagnose_part(Job *job, const Question *question) {
    JobEvents *events = job->events;
    job_events_settle(events);
    forget_diagnoses(&job->attempts);
    events->topology_changed = true;
    return diagnose_afresh(source_of(job), question);
}

static bool asks_for_part(const Job *job, const Question *question) {
    return question->instance || question->collected || !job->id;
}

Report *job_diagnose(Job *job, const Question *question) {
    if (asks_for_part(job, question))
        return diagnose_part(job, question);
    catch_up(job);
    if (question->catalog != job->catalog) {
        forget_diagnoses(&job->attempts);
        catalog_unref(job->catalog);
        job->catalog = catalog_ref(question->catalog);
    }
    Report *report = attempt_list_diagnose(source_of(job), &job->attempts, question);
    if (question->now_us && !question->attempt)
        evict_old_attempts(job, question->now_us);
    return report;
}

Report *job_ended_attempt(Job *job, int number) {
    const AttemptList *list = &job->attempts;
    Report *report = number > 0 && number < (int)list->records->len ? attempt_list_at(list, number - 1U)->report : NULL;
    return report ? report_ref(report) : NULL;
}

// One late event is seldom alone, so after one the attempts stay for a while.
bool job_needs_all_events(Job *job, const Question *question) {
    if (!job->attempts.evicted)
        return false;
    catch_up(job);
    if (job->events->has_late_event)
        job->keep_until_us = question->now_us + KEEP_ATTEMPT_US;
    return job->events->has_late_event || question->catalog != job->catalog || asks_for_part(job, question) ||
           (question->attempt > 0 && question->attempt <= (int)job->attempts.evicted);
}
