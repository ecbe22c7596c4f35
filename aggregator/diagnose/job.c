// Picks the attempt to report on, and runs the stages over it.
#include "aggregator/diagnose/job.h"

#include "aggregator/diagnose/attempt/waitgraph.h"
#include "aggregator/diagnose/events/attempts.h"
#include "aggregator/diagnose/slow/slow.h"
#include "aggregator/diagnose/verdict.h"
#include "common/each.h"
#include "common/text.h"

#define RESTART_SPREAD_US (US_PER_S * 60)

enum { MOST_OTHER_JOBS_NOTED = 8 };

struct Job {
    char *id;
    JobEvents *events;
    SlowState *slow;
    GPtrArray *ended; // Report
};

Job *job_new(const char *id) {
    Job *job = g_new(Job, 1);
    *job = (Job){g_strdup(id), job_events_new(), slow_state_new(),
                 g_ptr_array_new_with_free_func((GDestroyNotify)report_unref)};
    return job;
}

void job_free(Job *job) {
    if (!job)
        return;
    g_free(job->id);
    job_events_free(job->events);
    slow_state_free(job->slow);
    g_ptr_array_unref(job->ended);
    g_free(job);
}

bool job_add(Job *job, const Fd__Event *event) {
    slow_state_add(job->slow, event);
    return job_events_add(job->events, event);
}

static const char *container_ip_of(const Node *node) {
    const char *address = NULL;
    EACH (const Fd__Event, event, node->ledger.events)
        if (event->fact_case == FD__EVENT__FACT_SETTING && g_str_equal(event->setting->name, "container_ip"))
            address = event->setting->value;
    return address;
}

// Node -> the name of its instance. An instance that was restarted elsewhere has a new name; the latest holds.
static GHashTable *instances_by_node(const JobEvents *events) {
    g_autoptr(GHashTable) by_address = g_hash_table_new(NULL, NULL);
    EACH (const Node, node, events->is_inference ? events->nodes : NULL) {
        EACH (const Fd__Event, event, node->ledger.events) {
            for (size_t i = 0; event->fact_case == FD__EVENT__FACT_INSTANCE && i < event->instance->n_container_ips;
                 i++) {
                const Fd__Event *known = g_hash_table_lookup(by_address, event->instance->container_ips[i]);
                if (!known || event->time_us >= known->time_us)
                    g_hash_table_insert(by_address, event->instance->container_ips[i], (void *)event);
            }
        }
    }
    GHashTable *instances = g_hash_table_new(NULL, NULL);
    EACH (Node, node, events->nodes) {
        const Fd__Event *event = g_hash_table_lookup(by_address, container_ip_of(node));
        if (event)
            g_hash_table_insert(instances, node, event->instance->name);
    }
    return instances;
}

GPtrArray *job_instances(Job *job) {
    GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
    if (!job->events->is_inference)
        return names;
    job_events_settle(job->events);
    g_autoptr(GHashTable) instances = instances_by_node(job->events), seen = g_hash_table_new(NULL, NULL);
    EACH (const Node, node, job->events->nodes) {
        char *name = g_hash_table_lookup(instances, node);
        if (name && g_hash_table_add(seen, name))
            g_ptr_array_add(names, g_strdup(name));
    }
    text_sort_natural(names);
    return names;
}

// One job in the logs.
typedef struct {
    const Job *job;
    const DiagnoseOptions *options;
    const GPtrArray *nodes;
    GPtrArray *attempts;
} JobScope;

static int64_t start_of(const GPtrArray *runs) {
    int64_t start_us = 0;
    EACH (const ProcessRun, run, runs)
        start_us = earliest(start_us, node_time(run->process->node, run->begin_us));
    return start_us;
}

// Those that ran a process of the attempt, and those that ran none at all, whose other logs may still tell.
static GPtrArray *nodes_of(const JobScope *scope, const GPtrArray *runs) {
    g_autoptr(GHashTable) used = g_hash_table_new(NULL, NULL);
    EACH (const ProcessRun, run, runs)
        g_hash_table_add(used, run->process->node);
    GPtrArray *nodes = g_ptr_array_new();
    EACH (Node, node, scope->nodes)
        if (g_hash_table_contains(used, node) || !g_hash_table_size(node->processes))
            g_ptr_array_add(nodes, node);
    return nodes;
}

static void add_slow_findings(const JobScope *scope, Attempt *attempt, Report *report) {
    SlowScope slow_scope = {.start_us = attempt->start_us,
                            .end_us = attempt->until_us,
                            .now_us = attempt->running ? scope->options->now_us : 0,
                            .nodes = report->nodes->len,
                            .uses = attempt_uses,
                            .user = attempt};
    report->slow = slow_diagnose(scope->job->slow, &slow_scope, scope->options->slow);
}

// Node -> the first of the runs to begin on it.
static GHashTable *first_runs(const GPtrArray *runs) {
    GHashTable *firsts = g_hash_table_new(NULL, NULL);
    EACH (ProcessRun, run, runs) {
        const ProcessRun *first = g_hash_table_lookup(firsts, run->process->node);
        if (run->begin_us && (!first || run->begin_us < first->begin_us))
            g_hash_table_insert(firsts, run->process->node, run);
    }
    return firsts;
}

// Each node's launcher restarts its ranks in its own time. Only an agent sees the moment itself.
static int64_t start_on(GHashTable *firsts, const Node *node, int64_t job_start_us) {
    const ProcessRun *first = g_hash_table_lookup(firsts, node);
    return first && first->start ? node_time(node, first->begin_us) : job_start_us;
}

static void bound_consoles(const JobScope *scope, unsigned index, Attempt *attempt) {
    const GPtrArray *own = index ? scope->attempts->pdata[index] : NULL;
    const GPtrArray *next = index + 1 < scope->attempts->len ? scope->attempts->pdata[index + 1] : NULL;
    g_autoptr(GHashTable) own_firsts = first_runs(own), next_firsts = first_runs(next);
    int64_t from_us = start_of(own);
    EACH (Server, server, attempt->servers) {
        server->from_us = start_on(own_firsts, server->node, from_us);
        server->until_us = start_on(next_firsts, server->node, attempt->until_us);
        // The ranks of a node that has yet to restart still print what belongs to this attempt.
        if (next && server->has_launcher && !g_hash_table_contains(next_firsts, server->node))
            server->until_us += RESTART_SPREAD_US;
    }
}

static void name_job(Report *report, const GPtrArray *runs) {
    EACH (const ProcessRun, run, runs) {
        const Fd__ProcessStart *start = run->start ? run->start->start : NULL;
        if (start && *start->job_name && !report->job_name)
            report->job_name = report_keep(report, start->job_name);
        if (start && *start->owner && !report->owner)
            report->owner = report_keep(report, start->owner);
    }
}

static Report *diagnose_attempt(const JobScope *scope, unsigned index, AttemptSummary *summary) {
    const GPtrArray *runs = scope->attempts->pdata[index];
    bool is_last = index + 1 == scope->attempts->len;
    g_autoptr(Attempt) attempt = attempt_new(scope->job->events, scope->options->catalog, scope->options->now_us);
    attempt->is_watched = !scope->options->collected;
    attempt->running = is_last && scope->options->now_us;
    attempt->has_plog = runs->len > 0;
    attempt->until_us = is_last ? 0 : start_of(scope->attempts->pdata[index + 1]);

    g_autoptr(GPtrArray) nodes = nodes_of(scope, runs);
    attempt_place_ranks(attempt, runs, nodes);
    attempt_join_comms(attempt);
    attempt_number_ranks(attempt);
    bound_consoles(scope, index, attempt);
    attempt_gather_evidence(attempt);
    attempt_gather_faults(attempt);
    attempt_gather_exceptions(attempt);
    attempt_find_teardown(attempt);
    attempt_gather_path_failures(attempt);
    waitgraph_build(attempt);
    attempt_resolve_remaining_peers(attempt);
    Report *report = verdict_of_attempt(attempt);
    report->job = report_keep(report, scope->job->id);
    if (scope->options->slow)
        add_slow_findings(scope, attempt, report);

    name_job(report, runs);
    report->instance = report_keep(report, scope->options->instance);
    report->attempt = (int)index + 1;
    *summary = (AttemptSummary){report->attempt, .ranks = attempt->rank_count, .start_us = attempt->start_us,
                                .end_us = attempt->end_us};
    return report;
}

static void add_attempt(Report *report, AttemptSummary summary, const Report *of) {
    g_autoptr(GPtrArray) devices = summary.devices = g_ptr_array_new();
    summary.state = of->state;
    summary.summary = of->summary;
    EACH (const Finding, finding, of->findings)
        EACH_IN_ARRAY (const Place, place, finding->places)
            g_ptr_array_add(devices, (void *)place->name);
    report_add_attempt(report, &summary);
}

static void add_other_attempt(const JobScope *scope, unsigned index, Report *report) {
    AttemptSummary summary;
    g_autoptr(Report) other = diagnose_attempt(scope, index, &summary);
    add_attempt(report, summary, other);
    if (!scope->options->collected && !scope->options->instance && index == scope->job->ended->len &&
        index + 1 < scope->attempts->len)
        g_ptr_array_add(scope->job->ended, g_steal_pointer(&other));
}

static Report *diagnose_scope(JobScope *scope, GPtrArray *runs) {
    estimate_clocks(scope->job->events, runs);
    g_autoptr(GPtrArray) attempts = scope->attempts = split_attempts(runs);
    if (!attempts->len)
        g_ptr_array_add(attempts, g_ptr_array_new());
    if (scope->options->attempt < 0 || scope->options->attempt > (int)attempts->len)
        return NULL;
    unsigned wanted = (scope->options->attempt ? (unsigned)scope->options->attempt : attempts->len) - 1;
    AttemptSummary own;
    Report *report = diagnose_attempt(scope, wanted, &own);
    for (unsigned i = 0; i < attempts->len; i++) {
        if (i == wanted)
            add_attempt(report, own, report);
        else
            add_other_attempt(scope, i, report);
    }
    return report;
}

// Of several jobs in one folder, the user is asking about the one that failed, and of those the latest.
static Report *pick_report(GPtrArray *reports) {
    unsigned best = 0;
    for (unsigned i = 1; i < reports->len; i++) {
        const Report *report = reports->pdata[i], *leader = reports->pdata[best];
        if (MIN(report->state, VERDICT_SUSPECTED) >= MIN(leader->state, VERDICT_SUSPECTED))
            best = i;
    }
    Report *report = reports->len ? g_ptr_array_steal_index(reports, best) : NULL;
    for (unsigned i = 0; i < MIN(reports->len, MOST_OTHER_JOBS_NOTED); i++) {
        const Report *other = reports->pdata[i];
        g_ptr_array_add(report->notes,
                        (void *)report_printf(report, "The logs also hold another job, of %u ranks (%s): %s",
                                              other->ranks, verdict_state_name(other->state), other->summary));
    }
    return report;
}

Report *job_ended_attempt(Job *job, int number) {
    return number > 0 && number <= (int)job->ended->len ? report_ref(job->ended->pdata[number - 1]) : NULL;
}

bool job_needs_all_events(G_GNUC_UNUSED Job *job, G_GNUC_UNUSED const DiagnoseOptions *options) {
    return false;
}

void job_clear(Job *job) {
    job_events_free(job->events);
    job->events = job_events_new();
}

Report *job_diagnose(Job *job, const DiagnoseOptions *asked) {
    DiagnoseOptions whole = *asked, *options = &whole;
    options->collected |= !job->id;
    if (!options->instance)
        g_ptr_array_set_size(job->ended, 0);
    JobEvents *events = job->events;
    job_events_settle(events);
    g_autoptr(GHashTable) instances = options->instance ? instances_by_node(events) : NULL;
    g_autoptr(GPtrArray) nodes = g_ptr_array_new(), runs = g_ptr_array_new();
    EACH (Node, node, events->nodes) {
        node->skew_us = 0;
        if (!instances || g_strcmp0(g_hash_table_lookup(instances, node), options->instance) == 0)
            g_ptr_array_add(nodes, node);
    }
    EACH (const Process, process, events->processes)
        if (!instances || g_strcmp0(g_hash_table_lookup(instances, process->node), options->instance) == 0)
            g_ptr_array_extend(runs, process->runs, NULL, NULL);

    JobScope scope = {job, options, nodes, NULL};
    if (!options->collected || events->is_inference || !runs->len)
        return diagnose_scope(&scope, runs);
    g_autoptr(GPtrArray) jobs = split_jobs(runs);
    g_autoptr(GPtrArray) reports = g_ptr_array_new_with_free_func((GDestroyNotify)report_unref);
    EACH (GPtrArray, job_runs, jobs) {
        Report *report = diagnose_scope(&scope, job_runs);
        if (report)
            g_ptr_array_add(reports, report);
    }
    return pick_report(reports);
}
