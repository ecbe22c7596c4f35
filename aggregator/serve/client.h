// Who is at the other end of a connection, before any token is shown.
#pragma once

#include <arpa/inet.h>

#include "aggregator/serve/socket_owner.h"

typedef struct {
    bool is_local;
    int64_t uid;                 // NO_UID if it is not local, or the kernel does not tell
    char name[INET6_ADDRSTRLEN]; // "uid 1000", or an address: what its limits are counted under
} Client;

// Must fail once the connection has been reset.
typedef bool (*ReadEnds)(const void *connection, SocketEnds *ends);

Client client_of(ReadEnds read_ends, const void *connection);
Client client_of_socket(int fd);
