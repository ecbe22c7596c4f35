#include "aggregator/alert/alerts.h"

#include "aggregator/alert/alertmanager.h"
#include "aggregator/alert/job_review.h"
#include "aggregator/report/alert_text.h"
#include "aggregator/store/alerts.h"
#include "aggregator/store/jobs.h"
#include "common/each.h"

#define FOLLOW_EVERY_US US_PER_S
#define PRUNE_EVERY_US (10 * US_PER_S)

static Store *store_of(const Alerts *alerts) {
    return transactions_store(alerts->live->transactions);
}

static bool persists(const AlertFinding *finding, void *user) {
    const Alerts *alerts = user;
    return fault_persists(&alerts->live->fleet, finding);
}

static void queue(const Alerts *alerts, const Incident *incident, bool is_reminder) {
    g_autoptr(cJSON) alert = incident_to_json(incident, alerts->settings->public_url);
    alert_localize(alert, alerts->settings->language);
    if (incident->told_revision != incident->revision)
        cJSON_AddTrueToObject(alert, ALERT_HELD_BACK);
    EACH (Outbox, outbox, alerts->outboxes)
        if (!is_reminder || outbox->sink->kind->holds_alerts)
            outbox_queue(outbox, alert);
}

static void record(const Incident *incident, bool tell, void *user) {
    const Alerts *alerts = user;
    g_autofree char *packed = incident_pack(incident);
    store_save_incident(store_of(alerts), incident->id, incident->resolved_us, packed);
    if (tell)
        queue(alerts, incident, false);
}

static void load_silence(const char *scope, const char *name, int64_t until_us, void *silences) {
    for (SilenceScope known = 0; known < SILENCE_SCOPES; known++)
        if (g_str_equal(scope, silence_scope_names[known]))
            g_array_append_vals(silences, &(Silence){known, g_strdup(name), until_us}, 1);
}

static void load_silences(const Alerts *alerts, Store *store) {
    g_array_set_size(alerts->incidents->silences, 0);
    store_each_silence(store, alerts->live->clock->real_us(), load_silence, alerts->incidents->silences);
}

static void load(Store *store, void *user) {
    Alerts *alerts = user;
    g_clear_pointer(&alerts->incidents, incidents_free);
    alerts->incidents = incidents_new((IncidentHooks){persists, record, alerts});
    g_autoptr(GPtrArray) stored = store_recent_incidents(store, alerts->live->clock->real_us() - INCIDENT_HOLD_US);
    EACH (const char, packed, stored) {
        Incident *incident = incident_unpack(packed);
        if (incident)
            g_ptr_array_add(alerts->incidents->all, incident);
    }
    load_silences(alerts, store);
    EACH (Outbox, outbox, alerts->outboxes)
        outbox->is_empty = false;
}

// A job that was merged into another has left memory, and its id finds the other.
static void follow_merged_jobs(const Alerts *alerts) {
    EACH (Incident, incident, alerts->incidents->all) {
        if (!incident->job || incident->resolved_us || fleet_peek_job(&alerts->live->fleet, incident->job_key))
            continue;
        int64_t key = store_find_job(store_of(alerts), incident->job);
        if (key && key != incident->job_key) {
            incident->job_key = key;
            incident->unsaved = true;
        }
    }
}

static void on_job(const FleetJob *job, const Verdict *verdict, void *user) {
    const Alerts *alerts = user;
    int64_t now_us = alerts->live->clock->real_us();
    if (verdict->report->findings->len || job->record.end != JOB_RUNNING)
        follow_merged_jobs(alerts);
    job_review(alerts->incidents, job, verdict, now_us);
    // What came of the verdict is committed with it, since an ended job may get no other.
    incidents_update(alerts->incidents, now_us);
}

static void on_idle_node(const FleetNode *node, const Report *report, void *user) {
    const Alerts *alerts = user;
    int64_t now_us = alerts->live->clock->real_us();
    g_autoptr(GPtrArray) findings = alert_findings_of_report(report, now_us);
    review_idle(alerts->incidents, node->record.name, findings, now_us);
}

static void send_what_is_due(void *user) {
    EACH (Outbox, outbox, ((const Alerts *)user)->outboxes)
        outbox_run(outbox);
}

// The first release did not record what it left firing, so its incidents must tell before they are saved again.
static void adopt_incidents(void *user) {
    const Alerts *alerts = user;
    g_autoptr(GPtrArray) stored = store_recent_incidents(store_of(alerts), INT64_MAX);
    EACH (const char, packed, stored) {
        g_autoptr(cJSON) json = json_parse(span_of(packed), NULL);
        if (!alertmanager_has_old_labels(json) || !cJSON_IsTrue(json_get(json, "told_firing")))
            continue;
        EACH (Outbox, outbox, alerts->outboxes)
            outbox_adopt(outbox, json);
    }
}

static void remind(const Alerts *alerts) {
    EACH (const Incident, incident, alerts->incidents->all)
        if (incident->told_firing)
            queue(alerts, incident, true);
}

// A node that the fleet has forgotten gets no more verdicts.
static void release_forgotten_nodes(const Alerts *alerts, int64_t now_us) {
    g_autoptr(GPtrArray) none = g_ptr_array_new();
    EACH (const Incident, incident, alerts->incidents->all) {
        EACH_IN_ARRAY (const Place, culprit, incident->finding->culprits)
            if (culprit->node && !fleet_find_node(&alerts->live->fleet, culprit->node))
                review_idle(alerts->incidents, culprit->node, none, now_us);
    }
}

static void prune(const Alerts *alerts, int64_t now_us) {
    release_forgotten_nodes(alerts, now_us);
    EACH (Outbox, outbox, alerts->outboxes)
        outbox_trim(outbox);
    store_prune_alerts(store_of(alerts), now_us - alerts->live->retention.age_us);
}

static void tick(void *user) {
    Alerts *alerts = user;
    int64_t now_us = alerts->live->clock->real_us();
    if (clock_is_due(alerts->live->clock, &alerts->follow_us, FOLLOW_EVERY_US))
        follow_merged_jobs(alerts);
    if (clock_is_due(alerts->live->clock, &alerts->remind_us, SINK_REMINDER_S * US_PER_S))
        remind(alerts);
    if (clock_is_due(alerts->live->clock, &alerts->prune_us, PRUNE_EVERY_US))
        prune(alerts, now_us);
    incidents_update(alerts->incidents, now_us);
}

Alerts *alerts_start(Live *live, const AlertSettings *settings, Sender sender) {
    Alerts *alerts = g_new(Alerts, 1);
    *alerts = (Alerts){live, settings, .outboxes = g_ptr_array_new_with_free_func((GDestroyNotify)outbox_free)};
    EACH (const Sink, sink, settings->sinks)
        g_ptr_array_add(alerts->outboxes, outbox_new(sink, live->transactions, live->clock, sender));
    transactions_observe(live->transactions, (TransactionObserver){load, tick, send_what_is_due, alerts});
    // As bulk, it comes before the first tick, which may save incidents.
    transactions_submit_bulk(live->transactions, (Change){adopt_incidents, .user = alerts});
    g_array_append_vals(live->verdicts.observers, (&(VerdictObserver){on_job, on_idle_node, alerts}), 1);
    return alerts;
}

void alerts_stop(Alerts *alerts) {
    EACH (Outbox, outbox, alerts->outboxes)
        outbox_stop(outbox);
}

void alerts_free(Alerts *alerts) {
    g_ptr_array_unref(alerts->outboxes);
    incidents_free(alerts->incidents);
    g_free(alerts);
}

void alerts_acknowledge(Alerts *alerts, Incident *incident, const char *by) {
    incident_acknowledge(incident, by, alerts->live->clock->real_us());
    incidents_update(alerts->incidents, alerts->live->clock->real_us());
}

void alerts_acknowledge_attempt(Alerts *alerts, int64_t job, int attempt, const char *by) {
    EACH (Incident, incident, alerts->incidents->all)
        if (incident->job_key == job && incident->attempt == attempt && !incident->resolved_us)
            incident_acknowledge(incident, by, alerts->live->clock->real_us());
    incidents_update(alerts->incidents, alerts->live->clock->real_us());
}

void alerts_silence(Alerts *alerts, const Silence *silence) {
    store_save_silence(store_of(alerts), silence_scope_names[silence->scope], silence->name, silence->until_us);
    load_silences(alerts, store_of(alerts));
}
