#include "aggregator/serve/agent_connections.h"

#include "aggregator/serve/connection_sweep.h"
#include "common/limits.h"

// Where a user can send nothing, a connection serves only to be told so. Elsewhere a whole fleet may be behind one
// address, or one local proxy.
enum { STRANGER_CONNECTIONS = 8, FLEET_CONNECTIONS = LIMIT_NODES, LOCAL_SHARES = 2 };
// An agent waits for each answer, and hangs up after a refusal. A peer that did neither could hold every slot.
enum { BATCHES_AT_ONCE = 4, REFUSALS_IN_A_ROW = 16 };

typedef struct {
    Client client;
    bool is_limited;
    unsigned batches, refusals;
} AgentConnection;

struct AgentConnections {
    const Trust *trust;
    QuotaRefusals *refusals;
    ConnectionLimit limit;
    ConnectionSweep *sweep;
    GMutex lock;       // of what follows
    GHashTable *pipes; // id -> AgentConnection
    Quota *quota;
};

static bool read_end(nng_pipe pipe, const char *option, SocketEnd *end) {
    nng_sockaddr address;
    if (nng_pipe_get_addr(pipe, option, &address) != 0)
        return false;
    if (address.s_family == NNG_AF_INET) {
        *end = socket_end_of_ipv4(address.s_in.sa_addr, address.s_in.sa_port);
        return true;
    }
    end->port = address.s_in6.sa_port;
    memcpy(&end->address, address.s_in6.sa_addr, sizeof end->address);
    return address.s_family == NNG_AF_INET6;
}

// nng asks the kernel each time.
static bool read_ends(const void *pipe, SocketEnds *ends) {
    return read_end(*(const nng_pipe *)pipe, NNG_OPT_LOCADDR, &ends->own) &&
           read_end(*(const nng_pipe *)pipe, NNG_OPT_REMADDR, &ends->peer);
}

static void *key_of(nng_pipe pipe) {
    return GINT_TO_POINTER(nng_pipe_id(pipe));
}

static void on_added(nng_pipe pipe, G_GNUC_UNUSED nng_pipe_ev event, void *user) {
    AgentConnections *connections = user;
    AgentConnection made = {.client = client_of(read_ends, &pipe)};
    made.is_limited = !trust_is_local_admin(connections->trust, &made.client);
    g_mutex_lock(&connections->lock);
    bool is_taken =
        !made.is_limited || quota_take(connections->quota, quota_key(&made.client), connections->limit.most);
    if (is_taken)
        g_hash_table_insert(connections->pipes, key_of(pipe), g_memdup2(&made, sizeof made));
    connections->limit.known = g_hash_table_size(connections->pipes);
    g_mutex_unlock(&connections->lock);
    if (is_taken)
        return;
    connections->refusals->connections++;
    nng_pipe_close(pipe);
}

static void on_removed(nng_pipe pipe, G_GNUC_UNUSED nng_pipe_ev event, void *user) {
    AgentConnections *connections = user;
    g_mutex_lock(&connections->lock);
    const AgentConnection *gone = g_hash_table_lookup(connections->pipes, key_of(pipe));
    if (gone && gone->is_limited)
        quota_give_back(connections->quota, quota_key(&gone->client));
    g_hash_table_remove(connections->pipes, key_of(pipe));
    connections->limit.known = g_hash_table_size(connections->pipes);
    g_mutex_unlock(&connections->lock);
}

AgentConnections *agent_connections_new(nng_socket socket, const Endpoint *endpoint, const Trust *trust,
                                        QuotaRefusals *refusals) {
    AgentConnections *connections = g_new(AgentConnections, 1);
    *connections = (AgentConnections){
        .trust = trust,
        .refusals = refusals,
        .limit = {trust_goes_by_user(trust, endpoint) ? STRANGER_CONNECTIONS : FLEET_CONNECTIONS, LOCAL_SHARES},
        .pipes = g_hash_table_new_full(NULL, NULL, NULL, g_free),
        .quota = quota_new(LOCAL_SHARES),
    };
    g_mutex_init(&connections->lock);
    connections->sweep = connection_sweep_start(endpoint, trust, &connections->limit, refusals);
    nng_pipe_notify(socket, NNG_PIPE_EV_ADD_PRE, on_added, connections);
    nng_pipe_notify(socket, NNG_PIPE_EV_REM_POST, on_removed, connections);
    return connections;
}

void agent_connections_free(AgentConnections *connections) {
    connection_sweep_stop(connections->sweep);
    g_hash_table_unref(connections->pipes);
    quota_free(connections->quota);
    g_mutex_clear(&connections->lock);
    g_free(connections);
}

bool agent_connections_begin_batch(AgentConnections *connections, nng_pipe pipe, Client *sender) {
    g_mutex_lock(&connections->lock);
    AgentConnection *connection = g_hash_table_lookup(connections->pipes, key_of(pipe));
    bool is_excess = connection && connection->is_limited &&
                     (connection->batches >= BATCHES_AT_ONCE || connection->refusals >= REFUSALS_IN_A_ROW);
    bool is_taken = connection && !is_excess;
    if (is_taken) {
        connection->batches++;
        *sender = connection->client;
    }
    g_mutex_unlock(&connections->lock);
    // The pipe stays open: in nng 1.5.2, closing one in the middle of a message keeps all others from ever closing.
    connections->refusals->requests += is_excess;
    return is_taken;
}

void agent_connections_end_batch(AgentConnections *connections, nng_pipe pipe, bool is_stored) {
    g_mutex_lock(&connections->lock);
    AgentConnection *connection = g_hash_table_lookup(connections->pipes, key_of(pipe));
    if (connection) {
        connection->batches--;
        connection->refusals = is_stored ? 0 : connection->refusals + 1;
    }
    g_mutex_unlock(&connections->lock);
}
