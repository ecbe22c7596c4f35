#include "aggregator/alert/courier.h"

#include "aggregator/alert/alertmanager.h"
#include "aggregator/store/alerts.h"
#include "common/each.h"
#include "common/log.h"

enum { MOST_QUEUED = 10000, LONGEST_BACKOFF_S = 30, TRIES_IN_FULL = 2 };
#define OLDEST_QUEUED_US (US_PER_S * 24 * 3600)
// A test that would have to wait longer for its turn fails at once.
#define TEST_PATIENCE_US (US_PER_S * 15)

typedef struct {
    OutcomeFn done;
    void *user;
} Test;

static int64_t gap_us(const Courier *courier) {
    return courier->sink->kind->chat.gap_ms * INT64_C(1000);
}

Courier *courier_new(const Sink *sink, Core *core, CourierHooks hooks) {
    Courier *courier = g_new(Courier, 1);
    *courier = (Courier){
        .sink = sink,
        .core = core,
        .hooks = hooks,
        .message.alerts = g_ptr_array_new_with_free_func((GDestroyNotify)cJSON_Delete),
        .waiting_tests = g_array_new(FALSE, FALSE, sizeof(Test)),
    };
    int64_t left_us = store_load_sink_pause(core->store, sink->key) - hooks.real_us();
    courier->turn_us = hooks.monotonic_us() + CLAMP(left_us, gap_us(courier), SINK_LONGEST_PAUSE_S * US_PER_S);
    return courier;
}

static GArray *take_waiting_tests(Courier *courier) {
    GArray *tests = courier->waiting_tests;
    courier->waiting_tests = g_array_new(FALSE, FALSE, sizeof(Test));
    return tests;
}

// Frees the array.
static void answer_tests(GArray *tests, Outcome outcome) {
    EACH_IN_ARRAY (const Test, test, tests)
        test->done(outcome, test->user);
    g_array_unref(tests);
}

void courier_stop(Courier *courier) {
    courier->stopped = true;
    answer_tests(take_waiting_tests(courier), (Outcome){.failure = "the aggregator is stopping"});
}

void courier_free(Courier *courier) {
    g_ptr_array_unref(courier->message.alerts);
    g_array_unref(courier->waiting_tests);
    cJSON_Delete(courier->test_alert);
    g_free(courier->failure);
    g_free(courier);
}

void courier_queue(Courier *courier, const cJSON *alert) {
    g_autofree char *json = cJSON_PrintUnformatted(alert);
    store_queue_message(courier->core->store, courier->sink->key, json_string(alert, "id", ""),
                        json_string(alert, "status", ""), json, courier->hooks.real_us());
    courier->drained = false;
    courier->has_news = true;
}

void courier_trim(Courier *courier) {
    int64_t dropped = store_trim_messages(courier->core->store, courier->sink->key, MOST_QUEUED,
                                          courier->hooks.real_us() - OLDEST_QUEUED_US);
    if (dropped)
        log_error("%s: dropped %d alert messages that it had not taken in time", courier->sink->name, (int)dropped);
    courier->dropped += (uint64_t)dropped;
}

// NULL if the sink holds nothing of the alert's incident.
static cJSON *load_held(const Courier *courier, const cJSON *alert) {
    g_autofree char *json = store_load_held(courier->core->store, courier->sink->key, json_string(alert, "id", ""));
    return json ? json_parse(span_of(json), NULL) : NULL;
}

static void save_held(const Courier *courier, const cJSON *alert, const cJSON *held) {
    g_autofree char *json = cJSON_GetArraySize(held) ? cJSON_PrintUnformatted(held) : NULL;
    store_save_held(courier->core->store, courier->sink->key, json_string(alert, "id", ""), json,
                    courier->hooks.real_us());
}

void courier_adopt(Courier *courier, const cJSON *alert) {
    g_autoptr(cJSON) known = load_held(courier, alert);
    if (known || !courier->sink->kind->holds_alerts)
        return;
    g_autoptr(GPtrArray) alerts = g_ptr_array_new();
    g_ptr_array_add(alerts, (void *)alert);
    g_autoptr(cJSON) held = alertmanager_held_after(&(Message){.alerts = alerts}, true);
    save_held(courier, alert, held);
}

static void note_outcome(Courier *courier, Outcome outcome) {
    if (outcome.failure && g_strcmp0(outcome.failure, courier->failure) != 0)
        log_warning("%s: %s; its alerts are kept and tried again", courier->sink->name, outcome.failure);
    else if (!outcome.failure && courier->message.bare)
        log_warning("%s refused the text of its alerts, and was sent only their verdicts", courier->sink->name);
    else if (!outcome.failure && courier->failure)
        log_info("%s takes alerts again", courier->sink->name);
    g_free(courier->failure);
    courier->failure = g_strdup(outcome.failure);
    if (outcome.failure) {
        courier->failures++;
        courier->retry_us =
            courier->hooks.monotonic_us() + US_PER_S * MIN(1 << MIN(courier->setbacks, 8), LONGEST_BACKOFF_S);
        courier->setbacks++;
        courier->refusals += outcome.reply == REPLY_REFUSED;
    } else {
        courier->sent += courier->message.alerts->len;
        courier->setbacks = courier->refusals = 0;
        courier->retry_us = 0;
    }
}

static void update_queue(const Courier *courier, Outcome outcome) {
    const Message *message = &courier->message;
    const SinkKind *kind = courier->sink->kind;
    Store *store = courier->core->store;
    if (!outcome.failure && sink_is_chat(courier->sink))
        store_delete_messages_up_to(store, courier->sink->key, courier->serial);
    else if (!outcome.failure)
        store_delete_message(store, courier->serial);
    else if (outcome.reply == REPLY_REFUSED || outcome.reply == REPLY_UNAVAILABLE)
        store_put_off_message(store, courier->serial);

    if (kind->holds_alerts && (!outcome.failure || outcome.reply == REPLY_UNSENT)) {
        g_autoptr(cJSON) after = outcome.failure ? NULL : alertmanager_held_after(message, true);
        save_held(courier, message_alert(message), after ? after : message->held);
    }
}

// If this cannot be committed, the message is sent again later.
static void record_outcome(Courier *courier, Outcome outcome) {
    if (!courier->running_tests)
        note_outcome(courier, outcome);
    if (outcome.pause_s)
        log_warning("%s asks for a pause, and is sent nothing for %d s", courier->sink->name, outcome.pause_s);
    if (!core_begin(courier->core))
        return;
    if (outcome.pause_s)
        store_save_sink_pause(courier->core->store, courier->sink->key,
                              courier->hooks.real_us() + outcome.pause_s * US_PER_S);
    if (!courier->running_tests)
        update_queue(courier, outcome);
    core_commit(courier->core);
}

static void drop_message(Courier *courier) {
    g_ptr_array_set_size(courier->message.alerts, 0);
    g_clear_pointer(&courier->message.held, cJSON_Delete);
    courier->message.bare = false;
}

static void on_outcome(Outcome outcome, void *user) {
    Courier *courier = user;
    // From the end of the try, which is the latest that the service can have counted it.
    courier->turn_us = courier->hooks.monotonic_us() + MAX(gap_us(courier), outcome.pause_s * US_PER_S);
    if (!courier->stopped)
        record_outcome(courier, outcome);
    drop_message(courier);
    if (courier->running_tests)
        answer_tests(g_steal_pointer(&courier->running_tests), outcome);
    // The journal answers at once, and would get through its whole queue from here.
    if (courier->sink->kind->compose)
        courier_run(courier);
}

static void add_to_message(const char *json, void *user) {
    Message *message = user;
    g_ptr_array_add(message->alerts, json_parse(span_of(json), NULL));
}

// A try can take effect without our hearing of it, so what it may leave firing is stored first.
static bool prepare_held(Courier *courier) {
    Message *message = &courier->message;
    message->held = load_held(courier, message_alert(message));
    g_autoptr(cJSON) after = alertmanager_held_after(message, false);
    if (!cJSON_GetArraySize(after) || cJSON_Compare(after, message->held, true))
        return true;
    if (!core_begin(courier->core))
        return false;
    save_held(courier, message_alert(message), after);
    return core_commit(courier->core);
}

// Returns whether there is something to send.
static bool take_from_queue(Courier *courier) {
    Message *message = &courier->message;
    Store *store = courier->core->store;
    courier->has_news = false;
    if (sink_is_chat(courier->sink)) {
        courier->serial = store_each_message(store, courier->sink->key, add_to_message, message);
        // A service may object to one line of a log, which must not hold up every alert.
        message->bare = courier->refusals % (TRIES_IN_FULL + 1) == TRIES_IN_FULL;
    } else {
        g_autofree char *json = store_next_message(store, courier->sink->key, &courier->serial);
        if (json)
            add_to_message(json, message);
    }
    courier->drained = !message->alerts->len;
    if (!courier->drained && (!courier->sink->kind->holds_alerts || prepare_held(courier)))
        return true;
    drop_message(courier);
    return false;
}

static bool take_test(Courier *courier) {
    if (!courier->waiting_tests->len)
        return false;
    g_ptr_array_add(courier->message.alerts, g_steal_pointer(&courier->test_alert));
    courier->running_tests = take_waiting_tests(courier);
    return true;
}

static void refuse_tests(Courier *courier, int64_t left_us) {
    g_autofree char *failure =
        g_strdup_printf("it asked for a pause, of which %d s are left", (int)(left_us / US_PER_S));
    answer_tests(take_waiting_tests(courier), (Outcome){.failure = failure});
}

void courier_run(Courier *courier) {
    int64_t now_us = courier->hooks.monotonic_us();
    if (courier->waiting_tests->len && courier->turn_us - now_us > TEST_PATIENCE_US)
        refuse_tests(courier, courier->turn_us - now_us);
    if (courier->stopped || courier->message.alerts->len || now_us < courier->turn_us)
        return;
    bool is_due = !courier->drained && !courier->core->trouble && (courier->has_news || now_us >= courier->retry_us);
    // Tests and alerts take turns, so that neither keeps the other waiting.
    if ((!courier->was_test && take_test(courier)) || (is_due && take_from_queue(courier)) || take_test(courier)) {
        courier->was_test = courier->running_tests != NULL;
        courier->hooks.send(courier->hooks.self, courier->sink, &courier->message, on_outcome, courier);
    }
}

void courier_test(Courier *courier, const cJSON *alert, OutcomeFn done, void *user) {
    cJSON_Delete(courier->test_alert);
    courier->test_alert = cJSON_Duplicate(alert, true);
    g_array_append_vals(courier->waiting_tests, (&(Test){done, user}), 1);
    courier_run(courier);
}
