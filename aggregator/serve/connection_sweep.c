#include "aggregator/serve/connection_sweep.h"

#define LOOK_EVERY_US (200 * G_TIME_SPAN_MILLISECOND)
enum { SPARE_DESCRIPTORS = 256, MOST_DESCRIPTORS = 65536 };

struct ConnectionSweep {
    in_port_t port;
    const Trust *trust;
    const ConnectionLimit *limit;
    QuotaRefusals *refusals;
    GDir *descriptors; // kept open, since it is needed most when none is left; NULL without /proc
    GAsyncQueue *stop;
    GThread *thread;
};

static bool is_on_port(const ConnectionSweep *sweep, int fd) {
    SocketEnds ends;
    return socket_read_ends(fd, &ends) && ends.own.port == sweep->port;
}

// The kernel gives out the lowest free number, so a few samples far above the known ones show a flood.
static bool has_many_unknown(const ConnectionSweep *sweep) {
    for (int span = SPARE_DESCRIPTORS; span < MOST_DESCRIPTORS; span *= 2)
        if (is_on_port(sweep, (int)sweep->limit->known + g_random_int_range(span, 2 * span)))
            return true;
    return false;
}

// The descriptors are nng's. If one is closed and its number used again meanwhile, the worst is one needless redial.
// A duplicate would be worse: closing one of a database's file drops SQLite's locks.
static void end_excess(const ConnectionSweep *sweep) {
    g_autoptr(Quota) quota = quota_new(sweep->limit->local_shares);
    g_dir_rewind(sweep->descriptors);
    for (const char *name; (name = g_dir_read_name(sweep->descriptors));) {
        int fd = (int)g_ascii_strtoll(name, NULL, 10);
        if (!is_on_port(sweep, fd))
            continue;
        Client client = client_of_socket(fd);
        // A failed write of its greeting would stop the listener of nng 1.5.2, so only reading ends.
        if (!trust_is_local_admin(sweep->trust, &client) && !quota_take(quota, quota_key(&client), sweep->limit->most))
            sweep->refusals->connections += shutdown(fd, SHUT_RD) == 0;
    }
}

static void *keep_looking(void *user) {
    const ConnectionSweep *sweep = user;
    while (sweep->descriptors && !g_async_queue_timeout_pop(sweep->stop, LOOK_EVERY_US))
        if (has_many_unknown(sweep))
            end_excess(sweep);
    return NULL;
}

ConnectionSweep *connection_sweep_start(const Endpoint *endpoint, const Trust *trust, const ConnectionLimit *limit,
                                        QuotaRefusals *refusals) {
    ConnectionSweep *sweep = g_new(ConnectionSweep, 1);
    *sweep = (ConnectionSweep){
        .port = htons(endpoint->port),
        .trust = trust,
        .limit = limit,
        .refusals = refusals,
        .descriptors = g_dir_open("/proc/self/fd", 0, NULL),
        .stop = g_async_queue_new(),
    };
    sweep->thread = g_thread_new("sweep", keep_looking, sweep);
    return sweep;
}

void connection_sweep_stop(ConnectionSweep *sweep) {
    g_async_queue_push(sweep->stop, sweep);
    g_thread_join(sweep->thread);
    g_clear_pointer(&sweep->descriptors, g_dir_close);
    g_async_queue_unref(sweep->stop);
    g_free(sweep);
}
