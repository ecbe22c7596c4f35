#include "aggregator/serve/ingest.h"

#include <nng/nng.h>
#include <nng/protocol/reqrep0/rep.h>
#include <stdatomic.h>

#include "aggregator/serve/batch.h"
#include "aggregator/serve/listener.h"
#include "common/each.h"
#include "common/error.h"
#include "common/limits.h"
#include "common/log.h"

// Each slot holds one batch, so their number bounds memory; other agents wait in their sockets.
enum { SLOTS = 256, HEADER_ROOM_BYTES = 64, ACK_TIMEOUT_MS = 5000, WATCH_MS = 1000 };
// Verdicts and the API get their turn after this long.
#define TRANSACTION_US (US_PER_S / 10)
// In a large fleet batches wait a moment for company, since a commit costs far more than a batch.
enum { NODES_PER_GATHERING_MS = 100, LONGEST_GATHERING_MS = 40, ENOUGH_BATCHES = SLOTS / 2 };
#define COMPLAIN_EVERY_US (10 * US_PER_S)

typedef struct {
    Ingest *ingest;
    nng_ctx context;
    nng_aio *operation;
    bool sending;
    Receipt receipt;
} Slot;

struct Ingest {
    Core *core;
    const Trust *trust;
    nng_socket socket;
    Listener *listener;
    GAsyncQueue *arrived; // Slot
    uv_async_t wake;
    uv_timer_t watch, gathering;
    atomic_int wake_at; // the length of `arrived` that is worth waking the loop for
    int64_t complain_us;
    Slot slots[SLOTS];
};

// Runs on nng's threads.
static void on_operation_done(void *user) {
    Slot *slot = user;
    int failure = nng_aio_result(slot->operation);
    if (!failure && !slot->sending) {
        g_async_queue_push(slot->ingest->arrived, slot);
        if (g_async_queue_length(slot->ingest->arrived) >= slot->ingest->wake_at)
            uv_async_send(&slot->ingest->wake);
        return;
    }
    if (failure && slot->sending)
        nng_msg_free(nng_aio_get_msg(slot->operation));
    else if (failure == NNG_ECLOSED || failure == NNG_ECANCELED)
        return;
    slot->sending = false;
    nng_aio_set_timeout(slot->operation, NNG_DURATION_INFINITE);
    nng_ctx_recv(slot->context, slot->operation);
}

static void acknowledge(Slot *slot) {
    Fd__Ack ack = FD__ACK__INIT;
    ack.version = FD__WIRE_VERSION__WIRE_VERSION_CURRENT;
    ack.status = slot->receipt.status;
    ack.sequence = slot->receipt.sequence;
    ack.message = slot->receipt.message;
    ack.time_us = g_get_real_time();
    nng_msg *message;
    if (nng_msg_alloc(&message, fd__ack__get_packed_size(&ack)) != 0)
        g_error("out of memory");
    fd__ack__pack(&ack, nng_msg_body(message));
    g_clear_pointer(&slot->receipt.message, g_free);
    slot->sending = true;
    nng_aio_set_msg(slot->operation, message);
    // A peer that never reads must not keep the slot.
    nng_aio_set_timeout(slot->operation, ACK_TIMEOUT_MS);
    nng_ctx_send(slot->context, slot->operation);
}

static void count(Ingest *ingest, const Receipt *receipt) {
    ingest->core->counters.batches++;
    if (receipt->status == FD__ACK__STATUS__STORED)
        return;
    ingest->core->counters.refused_batches++;
    if (receipt->status != FD__ACK__STATUS__UNAVAILABLE && g_get_monotonic_time() >= ingest->complain_us) {
        ingest->complain_us = g_get_monotonic_time() + COMPLAIN_EVERY_US;
        log_warning("refused a batch: %s", receipt->message);
    }
}

static void store_arrived(Ingest *ingest) {
    g_autoptr(GPtrArray) taken = g_ptr_array_new();
    bool writable = core_begin(ingest->core);
    int64_t stop_us = g_get_monotonic_time() + TRANSACTION_US;
    for (Slot *slot; g_get_monotonic_time() < stop_us && (slot = g_async_queue_try_pop(ingest->arrived));) {
        nng_msg *message = nng_aio_get_msg(slot->operation);
        if (writable)
            slot->receipt = batch_take(ingest->core, ingest->trust, nng_msg_body(message), nng_msg_len(message));
        nng_msg_free(message);
        g_ptr_array_add(taken, slot);
    }
    ingest->core->behind = g_get_monotonic_time() >= stop_us && g_async_queue_length(ingest->arrived) > 0;
    bool committed = writable && core_commit(ingest->core);
    EACH (Slot, slot, taken) {
        if (!committed) {
            g_free(slot->receipt.message);
            slot->receipt = (Receipt){FD__ACK__STATUS__UNAVAILABLE, 0,
                                      g_strdup("the aggregator cannot write its database; see its log")};
        }
        count(ingest, &slot->receipt);
        acknowledge(slot);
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
    store_arrived(ingest);
    unsigned gathering_ms = fleet_node_count(ingest->core->fleet) / NODES_PER_GATHERING_MS;
    ingest->wake_at = gathering_ms ? ENOUGH_BATCHES : 1;
    uv_update_time(wake->loop);
    uv_timer_start(&ingest->gathering, on_gathered, MIN(gathering_ms, LONGEST_GATHERING_MS), 0);
    if (g_async_queue_length(ingest->arrived) >= ingest->wake_at)
        uv_async_send(wake);
}

static void on_watch(uv_timer_t *timer) {
    Ingest *ingest = timer->data;
    if (listener_watch(ingest->listener)) {
        ingest->core->counters.listener_restarts++;
        fleet_be_patient(ingest->core->fleet, g_get_real_time());
    }
}

static bool open_socket(Ingest *ingest, GError **error) {
    int failure = nng_rep0_open(&ingest->socket);
    if (!failure)
        failure = nng_socket_set_size(ingest->socket, NNG_OPT_RECVMAXSZ, LIMIT_BATCH_BYTES + HEADER_ROOM_BYTES);
    for (Slot *slot = ingest->slots; slot < ingest->slots + SLOTS && !failure; slot++) {
        slot->ingest = ingest;
        failure = nng_aio_alloc(&slot->operation, on_operation_done, slot);
        if (!failure)
            failure = nng_ctx_open(&slot->context, ingest->socket);
        if (!failure)
            nng_ctx_recv(slot->context, slot->operation);
    }
    return !failure || error_set(error, "cannot open a socket for agents: %s", nng_strerror(failure));
}

Ingest *ingest_start(uv_loop_t *loop, const Endpoint *endpoint, const Trust *trust, Core *core, GError **error) {
    Ingest *ingest = g_rc_box_new0(Ingest);
    ingest->core = core;
    ingest->trust = trust;
    ingest->arrived = g_async_queue_new();
    uv_async_init(loop, &ingest->wake, on_wake);
    uv_timer_init(loop, &ingest->watch);
    uv_timer_init(loop, &ingest->gathering);
    ingest->gathering.data = g_rc_box_acquire(ingest);
    ingest->wake.data = ingest;
    ingest->watch.data = g_rc_box_acquire(ingest);
    if (!open_socket(ingest, error) || !(ingest->listener = listener_open(ingest->socket, endpoint, trust, error))) {
        ingest_stop(ingest);
        return NULL;
    }
    uv_timer_start(&ingest->watch, on_watch, WATCH_MS, WATCH_MS);
    return ingest;
}

static void release(uv_handle_t *handle) {
    g_rc_box_release(handle->data);
}

void ingest_stop(Ingest *ingest) {
    for (Slot *slot = ingest->slots; slot < ingest->slots + SLOTS; slot++)
        nng_aio_stop(slot->operation);
    nng_close(ingest->socket);
    listener_free(ingest->listener);
    for (const Slot *slot; (slot = g_async_queue_try_pop(ingest->arrived));)
        nng_msg_free(nng_aio_get_msg(slot->operation));
    for (Slot *slot = ingest->slots; slot < ingest->slots + SLOTS; slot++)
        nng_aio_free(slot->operation);
    g_async_queue_unref(ingest->arrived);
    uv_close((uv_handle_t *)&ingest->wake, release);
    uv_close((uv_handle_t *)&ingest->watch, release);
    uv_close((uv_handle_t *)&ingest->gathering, release);
}

bool ingest_is_listening(const Ingest *ingest) {
    return listener_is_sound(ingest->listener);
}
