#include "aggregator/serve/listener.h"

#include <nng/protocol/reqrep0/req.h>
#include <nng/supplemental/tls/tls.h>
#include <stdatomic.h>

#include "common/error.h"
#include "common/log.h"

#define LISTENER_CAN_DIE (NNG_MAJOR_VERSION == 1 && NNG_MINOR_VERSION < 6)

struct Listener {
    nng_socket socket;
    nng_listener handle;
    const Endpoint *endpoint;
    const Trust *trust;
#if LISTENER_CAN_DIE
    nng_socket probe_socket;
    nng_dialer probe;
    bool probing;
    atomic_bool accepted; // set on nng's threads
    unsigned quiet_ticks;
    unsigned replacements; // since the last connection
#endif
};

static int present_certificate(nng_listener handle, const Secrets *secrets) {
    nng_tls_config *config;
    int failure = nng_tls_config_alloc(&config, NNG_TLS_MODE_SERVER);
    if (failure)
        return failure;
    failure = nng_tls_config_own_cert(config, secrets->certificate, secrets->key, NULL);
    if (!failure)
        failure = nng_listener_set_ptr(handle, NNG_OPT_TLS_CONFIG, config);
    nng_tls_config_free(config);
    return failure;
}

static bool listen_now(Listener *listener, GError **error) {
    const Endpoint *endpoint = listener->endpoint;
    int failure = nng_listener_create(&listener->handle, listener->socket, endpoint->url);
    if (!failure)
        failure = nng_listener_set_bool(listener->handle, NNG_OPT_TCP_KEEPALIVE, true);
    if (!failure && endpoint->tls)
        failure = present_certificate(listener->handle, trust_secrets(listener->trust));
    if (!failure)
        failure = nng_listener_start(listener->handle, 0);
    return !failure ||
           error_set(error, "cannot listen on %s: %s; %s", endpoint->url, nng_strerror(failure),
                     failure == NNG_EADDRINUSE ? "is an fd-aggregator running already?" : "give another --listen");
}

#if LISTENER_CAN_DIE

enum { PROBE_AFTER_TICKS = 2, REPLACE_AFTER_TICKS = 5, MOST_REPLACEMENTS = 3 };

static void on_connection(G_GNUC_UNUSED nng_pipe pipe, G_GNUC_UNUSED nng_pipe_ev event, void *user) {
    Listener *listener = user;
    listener->accepted = true;
}

static void start_watching(Listener *listener) {
    nng_req0_open(&listener->probe_socket);
    nng_pipe_notify(listener->socket, NNG_PIPE_EV_ADD_POST, on_connection, listener);
}

static void stop_watching(Listener *listener) {
    nng_close(listener->probe_socket);
}

// The probe sends nothing, so it need not check whom it reaches.
static void start_probe(Listener *listener) {
    listener->probing = nng_dialer_create(&listener->probe, listener->probe_socket, listener->endpoint->own_url) == 0;
    if (listener->probing && listener->endpoint->tls)
        nng_dialer_set_int(listener->probe, NNG_OPT_TLS_AUTH_MODE, NNG_TLS_AUTH_MODE_NONE);
    if (listener->probing)
        nng_dialer_start(listener->probe, NNG_FLAG_NONBLOCK);
}

static void stop_probe(Listener *listener) {
    if (listener->probing)
        nng_dialer_close(listener->probe);
    listener->probing = false;
    listener->quiet_ticks = 0;
}

bool listener_watch(Listener *listener) {
    if (atomic_exchange(&listener->accepted, false)) {
        listener->replacements = 0;
        stop_probe(listener);
    }
    if (++listener->quiet_ticks == PROBE_AFTER_TICKS)
        start_probe(listener);
    // On an overloaded machine a handshake is merely slow, and each replacement cuts every agent off.
    if (listener->quiet_ticks < REPLACE_AFTER_TICKS * (listener->replacements + 1))
        return false;
    log_warning("%s accepts no connection any more; listening anew", listener->endpoint->url);
    stop_probe(listener);
    listener->replacements++;
    nng_listener_close(listener->handle);
    g_autoptr(GError) error = NULL;
    if (!listen_now(listener, &error))
        log_error("%s", error->message);
    return true;
}

bool listener_is_sound(const Listener *listener) {
    return listener->replacements < MOST_REPLACEMENTS;
}

#else

static void start_watching(G_GNUC_UNUSED Listener *listener) {
}

static void stop_watching(G_GNUC_UNUSED Listener *listener) {
}

bool listener_watch(G_GNUC_UNUSED Listener *listener) {
    return false;
}

bool listener_is_sound(G_GNUC_UNUSED const Listener *listener) {
    return true;
}

#endif

Listener *listener_open(nng_socket socket, const Endpoint *endpoint, const Trust *trust, GError **error) {
    Listener *listener = g_new(Listener, 1);
    *listener = (Listener){.socket = socket, .endpoint = endpoint, .trust = trust};
    start_watching(listener);
    if (listen_now(listener, error))
        return listener;
    listener_free(listener);
    return NULL;
}

void listener_free(Listener *listener) {
    if (!listener)
        return;
    stop_watching(listener);
    g_free(listener);
}
