#include "tests/bench/load/link.h"

#include <gnutls/gnutls.h>
#include <unistd.h>

static const uint8_t GREETING[] = {0, 'S', 'P', 0, 0, 0x30, 0, 0};

typedef struct __attribute__((packed)) {
    uint64_t size; // of the id and the body
    uint32_t request_id;
} FrameHead;

struct Link {
    uv_poll_t poll;
    int fd;
    gnutls_session_t tls; // NULL for plain TCP
    bool handshaking;
    GByteArray *output, *input;
    size_t greeting_bytes; // that the input still starts with
    LinkFn answered;
    void *user;
};

typedef enum { STEP_DONE, STEP_WAITS, STEP_FAILED } Step;

static Step step_of(const Link *link, ssize_t result) {
    if (result > 0)
        return STEP_DONE;
    return result < 0 && (link->tls ? result == GNUTLS_E_AGAIN : errno == EAGAIN) ? STEP_WAITS : STEP_FAILED;
}

static Step shake_hands(Link *link) {
    int result = link->handshaking ? gnutls_handshake(link->tls) : GNUTLS_E_SUCCESS;
    link->handshaking = result != GNUTLS_E_SUCCESS;
    return link->handshaking ? step_of(link, result) : STEP_DONE;
}

static Step write_output(Link *link) {
    for (GByteArray *output = link->output; output->len;) {
        ssize_t written = link->tls ? gnutls_record_send(link->tls, output->data, output->len)
                                    : write(link->fd, output->data, output->len);
        if (written <= 0)
            return step_of(link, written);
        g_byte_array_remove_range(output, 0, written);
    }
    return STEP_DONE;
}

static bool has_reply(const Link *link) {
    const FrameHead *head = (const FrameHead *)(link->input->data + link->greeting_bytes);
    return link->input->len >= link->greeting_bytes + sizeof *head &&
           link->input->len >= link->greeting_bytes + sizeof head->size + GUINT64_FROM_BE(head->size);
}

static Step read_input(Link *link) {
    for (uint8_t bytes[1024]; !has_reply(link);) {
        ssize_t size =
            link->tls ? gnutls_record_recv(link->tls, bytes, sizeof bytes) : read(link->fd, bytes, sizeof bytes);
        if (size <= 0)
            return step_of(link, size);
        g_byte_array_append(link->input, bytes, size);
    }
    return STEP_DONE;
}

static void on_ready(uv_poll_t *poll, int status, G_GNUC_UNUSED int events) {
    Link *link = poll->data;
    Step step = status < 0 ? STEP_FAILED : shake_hands(link);
    step = step == STEP_DONE ? write_output(link) : step;
    step = step == STEP_DONE ? read_input(link) : step;
    if (step == STEP_FAILED) {
        link->answered(NULL, 0, link->user);
        return;
    }
    bool writes = link->handshaking ? gnutls_record_get_direction(link->tls) : link->output->len > 0;
    uv_poll_start(poll, writes ? UV_WRITABLE : UV_READABLE, on_ready);
    if (step == STEP_WAITS)
        return;
    g_autoptr(GByteArray) input = link->input;
    size_t start = link->greeting_bytes + sizeof(FrameHead);
    link->input = g_byte_array_new();
    link->greeting_bytes = 0;
    link->answered(input->data + start, input->len - start, link->user);
}

// The server is the benchmark's own, so its certificate goes unchecked.
static void start_tls(Link *link) {
    static gnutls_certificate_credentials_t credentials;
    if (!credentials)
        gnutls_certificate_allocate_credentials(&credentials);
    gnutls_init(&link->tls, GNUTLS_CLIENT | GNUTLS_NONBLOCK);
    gnutls_set_default_priority(link->tls);
    gnutls_credentials_set(link->tls, GNUTLS_CRD_CERTIFICATE, credentials);
    gnutls_transport_set_int(link->tls, link->fd);
    link->handshaking = true;
}

Link *link_open(int port, bool tls, LinkFn answered, void *user) {
    Link *link = g_new(Link, 1);
    *link = (Link){.fd = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0),
                   .output = g_byte_array_append(g_byte_array_new(), GREETING, sizeof GREETING),
                   .input = g_byte_array_new(),
                   .greeting_bytes = sizeof GREETING,
                   .answered = answered,
                   .user = user};
    if (link->fd < 0)
        g_error("cannot open a socket: %s; raise ulimit -n", g_strerror(errno));
    setsockopt(link->fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    struct sockaddr_in address;
    uv_ip4_addr("127.0.0.1", port, &address);
    (void)connect(link->fd, (struct sockaddr *)&address, sizeof address); // a failure shows at the first write
    if (tls)
        start_tls(link);
    uv_poll_init(uv_default_loop(), &link->poll, link->fd);
    link->poll.data = link;
    return link;
}

static void on_closed(uv_handle_t *handle) {
    Link *link = handle->data;
    g_clear_pointer(&link->tls, gnutls_deinit);
    close(link->fd);
    g_byte_array_unref(link->output);
    g_byte_array_unref(link->input);
    g_free(link);
}

void link_close(Link *link) {
    uv_close((uv_handle_t *)&link->poll, on_closed);
}

uint8_t *link_request(Link *link, size_t size) {
    FrameHead head = {GUINT64_TO_BE(sizeof head.request_id + size), GUINT32_TO_BE(0x80000001)};
    size_t start = g_byte_array_append(link->output, (const uint8_t *)&head, sizeof head)->len;
    uv_poll_start(&link->poll, UV_WRITABLE, on_ready);
    return g_byte_array_set_size(link->output, start + size)->data + start;
}
