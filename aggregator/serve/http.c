#include "aggregator/serve/http.h"

#include <string.h>

#include "aggregator/serve/client_limits.h"
#include "aggregator/serve/router.h"
#include "common/error.h"
#include "common/handle.h"
#include "common/limits.h"

enum { IDLE_TIMEOUT_S = 10 };

// The rest of the loop gets its turn after this long.
#define TURN_US (5 * G_TIME_SPAN_MILLISECOND)

struct Http {
    struct MHD_Daemon *daemon;
    const Api *api;
    const Endpoint *endpoint;
    ClientLimits *limits;
    uv_poll_t *poll;
    uv_timer_t *timer;
    unsigned deferred;
    bool stopping;
};

static void run(Http *http);

static void on_timer(uv_timer_t *timer) {
    run(timer->data);
}

static void on_readable(uv_poll_t *poll, G_GNUC_UNUSED int status, G_GNUC_UNUSED int events) {
    run(poll->data);
}

// With TLS, one run sends only 16 KiB of an answer.
static void run(Http *http) {
    const int64_t until_us = g_get_monotonic_time() + TURN_US;
    MHD_UNSIGNED_LONG_LONG timeout_ms;
    bool has_timeout;
    do {
        MHD_run(http->daemon);
        has_timeout = MHD_get_timeout(http->daemon, &timeout_ms) == MHD_YES;
    } while (has_timeout && !timeout_ms && g_get_monotonic_time() < until_us);
    // Never 0: libuv would run the timer again at once, and nothing else, for as long as there is data to send.
    if (has_timeout)
        uv_timer_start(http->timer, on_timer, MAX(timeout_ms, 1), 0);
}

static void on_connection(void *user, struct MHD_Connection *connection, void **state,
                          enum MHD_ConnectionNotificationCode change) {
    const Http *http = user;
    if (change == MHD_CONNECTION_NOTIFY_CLOSED) {
        client_limits_disconnect(http->limits, *state);
        g_free(*state);
        return;
    }
    int fd = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
    ApiConnection made = client_limits_connect(http->limits, client_of_socket(fd));
    *state = g_memdup2(&made, sizeof made);
    if (made.state == CONNECTION_DROPPED)
        shutdown(fd, SHUT_RDWR);
}

static ApiConnection *state_of(struct MHD_Connection *connection) {
    return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
}

static void answer(const Http *http, Request *request, const char *method, const char *path) {
    const Trust *trust = http->api->trust;
    request->access = trust_access(trust, http->endpoint, request->client, request_token(request));
    int64_t began_us = g_get_monotonic_time();
    if (!client_limits_admit(http->limits, state_of(request->connection), request, began_us))
        return;
    router_dispatch(http->api, trust_goes_by_user(trust, http->endpoint), request, method, path);
    client_limits_charge(http->limits, request, began_us, g_get_monotonic_time());
}

static Request *request_new(Http *http, struct MHD_Connection *connection) {
    const char *length = MHD_lookup_connection_value(connection, MHD_HEADER_KIND, MHD_HTTP_HEADER_CONTENT_LENGTH);
    Request *request = g_new(Request, 1);
    *request = (Request){
        .http = http,
        .connection = connection,
        .client = &state_of(connection)->client,
        .too_large = length && g_ascii_strtoull(length, NULL, 10) > LIMIT_HTTP_BODY_BYTES,
    };
    return request;
}

// Called once with the headers, then for each piece of the body, then once more.
static enum MHD_Result on_request(void *user, struct MHD_Connection *connection, const char *path, const char *method,
                                  G_GNUC_UNUSED const char *version, G_GNUC_UNUSED const char *data, size_t *size,
                                  void **state) {
    Http *http = user;
    Request *request = *state;
    // Or a stream of deferred requests would put the stop off for ever.
    if (http->stopping && !(request && request->response))
        return MHD_NO;
    if (!request) {
        *state = request = request_new(http, connection);
        if (!request->too_large)
            return MHD_YES;
    } else if (*size) {
        request->body_bytes += *size;
        request->too_large = request->too_large || request->body_bytes > LIMIT_HTTP_BODY_BYTES;
        *size = 0;
        // No reply can be sent in the middle of a body, and a chunked one need never end.
        return request->too_large ? MHD_NO : MHD_YES;
    }
    if (request->too_large)
        request_fail(request, MHD_HTTP_CONTENT_TOO_LARGE, "a request's body may have at most 1 MiB");
    else if (!request->response)
        answer(http, request, method, path);
    return request->deferred ? MHD_YES : MHD_queue_response(connection, request->status, request->response);
}

static void on_completed(void *user, struct MHD_Connection *connection, void **state,
                         G_GNUC_UNUSED enum MHD_RequestTerminationCode reason) {
    Request *request = g_steal_pointer(state);
    if (!request)
        return;
    client_limits_finish(((const Http *)user)->limits, state_of(connection));
    g_clear_pointer(&request->response, MHD_destroy_response);
    g_free(request->subject);
    g_free(request);
}

// A job id may hold a slash, so paths are split before they are decoded.
static size_t keep_encoded(G_GNUC_UNUSED void *user, G_GNUC_UNUSED struct MHD_Connection *connection, char *text) {
    return strlen(text);
}

static struct MHD_Daemon *start_daemon(Http *http, int listening, const Secrets *tls) {
    struct MHD_OptionItem certificate[] = {
        {MHD_OPTION_HTTPS_MEM_CERT, 0, tls ? tls->certificate : NULL},
        {MHD_OPTION_HTTPS_MEM_KEY, 0, tls ? tls->key : NULL},
        {MHD_OPTION_HTTPS_PRIORITIES, 0, (void *)"NORMAL:-VERS-TLS1.0:-VERS-TLS1.1"},
        {MHD_OPTION_END, 0, NULL},
    };
    struct MHD_OptionItem options[] = {
        {MHD_OPTION_LISTEN_SOCKET, listening, NULL},
        {MHD_OPTION_CONNECTION_TIMEOUT, IDLE_TIMEOUT_S, NULL},
        {MHD_OPTION_CONNECTION_LIMIT, client_limits_most_connections(http->limits), NULL},
        {MHD_OPTION_NOTIFY_CONNECTION, (intptr_t)on_connection, http},
        {MHD_OPTION_NOTIFY_COMPLETED, (intptr_t)on_completed, http},
        {MHD_OPTION_UNESCAPE_CALLBACK, (intptr_t)keep_encoded, NULL},
        {tls ? MHD_OPTION_ARRAY : MHD_OPTION_END, 0, certificate},
        {MHD_OPTION_END, 0, NULL},
    };
    return MHD_start_daemon(MHD_USE_EPOLL | MHD_ALLOW_SUSPEND_RESUME | (tls ? MHD_USE_TLS : 0), 0, NULL, NULL,
                            on_request, http, MHD_OPTION_ARRAY, options, MHD_OPTION_END);
}

Http *http_start(uv_loop_t *loop, const Endpoint *endpoint, Api *api, GError **error) {
    int listening = endpoint_listen(endpoint, error);
    if (listening < 0)
        return NULL;
    Http *http = g_new0(Http, 1);
    http->limits = client_limits_new(api->trust, &api->refusals);
    http->daemon = start_daemon(http, listening, endpoint->tls ? trust_secrets(api->trust) : NULL);
    if (!http->daemon) {
        client_limits_free(http->limits);
        g_free(http);
        error_set(error, "cannot serve %s; with TLS, check that the key belongs to the certificate", endpoint->url);
        return NULL;
    }
    http->api = api;
    http->endpoint = endpoint;
    http->poll =
        poll_new(loop, MHD_get_daemon_info(http->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd, on_readable, http);
    http->timer = timer_new(loop, http);
    return http;
}

void http_stop(Http *http) {
    http->stopping = true;
    if (http->deferred)
        return;
    handle_close(http->poll);
    handle_close(http->timer);
    MHD_stop_daemon(http->daemon);
    client_limits_free(http->limits);
    g_free(http);
}

void request_defer(Request *request) {
    request->deferred = true;
    request->http->deferred++;
    MHD_suspend_connection(request->connection);
}

void request_resume(Request *request) {
    Http *http = request->http;
    request->deferred = false;
    http->deferred--;
    MHD_resume_connection(request->connection);
    run(http);
    if (http->stopping)
        http_stop(http);
}
