#include "aggregator/serve/client.h"

#include <glib.h>
#include <string.h>

// What a user namespace shows for every user whom it does not map.
enum { OVERFLOW_UID = 65534 };

static bool is_local(const SocketEnds *ends) {
    const struct in6_addr *peer = &ends->peer.address;
    return IN6_ARE_ADDR_EQUAL(peer, &ends->own.address) || IN6_IS_ADDR_LOOPBACK(peer) ||
           (IN6_IS_ADDR_V4MAPPED(peer) && ntohl(peer->s6_addr32[3]) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET);
}

static bool is_ambiguous(int64_t uid) {
    g_autofree char *map = NULL;
    return uid == OVERFLOW_UID && g_file_get_contents("/proc/self/uid_map", &map, NULL, NULL) &&
           !strstr(map, " 4294967295");
}

static Client remote_client(const struct in6_addr *address) {
    Client client = {.uid = NO_UID};
    if (IN6_IS_ADDR_V4MAPPED(address))
        inet_ntop(AF_INET, &address->s6_addr32[3], client.name, sizeof client.name);
    else
        inet_ntop(AF_INET6, address, client.name, sizeof client.name);
    return client;
}

Client client_of(ReadEnds read_ends, const void *connection) {
    Client client = {.is_local = true, .uid = NO_UID, .name = "an unknown user"};
    SocketEnds ends;
    if (!read_ends(connection, &ends))
        return client;
    if (!is_local(&ends))
        return remote_client(&ends.peer.address);
    int64_t uid = socket_owner(&ends);
    // What a peer sent can still be read after it has reset the connection, and by then its port may be root's.
    if (uid == NO_UID || is_ambiguous(uid) || !read_ends(connection, &ends))
        return client;
    client.uid = uid;
    g_snprintf(client.name, sizeof client.name, "uid %" G_GINT64_FORMAT, uid);
    return client;
}

static bool read_ends_of_socket(const void *fd, SocketEnds *ends) {
    return socket_read_ends(*(const int *)fd, ends);
}

Client client_of_socket(int fd) {
    return client_of(read_ends_of_socket, &fd);
}
