#include "agent/uplink/endpoint.h"

#include <arpa/inet.h>
#include <nng/nng.h>

#include "common/error.h"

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
