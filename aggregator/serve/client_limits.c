#include "aggregator/serve/client_limits.h"

#include "common/walltime.h"

enum { LOCAL_SHARES = 4, ALL_SHARES = 8, FEWEST_CONNECTIONS = 2048, ADMIN_CONNECTIONS = 128, EXCESS_CONNECTIONS = 16 };
// A client that may not read everything gets a tenth of the loop's time, and only a few places in the workers' queues.
enum { LOOP_TIME_FACTOR = 10, REQUESTS_AT_ONCE = 8 };

struct ClientLimits {
    const Trust *trust;
    const AccessSettings *settings;
    QuotaRefusals *refusals;
    Quota *connections, *excess;
    // Apart, or a stranger could use up the requests of a token's holder behind the same address.
    Quota *reader_requests, *other_requests;
    unsigned limited_connections;
};

ClientLimits *client_limits_new(const Trust *trust, QuotaRefusals *refusals) {
    ClientLimits *limits = g_new(ClientLimits, 1);
    *limits = (ClientLimits){
        .trust = trust,
        .settings = trust_settings(trust),
        .refusals = refusals,
        .connections = quota_new(LOCAL_SHARES),
        .excess = quota_new(LOCAL_SHARES),
        .reader_requests = quota_new(LOCAL_SHARES),
        .other_requests = quota_new(LOCAL_SHARES),
    };
    return limits;
}

void client_limits_free(ClientLimits *limits) {
    quota_free(limits->connections);
    quota_free(limits->excess);
    quota_free(limits->reader_requests);
    quota_free(limits->other_requests);
    g_free(limits);
}

unsigned client_limits_most_connections(const ClientLimits *limits) {
    return MAX(ALL_SHARES * limits->settings->client_connections, FEWEST_CONNECTIONS);
}

// A --read-user, such as Prometheus, takes nothing from what all local users share, so they cannot shut it out.
static QuotaKey key_of(const ClientLimits *limits, const Client *client) {
    return (QuotaKey){client->name, client->is_local && !trust_is_local_reader(limits->trust, client)};
}

static ConnectionState take_connection(ClientLimits *limits, QuotaKey key) {
    if (limits->limited_connections + ADMIN_CONNECTIONS >= client_limits_most_connections(limits))
        return CONNECTION_DROPPED;
    if (quota_take(limits->connections, key, limits->settings->client_connections))
        return CONNECTION_COUNTED;
    return quota_take(limits->excess, key, EXCESS_CONNECTIONS) ? CONNECTION_EXCESS : CONNECTION_DROPPED;
}

ApiConnection client_limits_connect(ClientLimits *limits, Client client) {
    if (trust_is_local_admin(limits->trust, &client))
        return (ApiConnection){client, .state = CONNECTION_UNLIMITED};
    ConnectionState state = take_connection(limits, key_of(limits, &client));
    limits->limited_connections += state != CONNECTION_DROPPED;
    limits->refusals->connections += state != CONNECTION_COUNTED;
    return (ApiConnection){client, .state = state};
}

void client_limits_disconnect(ClientLimits *limits, const ApiConnection *connection) {
    if (connection->state != CONNECTION_COUNTED && connection->state != CONNECTION_EXCESS)
        return;
    limits->limited_connections--;
    quota_give_back(connection->state == CONNECTION_COUNTED ? limits->connections : limits->excess,
                    key_of(limits, &connection->client));
}

// NULL if it has no limit. With --insecure everybody has an administrator's rights, but is not known to be one.
static Quota *quota_of(const ClientLimits *limits, const Request *request) {
    if (trust_is_local_admin(limits->trust, request->client) ||
        (request->access == ACCESS_ADMIN && trust_secrets(limits->trust)))
        return NULL;
    return request->access >= ACCESS_READ ? limits->reader_requests : limits->other_requests;
}

static bool ask_to_retry(Request *request, int64_t wait_us) {
    g_autofree char *seconds = g_strdup_printf("%" G_GINT64_FORMAT, wait_us / US_PER_S + 1);
    MHD_add_response_header(request->response, MHD_HTTP_HEADER_RETRY_AFTER, seconds);
    return false;
}

bool client_limits_admit(ClientLimits *limits, ApiConnection *connection, Request *request, int64_t now_us) {
    QuotaKey key = key_of(limits, &connection->client);
    if (connection->state >= CONNECTION_EXCESS) {
        request_fail(request, MHD_HTTP_TOO_MANY_REQUESTS,
                     "too many connections from %s, or from all local users together; close some, or raise the "
                     "aggregator's --client-connections",
                     key.name);
        MHD_add_response_header(request->response, MHD_HTTP_HEADER_CONNECTION, "close");
        return ask_to_retry(request, 0);
    }
    Quota *quota = quota_of(limits, request);
    int64_t wait_us = quota ? quota_wait_us(quota, key, now_us) : 0;
    bool is_counted = quota == limits->other_requests;
    if (!wait_us && (!is_counted || quota_take(quota, key, REQUESTS_AT_ONCE))) {
        connection->has_counted_request = is_counted;
        return true;
    }
    limits->refusals->requests++;
    if (wait_us)
        request_fail(request, MHD_HTTP_TOO_MANY_REQUESTS,
                     "too many requests from %s, or from all local users together; wait a moment, and ask less often",
                     key.name);
    else
        request_fail(request, MHD_HTTP_TOO_MANY_REQUESTS,
                     "too many requests at a time from %s; send them one by one, or ask to be a --read-user", key.name);
    return ask_to_retry(request, wait_us);
}

void client_limits_charge(ClientLimits *limits, const Request *request, int64_t began_us, int64_t now_us) {
    Quota *quota = quota_of(limits, request);
    int64_t loop_cost_us = quota == limits->other_requests ? LOOP_TIME_FACTOR * (now_us - began_us) : 0;
    if (quota)
        quota_charge(quota, key_of(limits, request->client),
                     MAX(US_PER_S / limits->settings->client_requests_per_s, loop_cost_us), now_us);
}

void client_limits_finish(ClientLimits *limits, ApiConnection *connection) {
    if (connection->has_counted_request)
        quota_give_back(limits->other_requests, key_of(limits, &connection->client));
    connection->has_counted_request = false;
}
