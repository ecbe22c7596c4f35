#include "agent/uplink/uplink.h"

#include "agent/uplink/connection.h"
#include "common/error.h"
#include "common/handle.h"

enum { HEARTBEAT_MS = 5000, ACK_DEADLINE_MS = 10000, REPLAY_DEADLINE_MS = 60000 };
enum { FIRST_BACKOFF_MS = 200, LONGEST_BACKOFF_MS = 4000 };

// The batch that awaits its ack.
typedef struct {
    char *queue_id; // NULL if there is none
    uint64_t last_sequence, confirmed;
    int64_t at_us; // monotonic
    bool ends_replay, is_in_memory;
} SentBatch;

struct Uplink {
    const UplinkEndpoint *endpoint;
    const char *replay_job;
    UplinkHooks hooks;
    uv_timer_t *timer;
    Connection *connection; // NULL while backing off
    char *token;
    SentBatch sent;
    Fd__Clock clock;
    bool greeted; // this connection has had an ack, so `clock` is fresh
    bool replay_complete;
    int backoff_ms, heartbeat_ms;
};

static void send_next(uv_timer_t *timer);

static void disconnect(Uplink *uplink) {
    g_clear_pointer(&uplink->connection, connection_close);
    g_clear_pointer(&uplink->sent.queue_id, g_free);
    g_clear_pointer(&uplink->token, g_free);
    uplink->greeted = false;
}

static void back_off(Uplink *uplink, const GError *error) {
    disconnect(uplink);
    uplink->backoff_ms = CLAMP(uplink->backoff_ms * 2, FIRST_BACKOFF_MS, LONGEST_BACKOFF_MS);
    uv_timer_start(uplink->timer, send_next, g_random_int_range(uplink->backoff_ms / 4, uplink->backoff_ms), 0);
    uplink->hooks.failed(error, uplink->hooks.user);
}

// Compares what the aggregator holds with what the queue has had acknowledged.
static bool settle_batch(Uplink *uplink, const Fd__Ack *ack, GError **error) {
    const UplinkHooks *hooks = &uplink->hooks;
    Queue *queue = hooks->outgoing(hooks->user);
    if (!g_str_equal(uplink->sent.queue_id, queue_id(queue)))
        return true;
    bool aggregator_has_lost = ack->sequence < uplink->sent.confirmed;
    if (aggregator_has_lost && uplink->replay_job)
        return error_set(error, "the aggregator at %s has lost a part of the replay; send it again",
                         uplink->endpoint->url);
    if (aggregator_has_lost)
        hooks->aggregator_lost(queue, (AggregatorLoss){(int64_t)ack->sequence, ack->time_us}, hooks->user);
    else if (hooks->queue_lost && queue_never_offered(queue, ack->sequence))
        return hooks->queue_lost(hooks->user, error);
    else if (uplink->sent.last_sequence > 0)
        queue_acknowledge(queue, uplink->sent.last_sequence);
    return true;
}

static bool read_ack(Uplink *uplink, GBytes *reply, GError **error) {
    const char *url = uplink->endpoint->url;
    Fd__Ack *ack = fd__ack__unpack(NULL, g_bytes_get_size(reply), g_bytes_get_data(reply, NULL));
    if (!ack)
        return error_set(error, "%s does not answer like fd-aggregator; check --aggregator", url);
    bool stored = ack->status == FD__ACK__STATUS__STORED;
    if (stored) {
        uplink->clock.round_trip_us = g_get_monotonic_time() - uplink->sent.at_us;
        uplink->clock.offset_us = ack->time_us - (g_get_real_time() - uplink->clock.round_trip_us / 2);
    } else {
        error_set(error, "the aggregator at %s refused node %s: %s", url, uplink->endpoint->node, ack->message);
    }
    stored = stored && settle_batch(uplink, ack, error);
    if (stored && ack->n_live_processes && uplink->hooks.awaits)
        uplink->hooks.awaits(ack->live_processes, ack->n_live_processes, uplink->hooks.user);
    for (size_t i = 0; stored && uplink->hooks.asked && i < ack->n_requests; i++)
        uplink->hooks.asked(ack->requests[i], uplink->hooks.user);
    fd__ack__free_unpacked(ack, NULL);
    return stored;
}

static void on_reply(GBytes *reply, const GError *failure, void *user) {
    Uplink *uplink = user;
    g_autoptr(GError) refusal = NULL;
    if (!reply || !read_ack(uplink, reply, &refusal)) {
        back_off(uplink, reply ? refusal : failure);
        return;
    }
    g_clear_pointer(&uplink->sent.queue_id, g_free);
    // An aggregator with a full disk may take every greeting and no batch.
    if (uplink->greeted)
        uplink->backoff_ms = 0;
    uplink->greeted = true;
    uplink->replay_complete = uplink->sent.ends_replay;
    uv_timer_start(uplink->timer, send_next, uplink->replay_job ? 0 : uplink->heartbeat_ms, 0);
    uplink_wake(uplink);
    uplink->hooks.delivered(uplink->hooks.user);
}

static GBytes *pack_batch(Uplink *uplink, const GArray *entries) {
    Fd__Batch batch = FD__BATCH__INIT;
    batch.version = FD__WIRE_VERSION__WIRE_VERSION_CURRENT;
    batch.agent_version = EVENT_STRING(FAULTD_VERSION);
    batch.node = uplink->endpoint->node;
    batch.token = uplink->token;
    batch.spool_id = uplink->sent.queue_id;
    batch.has_confirmed = true;
    batch.confirmed = uplink->sent.confirmed;
    batch.has_in_memory = batch.in_memory = uplink->sent.is_in_memory;
    batch.has_takes_checks = batch.takes_checks = uplink->hooks.asked != NULL;
    batch.clock = uplink->greeted ? &uplink->clock : NULL;

    Fd__Replay replay = FD__REPLAY__INIT;
    replay.job = EVENT_STRING(uplink->replay_job);
    replay.last = uplink->sent.ends_replay;
    batch.replay = uplink->replay_job ? &replay : NULL;

    batch.n_entries = entries ? entries->len : 0;
    g_autofree Fd__Entry *messages = g_new(Fd__Entry, batch.n_entries);
    g_autofree Fd__Entry **pointers = batch.entries = g_new(Fd__Entry *, batch.n_entries);
    for (size_t i = 0; i < batch.n_entries; i++) {
        const QueueEntry *entry = &g_array_index(entries, QueueEntry, i);
        pointers[i] = &messages[i];
        fd__entry__init(pointers[i]);
        messages[i].sequence = entry->sequence;
        messages[i].event.data = (uint8_t *)g_bytes_get_data(entry->event, &messages[i].event.len);
    }
    uint8_t *bytes = g_malloc(fd__batch__get_packed_size(&batch));
    return g_bytes_new_take(bytes, fd__batch__pack(&batch, bytes));
}

// The authority is read for each connection and the token for each batch, since a kubelet replaces it meanwhile.
static bool prepare_connection(Uplink *uplink, GError **error) {
    g_free(uplink->token);
    uplink->token = endpoint_read_token(uplink->endpoint, error);
    if (uplink->token && !uplink->connection)
        uplink->connection = connection_new(uplink->timer->loop, uplink->endpoint, on_reply, uplink, error);
    return uplink->token && uplink->connection;
}

static void send_next(uv_timer_t *timer) {
    Uplink *uplink = timer->data;
    g_autoptr(GError) error = NULL;
    if (!prepare_connection(uplink, &error)) {
        back_off(uplink, error);
        return;
    }
    Queue *queue = uplink->hooks.outgoing(uplink->hooks.user);
    g_autoptr(GArray) entries = uplink->greeted && !queue_is_empty(queue) ? queue_peek(queue, &error) : NULL;
    uplink->sent = (SentBatch){
        .queue_id = g_strdup(queue_id(queue)),
        .last_sequence = entries && entries->len ? g_array_index(entries, QueueEntry, entries->len - 1).sequence : 0,
        .confirmed = queue_confirmed(queue),
        .at_us = g_get_monotonic_time(),
        .is_in_memory = uplink->hooks.is_in_memory && uplink->hooks.is_in_memory(queue, uplink->hooks.user),
        .ends_replay = uplink->replay_job && uplink->greeted && queue_is_empty(queue),
    };
    g_autoptr(GBytes) batch = pack_batch(uplink, entries);
    connection_request(uplink->connection, batch, uplink->sent.ends_replay ? REPLAY_DEADLINE_MS : ACK_DEADLINE_MS);
    if (error)
        uplink->hooks.unreadable(error, uplink->hooks.user);
}

void uplink_wake(Uplink *uplink) {
    if (uplink->greeted && !uplink->sent.queue_id && queue_is_urgent(uplink->hooks.outgoing(uplink->hooks.user)))
        timer_hasten(uplink->timer, send_next, 0);
}

Uplink *uplink_new(uv_loop_t *loop, const UplinkEndpoint *endpoint, const char *replay_job, const UplinkHooks *hooks) {
    Uplink *uplink = g_new(Uplink, 1);
    *uplink = (Uplink){.endpoint = endpoint, .replay_job = replay_job, .hooks = *hooks, .clock = FD__CLOCK__INIT};
    uplink->heartbeat_ms = HEARTBEAT_MS;
    uplink->timer = timer_new(loop, uplink);
    uv_timer_start(uplink->timer, send_next, 0, 0);
    return uplink;
}

void uplink_free(Uplink *uplink) {
    disconnect(uplink);
    handle_close(uplink->timer);
    g_free(uplink);
}

void uplink_limit_heartbeat(Uplink *uplink, double interval_s) {
    uplink->heartbeat_ms = (int)MIN(interval_s * 1000, HEARTBEAT_MS);
}

int64_t uplink_clock_offset_us(const Uplink *uplink) {
    return uplink->clock.offset_us;
}

bool uplink_replay_is_complete(const Uplink *uplink) {
    return uplink->replay_complete;
}
