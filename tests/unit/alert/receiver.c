#include "tests/unit/alert/receiver.h"

#include "tests/unit/alert/samples.h"

Receiver receiver;

static int64_t clock_us(void) {
    return receiver.now_us;
}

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
    Post post = sink->kind->compose(sink, message, receiver.now_us);
    Outcome outcome = answer_to(&post, words);
    g_array_append_vals(receiver.received, (&(Received){receiver.now_us, post, !outcome.failure}), 1);
    done(outcome, user);
}

static void received_clear(void *received) {
    post_clear(&((Received *)received)->post);
}

void receiver_restart_courier(void) {
    g_clear_pointer(&receiver.courier, courier_free);
    receiver.courier = courier_new(receiver.sink, receiver.core, (CourierHooks){receive, NULL, clock_us, clock_us});
}

void receiver_start(const char *kind) {
    receiver = (Receiver){
        .now_us = 1800000000 * US_PER_S,
        .core = g_new0(Core, 1),
        .sink = sample_sink(kind, "https://sink.example/", NULL),
        .received = g_array_new(FALSE, FALSE, sizeof(Received)),
    };
    receiver.core->store = store_open(":memory:", NULL);
    g_array_set_clear_func(receiver.received, received_clear);
    receiver_restart_courier();
}

void receiver_stop(void) {
    courier_free(receiver.courier);
    sink_free(receiver.sink);
    store_close(receiver.core->store);
    g_free(receiver.core);
    g_array_unref(receiver.received);
}

void receiver_queue(cJSON *alert) {
    courier_queue(receiver.courier, alert);
    cJSON_Delete(alert);
}

void receiver_pass(double seconds) {
    for (int64_t end_us = receiver.now_us + (int64_t)(seconds * US_PER_S); receiver.now_us < end_us;) {
        courier_run(receiver.courier);
        receiver.now_us += CORE_TICK_MS * INT64_C(1000);
    }
}

const Received *receiver_latest(void) {
    g_assert(receiver.received->len);
    return &g_array_index(receiver.received, Received, receiver.received->len - 1);
}
