#include "aggregator/serve/fleet_metrics.h"

#include "aggregator/live/devices.h"
#include "aggregator/live/fleet_figures.h"
#include "aggregator/serve/metrics.h"
#include "common/each.h"

enum { MOST_LABELLED_DEVICES = 1000 };

static void write_counts(GString *text, const char *name, const char *help, const unsigned counts[SERVICE_STATES]) {
    metric_describe(text, name, help);
    for (Service service = 0; service < SERVICE_STATES; service++)
        g_string_append_printf(text, "faultd_%s{service=\"%s\"} %u\n", name, service_name(service), counts[service]);
}

typedef struct {
    unsigned nodes[SERVICE_STATES], devices[SERVICE_STATES], repeat_offenders, labelled;
} ServiceCounts;

static void write_device(GString *text, ServiceCounts *counts, const FleetNode *node, int device, Service service) {
    if (service == SERVICE_IN || counts->labelled++ >= MOST_LABELLED_DEVICES)
        return;
    g_autofree char *name = metric_label(node->record.name);
    g_autofree char *number = device < 0 ? g_strdup("") : g_strdup_printf("%d", device);
    g_string_append_printf(text, "faultd_device_service{node=\"%s\",device=\"%s\",service=\"%s\"} 1\n", name, number,
                           service_name(service));
}

static void write_node(GString *text, ServiceCounts *counts, const FleetNode *node) {
    counts->nodes[service_of_node(node).service]++;
    EACH (const DeviceRecord, record, node->records)
        counts->repeat_offenders += record->is_repeat_offender;
    write_device(text, counts, node, -1, service_of_device(node, -1).service);
    uint64_t known = node_known_devices(node);
    for (int device = 0; known; device++, known >>= 1) {
        if (!(known & 1))
            continue;
        Service service = service_of_device(node, device).service;
        counts->devices[service]++;
        write_device(text, counts, node, device, service);
    }
}

static void write_service(GString *text, Fleet *fleet) {
    ServiceCounts counts = {0};
    metric_describe(text, "device_service", "Each device that is not in service. One without a number is the server.");
    const GPtrArray *nodes = fleet_nodes(fleet);
    EACH (const FleetNode, node, nodes)
        write_node(text, &counts, node);
    write_counts(text, "nodes_by_service", "Nodes by the service of their worst device.", counts.nodes);
    write_counts(text, "devices_by_service", "Devices by their service.", counts.devices);
    metric_write(text, "repeat_offenders", "Devices on which different jobs keep failing.", counts.repeat_offenders);
}

static void write_acting(GString *text, const Acting *acting) {
    metric_write(text, "breaker_tripped", "Whether the breaker stops nodes from being taken out.",
                 acting->breaker.tripped_us != 0);
    metric_describe(text, "actions_open", "Decisions that no scheduler has carried out.");
    for (DecisionOutcome outcome = 0; outcome < OUTCOME_DONE; outcome++)
        g_string_append_printf(text, "faultd_actions_open{outcome=\"%s\"} %u\n", decision_outcome_name(outcome),
                               acting_count(acting, outcome));
    static const char *const metrics[][2] = {{"actions_done_total", "Decisions that a scheduler has carried out."},
                                             {"action_failures_total", "Calls to a scheduler that failed."}};
    for (size_t i = 0; i < G_N_ELEMENTS(metrics); i++) {
        metric_describe(text, metrics[i][0], metrics[i][1]);
        EACH (const SchedulerLane, lane, acting->settings->schedulers->len ? acting->lanes : NULL)
            g_string_append_printf(text, "faultd_%s{scheduler=\"%s\"} %" G_GUINT64_FORMAT "\n", metrics[i][0],
                                   lane_name(lane), i ? lane->failures : lane->done);
    }
}

static double figure_of_blame(const cJSON *figures, Blame blame, const char *key) {
    const cJSON *rows = json_get(figures, "by_blame"), *row;
    cJSON_ArrayForEach (row, rows)
        if (g_str_equal(json_string(row, "name", ""), blame_name(blame)))
            return cJSON_GetNumberValue(json_get(row, key));
    return 0;
}

static void write_last_day(GString *text, const Api *api) {
    // Prometheus takes every time in seconds.
    static const struct {
        const char *name, *help, *key;
        double factor;
    } metrics[] = {
        {"day_failures", "Attempts that failed in the last 24 hours.", "failures", 1},
        {"day_lost_npu_seconds", "NPU time from those faults to their jobs' restart or end.", "npu_hours_lost", 3600},
    };
    int64_t now_us = api->live->clock->real_us();
    g_autoptr(cJSON) figures = fleet_figures(
        api_store(api), &(FiguresQuery){now_us - US_PER_DAY, now_us, now_us, 0, api->live->verdicts.catalog});
    for (size_t i = 0; i < G_N_ELEMENTS(metrics); i++) {
        metric_describe(text, metrics[i].name, metrics[i].help);
        for (Blame blame = BLAME_UNKNOWN; blame <= BLAME_JOB; blame++)
            g_string_append_printf(text, "faultd_%s{blame=\"%s\"} %.15g\n", metrics[i].name, blame_name(blame),
                                   metrics[i].factor * figure_of_blame(figures, blame, metrics[i].key));
    }
    metric_write(text, "day_node_seconds", "Node time that jobs ran for in the last 24 hours.",
                 86400 * cJSON_GetNumberValue(json_get(figures, "node_days")));
}

void fleet_metrics_write(GString *text, const Api *api) {
    write_service(text, &api->live->fleet);
    write_acting(text, api->acting);
    write_last_day(text, api);
}
