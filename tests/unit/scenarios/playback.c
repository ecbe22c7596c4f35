#include "tests/unit/scenarios/playback.h"

#include "aggregator/alert/alerts.h"
#include "aggregator/live/nodes.h"
#include "aggregator/live/route.h"
#include "common/order.h"
#include "tests/unit/live_rig.h"
#include "tests/unit/scenarios/evidence.h"

#define BUSY_STEP_US (US_PER_S * 15 / 100)
#define LONGEST_DELAY_US (US_PER_S * 3 / 10)
#define WEEK_US (US_PER_S * 7 * 24 * 3600)

typedef struct {
    int64_t at_us;
    const Fd__Event *event;
} TimedEvent;

static int compare_deliveries(const void *a, const void *b) {
    const TimedEvent *first = a, *second = b;
    return ORDER(first->at_us, second->at_us);
}

// Silence is left for the fleet to notice.
static GArray *plan(const Sim *sim, const GPtrArray *events, PlaybackMode mode) {
    g_autoptr(GRand) random = g_rand_new_with_seed(sim->options.seed);
    GArray *deliveries = g_array_new(FALSE, FALSE, sizeof(TimedEvent));
    EACH (const SimServer, server, sim->servers) {
        int64_t delay_us = g_rand_int_range(random, 0, LONGEST_DELAY_US) - server->clock_ahead_us;
        EACH (const Fd__Event, event, events) {
            int64_t at_us = mode == PLAYBACK_LIVE ? MAX(event->time_us + delay_us, sim->options.epoch_us)
                                                  : sim->options.epoch_us + WEEK_US;
            if (g_str_equal(event->node, server->name) && event->fact_case != FD__EVENT__FACT_NODE_STATE)
                g_array_append_vals(deliveries, (&(TimedEvent){at_us, event}), 1);
        }
    }
    g_array_sort(deliveries, compare_deliveries);
    return deliveries;
}

static void keep_message(void *messages, G_GNUC_UNUSED const Sink *sink, const Message *message, OutcomeFn done,
                         void *user) {
    g_autofree char *json = cJSON_PrintUnformatted(message_alert(message));
    g_ptr_array_add(messages, incident_unpack(json));
    done((Outcome){REPLY_TAKEN}, user);
}

static void hear_agents(const Sim *sim) {
    EACH (const SimServer, server, sim->servers) {
        FleetNode *node = nodes_admit(&rig_live->fleet, server->name);
        if (rig_now_us - sim->options.epoch_us < server->dark_us)
            nodes_hear(&rig_live->fleet, node, "1", rig_now_us);
        nodes_measure_clock(&rig_live->fleet, node, -server->clock_ahead_us, 0);
    }
}

static void deliver(const Fd__Event *event, PlaybackMode mode) {
    FleetNode *node = nodes_admit(&rig_live->fleet, event->node);
    if (mode == PLAYBACK_REPLAYED)
        route_replayed(&rig_live->fleet, node, "replayed", event, rig_now_us);
    else
        route_event(&rig_live->fleet, node, event, rig_now_us);
}

GPtrArray *playback_messages(const Sim *sim, PlaybackMode mode) {
    g_autoptr(GPtrArray) events =
        gather_evidence(sim, &(EvidenceOptions){mode == PLAYBACK_LIVE ? EVIDENCE_LIVE : EVIDENCE_COLLECTED});
    g_autoptr(GArray) deliveries = plan(sim, events, mode);
    const TimedEvent *next = (TimedEvent *)deliveries->data, *end = next + deliveries->len;

    GPtrArray *messages = g_ptr_array_new_with_free_func((GDestroyNotify)incident_free);
    g_auto(AlertSettings) settings = {0};
    alert_settings_finish(&settings, "http://127.0.0.1", NULL);
    live_rig_open(built_in_catalog(), next->at_us);
    Alerts *alerts = alerts_start(rig_live, &settings, (Sender){keep_message, messages});
    while (rig_now_us < end[-1].at_us + 60 * US_PER_S) {
        hear_agents(sim);
        for (; next < end && next->at_us <= rig_now_us; next++)
            deliver(next->event, mode);
        live_rig_tick();
        rig_now_us += next < end ? CLAMP(next->at_us - rig_now_us, BUSY_STEP_US, US_PER_S) : US_PER_S;
    }
    alerts_stop(alerts);
    live_rig_close();
    alerts_free(alerts);
    return messages;
}
