// /healthz and /metrics. No label holds a job or a node, so the number of series is fixed.
#include "aggregator/metrics.h"
#include "aggregator/serve/api.h"
#include "common/each.h"

static void write_totals(GString *text, const Core *core) {
    const Counters *counters = &core->counters;
    const struct {
        const char *name, *help;
        double value;
    } metrics[] = {
        {"batches_total", "Batches received, heartbeats included.", (double)counters->batches},
        {"batches_refused_total", "Batches that were not stored.", (double)counters->refused_batches},
        {"events_total", "New events received.", (double)counters->events},
        {"events_duplicate_total", "Events received again, and dropped.", (double)counters->duplicate_events},
        {"events_damaged_total", "Events that could not be decoded.", (double)counters->bad_events},
        {"verdicts_total", "Verdicts computed.", (double)counters->verdicts},
        {"verdict_cpu_seconds_total", "Processor time spent on verdicts.", (double)counters->verdict_us / US_PER_S},
        {"listener_restarts_total", "Times the listener for agents was replaced.", (double)counters->listener_restarts},
        {"store_failures_total", "Transactions that failed.", (double)counters->store_failures},
        {"store_writable", "Whether the database can be written.", !core->trouble},
        {"store_bytes", "Bytes in use in the database.", (double)store_size(core->store)},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(metrics); i++) {
        metric_describe(text, metrics[i].name, metrics[i].help);
        g_string_append_printf(text, "faultd_%s %.15g\n", metrics[i].name, metrics[i].value);
    }
}

static void write_nodes(GString *text, const GPtrArray *nodes) {
    static const char *const states[] = {"reporting", "silent", "awaited", "replayed"};
    metric_describe(text, "nodes", "Nodes by state.");
    for (size_t i = 0; i < G_N_ELEMENTS(states); i++) {
        unsigned count = 0;
        EACH (const FleetNode, node, nodes)
            count += g_str_equal(fleet_node_state(node), states[i]);
        g_string_append_printf(text, "faultd_nodes{state=\"%s\"} %u\n", states[i], count);
    }
    unsigned faulty = 0;
    EACH (const FleetNode, node, nodes)
        faulty += node->assessment.report && node->assessment.report->state >= VERDICT_SUSPECTED;
    metric_describe(text, "nodes_with_idle_faults", "Nodes with a fault on a device that no job uses.");
    g_string_append_printf(text, "faultd_nodes_with_idle_faults %u\n", faulty);
}

static void write_jobs(GString *text, GHashTable *jobs) {
    unsigned counts[VERDICT_CONFIRMED + 1] = {0}, processes = 0;
    GHashTableIter all;
    g_hash_table_iter_init(&all, jobs);
    for (FleetJob *job; g_hash_table_iter_next(&all, NULL, (void **)&job);) {
        if (job->record.end != JOB_RUNNING)
            continue;
        counts[job->assessment.report ? job->assessment.report->state : VERDICT_HEALTHY]++;
        processes += job->open;
    }
    metric_describe(text, "jobs_running", "Running jobs by verdict.");
    for (VerdictState state = VERDICT_HEALTHY; state <= VERDICT_CONFIRMED; state++)
        g_string_append_printf(text, "faultd_jobs_running{verdict=\"%s\"} %u\n", verdict_state_name(state),
                               counts[state]);
    metric_describe(text, "processes_running", "Processes of running jobs.");
    g_string_append_printf(text, "faultd_processes_running %u\n", processes);
}

static void show_metrics(Request *request, void *user) {
    const Core *core = user;
    g_autoptr(GString) text = g_string_new(NULL);
    metric_describe(text, "build_info", "The aggregator's version.");
    g_string_append(text, "faultd_build_info{version=\"" FAULTD_VERSION "\"} 1\n");
    write_totals(text, core);
    write_nodes(text, fleet_nodes(core->fleet));
    write_jobs(text, fleet_jobs(core->fleet));
    EACH_IN_ARRAY (const Observer, observer, core->observers)
        if (observer->metrics)
            observer->metrics(text, observer->user);
    request_reply(request, MHD_HTTP_OK, "text/plain; version=0.0.4; charset=utf-8", span_of(text->str));
}

static void show_health(Request *request, void *user) {
    const Core *core = user;
    request_reply(request, core->trouble ? MHD_HTTP_SERVICE_UNAVAILABLE : MHD_HTTP_OK, "text/plain",
                  span_of(core->trouble ? "the database cannot be written\n" : "ok\n"));
}

const Route api_monitoring_routes[] = {
    {"GET", "/healthz", ACCESS_PUBLIC, show_health},
    {"GET", "/metrics", ACCESS_READ, show_metrics},
    {0},
};
