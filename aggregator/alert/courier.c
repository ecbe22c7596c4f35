#include "aggregator/alert/courier.h"

#include "aggregator/store/alerts.h"
#include "common/log.h"

enum { MOST_QUEUED = 10000, LONGEST_PAUSE_S = 30 };
#define OLDEST_QUEUED_US (US_PER_S * 24 * 3600)

void courier_queue(Courier *courier, const cJSON *alert, int64_t now_us) {
    g_autofree char *json = cJSON_PrintUnformatted(alert);
    store_queue_message(courier->core->store, courier->sink->key, json_string(alert, "id", ""),
                        json_string(alert, "status", ""), json, now_us);
    courier->drained = false;
    courier->has_news = true;
}

void courier_trim(Courier *courier, int64_t now_us) {
    int64_t dropped =
        store_trim_messages(courier->core->store, courier->sink->key, MOST_QUEUED, now_us - OLDEST_QUEUED_US);
    if (dropped)
        log_error("%s: dropped %d alert messages that it had not taken in time", courier->sink->name, (int)dropped);
    courier->dropped += (uint64_t)dropped;
}

static void note_outcome(Courier *courier, Outcome outcome) {
    if (outcome.failure && g_strcmp0(outcome.failure, courier->failure) != 0)
        log_warning("%s: %s; its alerts are kept and tried again", courier->sink->name, outcome.failure);
    else if (!outcome.failure && courier->failure)
        log_info("%s takes alerts again", courier->sink->name);
    g_free(courier->failure);
    courier->failure = g_strdup(outcome.failure);
    if (outcome.failure) {
        courier->failures++;
        courier->retry_us = g_get_monotonic_time() + US_PER_S * MIN(1 << MIN(courier->setbacks, 8), LONGEST_PAUSE_S);
        courier->setbacks++;
    } else {
        courier->sent++;
        courier->setbacks = 0;
        courier->retry_us = 0;
    }
}

static void on_outcome(Outcome outcome, void *user) {
    Courier *courier = user;
    int64_t serial = courier->serial;
    courier->serial = 0;
    if (!courier->poster)
        return;
    note_outcome(courier, outcome);
    // If this cannot be recorded, the message is sent again later.
    if (outcome.answered && core_begin(courier->core)) {
        (outcome.failure ? store_put_off_message : store_delete_message)(courier->core->store, serial);
        core_commit(courier->core);
    }
    // The journal answers at once, and would get through its whole queue from here.
    if (courier->sink->kind->compose)
        courier_run(courier);
}

void courier_run(Courier *courier) {
    bool is_due = courier->has_news || g_get_monotonic_time() >= courier->retry_us;
    if (!is_due || courier->serial || courier->drained || courier->core->trouble)
        return;
    courier->has_news = false;
    g_autofree char *json = store_next_message(courier->core->store, courier->sink->key, &courier->serial);
    courier->drained = !json;
    if (!json)
        return;
    g_autoptr(cJSON) alert = json_parse(span_of(json), NULL);
    poster_send(courier->poster, courier->sink, alert, on_outcome, courier);
}
