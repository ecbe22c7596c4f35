#include "aggregator/serve/endpoint.h"

#include <arpa/inet.h>
#include <errno.h>
#include <netdb.h>
#include <string.h>
#include <unistd.h>

#include "common/error.h"

bool endpoint_host_is_loopback(const char *host) {
    struct in_addr four;
    struct in6_addr six;
    if (inet_pton(AF_INET, host, &four) == 1)
        return ntohl(four.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
    if (inet_pton(AF_INET6, host, &six) == 1)
        return IN6_IS_ADDR_LOOPBACK(&six);
    return g_ascii_strcasecmp(host, "localhost") == 0;
}

static char *authority_of(const char *address, int port) {
    return g_strdup_printf(strchr(address, ':') ? "[%s]:%d" : "%s:%d", address, port);
}

static bool resolve(Endpoint *endpoint, const char *scheme, const char *host, int port, GError **error) {
    g_autofree char *service = g_strdup_printf("%d", port);
    struct addrinfo wanted = {.ai_socktype = SOCK_STREAM}, *found;
    if (g_str_equal(host, "localhost"))
        wanted.ai_family = AF_INET;
    int failure = getaddrinfo(!*host || g_str_equal(host, "*") ? "0.0.0.0" : host, service, &wanted, &found);
    if (failure)
        return error_set(error, "cannot listen on '%s': %s; give an address of this machine", host,
                         gai_strerror(failure));
    memcpy(&endpoint->address, found->ai_addr, found->ai_addrlen);
    endpoint->address_size = found->ai_addrlen;
    char address[NI_MAXHOST] = "";
    getnameinfo(found->ai_addr, found->ai_addrlen, address, sizeof address, NULL, 0, NI_NUMERICHOST);
    freeaddrinfo(found);

    endpoint->loopback = endpoint_host_is_loopback(address);
    endpoint->authority = authority_of(address, port);
    endpoint->url = g_strconcat(scheme, "://", endpoint->authority, NULL);
    return true;
}

bool endpoint_parse(Endpoint *endpoint, const char *text, const char *plain, const char *secure, bool tls,
                    GError **error) {
    g_autofree char *url = strstr(text, "://") ? g_strdup(text) : g_strconcat(tls ? secure : plain, "://", text, NULL);
    g_autofree char *scheme = NULL, *host = NULL;
    int port;
    if (!g_uri_split_network(url, G_URI_FLAGS_NONE, &scheme, &host, &port, NULL) || port <= 0 ||
        (!g_str_equal(scheme, plain) && !g_str_equal(scheme, secure)))
        return error_set(error, "cannot listen on '%s': expected %s://HOST:PORT or %s://HOST:PORT", text, plain,
                         secure);
    endpoint->tls = g_str_equal(scheme, secure);
    return resolve(endpoint, scheme, host, port, error);
}

void endpoint_clear(Endpoint *endpoint) {
    g_clear_pointer(&endpoint->authority, g_free);
    g_clear_pointer(&endpoint->url, g_free);
}

int endpoint_listen(const Endpoint *endpoint, GError **error) {
    const int on = 1;
    int listening = socket(endpoint->address.ss_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (listening >= 0 && setsockopt(listening, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) == 0 &&
        bind(listening, (const struct sockaddr *)&endpoint->address, endpoint->address_size) == 0 &&
        listen(listening, SOMAXCONN) == 0)
        return listening;
    bool in_use = errno == EADDRINUSE;
    g_set_error(error, G_FILE_ERROR, in_use ? G_FILE_ERROR_EXIST : G_FILE_ERROR_FAILED, "cannot listen on %s: %s; %s",
                endpoint->authority, g_strerror(errno),
                in_use ? "is an fd-aggregator running already?" : "give an address of this machine");
    if (listening >= 0)
        close(listening);
    return -1;
}
