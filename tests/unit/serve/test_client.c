#include <criterion/criterion.h>
#include <glib.h>
#include <netdb.h>
#include <poll.h>
#include <unistd.h>

#include "aggregator/serve/client.h"

enum { STRANGER = 4321 };

typedef struct {
    int dialed, accepted;
    SocketEnds ends;
    int64_t uid;
} Loopback;

static int socket_for(const char *host, const char *port, struct addrinfo **address) {
    cr_assert_eq(getaddrinfo(host, port, &(struct addrinfo){AI_NUMERICHOST, .ai_socktype = SOCK_STREAM}, address), 0);
    int fd = socket((*address)->ai_family, SOCK_STREAM, 0);
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    return fd;
}

static int listen_at(const char *host, const char *port) {
    struct addrinfo *address;
    int fd = socket_for(host, port, &address);
    bool listens = bind(fd, address->ai_addr, address->ai_addrlen) == 0 && listen(fd, 1) == 0;
    freeaddrinfo(address);
    if (!listens && strchr(host, ':'))
        cr_skip_test("no IPv6 here");
    cr_assert(listens);
    return fd;
}

// Root dials as another user, or a wrong answer of 0 would pass.
static Loopback connect_from(const char *listening, const char *dialed) {
    int server = listen_at(listening, "0");
    struct sockaddr_storage bound;
    socklen_t size = sizeof bound;
    char port[NI_MAXSERV];
    getsockname(server, (struct sockaddr *)&bound, &size);
    getnameinfo((struct sockaddr *)&bound, size, NULL, 0, port, sizeof port, NI_NUMERICSERV);
    uid_t own = geteuid();
    Loopback made = {.uid = seteuid(STRANGER) == 0 ? STRANGER : own};
    struct addrinfo *address;
    made.dialed = socket_for(dialed, port, &address);
    cr_assert_eq(seteuid(own), 0);
    cr_assert_eq(connect(made.dialed, address->ai_addr, address->ai_addrlen), 0);
    freeaddrinfo(address);
    made.accepted = accept(server, NULL, NULL);
    close(server);
    cr_assert(socket_read_ends(made.accepted, &made.ends));
    return made;
}

static void expect_owner(const Loopback *link, int64_t uid) {
    cr_expect_eq(socket_owner(&link->ends), uid);
    cr_expect_eq(socket_owner_by_proc(&link->ends), uid);
    cr_expect_eq(client_of_socket(link->accepted).uid, uid);
}

static void await_end(const Loopback *link) {
    cr_assert_eq(poll(&(struct pollfd){link->accepted, POLLIN}, 1, 60000), 1);
}

static void reset(const Loopback *link) {
    setsockopt(link->dialed, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0}, sizeof(struct linger));
    close(link->dialed);
    await_end(link);
}

static void expect_owner_until_closed(const char *listening, const char *dialed) {
    Loopback link = connect_from(listening, dialed);
    expect_owner(&link, link.uid);
    shutdown(link.dialed, SHUT_WR);
    await_end(&link);
    expect_owner(&link, link.uid);
    close(link.dialed);
    expect_owner(&link, NO_UID);
    shutdown(link.accepted, SHUT_WR);
    expect_owner(&link, NO_UID);
}

Test(client, an_ipv4_peer_is_known_until_it_closes_its_socket) {
    expect_owner_until_closed("127.0.0.1", "127.0.0.1");
    expect_owner_until_closed("127.3.2.1", "127.3.2.1");
}

Test(client, so_is_one_over_ipv6_or_with_a_mapped_address) {
    expect_owner_until_closed("::1", "::1");
    expect_owner_until_closed("127.0.0.1", "::ffff:127.0.0.1");
    expect_owner_until_closed("::ffff:127.0.0.1", "127.0.0.1");
}

Test(client, a_listener_on_the_port_of_a_peer_that_is_gone_is_not_that_peer) {
    Loopback link = connect_from("127.0.0.1", "127.0.0.1");
    reset(&link);
    g_autofree char *port = g_strdup_printf("%d", ntohs(link.ends.peer.port));
    listen_at("127.0.0.1", port);
    expect_owner(&link, NO_UID);
}

static bool read_once(const void *link, SocketEnds *ends) {
    static unsigned calls;
    *ends = ((const Loopback *)link)->ends;
    return !calls++;
}

Test(client, an_owner_does_not_count_if_the_connection_was_reset_during_the_question) {
    Loopback link = connect_from("127.0.0.1", "127.0.0.1");
    cr_expect_eq(client_of(read_once, &link).uid, NO_UID);
}

static bool read_given(const void *given, SocketEnds *ends) {
    *ends = *(const SocketEnds *)given;
    return true;
}

Test(client, another_machine_goes_by_its_address) {
    SocketEnds ends = {socket_end_of_ipv4(inet_addr("192.0.2.1"), 1), socket_end_of_ipv4(inet_addr("192.0.2.7"), 2)};
    Client client = client_of(read_given, &ends);
    cr_expect(!client.is_local && client.uid == NO_UID);
    cr_expect_str_eq(client.name, "192.0.2.7");
    inet_pton(AF_INET6, "2001:db8::7", &ends.peer.address);
    client = client_of(read_given, &ends);
    cr_expect_str_eq(client.name, "2001:db8::7");
}
