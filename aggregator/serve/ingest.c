#include "aggregator/serve/ingest.h"

#include <nng/nng.h>
#include <nng/protocol/reqrep0/rep.h>
#include <stdatomic.h>

#include "aggregator/live/agent_requests.h"
#include "aggregator/live/losses.h"
#include "aggregator/live/node_check.h"
#include "aggregator/serve/admission.h"
#include "aggregator/serve/agent_connections.h"
#include "aggregator/serve/listener.h"
#include "common/error.h"
#include "common/handle.h"
#include "common/limits.h"
#include "common/log.h"

// Each slot holds one batch, so their number bounds memory; other agents wait in their sockets.
enum { SLOTS = 256, HEADER_ROOM_BYTES = 64, ACK_TIMEOUT_MS = 5000, WATCH_MS = 1000 };
// In a large fleet a batch waits a moment to share a commit with others, since a commit costs far more than a batch.
enum { NODES_PER_GATHERING_MS = 100, LONGEST_GATHERING_MS = 40, ENOUGH_BATCHES = SLOTS / 2 };
#define COMPLAIN_EVERY_US (10 * US_PER_S)

typedef struct {
    Ingest *ingest;
    nng_ctx context;
    nng_aio *operation;
    bool sending;
    nng_msg *batch; // until it is taken
    nng_pipe pipe;
    Applicant applicant;
    BatchResult result;
} BatchSlot;

struct Ingest {
    Live *live;
    BatchTarget target;
    nng_socket socket;
    Listener *listener;
    AgentConnections *connections;
    Admission admission;
    GAsyncQueue *arrived; // BatchSlot
    uv_async_t wake;
    uv_timer_t *watch, *gathering;
    atomic_int wake_at; // the length of `arrived` that is worth waking the loop for
    int64_t complain_us;
    bool stopped;
    BatchSlot slots[SLOTS];
};

static bool hand_to_loop(BatchSlot *slot) {
    Ingest *ingest = slot->ingest;
    slot->pipe = nng_msg_get_pipe(nng_aio_get_msg(slot->operation));
    if (!agent_connections_begin_batch(ingest->connections, slot->pipe, &slot->applicant.sender))
        return false;
    g_async_queue_push(ingest->arrived, slot);
    if (g_async_queue_length(ingest->arrived) >= ingest->wake_at)
        uv_async_send(&ingest->wake);
    return true;
}

// Runs on nng's threads.
static void on_operation_done(void *user) {
    BatchSlot *slot = user;
    int failure = nng_aio_result(slot->operation);
    bool has_received = !failure && !slot->sending;
    if (has_received && hand_to_loop(slot))
        return;
    if (slot->sending)
        agent_connections_end_batch(slot->ingest->connections, slot->pipe,
                                    slot->result.status == FD__ACK__STATUS__STORED);
    if (has_received || (failure && slot->sending))
        nng_msg_free(nng_aio_get_msg(slot->operation));
    else if (failure == NNG_ECLOSED || failure == NNG_ECANCELED)
        return;
    slot->sending = false;
    nng_aio_set_timeout(slot->operation, NNG_DURATION_INFINITE);
    nng_ctx_recv(slot->context, slot->operation);
}

static void send_ack(BatchSlot *slot) {
    Fd__Ack ack = FD__ACK__INIT;
    ack.version = FD__WIRE_VERSION__WIRE_VERSION_CURRENT;
    ack.status = slot->result.status;
    ack.sequence = slot->result.sequence;
    ack.message = slot->result.message;
    ack.time_us = g_get_real_time();
    const Live *live = slot->ingest->live;
    const FleetNode *node = slot->result.asked_node ? fleet_find_node(&live->fleet, slot->result.asked_node) : NULL;
    g_autoptr(Pool) pool = node ? pool_new() : NULL;
    if (node) {
        node_check_offer(live, node, &ack, pool);
        agent_requests_fill(node, &ack, pool, live->clock->real_us());
    }
    g_autoptr(GPtrArray) processes = node && slot->result.lists_processes ? losses_live_processes(node) : NULL;
    if (processes) {
        ack.n_live_processes = processes->len;
        ack.live_processes = (char **)processes->pdata;
    }
    nng_msg *message;
    if (nng_msg_alloc(&message, fd__ack__get_packed_size(&ack)) != 0)
        g_error("out of memory");
    fd__ack__pack(&ack, nng_msg_body(message));
    slot->sending = true;
    nng_aio_set_msg(slot->operation, message);
    // A peer that never reads must not keep the slot.
    nng_aio_set_timeout(slot->operation, ACK_TIMEOUT_MS);
    nng_ctx_send(slot->context, slot->operation);
}

static void count(Ingest *ingest, const BatchSlot *slot) {
    const BatchResult *result = &slot->result;
    ingest->target.counters->batches++;
    if (result->status == FD__ACK__STATUS__STORED)
        return;
    ingest->target.counters->refused_batches++;
    if (result->status != FD__ACK__STATUS__UNAVAILABLE &&
        clock_is_due(ingest->live->clock, &ingest->complain_us, COMPLAIN_EVERY_US))
        log_warning("refused a batch from %s: %s", slot->applicant.sender.name, result->message);
}

static void ingest_clear(void *ingest) {
    quota_free(((Ingest *)ingest)->admission.batches_of_nodes);
}

static void ingest_release(Ingest *ingest) {
    g_rc_box_release_full(ingest, ingest_clear);
}

// After send_ack the slot is nng's again.
static void acknowledge(void *user) {
    BatchSlot *slot = user;
    Ingest *ingest = slot->ingest;
    g_autofree char *message = slot->result.message, *asked_node = slot->result.asked_node;
    count(ingest, slot);
    admission_finish(&slot->applicant);
    if (!ingest->stopped)
        send_ack(slot);
    ingest_release(ingest);
}

static Span bytes_of(const BatchSlot *slot) {
    return (Span){nng_msg_body(slot->batch), nng_msg_len(slot->batch)};
}

static void take_batch(void *user) {
    BatchSlot *slot = user;
    slot->result = batch_take(&slot->ingest->target, bytes_of(slot), slot->ingest->live->clock->real_us());
}

static void on_committed(bool committed, void *user) {
    BatchSlot *slot = user;
    nng_msg_free(slot->batch);
    if (!committed) {
        g_free(slot->result.message);
        g_free(slot->result.asked_node);
        slot->result = (BatchResult){FD__ACK__STATUS__UNAVAILABLE,
                                     .message = g_strdup("the aggregator cannot write its database; see its log")};
    }
    // Whoever replays logs looks at the verdict next.
    if (slot->result.replayed_job)
        live_await_verdict(slot->ingest->live, slot->result.replayed_job, acknowledge, slot);
    else
        acknowledge(slot);
}

static void on_decided(BatchResult result, void *user) {
    BatchSlot *slot = user;
    slot->result = result;
    if (result.status == FD__ACK__STATUS__STORED) {
        transactions_submit_bulk(slot->ingest->live->transactions, (Change){take_batch, on_committed, slot});
        return;
    }
    nng_msg_free(slot->batch);
    acknowledge(slot);
}

// A refusal frees its slot at once, so the queue need never run dry.
static void submit_arrived(Ingest *ingest) {
    for (int left = g_async_queue_length(ingest->arrived); left > 0; left--) {
        BatchSlot *slot = g_async_queue_pop(ingest->arrived);
        slot->batch = nng_aio_get_msg(slot->operation);
        g_rc_box_acquire(ingest);
        admission_decide(&slot->applicant, bytes_of(slot));
    }
}

static void on_gathered(uv_timer_t *timer) {
    Ingest *ingest = timer->data;
    ingest->wake_at = 1;
    if (g_async_queue_length(ingest->arrived) > 0)
        uv_async_send(&ingest->wake);
}

static void on_wake(uv_async_t *wake) {
    Ingest *ingest = wake->data;
    submit_arrived(ingest);
    unsigned gathering_ms = ingest->live->fleet.nodes->len / NODES_PER_GATHERING_MS;
    ingest->wake_at = gathering_ms ? ENOUGH_BATCHES : 1;
    uv_update_time(wake->loop);
    uv_timer_start(ingest->gathering, on_gathered, MIN(gathering_ms, LONGEST_GATHERING_MS), 0);
    if (g_async_queue_length(ingest->arrived) >= ingest->wake_at)
        uv_async_send(wake);
}

static void on_watch(uv_timer_t *timer) {
    Ingest *ingest = timer->data;
    if (listener_watch(ingest->listener)) {
        ingest->target.counters->listener_restarts++;
        fleet_wait_for_agents(&ingest->live->fleet, ingest->live->clock->real_us());
    }
}

static bool open_socket(Ingest *ingest, GError **error) {
    int failure = nng_rep0_open(&ingest->socket);
    if (!failure)
        failure = nng_socket_set_size(ingest->socket, NNG_OPT_RECVMAXSZ, LIMIT_BATCH_BYTES + HEADER_ROOM_BYTES);
    for (BatchSlot *slot = ingest->slots; slot < ingest->slots + SLOTS && !failure; slot++) {
        slot->ingest = ingest;
        slot->applicant = (Applicant){&ingest->admission, .decided = on_decided, .user = slot};
        failure = nng_aio_alloc(&slot->operation, on_operation_done, slot);
        if (!failure)
            failure = nng_ctx_open(&slot->context, ingest->socket);
        if (!failure)
            nng_ctx_recv(slot->context, slot->operation);
    }
    return !failure || error_set(error, "cannot open a socket for agents: %s", nng_strerror(failure));
}

static bool start_listening(Ingest *ingest, uv_loop_t *loop, const IngestSettings *settings, GError **error) {
    const char *account = trust_settings(settings->trust)->agent_account;
    if (account &&
        !(ingest->admission.reviews = token_reviews_start(loop, settings->live->clock, settings->kubernetes, account,
                                                          settings->counters->token_reviews, error)))
        return false;
    ingest->connections =
        agent_connections_new(ingest->socket, settings->endpoint, settings->trust, &settings->counters->refusals);
    ingest->listener = listener_open(ingest->socket, settings->endpoint, settings->trust, error);
    return ingest->listener;
}

Ingest *ingest_start(uv_loop_t *loop, const IngestSettings *settings, GError **error) {
    Ingest *ingest = g_rc_box_new0(Ingest);
    ingest->live = settings->live;
    ingest->target = (BatchTarget){&settings->live->fleet, settings->counters};
    ingest->admission =
        (Admission){settings->trust, settings->endpoint, NULL, quota_new(1), &settings->counters->refusals};
    ingest->arrived = g_async_queue_new();
    uv_async_init(loop, &ingest->wake, on_wake);
    ingest->wake.data = ingest;
    ingest->watch = timer_new(loop, ingest);
    ingest->gathering = timer_new(loop, ingest);
    if (!open_socket(ingest, error) || !start_listening(ingest, loop, settings, error)) {
        ingest_stop(ingest);
        return NULL;
    }
    uv_timer_start(ingest->watch, on_watch, WATCH_MS, WATCH_MS);
    return ingest;
}

static void release(uv_handle_t *handle) {
    ingest_release(handle->data);
}

void ingest_stop(Ingest *ingest) {
    ingest->stopped = true;
    for (BatchSlot *slot = ingest->slots; slot < ingest->slots + SLOTS; slot++)
        nng_aio_stop(slot->operation);
    nng_close(ingest->socket);
    listener_free(ingest->listener);
    g_clear_pointer(&ingest->connections, agent_connections_free);
    g_clear_pointer(&ingest->admission.reviews, token_reviews_stop);
    for (const BatchSlot *slot; (slot = g_async_queue_try_pop(ingest->arrived));)
        nng_msg_free(nng_aio_get_msg(slot->operation));
    for (BatchSlot *slot = ingest->slots; slot < ingest->slots + SLOTS; slot++)
        nng_aio_free(slot->operation);
    g_async_queue_unref(ingest->arrived);
    uv_close((uv_handle_t *)&ingest->wake, release);
    handle_close(ingest->watch);
    handle_close(ingest->gathering);
}

bool ingest_is_listening(const Ingest *ingest) {
    return listener_is_sound(ingest->listener);
}
