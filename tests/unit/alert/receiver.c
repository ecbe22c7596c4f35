#include "tests/unit/alert/receiver.h"

#include "tests/unit/alert/samples.h"

Receiver receiver;

static Outcome answer_to(const Post *post, GString *words) {
    const Answer success = {200, span_of("{\"code\":0,\"errcode\":0}"), 0};
    const Answer objection = {200, span_of("{\"errcode\":430102}"), 0};
    if (receiver.answer && !receiver.answer->status)
        return (Outcome){REPLY_NONE, .failure = "timed out"};
    if (receiver.banned && strstr(sample_chat_text(post), receiver.banned))
        return sink_read_answer(receiver.sink, &objection, words);
    return sink_read_answer(receiver.sink, receiver.answer ? receiver.answer : &success, words);
}

static void receive(G_GNUC_UNUSED void *self, const Sink *sink, const Message *message, OutcomeFn done, void *user) {
    if (receiver.down) {
        done((Outcome){REPLY_UNSENT, .failure = "no connection"}, user);
        return;
    }
    g_autoptr(GString) words = g_string_new(NULL);
    Post post = sink->kind->compose(sink, message, rig_now_us);
    Outcome outcome = answer_to(&post, words);
    g_array_append_vals(receiver.received, (&(Received){rig_now_us, post, !outcome.failure}), 1);
    done(outcome, user);
}

static void received_clear(void *received) {
    post_clear(&((Received *)received)->post);
}

void receiver_restart_outbox(void) {
    g_clear_pointer(&receiver.outbox, outbox_free);
    receiver.outbox = outbox_new(receiver.sink, rig_live->transactions, rig_live->clock, (Sender){receive});
}

static void run_outbox(G_GNUC_UNUSED void *user) {
    outbox_run(receiver.outbox);
}

void receiver_start(const char *kind) {
    receiver = (Receiver){
        .sink = sample_sink(kind, "https://sink.example/", NULL),
        .received = g_array_new(FALSE, FALSE, sizeof(Received)),
    };
    g_autoptr(Catalog) catalog = catalog_load(NULL, NULL);
    live_rig_open(catalog, 1800000000 * US_PER_S);
    g_array_set_clear_func(receiver.received, received_clear);
    receiver_restart_outbox();
    transactions_observe(rig_live->transactions, (TransactionObserver){.settled = run_outbox});
}

void receiver_stop(void) {
    outbox_stop(receiver.outbox);
    live_rig_close();
    outbox_free(receiver.outbox);
    sink_free(receiver.sink);
    g_array_unref(receiver.received);
}

static void queue_alert(void *alert) {
    outbox_queue(receiver.outbox, alert);
    cJSON_Delete(alert);
}

void receiver_queue(cJSON *alert) {
    transactions_submit(rig_live->transactions, (Change){queue_alert, .user = alert});
}

void receiver_pass(double seconds) {
    for (int64_t end_us = rig_now_us + (int64_t)(seconds * US_PER_S); rig_now_us < end_us;) {
        live_rig_settle();
        rig_now_us += TICK_MS * INT64_C(1000);
    }
}

const Received *receiver_latest(void) {
    g_assert(receiver.received->len);
    return &g_array_index(receiver.received, Received, receiver.received->len - 1);
}
