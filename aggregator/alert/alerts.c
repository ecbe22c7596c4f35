#include "aggregator/alert/alerts.h"

#include "aggregator/alert/alertmanager.h"
#include "aggregator/alert/watch.h"
#include "aggregator/store/alerts.h"
#include "aggregator/store/history.h"
#include "common/each.h"

#define MEASURE_EVERY_US (10 * US_PER_S)
#define FOLLOW_EVERY_US US_PER_S
#define PRUNE_EVERY_US (10 * US_PER_S)
// Looking for slowness is followed by a pause of this many times its cost.
enum { MEASURE_PAUSE = 50 };

static bool persists(const Claim *claim, void *user) {
    const Alerts *alerts = user;
    return watch_persists(alerts->core->fleet, claim);
}

static void queue(const Alerts *alerts, const Incident *incident, bool is_reminder) {
    g_autoptr(cJSON) alert = incident_to_json(incident, alerts->settings->public_url);
    if (incident->told_revision != incident->revision)
        cJSON_AddTrueToObject(alert, ALERT_HELD_BACK);
    EACH (Courier, courier, alerts->couriers)
        if (!is_reminder || courier->sink->kind->holds_alerts)
            courier_queue(courier, alert);
}

static void record(const Incident *incident, bool tell, void *user) {
    const Alerts *alerts = user;
    g_autofree char *packed = incident_pack(incident);
    store_save_incident(alerts->core->store, incident->id, incident->resolved_us, packed);
    if (tell)
        queue(alerts, incident, false);
}

static void load_incident(const char *packed, void *user) {
    const Ledger *ledger = user;
    Incident *incident = incident_unpack(packed);
    if (incident)
        g_ptr_array_add(ledger->incidents, incident);
}

static void load_silence(const char *scope, const char *name, int64_t until_us, void *silences) {
    for (SilenceScope known = 0; known < SILENCE_SCOPES; known++)
        if (g_str_equal(scope, silence_scope_names[known]))
            g_array_append_vals(silences, &(Silence){known, g_strdup(name), until_us}, 1);
}

static void load_silences(const Alerts *alerts) {
    g_array_set_size(alerts->ledger->silences, 0);
    store_each_silence(alerts->core->store, g_get_real_time(), load_silence, alerts->ledger->silences);
}

static void load(void *user) {
    Alerts *alerts = user;
    g_clear_pointer(&alerts->ledger, ledger_free);
    alerts->ledger = ledger_new((LedgerHooks){persists, record, alerts});
    store_each_recent_incident(alerts->core->store, g_get_real_time() - LEDGER_HOLD_US, load_incident, alerts->ledger);
    load_silences(alerts);
    EACH (Courier, courier, alerts->couriers)
        courier->drained = false;
}

// A job that was merged into another has left memory, and its id finds the other.
static void follow_merged_jobs(const Alerts *alerts) {
    EACH (Incident, incident, alerts->ledger->incidents) {
        if (!incident->job || incident->resolved_us || fleet_peek_job(alerts->core->fleet, incident->job_key))
            continue;
        int64_t key = store_find_job(alerts->core->store, incident->job);
        if (key && key != incident->job_key) {
            incident->job_key = key;
            incident->unsaved = true;
        }
    }
}

static void on_job(const FleetJob *job, const Report *report, void *user) {
    const Alerts *alerts = user;
    int64_t now_us = g_get_real_time();
    bool has_ended = job->record.end != JOB_RUNNING;
    if (report->findings->len || has_ended)
        follow_merged_jobs(alerts);
    watch_job(alerts->ledger, job, report, alerts->core->catalog, now_us);
    // An ended job may get no other verdict, so what came of this one is committed with it.
    if (has_ended)
        ledger_settle(alerts->ledger, now_us);
}

static void on_idle_node(const FleetNode *node, const Report *report, void *user) {
    const Alerts *alerts = user;
    int64_t now_us = g_get_real_time();
    g_autoptr(GPtrArray) claims = claims_of_report(report, now_us);
    ledger_review_idle(alerts->ledger, node->record.name, claims, now_us);
}

static void write_metrics(GString *text, void *user) {
    alerts_write_metrics(user, text);
}

static void post(void *poster, const Sink *sink, const Message *message, OutcomeFn done, void *user) {
    poster_send(poster, sink, message, done, user);
}

// The first release did not record what it left firing, so its incidents must tell before they are saved again.
static void adopt_incident(const char *packed, void *user) {
    const Alerts *alerts = user;
    g_autoptr(cJSON) json = json_parse(span_of(packed), NULL);
    if (!alertmanager_has_old_labels(json) || !cJSON_IsTrue(json_get(json, "told_firing")))
        return;
    EACH (Courier, courier, alerts->couriers)
        courier_adopt(courier, json);
}

Alerts *alerts_start(uv_loop_t *loop, Core *core, const AlertSettings *settings) {
    Alerts *alerts = g_new(Alerts, 1);
    *alerts = (Alerts){
        .core = core,
        .settings = settings,
        .poster = poster_new(loop),
        .couriers = g_ptr_array_new_with_free_func((GDestroyNotify)courier_free),
        .unmeasured = g_array_new(FALSE, FALSE, sizeof(int64_t)),
        .measure_us = g_get_monotonic_time() + MEASURE_EVERY_US,
    };
    CourierHooks hooks = {post, alerts->poster, g_get_monotonic_time, g_get_real_time};
    EACH (const Sink, sink, settings->sinks)
        g_ptr_array_add(alerts->couriers, courier_new(sink, core, hooks));
    if (core_begin(core)) {
        store_each_recent_incident(core->store, INT64_MAX, adopt_incident, alerts);
        core_commit(core);
    }
    load(alerts);
    core_observe(core, &(Observer){
                           .job = on_job,
                           .idle_node = on_idle_node,
                           .reset = load,
                           .metrics = write_metrics,
                           .user = alerts,
                       });
    return alerts;
}

void alerts_stop(Alerts *alerts) {
    if (!alerts)
        return;
    EACH (Courier, courier, alerts->couriers)
        courier_stop(courier);
    Poster *poster = g_steal_pointer(&alerts->poster);
    poster_free(poster);
}

void alerts_free(Alerts *alerts) {
    if (!alerts)
        return;
    g_ptr_array_unref(alerts->couriers);
    g_array_unref(alerts->unmeasured);
    ledger_free(alerts->ledger);
    g_free(alerts);
}

static void list_job(void *key, G_GNUC_UNUSED void *job, void *keys) {
    g_array_append_vals(keys, key, 1);
}

// One job a tick, so that a fault's alert never waits behind a round of them.
static void measure_next_job(Alerts *alerts, int64_t now_us) {
    const Core *core = alerts->core;
    GArray *keys = alerts->unmeasured;
    if (!keys->len && core_is_due(&alerts->measure_us, MEASURE_EVERY_US))
        g_hash_table_foreach(fleet_jobs(core->fleet), list_job, keys);
    if (!keys->len || core->behind)
        return;
    const FleetJob *job = fleet_peek_job(core->fleet, g_array_index(keys, int64_t, keys->len - 1));
    g_array_set_size(keys, keys->len - 1);
    if (job) {
        watch_speed(alerts->ledger, job, core->catalog, &core->slow, now_us);
        alerts->measure_us += MEASURE_PAUSE * job->assessment.cost_us;
    }
}

static void remind(const Alerts *alerts) {
    EACH (const Incident, incident, alerts->ledger->incidents)
        if (incident->told_firing)
            queue(alerts, incident, true);
}

// A node that the fleet has forgotten gets no more verdicts.
static void release_forgotten_nodes(const Alerts *alerts, int64_t now_us) {
    g_autoptr(GPtrArray) none = g_ptr_array_new();
    EACH (const Incident, incident, alerts->ledger->incidents) {
        EACH_IN_ARRAY (const Culprit, culprit, incident->claim->culprits)
            if (culprit->node && !fleet_find_node(alerts->core->fleet, culprit->node))
                ledger_review_idle(alerts->ledger, culprit->node, none, now_us);
    }
}

static void prune(const Alerts *alerts, int64_t now_us) {
    release_forgotten_nodes(alerts, now_us);
    EACH (Courier, courier, alerts->couriers)
        courier_trim(courier);
    store_prune_alerts(alerts->core->store, now_us - alerts->core->retention.age_us);
}

static void do_chores(Alerts *alerts) {
    int64_t now_us = g_get_real_time();
    measure_next_job(alerts, now_us);
    if (core_is_due(&alerts->follow_us, FOLLOW_EVERY_US))
        follow_merged_jobs(alerts);
    if (core_is_due(&alerts->remind_us, SINK_REMINDER_S * US_PER_S))
        remind(alerts);
    if (core_is_due(&alerts->prune_us, PRUNE_EVERY_US))
        prune(alerts, now_us);
    ledger_settle(alerts->ledger, now_us);
}

void alerts_tick(Alerts *alerts) {
    if (core_begin(alerts->core)) {
        do_chores(alerts);
        core_commit(alerts->core);
    }
    EACH (Courier, courier, alerts->couriers)
        courier_run(courier);
}

void alerts_acknowledge(Alerts *alerts, Incident *incident, const char *by) {
    ledger_acknowledge(incident, by, g_get_real_time());
    ledger_settle(alerts->ledger, g_get_real_time());
}

void alerts_silence(Alerts *alerts, const Silence *silence) {
    store_save_silence(alerts->core->store, silence_scope_names[silence->scope], silence->name, silence->until_us);
    load_silences(alerts);
}
