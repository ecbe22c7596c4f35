// An address to listen on.
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/socket.h>

typedef struct {
    struct sockaddr_storage address;
    socklen_t address_size;
    bool tls, loopback;
    char *authority; // the numeric HOST:PORT
    char *url;
} Endpoint;

// Reads [SCHEME://]HOST:PORT, where SCHEME is `plain` or `secure`. Without one, `tls` decides. An empty HOST or `*`
// means every IPv4 address.
bool endpoint_parse(Endpoint *endpoint, const char *text, const char *plain, const char *secure, bool tls,
                    GError **error);
void endpoint_clear(Endpoint *endpoint);

// A listening socket, or -1. The error for an address in use is G_FILE_ERROR_EXIST.
int endpoint_listen(const Endpoint *endpoint, GError **error);

// Whether a host name or address means this machine, whatever DNS says.
bool endpoint_host_is_loopback(const char *host);
