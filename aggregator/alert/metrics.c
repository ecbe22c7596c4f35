#include "aggregator/metrics.h"

#include "aggregator/alert/alerts.h"
#include "aggregator/store/alerts.h"
#include "common/each.h"

static void write_incidents(const Ledger *ledger, GString *text) {
    unsigned faults = 0, warnings = 0;
    EACH (const Incident, incident, ledger->incidents)
        *(claim_is_slow(incident->claim) ? &warnings : &faults) += !incident->resolved_us;
    metric_describe(text, "alerts_firing", "Open incidents, silenced ones included.");
    g_string_append_printf(text, "faultd_alerts_firing{severity=\"critical\"} %u\n", faults);
    g_string_append_printf(text, "faultd_alerts_firing{severity=\"warning\"} %u\n", warnings);
}

void alerts_write_metrics(const Alerts *alerts, GString *text) {
    static const char *const metrics[][2] = {
        {"alert_messages_sent_total", "Messages that a sink took."},
        {"alert_failures_total", "Tries at a sink that failed."},
        {"alert_messages_dropped_total", "Messages dropped from a full or stale queue."},
        {"alert_messages_queued", "Messages that a sink has yet to take."},
    };
    write_incidents(alerts->ledger, text);
    for (size_t i = 0; i < G_N_ELEMENTS(metrics); i++) {
        metric_describe(text, metrics[i][0], metrics[i][1]);
        EACH (const Courier, courier, alerts->couriers) {
            const uint64_t values[] = {courier->sent, courier->failures, courier->dropped,
                                       (uint64_t)store_count_messages(alerts->core->store, courier->sink->key)};
            g_string_append_printf(text, "faultd_%s{sink=\"%s\"} %" G_GUINT64_FORMAT "\n", metrics[i][0],
                                   courier->sink->name, values[i]);
        }
    }
}
