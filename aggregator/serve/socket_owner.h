// Which user is at the other end of a TCP connection within this machine. The kernel is asked, so the peer need not
// know of it. Any thread may call these.
#pragma once

#include <netinet/in.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct {
    struct in6_addr address; // an IPv4 one is mapped
    in_port_t port;          // in network order
} SocketEnd;

typedef struct {
    SocketEnd own, peer;
} SocketEnds;

SocketEnd socket_end_of_ipv4(in_addr_t address, in_port_t port);
// False unless `fd` is an IP socket that is still connected.
bool socket_read_ends(int fd, SocketEnds *ends);

enum { NO_UID = -1 };

// Each gives the uid that made the peer's socket. That is NO_UID unless a process in this network namespace still has
// it open: the kernel shows a closed one as root's.
int64_t socket_owner_by_netlink(const SocketEnds *ends);
// Much slower, but also works under qemu-user, without the module tcp_diag, and where netlink is forbidden.
int64_t socket_owner_by_proc(const SocketEnds *ends);
// By the first of those that works here.
int64_t socket_owner(const SocketEnds *ends);
// Its name; NULL if neither does.
const char *socket_owner_source(void);
