#include "tests/bench/load/sender.h"

#include "common/limits.h"
#include "common/token.h"
#include "proto/wire.pb-c.h"
#include "tests/bench/load/link.h"

enum { HEARTBEAT_MS = 5000, ACK_DEADLINE_MS = 10000, BATCH_BYTES = LIMIT_BATCH_BYTES / 2, MOST_ENTRIES = 4096 };

static const struct { int first_ms, longest_ms; } BACKOFF[] = {[false] = {200, 4000}, [true] = {2000, 20000}};

struct Sender {
    Crowd *crowd;
    char *node, *token, *spool_id;
    uv_timer_t timer;
    Link *link;                // NULL while backing off
    GQueue events;             // GBytes; the first follows `sequence`
    uint64_t sequence, urgent; // events up to `urgent` do not wait for a heartbeat
    bool greeted, awaits_ack;
    int backoff_ms;
};

static void send_next(uv_timer_t *timer);

static void back_off(uv_timer_t *timer) {
    Sender *sender = timer->data;
    bool tls = sender->crowd->secret;
    g_clear_pointer(&sender->link, link_close);
    sender->crowd->connected -= sender->greeted;
    sender->crowd->redials++;
    sender->greeted = sender->awaits_ack = false;
    sender->backoff_ms = CLAMP(sender->backoff_ms * 2, BACKOFF[tls].first_ms, BACKOFF[tls].longest_ms);
    uv_timer_start(timer, send_next, g_random_int_range(sender->backoff_ms / 4, sender->backoff_ms), 0);
}

static void take_ack(Sender *sender, const Fd__Ack *ack) {
    if (ack->status != FD__ACK__STATUS__STORED)
        g_error("%s was refused: %s", sender->node, ack->message);
    for (; sender->sequence < ack->sequence; sender->sequence++, sender->crowd->acknowledged++)
        g_bytes_unref(g_queue_pop_head(&sender->events));
    sender->crowd->connected += !sender->greeted;
    sender->backoff_ms = sender->greeted ? 0 : sender->backoff_ms;
    sender->greeted = true;
    sender->awaits_ack = false;
    uv_timer_start(&sender->timer, send_next, sender->sequence < sender->urgent ? 0 : HEARTBEAT_MS, 0);
}

static void on_answer(const uint8_t *reply, size_t size, void *user) {
    Sender *sender = user;
    Fd__Ack *ack = reply ? fd__ack__unpack(NULL, size, reply) : NULL;
    if (ack)
        take_ack(sender, ack);
    else
        back_off(&sender->timer);
    fd__ack__free_unpacked(ack, NULL);
}

static void fill_entries(const Sender *sender, Fd__Batch *batch) {
    static Fd__Entry entries[MOST_ENTRIES], *pointers[MOST_ENTRIES];
    batch->entries = pointers;
    size_t bytes = 0;
    for (const GList *at = sender->events.head; at && bytes < BATCH_BYTES && batch->n_entries < MOST_ENTRIES;
         at = at->next) {
        Fd__Entry *entry = pointers[batch->n_entries] = &entries[batch->n_entries];
        fd__entry__init(entry);
        entry->sequence = sender->sequence + ++batch->n_entries;
        entry->event.data = (uint8_t *)g_bytes_get_data(at->data, &entry->event.len);
        bytes += entry->event.len;
    }
}

static void send_next(uv_timer_t *timer) {
    Sender *sender = timer->data;
    Fd__Clock same_clock = FD__CLOCK__INIT;
    Fd__Batch batch = FD__BATCH__INIT;
    batch.version = FD__WIRE_VERSION__WIRE_VERSION_CURRENT;
    batch.agent_version = FAULTD_VERSION;
    batch.node = sender->node;
    batch.token = sender->token;
    batch.spool_id = sender->spool_id;
    if (sender->greeted) {
        batch.clock = &same_clock;
        fill_entries(sender, &batch);
    } else {
        sender->link = link_open(sender->crowd->port, sender->crowd->secret, on_answer, sender);
    }
    fd__batch__pack(&batch, link_request(sender->link, fd__batch__get_packed_size(&batch)));
    sender->awaits_ack = true;
    uv_timer_start(timer, back_off, ACK_DEADLINE_MS, 0);
}

Sender *sender_new(Crowd *crowd, const char *node, unsigned delay_ms) {
    Sender *sender = g_new(Sender, 1);
    *sender = (Sender){.crowd = crowd,
                       .node = g_strdup(node),
                       .token = crowd->secret ? token_for_node(crowd->secret, node, g_get_real_time()) : "",
                       .spool_id = g_uuid_string_random()};
    uv_timer_init(uv_default_loop(), &sender->timer);
    sender->timer.data = sender;
    uv_timer_start(&sender->timer, send_next, delay_ms, 0);
    return sender;
}

void sender_queue(Sender *sender, GBytes *event) {
    g_queue_push_tail(&sender->events, event);
    sender->crowd->queued++;
}

void sender_wake(Sender *sender, unsigned delay_ms) {
    sender->urgent = sender->sequence + sender->events.length;
    if (sender->greeted && !sender->awaits_ack)
        uv_timer_start(&sender->timer, send_next, delay_ms, 0);
}
