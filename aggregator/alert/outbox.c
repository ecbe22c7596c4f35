#include "aggregator/alert/outbox.h"

#include "aggregator/alert/alertmanager.h"
#include "aggregator/store/alerts.h"
#include "common/each.h"
#include "common/log.h"

enum { MOST_QUEUED = 10000, LONGEST_BACKOFF_S = 30, TRIES_IN_FULL = 2 };
#define OLDEST_QUEUED_US (US_PER_S * 24 * 3600)
// A test that would have to wait longer for its turn fails at once.
#define LONGEST_TEST_WAIT_US (US_PER_S * 15)

typedef struct {
    OutcomeFn done;
    void *user;
} TestCaller;

static int64_t gap_us(const Outbox *outbox) {
    return outbox->sink->kind->chat.gap_ms * INT64_C(1000);
}

static Store *store_of(const Outbox *outbox) {
    return transactions_store(outbox->transactions);
}

Outbox *outbox_new(const Sink *sink, Transactions *transactions, const Clock *clock, Sender sender) {
    Outbox *outbox = g_new(Outbox, 1);
    *outbox = (Outbox){
        .sink = sink,
        .transactions = transactions,
        .clock = clock,
        .sender = sender,
        .message.alerts = g_ptr_array_new_with_free_func((GDestroyNotify)cJSON_Delete),
        .waiting_tests = g_array_new(FALSE, FALSE, sizeof(TestCaller)),
    };
    int64_t left_us = store_load_sink_pause(store_of(outbox), sink->key) - clock->real_us();
    outbox->turn_us = clock->monotonic_us() + CLAMP(left_us, gap_us(outbox), SINK_LONGEST_PAUSE_S * US_PER_S);
    return outbox;
}

static GArray *take_waiting_tests(Outbox *outbox) {
    GArray *tests = outbox->waiting_tests;
    outbox->waiting_tests = g_array_new(FALSE, FALSE, sizeof(TestCaller));
    return tests;
}

// Frees the array.
static void answer_tests(GArray *tests, Outcome outcome) {
    EACH_IN_ARRAY (const TestCaller, test, tests)
        test->done(outcome, test->user);
    g_array_unref(tests);
}

void outbox_stop(Outbox *outbox) {
    outbox->stopped = true;
    answer_tests(take_waiting_tests(outbox), (Outcome){.failure = "the aggregator is stopping"});
}

void outbox_free(Outbox *outbox) {
    g_ptr_array_unref(outbox->message.alerts);
    g_array_unref(outbox->waiting_tests);
    cJSON_Delete(outbox->test_alert);
    g_free(outbox->failure);
    g_free(outbox);
}

void outbox_queue(Outbox *outbox, const cJSON *alert) {
    g_autofree char *json = cJSON_PrintUnformatted(alert);
    store_queue_message(store_of(outbox), outbox->sink->key, json_string(alert, "id", ""),
                        json_string(alert, "status", ""), json, outbox->clock->real_us());
    outbox->is_empty = false;
    outbox->has_news = true;
}

void outbox_trim(Outbox *outbox) {
    int64_t dropped = store_trim_messages(store_of(outbox), outbox->sink->key, MOST_QUEUED,
                                          outbox->clock->real_us() - OLDEST_QUEUED_US);
    if (dropped)
        log_error("%s: dropped %d alert messages that it had not taken in time", outbox->sink->name, (int)dropped);
    outbox->dropped += (uint64_t)dropped;
}

// NULL if the sink holds nothing of the alert's incident.
static cJSON *load_held(const Outbox *outbox, const cJSON *alert) {
    g_autofree char *json = store_load_held(store_of(outbox), outbox->sink->key, json_string(alert, "id", ""));
    return json ? json_parse(span_of(json), NULL) : NULL;
}

static void save_held(const Outbox *outbox, const cJSON *alert, const cJSON *held) {
    g_autofree char *json = cJSON_GetArraySize(held) ? cJSON_PrintUnformatted(held) : NULL;
    store_save_held(store_of(outbox), outbox->sink->key, json_string(alert, "id", ""), json, outbox->clock->real_us());
}

void outbox_adopt(Outbox *outbox, const cJSON *alert) {
    g_autoptr(cJSON) known = load_held(outbox, alert);
    if (known || !outbox->sink->kind->holds_alerts)
        return;
    g_autoptr(GPtrArray) alerts = g_ptr_array_new();
    g_ptr_array_add(alerts, (void *)alert);
    g_autoptr(cJSON) held = alertmanager_held_after(&(Message){.alerts = alerts}, true);
    save_held(outbox, alert, held);
}

static void note_outcome(Outbox *outbox, Outcome outcome) {
    if (outcome.failure && g_strcmp0(outcome.failure, outbox->failure) != 0)
        log_warning("%s: %s; its alerts are kept and tried again", outbox->sink->name, outcome.failure);
    else if (!outcome.failure && outbox->message.bare)
        log_warning("%s refused the text of its alerts, and was sent only their verdicts", outbox->sink->name);
    else if (!outcome.failure && outbox->failure)
        log_info("%s takes alerts again", outbox->sink->name);
    g_free(outbox->failure);
    outbox->failure = g_strdup(outcome.failure);
    if (outcome.failure) {
        outbox->failures++;
        outbox->retry_us =
            outbox->clock->monotonic_us() + US_PER_S * MIN(1 << MIN(outbox->failures_in_a_row, 8), LONGEST_BACKOFF_S);
        outbox->failures_in_a_row++;
        outbox->refusals += outcome.reply == REPLY_REFUSED;
    } else {
        outbox->sent += outbox->message.alerts->len;
        outbox->failures_in_a_row = outbox->refusals = 0;
        outbox->retry_us = 0;
    }
}

static void update_queue(const Outbox *outbox) {
    Reply reply = outbox->outcome.reply;
    const Message *message = &outbox->message;
    const SinkKind *kind = outbox->sink->kind;
    Store *store = store_of(outbox);
    if (reply == REPLY_TAKEN && sink_is_chat(outbox->sink))
        store_delete_messages_up_to(store, outbox->sink->key, outbox->serial);
    else if (reply == REPLY_TAKEN)
        store_delete_message(store, outbox->serial);
    else if (reply == REPLY_REFUSED || reply == REPLY_UNAVAILABLE)
        store_put_off_message(store, outbox->serial);

    if (kind->holds_alerts && (reply == REPLY_TAKEN || reply == REPLY_UNSENT)) {
        g_autoptr(cJSON) after = reply == REPLY_TAKEN ? alertmanager_held_after(message, true) : NULL;
        save_held(outbox, message_alert(message), after ? after : message->held);
    }
}

// If this cannot be committed, the message is sent again later.
static void record_outcome(void *user) {
    const Outbox *outbox = user;
    if (outbox->outcome.pause_s)
        store_save_sink_pause(store_of(outbox), outbox->sink->key,
                              outbox->clock->real_us() + outbox->outcome.pause_s * US_PER_S);
    if (!outbox->running_tests)
        update_queue(outbox);
}

static void drop_message(Outbox *outbox) {
    g_ptr_array_set_size(outbox->message.alerts, 0);
    g_clear_pointer(&outbox->message.held, cJSON_Delete);
    outbox->message.bare = false;
}

static void end_try(G_GNUC_UNUSED bool committed, void *user) {
    Outbox *outbox = user;
    g_autofree char *failure = (char *)outbox->outcome.failure;
    drop_message(outbox);
    if (outbox->running_tests)
        answer_tests(g_steal_pointer(&outbox->running_tests), outbox->outcome);
}

static void on_outcome(Outcome outcome, void *user) {
    Outbox *outbox = user;
    // From the end of the try, which is the latest that the service can have counted it.
    outbox->turn_us = outbox->clock->monotonic_us() + MAX(gap_us(outbox), outcome.pause_s * US_PER_S);
    outbox->outcome = (Outcome){outcome.reply, g_strdup(outcome.failure), outcome.pause_s};
    if (outbox->stopped) {
        end_try(false, outbox);
        return;
    }
    if (!outbox->running_tests)
        note_outcome(outbox, outcome);
    if (outcome.pause_s)
        log_warning("%s asks for a pause, and is sent nothing for %d s", outbox->sink->name, outcome.pause_s);
    transactions_submit(outbox->transactions, (Change){record_outcome, end_try, outbox});
}

static void add_to_message(const char *json, void *user) {
    Message *message = user;
    g_ptr_array_add(message->alerts, json_parse(span_of(json), NULL));
}

static void send_message(bool may_go, void *user) {
    Outbox *outbox = user;
    if (may_go && !outbox->stopped)
        outbox->sender.send(outbox->sender.self, outbox->sink, &outbox->message, on_outcome, outbox);
    else
        drop_message(outbox);
}

static void save_what_may_fire(void *user) {
    const Outbox *outbox = user;
    g_autoptr(cJSON) after = alertmanager_held_after(&outbox->message, false);
    save_held(outbox, message_alert(&outbox->message), after);
}

// A try can take effect without our hearing of it, so what it may leave firing is stored first.
static void start_try(Outbox *outbox) {
    Message *message = &outbox->message;
    outbox->was_test = outbox->running_tests != NULL;
    bool is_held = outbox->sink->kind->holds_alerts && !outbox->was_test;
    message->held = is_held ? load_held(outbox, message_alert(message)) : NULL;
    g_autoptr(cJSON) after = is_held ? alertmanager_held_after(message, false) : NULL;
    if (cJSON_GetArraySize(after) && !cJSON_Compare(after, message->held, true))
        transactions_submit(outbox->transactions, (Change){save_what_may_fire, send_message, outbox});
    else
        send_message(true, outbox);
}

// Returns whether there is something to send.
static bool take_from_queue(Outbox *outbox) {
    Message *message = &outbox->message;
    Store *store = store_of(outbox);
    outbox->has_news = false;
    if (sink_is_chat(outbox->sink)) {
        outbox->serial = store_each_message(store, outbox->sink->key, add_to_message, message);
        // A service may object to one line of a log, which must not hold up every alert.
        message->bare = outbox->refusals % (TRIES_IN_FULL + 1) == TRIES_IN_FULL;
    } else {
        g_autofree char *json = store_next_message(store, outbox->sink->key, &outbox->serial);
        if (json)
            add_to_message(json, message);
    }
    outbox->is_empty = !message->alerts->len;
    return !outbox->is_empty;
}

static bool take_test(Outbox *outbox) {
    if (!outbox->waiting_tests->len)
        return false;
    g_ptr_array_add(outbox->message.alerts, g_steal_pointer(&outbox->test_alert));
    outbox->running_tests = take_waiting_tests(outbox);
    return true;
}

static void refuse_tests(Outbox *outbox, int64_t left_us) {
    g_autofree char *failure =
        g_strdup_printf("it asked for a pause, of which %d s are left", (int)(left_us / US_PER_S));
    answer_tests(take_waiting_tests(outbox), (Outcome){.failure = failure});
}

void outbox_run(Outbox *outbox) {
    int64_t now_us = outbox->clock->monotonic_us();
    if (outbox->waiting_tests->len && outbox->turn_us - now_us > LONGEST_TEST_WAIT_US)
        refuse_tests(outbox, outbox->turn_us - now_us);
    if (outbox->stopped || outbox->message.alerts->len || now_us < outbox->turn_us)
        return;
    bool is_due = !outbox->is_empty && !transactions_trouble(outbox->transactions) &&
                  (outbox->has_news || now_us >= outbox->retry_us);
    // Tests and alerts take turns, so that neither keeps the other waiting.
    if ((!outbox->was_test && take_test(outbox)) || (is_due && take_from_queue(outbox)) || take_test(outbox))
        start_try(outbox);
}

void outbox_test(Outbox *outbox, const cJSON *alert, OutcomeFn done, void *user) {
    cJSON_Delete(outbox->test_alert);
    outbox->test_alert = cJSON_Duplicate(alert, true);
    g_array_append_vals(outbox->waiting_tests, (&(TestCaller){done, user}), 1);
    transactions_wake(outbox->transactions);
}
