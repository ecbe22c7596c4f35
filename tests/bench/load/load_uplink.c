#include "tests/bench/load/load_uplink.h"

#include "common/limits.h"
#include "common/token.h"
#include "tests/bench/load/link.h"

enum { HEARTBEAT_MS = 5000, ACK_DEADLINE_MS = 10000, BATCH_BYTES = LIMIT_BATCH_BYTES / 2, MOST_ENTRIES = 4096 };
enum { FIRST_BACKOFF_MS = 200, LONGEST_BACKOFF_MS = 4000 };

struct LoadUplink {
    LoadFleet *fleet;
    void *agent;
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
    LoadUplink *uplink = timer->data;
    g_clear_pointer(&uplink->link, link_close);
    uplink->fleet->connected -= uplink->greeted;
    uplink->fleet->redials++;
    uplink->greeted = uplink->awaits_ack = false;
    uplink->backoff_ms = CLAMP(uplink->backoff_ms * 2, FIRST_BACKOFF_MS, LONGEST_BACKOFF_MS);
    uv_timer_start(timer, send_next, g_random_int_range(uplink->backoff_ms / 4, uplink->backoff_ms), 0);
}

static void take_ack(LoadUplink *uplink, const Fd__Ack *ack) {
    if (ack->status != FD__ACK__STATUS__STORED)
        g_error("%s was refused: %s", uplink->node, ack->message);
    for (; uplink->sequence < ack->sequence; uplink->sequence++, uplink->fleet->acknowledged++)
        g_bytes_unref(g_queue_pop_head(&uplink->events));
    for (size_t i = 0; i < ack->n_requests; i++)
        uplink->fleet->asked(ack->requests[i], uplink->agent);
    uplink->fleet->connected += !uplink->greeted;
    uplink->backoff_ms = uplink->greeted ? 0 : uplink->backoff_ms;
    uplink->greeted = true;
    uplink->awaits_ack = false;
    uv_timer_start(&uplink->timer, send_next, uplink->sequence < uplink->urgent ? 0 : HEARTBEAT_MS, 0);
}

static void on_answer(const uint8_t *reply, size_t size, void *user) {
    LoadUplink *uplink = user;
    Fd__Ack *ack = reply ? fd__ack__unpack(NULL, size, reply) : NULL;
    if (ack)
        take_ack(uplink, ack);
    else
        back_off(&uplink->timer);
    fd__ack__free_unpacked(ack, NULL);
}

static void fill_entries(const LoadUplink *uplink, Fd__Batch *batch) {
    static Fd__Entry entries[MOST_ENTRIES], *pointers[MOST_ENTRIES];
    batch->entries = pointers;
    size_t bytes = 0;
    for (const GList *at = uplink->events.head; at && bytes < BATCH_BYTES && batch->n_entries < MOST_ENTRIES;
         at = at->next) {
        Fd__Entry *entry = pointers[batch->n_entries] = &entries[batch->n_entries];
        fd__entry__init(entry);
        entry->sequence = uplink->sequence + ++batch->n_entries;
        entry->event.data = (uint8_t *)g_bytes_get_data(at->data, &entry->event.len);
        bytes += entry->event.len;
    }
}

static void send_next(uv_timer_t *timer) {
    LoadUplink *uplink = timer->data;
    Fd__Clock same_clock = FD__CLOCK__INIT;
    Fd__Batch batch = FD__BATCH__INIT;
    batch.version = FD__WIRE_VERSION__WIRE_VERSION_CURRENT;
    batch.agent_version = FAULTD_VERSION;
    batch.node = uplink->node;
    batch.token = uplink->token;
    batch.spool_id = uplink->spool_id;
    if (uplink->greeted) {
        batch.clock = &same_clock;
        fill_entries(uplink, &batch);
    } else {
        uplink->link = link_open(uplink->fleet->port, uplink->fleet->secret, on_answer, uplink);
    }
    fd__batch__pack(&batch, link_request(uplink->link, fd__batch__get_packed_size(&batch)));
    uplink->awaits_ack = true;
    uv_timer_start(timer, back_off, ACK_DEADLINE_MS, 0);
}

LoadUplink *load_uplink_new(LoadFleet *fleet, const char *node, unsigned delay_ms, void *agent) {
    LoadUplink *uplink = g_new(LoadUplink, 1);
    *uplink = (LoadUplink){.fleet = fleet,
                           .agent = agent,
                           .node = g_strdup(node),
                           .token = fleet->secret ? token_for_node(fleet->secret, node, g_get_real_time()) : "",
                           .spool_id = g_uuid_string_random()};
    uv_timer_init(uv_default_loop(), &uplink->timer);
    uplink->timer.data = uplink;
    uv_timer_start(&uplink->timer, send_next, delay_ms, 0);
    return uplink;
}

void load_uplink_queue(LoadUplink *uplink, GBytes *event) {
    g_queue_push_tail(&uplink->events, event);
    uplink->fleet->queued++;
}

void load_uplink_wake(LoadUplink *uplink, unsigned delay_ms) {
    uplink->urgent = uplink->sequence + uplink->events.length;
    if (uplink->greeted && !uplink->awaits_ack)
        uv_timer_start(&uplink->timer, send_next, delay_ms, 0);
}
