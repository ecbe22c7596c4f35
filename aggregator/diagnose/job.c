// Picks the attempt to report on, and runs the stages over it.
#include "aggregator/diagnose/job.h"

#include "aggregator/diagnose/bygones.h"
#include "aggregator/diagnose/conclude.h"
#include "aggregator/diagnose/history/attempts.h"
#include "aggregator/diagnose/rules/rules.h"
#include "aggregator/diagnose/slow/slow.h"
#include "common/text.h"

// By then the nodes have told all they know of an attempt, and no alert is raised for it any more.
#define BYGONE_AFTER_US (US_PER_S * 20 * 60)
#define RESTART_SPREAD_US (US_PER_S * 60)

enum { MOST_OTHER_JOBS_NOTED = 8 };

struct Job {
    char *id;
    History *history;
    SlowState *slow;
    Bygones *bygones;
};

Job *job_new(const char *id) {
    Job *job = g_new(Job, 1);
    *job = (Job){g_strdup(id), history_new(), slow_state_new(), bygones_new()};
    return job;
}

void job_free(Job *job) {
    if (!job)
        return;
    g_free(job->id);
    history_free(job->history);
    slow_state_free(job->slow);
    bygones_free(job->bygones);
    g_free(job);
}

bool job_add(Job *job, const Fd__Event *event) {
    slow_state_add(job->slow, event);
    return history_add(job->history, event);
}

static const char *container_ip_of(const Node *node) {
    const char *address = NULL;
    EACH (const Fd__Event, event, node->ledger.events)
        if (event->fact_case == FD__EVENT__FACT_SETTING && g_str_equal(event->setting->name, "container_ip"))
            address = event->setting->value;
    return address;
}

// Node -> the name of its instance. An instance that was restarted elsewhere has a new name; the latest holds.
static GHashTable *instances_by_node(const History *history) {
    g_autoptr(GHashTable) by_address = g_hash_table_new(NULL, NULL);
    EACH (const Node, node, history->is_inference ? history->nodes : NULL) {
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
    EACH (Node, node, history->nodes) {
        const Fd__Event *event = g_hash_table_lookup(by_address, container_ip_of(node));
        if (event)
            g_hash_table_insert(instances, node, event->instance->name);
    }
    return instances;
}

GPtrArray *job_instances(Job *job) {
    GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
    if (!job->history->is_inference)
        return names;
    history_settle(job->history);
    g_autoptr(GHashTable) instances = instances_by_node(job->history), seen = g_hash_table_new(NULL, NULL);
    EACH (const Node, node, job->history->nodes) {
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
} Run;

static int64_t start_of(const GPtrArray *lives) {
    int64_t start_us = 0;
    EACH (const Life, life, lives)
        start_us = earliest(start_us, node_time(life->process->node, life->begin_us));
    return start_us;
}

// Those that ran a process of the attempt, and those that ran none at all, whose other logs may still tell.
static GPtrArray *nodes_of(const Run *run, const GPtrArray *lives) {
    g_autoptr(GHashTable) used = g_hash_table_new(NULL, NULL);
    EACH (const Life, life, lives)
        g_hash_table_add(used, life->process->node);
    GPtrArray *nodes = g_ptr_array_new();
    EACH (Node, node, run->nodes)
        if (g_hash_table_contains(used, node) || !g_hash_table_size(node->processes))
            g_ptr_array_add(nodes, node);
    return nodes;
}

static void add_slow_findings(const Run *run, Scene *scene) {
    SlowScope scope = {.start_us = scene->start_us,
                       .end_us = scene->until_us,
                       .now_us = scene->running ? run->options->now_us : 0,
                       .nodes = scene->report->nodes->len,
                       .uses = scene_uses,
                       .user = scene};
    scene->report->slow = slow_diagnose(run->job->slow, &scope, run->options->slow);
}

// Node -> the first of the lives to begin on it.
static GHashTable *first_lives(const GPtrArray *lives) {
    GHashTable *firsts = g_hash_table_new(NULL, NULL);
    EACH (Life, life, lives) {
        const Life *first = g_hash_table_lookup(firsts, life->process->node);
        if (life->begin_us && (!first || life->begin_us < first->begin_us))
            g_hash_table_insert(firsts, life->process->node, life);
    }
    return firsts;
}

// Each node's launcher restarts its ranks in its own time. Only an agent sees the moment itself.
static int64_t start_on(GHashTable *firsts, const Node *node, int64_t job_start_us) {
    const Life *first = g_hash_table_lookup(firsts, node);
    return first && first->start ? node_time(node, first->begin_us) : job_start_us;
}

static void bound_consoles(const Run *run, unsigned index, Scene *scene) {
    const GPtrArray *own = index ? run->attempts->pdata[index] : NULL;
    const GPtrArray *next = index + 1 < run->attempts->len ? run->attempts->pdata[index + 1] : NULL;
    g_autoptr(GHashTable) own_firsts = first_lives(own), next_firsts = first_lives(next);
    int64_t from_us = start_of(own);
    EACH (Server, server, scene->servers) {
        server->from_us = start_on(own_firsts, server->node, from_us);
        server->until_us = start_on(next_firsts, server->node, scene->until_us);
        // The ranks of a node that has yet to restart still print what belongs to this attempt.
        if (next && server->has_launcher && !g_hash_table_contains(next_firsts, server->node))
            server->until_us += RESTART_SPREAD_US;
    }
}

static void name_job(Report *report, const GPtrArray *lives) {
    EACH (const Life, life, lives) {
        const Fd__ProcessStart *start = life->start ? life->start->start : NULL;
        if (start && *start->job_name && !report->job_name)
            report->job_name = report_keep(report, start->job_name);
        if (start && *start->owner && !report->owner)
            report->owner = report_keep(report, start->owner);
    }
}

static Report *diagnose_attempt(const Run *run, unsigned index, AttemptSummary *summary) {
    const GPtrArray *lives = run->attempts->pdata[index];
    bool is_last = index + 1 == run->attempts->len;
    Report *report = report_new();
    report->job = report_keep(report, run->job->id);
    g_autoptr(Scene) scene = scene_new(run->job->history, run->options, report);
    scene->running = is_last && run->options->now_us;
    scene->has_plog = lives->len > 0;
    scene->until_us = is_last ? 0 : start_of(run->attempts->pdata[index + 1]);

    g_autoptr(GPtrArray) nodes = nodes_of(run, lives);
    scene_place_ranks(scene, lives, nodes);
    scene_join_comms(scene);
    scene_number_ranks(scene);
    bound_consoles(run, index, scene);
    scene_gather_evidence(scene);
    scene_gather_faults(scene);
    scene_gather_exceptions(scene);
    scene_find_teardown(scene);
    scene_gather_contacts(scene);
    waitgraph_build(scene);
    rules_apply(scene);
    conclude_root_cluster(scene);
    conclude_harmless_exceptions(scene);
    report->faults = fault_events_rank(run->options->catalog, scene->hits, report);
    conclude_verdict(scene);
    conclude_context(scene);
    if (run->options->slow)
        add_slow_findings(run, scene);

    name_job(report, lives);
    report->instance = report_keep(report, run->options->instance);
    report->provisional = scene->running;
    report->attempt = (int)index + 1;
    *summary = (AttemptSummary){report->attempt, .ranks = scene->rank_count, .start_us = scene->start_us,
                                .end_us = scene->end_us};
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

// A final report takes nothing from memory, so that it depends on the events alone.
static void add_other_attempt(const Run *run, unsigned index, Report *report) {
    const GPtrArray *lives = run->attempts->pdata[index];
    int64_t until_us = index + 1 < run->attempts->len ? start_of(run->attempts->pdata[index + 1]) : 0;
    bool is_bygone =
        run->job->id && !run->options->instance && until_us && run->options->now_us > until_us + BYGONE_AFTER_US;
    const AttemptSummary *known = is_bygone ? bygones_recall(run->job->bygones, (int)index + 1, lives, until_us) : NULL;
    if (known) {
        report_add_attempt(report, known);
        return;
    }
    AttemptSummary summary;
    g_autoptr(Report) other = diagnose_attempt(run, index, &summary);
    add_attempt(report, summary, other);
    if (is_bygone)
        bygones_remember(run->job->bygones, &g_array_index(report->attempts, AttemptSummary, index), lives, until_us);
}

static Report *diagnose_run(Run *run, GPtrArray *lives) {
    estimate_clocks(run->job->history, lives);
    g_autoptr(GPtrArray) attempts = run->attempts = split_attempts(lives);
    if (!attempts->len)
        g_ptr_array_add(attempts, g_ptr_array_new());
    if (run->options->attempt < 0 || run->options->attempt > (int)attempts->len)
        return NULL;
    unsigned wanted = (run->options->attempt ? (unsigned)run->options->attempt : attempts->len) - 1;
    AttemptSummary own;
    Report *report = diagnose_attempt(run, wanted, &own);
    for (unsigned i = 0; i < attempts->len; i++) {
        if (i == wanted)
            add_attempt(report, own, report);
        else
            add_other_attempt(run, i, report);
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

Report *job_diagnose(Job *job, const DiagnoseOptions *options) {
    History *history = job->history;
    history_settle(history);
    g_autoptr(GHashTable) instances = options->instance ? instances_by_node(history) : NULL;
    g_autoptr(GPtrArray) nodes = g_ptr_array_new(), lives = g_ptr_array_new();
    EACH (Node, node, history->nodes) {
        node->skew_us = 0;
        if (!instances || g_strcmp0(g_hash_table_lookup(instances, node), options->instance) == 0)
            g_ptr_array_add(nodes, node);
    }
    EACH (const Process, process, history->processes)
        if (!instances || g_strcmp0(g_hash_table_lookup(instances, process->node), options->instance) == 0)
            g_ptr_array_extend(lives, process->lives, NULL, NULL);

    Run run = {job, options, nodes, NULL};
    if (job->id || history->is_inference || !lives->len)
        return diagnose_run(&run, lives);
    g_autoptr(GPtrArray) jobs = split_jobs(lives);
    g_autoptr(GPtrArray) reports = g_ptr_array_new_with_free_func((GDestroyNotify)report_free);
    EACH (GPtrArray, job_lives, jobs) {
        Report *report = diagnose_run(&run, job_lives);
        if (report)
            g_ptr_array_add(reports, report);
    }
    return pick_report(reports);
}
