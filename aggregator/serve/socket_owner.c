#include "aggregator/serve/socket_owner.h"

#include <glib.h>
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "common/span.h"

SocketEnd socket_end_of_ipv4(in_addr_t address, in_port_t port) {
    return (SocketEnd){.address.s6_addr32 = {0, 0, htonl(0xffff), address}, .port = port};
}

typedef union {
    struct sockaddr any;
    struct sockaddr_in four;
    struct sockaddr_in6 six;
} IpAddress;

static bool read_end(int fd, bool is_peer, SocketEnd *end) {
    IpAddress found = {0};
    socklen_t size = sizeof found;
    if ((is_peer ? getpeername(fd, &found.any, &size) : getsockname(fd, &found.any, &size)) != 0)
        return false;
    *end = found.any.sa_family == AF_INET ? socket_end_of_ipv4(found.four.sin_addr.s_addr, found.four.sin_port)
                                          : (SocketEnd){found.six.sin6_addr, found.six.sin6_port};
    return found.any.sa_family == AF_INET || found.any.sa_family == AF_INET6;
}

bool socket_read_ends(int fd, SocketEnds *ends) {
    return read_end(fd, false, &ends->own) && read_end(fd, true, &ends->peer);
}

// A socket without an inode has been closed. One that listens or still connects has only taken over the peer's port.
static int64_t owner_if_open(uint64_t state, uint64_t inode, uint64_t uid) {
    bool is_connected =
        state == TCP_ESTABLISHED || state == TCP_FIN_WAIT1 || state == TCP_FIN_WAIT2 || state == TCP_CLOSE_WAIT;
    return is_connected && inode ? (int64_t)uid : NO_UID;
}

// The first of the four words of an address that count: IPv4 has only the last.
static size_t first_word(const SocketEnds *ends) {
    return IN6_IS_ADDR_V4MAPPED(&ends->peer.address) ? 3 : 0;
}

int64_t socket_owner_by_netlink(const SocketEnds *ends) {
    size_t first = first_word(ends), size = (4 - first) * sizeof(uint32_t);
    struct {
        struct nlmsghdr header;
        struct inet_diag_req_v2 body;
    } question = {
        {.nlmsg_len = sizeof question, .nlmsg_type = SOCK_DIAG_BY_FAMILY, .nlmsg_flags = NLM_F_REQUEST},
        {.sdiag_family = first ? AF_INET : AF_INET6,
         .sdiag_protocol = IPPROTO_TCP,
         .id = {.idiag_sport = ends->peer.port,
                .idiag_dport = ends->own.port,
                .idiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE}}},
    };
    memcpy(question.body.id.idiag_src, &ends->peer.address.s6_addr32[first], size);
    memcpy(question.body.id.idiag_dst, &ends->own.address.s6_addr32[first], size);
    struct {
        struct nlmsghdr header;
        struct inet_diag_msg body;
    } answer = {0};
    // It stays open, so that root is still known when descriptors run out.
    static int kernel = -1;
    static uint32_t asked;
    question.header.nlmsg_seq = ++asked;
    if (kernel < 0)
        kernel = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, NETLINK_SOCK_DIAG);
    // The kernel answers before send returns.
    bool is_found = kernel >= 0 && send(kernel, &question, sizeof question, 0) == sizeof question &&
                    recv(kernel, &answer, sizeof answer, 0) == sizeof answer &&
                    answer.header.nlmsg_type == SOCK_DIAG_BY_FAMILY && answer.header.nlmsg_seq == asked;
    return is_found ? owner_if_open(answer.body.idiag_state, answer.body.idiag_inode, answer.body.idiag_uid) : NO_UID;
}

static void append_end(GString *text, const SocketEnd *end, size_t first) {
    for (size_t word = first; word < 4; word++)
        g_string_append_printf(text, "%08X", end->address.s6_addr32[word]);
    g_string_append_printf(text, ":%04X ", ntohs(end->port));
}

// `rest` follows the two addresses.
static int64_t owner_in_row(Span rest) {
    enum { STATE = 0, UID = 4, INODE = 6, COLUMNS };
    uint64_t columns[COLUMNS];
    for (int i = 0; i < COLUMNS; i++) {
        Span word = span_word(&rest);
        columns[i] = word.len ? g_ascii_strtoull(word.at, NULL, i == STATE ? 16 : 10) : 0;
    }
    return owner_if_open(columns[STATE], columns[INODE], columns[UID]);
}

static int64_t owner_in_table(const char *path, const SocketEnds *ends, size_t first) {
    g_autoptr(GString) addresses = g_string_new(": ");
    append_end(addresses, &ends->peer, first);
    append_end(addresses, &ends->own, first);
    FILE *table = fopen(path, "re");
    if (!table)
        return NO_UID;
    Span rest = SPAN_NONE;
    char row[512];
    while (!rest.at && fgets(row, sizeof row, table))
        rest = span_after(span_of(row), addresses->str);
    fclose(table);
    return rest.at ? owner_in_row(rest) : NO_UID;
}

// systemd's ProcSubset hides /proc/net. An IPv6 socket may have a connection over IPv4.
int64_t socket_owner_by_proc(const SocketEnds *ends) {
    size_t first = first_word(ends);
    int64_t uid = first ? owner_in_table("/proc/self/net/tcp", ends, first) : NO_UID;
    return uid != NO_UID ? uid : owner_in_table("/proc/self/net/tcp6", ends, 0);
}

typedef struct {
    const char *name;
    int64_t (*ask)(const SocketEnds *ends);
} OwnerSource;

// Tries each on a connection of our own.
static void *choose_source(G_GNUC_UNUSED void *user) {
    static const OwnerSource sources[] = {{"sock_diag", socket_owner_by_netlink},
                                          {"/proc/self/net", socket_owner_by_proc}};
    IpAddress address = {.four = {AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}}};
    socklen_t size = sizeof address.four;
    int server = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0),
        client = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    SocketEnds ends = {0};
    bool is_connected = server >= 0 && client >= 0 && bind(server, &address.any, size) == 0 && listen(server, 8) == 0 &&
                        getsockname(server, &address.any, &size) == 0 && connect(client, &address.any, size) == 0 &&
                        socket_read_ends(client, &ends);
    const OwnerSource *chosen = NULL;
    for (size_t i = 0; is_connected && !chosen && i < G_N_ELEMENTS(sources); i++)
        if (sources[i].ask(&(SocketEnds){ends.peer, ends.own}) == geteuid())
            chosen = &sources[i];
    close(client);
    close(server);
    return (void *)chosen;
}

static const OwnerSource *source(void) {
    static GOnce once = G_ONCE_INIT;
    return g_once(&once, choose_source, NULL);
}

int64_t socket_owner(const SocketEnds *ends) {
    return source() ? source()->ask(ends) : NO_UID;
}

const char *socket_owner_source(void) {
    return source() ? source()->name : NULL;
}
