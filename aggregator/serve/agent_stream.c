#include "aggregator/serve/agent_stream.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/limits.h"

enum { HEAD_BYTES = 8, ID_BYTES = 4, LARGEST_FRAME_BYTES = LIMIT_BATCH_BYTES + 64, LAST_ID_MARK = 0x80 };

static const uint8_t REQ_GREETING[HEAD_BYTES] = {0, 'S', 'P', 0, 0, 0x30, 0, 0};
static const uint8_t REP_GREETING[HEAD_BYTES] = {0, 'S', 'P', 0, 0, 0x31, 0, 0};

struct AgentStream {
    int fd;
    gnutls_session_t tls; // NULL for plain TCP
    bool is_shaking_hands, has_greeted;
    uint8_t head[HEAD_BYTES], id[ID_BYTES];
    uint8_t *frame; // NULL while a head is awaited
    size_t frame_size, received;
    GByteArray *output; // NULL if all is sent
    size_t sent;
};

AgentStream *agent_stream_new(int fd, const ServerTls *tls) {
    AgentStream *stream = g_new(AgentStream, 1);
    *stream = (AgentStream){.fd = fd, .output = g_byte_array_append(g_byte_array_new(), REP_GREETING, HEAD_BYTES)};
    if (!tls)
        return stream;
    if (gnutls_init(&stream->tls, GNUTLS_SERVER | GNUTLS_NONBLOCK | GNUTLS_NO_SIGNAL) != GNUTLS_E_SUCCESS)
        g_error("out of memory for a TLS session");
    gnutls_priority_set(stream->tls, tls->priority);
    gnutls_credentials_set(stream->tls, GNUTLS_CRD_CERTIFICATE, tls->credentials);
    gnutls_transport_set_int(stream->tls, fd);
    stream->is_shaking_hands = true;
    return stream;
}

void agent_stream_free(AgentStream *stream) {
    g_clear_pointer(&stream->tls, gnutls_deinit);
    close(stream->fd);
    g_free(stream->frame);
    g_clear_pointer(&stream->output, g_byte_array_unref);
    g_free(stream);
}

// What a call's result of 0 or less means.
static StreamState state_after(const AgentStream *stream, ssize_t result, bool was_sending) {
    if (result == 0 || (stream->tls ? result != GNUTLS_E_AGAIN : errno != EAGAIN))
        return STREAM_ENDED;
    return (stream->tls ? gnutls_record_get_direction(stream->tls) : was_sending) ? STREAM_NEEDS_ROOM
                                                                                  : STREAM_NEEDS_INPUT;
}

// These two return a positive number once they are done, and else the result of the call that got nowhere.
static ssize_t send_output(AgentStream *stream) {
    while (stream->output && stream->sent < stream->output->len) {
        const uint8_t *bytes = stream->output->data + stream->sent;
        size_t size = stream->output->len - stream->sent;
        ssize_t result =
            stream->tls ? gnutls_record_send(stream->tls, bytes, size) : send(stream->fd, bytes, size, MSG_NOSIGNAL);
        if (result <= 0)
            return result;
        stream->sent += (size_t)result;
    }
    g_clear_pointer(&stream->output, g_byte_array_unref);
    stream->sent = 0;
    return 1;
}

static ssize_t receive(AgentStream *stream, uint8_t *bytes, size_t size) {
    while (stream->received < size) {
        uint8_t *rest = bytes + stream->received;
        size_t left = size - stream->received;
        ssize_t result = stream->tls ? gnutls_record_recv(stream->tls, rest, left) : recv(stream->fd, rest, left, 0);
        if (result <= 0)
            return result;
        stream->received += (size_t)result;
    }
    stream->received = 0;
    return 1;
}

// Returns whether it is one that an agent would send.
static bool take_head(AgentStream *stream) {
    if (!stream->has_greeted)
        return stream->has_greeted = memcmp(stream->head, REQ_GREETING, HEAD_BYTES) == 0;
    uint64_t size;
    memcpy(&size, stream->head, sizeof size);
    stream->frame_size = GUINT64_FROM_BE(size);
    if (stream->frame_size >= ID_BYTES && stream->frame_size <= LARGEST_FRAME_BYTES)
        stream->frame = g_try_malloc(stream->frame_size);
    return stream->frame;
}

static StreamState take_frame(AgentStream *stream, GBytes **request) {
    uint8_t *frame = stream->frame;
    if (!(*frame & LAST_ID_MARK))
        return STREAM_ENDED;
    memcpy(stream->id, frame, ID_BYTES);
    *request = g_bytes_new_with_free_func(frame + ID_BYTES, stream->frame_size - ID_BYTES, g_free,
                                          g_steal_pointer(&stream->frame));
    return STREAM_HAS_REQUEST;
}

StreamState agent_stream_advance(AgentStream *stream, GBytes **request) {
    ssize_t result = stream->is_shaking_hands ? gnutls_handshake(stream->tls) : GNUTLS_E_SUCCESS;
    if (result != GNUTLS_E_SUCCESS)
        return state_after(stream, result, false);
    stream->is_shaking_hands = false;
    if ((result = send_output(stream)) <= 0)
        return state_after(stream, result, true);
    while (!stream->frame) {
        if ((result = receive(stream, stream->head, HEAD_BYTES)) <= 0)
            return state_after(stream, result, false);
        if (!take_head(stream))
            return STREAM_ENDED;
    }
    result = receive(stream, stream->frame, stream->frame_size);
    return result > 0 ? take_frame(stream, request) : state_after(stream, result, false);
}

bool agent_stream_reply(AgentStream *stream, Span body) {
    uint64_t size = GUINT64_TO_BE(ID_BYTES + body.len);
    stream->output = g_byte_array_sized_new(HEAD_BYTES + ID_BYTES + body.len);
    g_byte_array_append(stream->output, (const uint8_t *)&size, HEAD_BYTES);
    g_byte_array_append(stream->output, stream->id, ID_BYTES);
    g_byte_array_append(stream->output, (const uint8_t *)body.at, body.len);
    return send_output(stream) > 0 && !(stream->tls && gnutls_record_check_pending(stream->tls));
}

bool agent_stream_is_at_rest(const AgentStream *stream) {
    return stream->has_greeted && !stream->received && !stream->frame && !stream->output;
}
