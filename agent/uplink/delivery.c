#include "agent/uplink/delivery.h"

#include "agent/uplink/uplink.h"
#include "common/limits.h"

enum { REPLAY_RETRY_US = 5 * G_USEC_PER_SEC };

typedef struct {
    Uplink *uplink;
    Queue *queue;
    bool probing;
    int64_t failing_since_us; // monotonic; 0 while all is well
    unsigned acks_since_failure;
    int64_t clock_offset_us;
    GError *error;
} Delivery;

static Queue *outgoing(void *user) {
    return ((Delivery *)user)->queue;
}

static void give_up(const GError *error, void *user) {
    Delivery *delivery = user;
    delivery->error = g_error_copy(error);
    uplink_free(delivery->uplink);
}

static void on_delivered(void *user) {
    Delivery *delivery = user;
    // The first ack of a connection only answers its greeting.
    if (++delivery->acks_since_failure > 1)
        delivery->failing_since_us = 0;
    delivery->clock_offset_us = uplink_clock_offset_us(delivery->uplink);
    if (delivery->probing || uplink_replay_is_complete(delivery->uplink))
        uplink_free(delivery->uplink);
}

static void on_failed(const GError *error, void *user) {
    Delivery *delivery = user;
    delivery->acks_since_failure = 0;
    if (!delivery->failing_since_us)
        delivery->failing_since_us = g_get_monotonic_time();
    if (delivery->probing || g_get_monotonic_time() - delivery->failing_since_us > REPLAY_RETRY_US)
        give_up(error, delivery);
}

static bool run(Delivery *delivery, const UplinkEndpoint *endpoint, const char *job, GError **error) {
    UplinkHooks hooks = {outgoing, give_up, on_delivered, on_failed, .user = delivery};
    delivery->uplink = uplink_new(uv_default_loop(), endpoint, job, &hooks);
    uv_run(uv_default_loop(), UV_RUN_DEFAULT);
    if (!delivery->error)
        return true;
    g_propagate_error(error, delivery->error);
    return false;
}

bool delivery_replay(const UplinkEndpoint *endpoint, Queue *queue, const char *job, GError **error) {
    return run(&(Delivery){.queue = queue}, endpoint, job, error);
}

bool delivery_probe(const UplinkEndpoint *endpoint, int64_t *clock_offset_us, GError **error) {
    g_autoptr(Queue) empty = queue_open(QUEUE_IN_MEMORY, LIMIT_BATCH_BYTES, error);
    Delivery delivery = {.queue = empty, .probing = true};
    // The greeting of a replay says nothing about the node's life, and starts no job.
    bool reached = empty && run(&delivery, endpoint, "fd-agent-check", error);
    *clock_offset_us = delivery.clock_offset_us;
    return reached;
}
