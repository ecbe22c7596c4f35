#include "aggregator/serve/agent_port.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <unistd.h>

#include "aggregator/serve/agent_stream.h"
#include "common/handle.h"
#include "common/limits.h"

// Where a user can send nothing, a connection serves only to be told so. Elsewhere a whole fleet may be behind one
// address, or one local proxy.
enum { STRANGER_CONNECTIONS = 8, FLEET_CONNECTIONS = LIMIT_NODES, LOCAL_SHARES = 2 };
// An agent hangs up after a refusal.
enum { REFUSALS_IN_A_ROW = 16 };
// For a greeting, and for a frame in either direction once it has begun.
enum { GREETING_MS = 10000, FRAME_MS = 60000 };
enum { ACCEPTS_A_TURN = 128, ACCEPT_PAUSE_MS = 100 };
// The rest of the loop gets its turn after connections have taken this long.
#define TURN_US (20 * G_TIME_SPAN_MILLISECOND)
// Mbed TLS, in the agents, would rather have the slowest curve.
#define TLS_PRIORITY                                                                                                   \
    "NORMAL:-VERS-TLS1.0:-VERS-TLS1.1:-GROUP-ALL:+GROUP-X25519:+GROUP-SECP256R1:+GROUP-SECP384R1:%SERVER_PRECEDENCE"

struct AgentPort {
    AgentPortSettings settings;
    ServerTls tls;
    int listening;
    uv_poll_t *accepting;
    uv_timer_t *pause;
    uv_idle_t *next_turn;
    Quota *quota;
    GHashTable *connections; // a set
    GQueue waiting;          // those that have something to do
    unsigned open_batches;
    int64_t spent_us; // in this turn
};

struct AgentConnection {
    AgentPort *port;
    AgentStream *stream;
    Client client;
    bool is_limited, awaits_answer;
    unsigned refusals;
    uv_poll_t *poll;
    int events; // that it is polled for
    uv_timer_t *deadline;
    GList link; // in `waiting`, while its data is set
};

static void connection_free(AgentConnection *connection) {
    AgentPort *port = connection->port;
    if (connection->link.data)
        g_queue_unlink(&port->waiting, &connection->link);
    if (connection->is_limited)
        quota_give_back(port->quota, quota_key(&connection->client));
    handle_close(connection->poll);
    handle_close(connection->deadline);
    agent_stream_free(connection->stream);
    g_free(connection);
}

static void hang_up(AgentConnection *connection) {
    g_hash_table_remove(connection->port->connections, connection);
}

static void on_deadline(uv_timer_t *timer) {
    hang_up(timer->data);
}

static void on_ready(uv_poll_t *poll, int status, int events);

// With no events, polling stops.
static void poll_for(AgentConnection *connection, int events) {
    if (connection->events != events)
        uv_poll_start(connection->poll, connection->events = events, on_ready);
}

static void serve(AgentConnection *connection) {
    AgentPort *port = connection->port;
    int64_t began_us = g_get_monotonic_time();
    GBytes *batch = NULL;
    StreamState state = agent_stream_advance(connection->stream, &batch);
    port->spent_us += g_get_monotonic_time() - began_us;
    if (state == STREAM_ENDED) {
        hang_up(connection);
        return;
    }
    poll_for(connection, state == STREAM_NEEDS_ROOM ? UV_WRITABLE : UV_READABLE);
    if (agent_stream_is_at_rest(connection->stream))
        uv_timer_stop(connection->deadline);
    else
        timer_hasten(connection->deadline, on_deadline, FRAME_MS);
    if (!batch)
        return;
    connection->awaits_answer = true;
    port->open_batches++;
    port->settings.take(connection, &connection->client, batch, port->settings.user);
}

static bool may_serve(const AgentPort *port) {
    return port->open_batches < PORT_OPEN_BATCHES && port->spent_us < TURN_US;
}

static void on_next_turn(uv_idle_t *idle) {
    AgentPort *port = idle->data;
    port->spent_us = 0;
    for (unsigned left = port->waiting.length; left > 0 && may_serve(port); left--)
        serve(g_steal_pointer(&g_queue_pop_head_link(&port->waiting)->data));
    if (!port->waiting.length || port->open_batches >= PORT_OPEN_BATCHES)
        uv_idle_stop(idle);
}

static void wait_for_turn(AgentConnection *connection) {
    poll_for(connection, 0);
    connection->link.data = connection;
    g_queue_push_tail_link(&connection->port->waiting, &connection->link);
    uv_idle_start(connection->port->next_turn, on_next_turn);
}

static void on_ready(uv_poll_t *poll, int status, G_GNUC_UNUSED int events) {
    AgentConnection *connection = poll->data;
    // libuv has then stopped polling, and the next call on the socket fails.
    if (status < 0)
        connection->events = 0;
    if (connection->awaits_answer)
        poll_for(connection, 0);
    else if (connection->port->waiting.length || !may_serve(connection->port))
        wait_for_turn(connection);
    else
        serve(connection);
}

void agent_port_answer(AgentConnection *connection, Span ack, bool is_refusal) {
    AgentPort *port = connection->port;
    port->open_batches--;
    if (port->waiting.length)
        uv_idle_start(port->next_turn, on_next_turn);
    connection->awaits_answer = false;
    connection->refusals = is_refusal ? connection->refusals + 1 : 0;
    if (connection->is_limited && connection->refusals > REFUSALS_IN_A_ROW) {
        port->settings.refusals->requests++;
        hang_up(connection);
    } else if (agent_stream_reply(connection->stream, ack)) {
        poll_for(connection, UV_READABLE);
    } else {
        wait_for_turn(connection);
    }
}

static void admit(AgentPort *port, int fd) {
    const AgentPortSettings *settings = &port->settings;
    Client client = client_of_socket(fd);
    bool is_limited = !trust_is_local_admin(settings->trust, &client);
    unsigned most = trust_goes_by_user(settings->trust, settings->endpoint) ? STRANGER_CONNECTIONS : FLEET_CONNECTIONS;
    if (is_limited && !quota_take(port->quota, quota_key(&client), most)) {
        settings->refusals->connections++;
        close(fd);
        return;
    }
    AgentConnection *connection = g_new(AgentConnection, 1);
    *connection = (AgentConnection){
        .port = port,
        .stream = agent_stream_new(fd, settings->endpoint->tls ? &port->tls : NULL),
        .client = client,
        .is_limited = is_limited,
        .poll = poll_new(port->pause->loop, fd, on_ready, connection),
        .events = UV_READABLE,
        .deadline = timer_new(port->pause->loop, connection),
    };
    g_hash_table_add(port->connections, connection);
    uv_timer_start(connection->deadline, on_deadline, GREETING_MS, 0);
    wait_for_turn(connection);
}

static void on_connections(uv_poll_t *poll, int status, int events);

static void on_pause_over(uv_timer_t *timer) {
    uv_poll_start(((AgentPort *)timer->data)->accepting, UV_READABLE, on_connections);
}

static void on_connections(uv_poll_t *poll, G_GNUC_UNUSED int status, G_GNUC_UNUSED int events) {
    AgentPort *port = poll->data;
    int fd = 0;
    for (int i = 0; i < ACCEPTS_A_TURN && fd >= 0; i++)
        // cppcheck-suppress nullPointer ; the peer's address is optional
        if ((fd = accept4(port->listening, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC)) >= 0)
            admit(port, fd);
    // Without a free descriptor the connection stays in the backlog, and would wake us at once.
    if (fd < 0 && errno != EAGAIN && errno != ECONNABORTED) {
        uv_poll_stop(poll);
        uv_timer_start(port->pause, on_pause_over, ACCEPT_PAUSE_MS, 0);
    }
}

AgentPort *agent_port_open(uv_loop_t *loop, const AgentPortSettings *settings, GError **error) {
    int listening = endpoint_listen(settings->endpoint, error);
    if (listening < 0)
        return NULL;
    // Connections inherit both.
    setsockopt(listening, SOL_SOCKET, SO_KEEPALIVE, &(int){true}, sizeof(int));
    setsockopt(listening, IPPROTO_TCP, TCP_NODELAY, &(int){true}, sizeof(int));
    AgentPort *port = g_new(AgentPort, 1);
    *port = (AgentPort){
        .settings = *settings,
        .listening = listening,
        .accepting = poll_new(loop, listening, on_connections, port),
        .pause = timer_new(loop, port),
        .next_turn = idle_new(loop, port),
        .quota = quota_new(LOCAL_SHARES),
        .connections = g_hash_table_new_full(NULL, NULL, (GDestroyNotify)connection_free, NULL),
    };
    if (!settings->endpoint->tls)
        return port;
    gnutls_priority_init(&port->tls.priority, TLS_PRIORITY, NULL);
    port->tls.credentials = secrets_credentials(trust_secrets(settings->trust), error);
    if (!port->tls.credentials)
        g_clear_pointer(&port, agent_port_close);
    return port;
}

void agent_port_close(AgentPort *port) {
    g_hash_table_unref(port->connections);
    handle_close(port->accepting);
    handle_close(port->pause);
    handle_close(port->next_turn);
    close(port->listening);
    quota_free(port->quota);
    g_clear_pointer(&port->tls.priority, gnutls_priority_deinit);
    g_clear_pointer(&port->tls.credentials, gnutls_certificate_free_credentials);
    g_free(port);
}
