#include "agent/uplink/endpoint.h"

#include <arpa/inet.h>
#include <nng/supplemental/tls/tls.h>

#include "common/error.h"

enum { NEVER_MS = 24 * 3600 * 1000, ACK_BYTES = 64 * 1024 };

G_DEFINE_AUTOPTR_CLEANUP_FUNC(nng_url, nng_url_free)

static bool is_loopback(const char *host) {
    struct in_addr v4;
    struct in6_addr v6;
    if (inet_pton(AF_INET, host, &v4) == 1)
        return ntohl(v4.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
    if (inet_pton(AF_INET6, host, &v6) == 1)
        return IN6_IS_ADDR_LOOPBACK(&v6);
    return g_str_equal(host, "localhost");
}

bool endpoint_uses_tls(const UplinkEndpoint *endpoint) {
    return g_str_has_prefix(endpoint->url, "tls+tcp://");
}

bool endpoint_validate(const UplinkEndpoint *endpoint, GError **error) {
    g_autoptr(nng_url) url = NULL;
    bool tls = endpoint_uses_tls(endpoint);
    if ((!tls && !g_str_has_prefix(endpoint->url, "tcp://")) || nng_url_parse(&url, endpoint->url) != 0 ||
        !*url->u_hostname || !g_ascii_string_to_unsigned(url->u_port, 10, 1, G_MAXUINT16, NULL, NULL))
        return error_set(error, "--aggregator takes tcp://HOST:PORT or tls+tcp://HOST:PORT, not '%s'", endpoint->url);
    if (tls && !endpoint->ca_file)
        return error_set(error, "%s needs --ca-file, the authority that signed the aggregator's certificate",
                         endpoint->url);
    if (!tls && !endpoint->insecure && !is_loopback(url->u_hostname))
        return error_set(error, "%s would send logs across the network unprotected; use tls+tcp://, or give --insecure",
                         endpoint->url);
    return true;
}

char *endpoint_read_token(const UplinkEndpoint *endpoint, GError **error) {
    if (!endpoint->token_file)
        return g_strdup("");
    g_autofree char *token = NULL;
    if (!g_file_get_contents(endpoint->token_file, &token, NULL, error))
        return NULL;
    if (*g_strstrip(token))
        return g_steal_pointer(&token);
    error_set(error, "%s is empty; write the output of `fdctl enroll %s` to it", endpoint->token_file, endpoint->node);
    return NULL;
}

// The dialer's own configuration already holds the server's name, which the certificate must match.
static bool require_authority(const char *ca_file, nng_dialer dialer, GError **error) {
    int status = nng_dialer_set_string(dialer, NNG_OPT_TLS_CA_FILE, ca_file);
    if (status == 0)
        status = nng_dialer_set_int(dialer, NNG_OPT_TLS_AUTH_MODE, NNG_TLS_AUTH_MODE_REQUIRED);
    return status == 0 ||
           error_set(error, "cannot load %s: %s; --ca-file takes a PEM certificate", ca_file, nng_strerror(status));
}

bool endpoint_create_dialer(const UplinkEndpoint *endpoint, nng_socket socket, nng_dialer *dialer, GError **error) {
    nng_socket_set_ms(socket, NNG_OPT_RECONNMINT, NEVER_MS);
    nng_socket_set_size(socket, NNG_OPT_RECVMAXSZ, ACK_BYTES);
    int status = nng_dialer_create(dialer, socket, endpoint->url);
    if (status != 0)
        return error_set(error, "cannot dial %s: %s", endpoint->url, nng_strerror(status));
    return !endpoint_uses_tls(endpoint) || require_authority(endpoint->ca_file, *dialer, error);
}
