// /healthz and /metrics. The number of series is bounded: only so many jobs and devices get labels.
#include "aggregator/serve/api.h"
#include "aggregator/serve/fleet_metrics.h"
#include "aggregator/serve/metrics.h"
#include "aggregator/store/alerts.h"
#include "aggregator/store/reports.h"
#include "common/each.h"
#include "common/order.h"

static void write_totals(GString *text, const Api *api) {
    const IngestCounters *counters = &api->ingest;
    const Live *live = api->live;
    const struct {
        const char *name, *help;
        double value;
    } metrics[] = {
        {"batches_total", "Batches received, heartbeats included.", (double)counters->batches},
        {"batches_refused_total", "Batches that were not stored.", (double)counters->refused_batches},
        {"events_total", "New events received.", (double)counters->events},
        {"events_duplicate_total", "Events received again, and dropped.", (double)counters->duplicate_events},
        {"events_damaged_total", "Events that could not be decoded.", (double)counters->bad_events},
        {"event_losses_total", "Times that acknowledged events of a node were found missing.",
         (double)counters->losses},
        {"verdicts_total", "Verdicts computed.", (double)live->verdicts.made},
        {"verdict_cpu_seconds_total", "Processor time spent on verdicts.", (double)live->verdicts.cpu_us / US_PER_S},
        {"store_failures_total", "Transactions that failed.", (double)transactions_failures(live->transactions)},
        {"store_writable", "Whether the database can be written.", !transactions_trouble(live->transactions)},
        {"store_bytes", "Bytes in use in the database.", (double)store_size(api_store(api))},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(metrics); i++)
        metric_write(text, metrics[i].name, metrics[i].help, metrics[i].value);
}

static void write_refusals_of_port(GString *text, const char *port, const QuotaRefusals *refusals) {
    const uint64_t counts[] = {refusals->connections, refusals->requests};
    for (size_t i = 0; i < G_N_ELEMENTS(counts); i++)
        g_string_append_printf(text, "faultd_limit_refusals_total{port=\"%s\",limit=\"%s\"} %" G_GUINT64_FORMAT "\n",
                               port, i ? "requests" : "connections", counts[i]);
}

static void write_refusals(GString *text, const Api *api) {
    metric_describe(text, "limit_refusals_total", "Connections and requests that were past a client's limit.");
    write_refusals_of_port(text, "api", &api->refusals);
    write_refusals_of_port(text, "agents", &api->ingest.refusals);
}

static void write_token_reviews(GString *text, const IngestCounters *counters) {
    static const char *const outcomes[POD_TOKEN_OUTCOMES] = {"proven", "rejected", "failed"};
    metric_describe(text, "token_reviews_total", "Times that Kubernetes was asked about an agent's token.");
    for (PodTokenOutcome outcome = 0; outcome < POD_TOKEN_OUTCOMES; outcome++)
        g_string_append_printf(text, "faultd_token_reviews_total{outcome=\"%s\"} %" G_GUINT64_FORMAT "\n",
                               outcomes[outcome], counters->token_reviews[outcome]);
}

static bool has_idle_fault(const FleetNode *node) {
    EACH (const Finding, finding, node->verdict.latest ? node->verdict.latest->report->findings : NULL)
        if (finding_blames(finding))
            return true;
    return false;
}

static void write_nodes(GString *text, const GPtrArray *nodes) {
    static const char *const states[] = {"reporting", "silent", "awaited", "replayed"};
    metric_describe(text, "nodes", "Nodes by state.");
    for (size_t i = 0; i < G_N_ELEMENTS(states); i++) {
        unsigned count = 0;
        EACH (const FleetNode, node, nodes)
            count += g_str_equal(fleet_node_status(node), states[i]);
        g_string_append_printf(text, "faultd_nodes{state=\"%s\"} %u\n", states[i], count);
    }
    unsigned faulty = 0;
    EACH (const FleetNode, node, nodes)
        faulty += has_idle_fault(node);
    metric_write(text, "nodes_with_idle_faults", "Nodes with a fault on a device that no job uses.", faulty);
}

static void write_jobs(GString *text, GHashTable *jobs) {
    unsigned counts[VERDICT_CONFIRMED + 1] = {0}, processes = 0;
    EACH_VALUE (const FleetJob, job, jobs) {
        if (job->record.end != JOB_RUNNING)
            continue;
        counts[job->verdict.latest ? job->verdict.latest->report->state : VERDICT_HEALTHY]++;
        processes += job->open;
    }
    metric_describe(text, "jobs_running", "Running jobs by verdict.");
    for (VerdictState state = VERDICT_HEALTHY; state <= VERDICT_CONFIRMED; state++)
        g_string_append_printf(text, "faultd_jobs_running{verdict=\"%s\"} %u\n", verdict_state_name(state),
                               counts[state]);
    metric_write(text, "processes_running", "Processes of running jobs.", processes);
}

enum { MOST_LABELLED_JOBS = 500 };

typedef struct {
    const FleetJob *job;
    ReportProgress progress;
} LabelledJob;

static int compare_sizes(const void *left, const void *right) {
    const FleetJob *a = ((const LabelledJob *)left)->job, *b = ((const LabelledJob *)right)->job;
    return ORDER(b->open, a->open) ?: ORDER(a->record.key, b->record.key);
}

static void write_job_sample(GString *text, const char *name, const FleetJob *job, double value) {
    g_autofree char *id = metric_label(job->record.id);
    g_string_append_printf(text, "faultd_%s{job_id=\"%s\"} %.15g\n", name, id, value);
}

static void write_steps(GString *text, const GArray *jobs, int64_t now_us) {
    static const char *const metrics[][2] = {
        {"job_step", "The latest step of a running job."},
        {"job_step_seconds", "How long its steps have taken lately."},
        {"job_usual_step_seconds", "How long they took before any slowdown."},
        {"job_progress_age_seconds", "The time since its last progress."},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(metrics); i++) {
        metric_describe(text, metrics[i][0], metrics[i][1]);
        EACH_IN_ARRAY (const LabelledJob, each, jobs) {
            const ReportProgress *progress = &each->progress;
            const double values[] = {(double)progress->step,
                                     progress->step_us ? (double)progress->step_us / US_PER_S : -1,
                                     progress->usual_step_us ? (double)progress->usual_step_us / US_PER_S : -1,
                                     (double)MAX(now_us - progress->last_us, 0) / US_PER_S};
            if (values[i] >= 0)
                write_job_sample(text, metrics[i][0], each->job, values[i]);
        }
    }
}

static void write_progress(GString *text, const Live *live, int64_t only_uid) {
    unsigned counts[PROGRESS_HUNG + 1] = {0};
    g_autoptr(GArray) jobs = g_array_new(FALSE, FALSE, sizeof(LabelledJob));
    EACH_VALUE (const FleetJob, job, live->fleet.jobs) {
        if (job->record.end != JOB_RUNNING)
            continue;
        LabelledJob labelled = {job, progress_of_job(job)};
        counts[labelled.progress.state]++;
        if (labelled.progress.last_us && (!only_uid || only_uid == job->record.uid))
            g_array_append_val(jobs, labelled);
    }
    metric_describe(text, "jobs_by_progress", "Running jobs by the state of their progress.");
    for (ProgressState state = PROGRESS_UNKNOWN; state <= PROGRESS_HUNG; state++)
        g_string_append_printf(text, "faultd_jobs_by_progress{state=\"%s\"} %u\n", progress_state_name(state),
                               counts[state]);
    g_array_sort(jobs, compare_sizes);
    write_steps(text, g_array_set_size(jobs, MIN(jobs->len, MOST_LABELLED_JOBS)), live->clock->real_us());
}

static void write_incidents(GString *text, const Incidents *incidents) {
    unsigned faults = 0, warnings = 0;
    EACH (const Incident, incident, incidents->all)
        *(alert_finding_is_critical(incident->finding) ? &faults : &warnings) += !incident->resolved_us;
    metric_describe(text, "alerts_firing", "Open incidents, silenced ones included.");
    g_string_append_printf(text, "faultd_alerts_firing{severity=\"critical\"} %u\n", faults);
    g_string_append_printf(text, "faultd_alerts_firing{severity=\"warning\"} %u\n", warnings);
}

static void write_sinks(GString *text, const Api *api) {
    static const char *const metrics[][2] = {
        {"alert_messages_sent_total", "Messages that a sink took."},
        {"alert_failures_total", "Tries at a sink that failed."},
        {"alert_messages_dropped_total", "Messages dropped from a full or stale queue."},
        {"alert_messages_queued", "Messages that a sink has yet to take."},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(metrics); i++) {
        metric_describe(text, metrics[i][0], metrics[i][1]);
        EACH (const Outbox, outbox, api->alerts->outboxes) {
            const uint64_t values[] = {outbox->sent, outbox->failures, outbox->dropped,
                                       (uint64_t)store_count_messages(api_store(api), outbox->sink->key)};
            g_string_append_printf(text, "faultd_%s{sink=\"%s\"} %" G_GUINT64_FORMAT "\n", metrics[i][0],
                                   outbox->sink->name, values[i]);
        }
    }
}

// A local user gets only their own jobs' series. The totals and the devices that are not in service are for everybody.
static void show_metrics(Request *request, const Api *api) {
    g_autoptr(GString) text = g_string_new(NULL);
    metric_describe(text, "build_info", "The aggregator's version.");
    g_string_append(text, "faultd_build_info{version=\"" FAULTD_VERSION "\"} 1\n");
    write_totals(text, api);
    write_refusals(text, api);
    write_token_reviews(text, &api->ingest);
    write_nodes(text, fleet_nodes(&api->live->fleet));
    write_jobs(text, api->live->fleet.jobs);
    write_progress(text, api->live, request_only_uid(request));
    write_incidents(text, api->alerts->incidents);
    write_sinks(text, api);
    fleet_metrics_write(text, api);
    request_reply(request, MHD_HTTP_OK, "text/plain; version=0.0.4; charset=utf-8", span_of(text->str));
}

static void show_health(Request *request, const Api *api) {
    const Transactions *transactions = api->live->transactions;
    const char *fault = transactions_trouble(transactions)     ? "the database cannot be written\n"
                        : transactions_are_stuck(transactions) ? "a commit or a verdict does not end\n"
                                                               : NULL;
    request_reply(request, fault ? MHD_HTTP_SERVICE_UNAVAILABLE : MHD_HTTP_OK, "text/plain", span_of(fault ?: "ok\n"));
}

const Route api_monitoring_routes[] = {
    {"GET", "/healthz", ACCESS_PUBLIC, show_health},
    {"GET", "/metrics", ACCESS_OWN, show_metrics},
    {0},
};
