#include "agent/uplink/connection.h"

#include <nng/nng.h>
#include <nng/protocol/reqrep0/req.h>
#include <nng/supplemental/tls/tls.h>

#include "common/error.h"
#include "common/handle.h"

enum { GRACE_MS = 500, NEVER_MS = 24 * 3600 * 1000, ACK_BYTES = 64 * 1024 };

// nng reports why a dial failed only to a caller that blocks, so each exchange runs on a worker thread. Closing the
// socket ends it.
struct Connection {
    const UplinkEndpoint *endpoint;
    ConnectionFn done; // NULL once closed
    void *user;
    nng_socket socket;
    nng_dialer dialer;
    uv_timer_t *deadline;
    uv_async_t *broken;
    uv_work_t work;
    // While there is a request, these belong to the worker.
    GBytes *request, *reply;
    bool dialed;
    int status;
};

static void fail(Connection *connection, const char *cause) {
    g_autoptr(GError) error = NULL;
    const char *remedy = endpoint_uses_tls(connection->endpoint)
                             ? "check that fd-aggregator listens there, with a certificate for that name from --ca-file"
                             : "check that fd-aggregator listens there";
    error_set(&error, "cannot reach the aggregator at %s: %s; %s", connection->endpoint->url, cause, remedy);
    connection->done(NULL, error, connection->user);
}

static void on_deadline(uv_timer_t *timer) {
    fail(timer->data, "no answer in time");
}

static void on_broken(uv_async_t *async) {
    Connection *connection = async->data;
    if (connection->done)
        fail(connection, "the connection was closed");
}

static void on_pipe_removed(nng_pipe pipe G_GNUC_UNUSED, nng_pipe_ev event G_GNUC_UNUSED, void *broken) {
    uv_async_send(broken);
}

static int exchange(Connection *connection) {
    int status = connection->dialed ? 0 : nng_dialer_start(connection->dialer, 0);
    if (status != 0)
        return status;
    connection->dialed = true;
    size_t size = 0;
    void *request = (void *)g_bytes_get_data(connection->request, &size);
    nng_msg *reply = NULL;
    if ((status = nng_send(connection->socket, request, size, 0)) != 0 ||
        (status = nng_recvmsg(connection->socket, &reply, 0)) != 0)
        return status;
    connection->reply = g_bytes_new(nng_msg_body(reply), nng_msg_len(reply));
    nng_msg_free(reply);
    return 0;
}

static void run_exchange(uv_work_t *work) {
    Connection *connection = work->data;
    connection->status = exchange(connection);
}

static void release(Connection *connection) {
    nng_close(connection->socket);
    handle_close(connection->deadline);
    handle_close(connection->broken);
    g_free(connection);
}

static void after_exchange(uv_work_t *work, int cancelled G_GNUC_UNUSED) {
    Connection *connection = work->data;
    g_autoptr(GBytes) reply = g_steal_pointer(&connection->reply);
    g_clear_pointer(&connection->request, g_bytes_unref);
    if (!connection->done) {
        release(connection);
        return;
    }
    uv_timer_stop(connection->deadline);
    if (reply)
        connection->done(reply, NULL, connection->user);
    else
        fail(connection, nng_strerror(connection->status));
}

void connection_request(Connection *connection, GBytes *request, uint64_t deadline_ms) {
    connection->request = g_bytes_ref(request);
    uv_update_time(connection->deadline->loop);
    uv_timer_start(connection->deadline, on_deadline, deadline_ms, 0);
    uv_queue_work(connection->deadline->loop, &connection->work, run_exchange, after_exchange);
}

// The dialer's own configuration already holds the server's name, which the certificate must match.
static bool require_authority(const char *ca_file, nng_dialer dialer, GError **error) {
    int status = nng_dialer_set_string(dialer, NNG_OPT_TLS_CA_FILE, ca_file);
    if (status == 0)
        status = nng_dialer_set_int(dialer, NNG_OPT_TLS_AUTH_MODE, NNG_TLS_AUTH_MODE_REQUIRED);
    return status == 0 ||
           error_set(error, "cannot load %s: %s; --ca-file takes a PEM certificate", ca_file, nng_strerror(status));
}

// The dialer is not yet started, and leaves redialling to the caller.
static bool create_dialer(const UplinkEndpoint *endpoint, nng_socket socket, nng_dialer *dialer, GError **error) {
    nng_socket_set_ms(socket, NNG_OPT_RECONNMINT, NEVER_MS);
    nng_socket_set_size(socket, NNG_OPT_RECVMAXSZ, ACK_BYTES);
    int status = nng_dialer_create(dialer, socket, endpoint->url);
    if (status != 0)
        return error_set(error, "cannot dial %s: %s", endpoint->url, nng_strerror(status));
    return !endpoint_uses_tls(endpoint) || require_authority(endpoint->ca_file, *dialer, error);
}

Connection *connection_new(uv_loop_t *loop, const UplinkEndpoint *endpoint, ConnectionFn done, void *user,
                           GError **error) {
    nng_socket socket;
    int status = nng_req0_open(&socket);
    if (status != 0) {
        error_set(error, "cannot open a socket: %s", nng_strerror(status));
        return NULL;
    }
    Connection *connection = g_new(Connection, 1);
    *connection = (Connection){.endpoint = endpoint, .done = done, .user = user, .socket = socket};
    connection->work.data = connection;
    connection->deadline = timer_new(loop, connection);
    connection->broken = g_new0(uv_async_t, 1);
    uv_async_init(loop, connection->broken, on_broken);
    connection->broken->data = connection;
    nng_socket_set_ms(socket, NNG_OPT_REQ_RESENDTIME, NNG_DURATION_INFINITE);
    nng_pipe_notify(socket, NNG_PIPE_EV_REM_POST, on_pipe_removed, connection->broken);
    if (create_dialer(endpoint, socket, &connection->dialer, error))
        return connection;
    connection_close(connection);
    return NULL;
}

static void end_exchange(uv_timer_t *timer) {
    nng_close(((Connection *)timer->data)->socket);
}

// nng 1.5.2 can deadlock if a socket is closed just as its reply arrives, so an exchange gets time to end by itself.
void connection_close(Connection *connection) {
    connection->done = NULL;
    if (connection->request)
        uv_timer_start(connection->deadline, end_exchange, GRACE_MS, 0);
    else
        release(connection);
}
