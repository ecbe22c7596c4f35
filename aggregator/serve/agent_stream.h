// The bytes of one agent's connection: TLS if the port has it, and inside that the framing of nng's REQ/REP over TCP.
// Each side sends a greeting of 8 bytes. A frame is a 64-bit size, a 32-bit request id that the reply repeats, and a
// body. Nothing here blocks.
#pragma once

#include <glib.h>
#include <gnutls/gnutls.h>

#include "common/span.h"

typedef struct {
    gnutls_certificate_credentials_t credentials;
    gnutls_priority_t priority;
} ServerTls;

typedef struct AgentStream AgentStream;

// Takes over the socket. `tls` may be NULL, and must outlive the stream.
AgentStream *agent_stream_new(int fd, const ServerTls *tls);
void agent_stream_free(AgentStream *stream);

typedef enum {
    STREAM_ENDED, // closed, broken, or not an agent's
    STREAM_NEEDS_INPUT,
    STREAM_NEEDS_ROOM, // in the socket, for what it has to send
    STREAM_HAS_REQUEST,
} StreamState;

// Goes on as far as it can. The body of a request goes into `request`, and must be answered before the next call.
StreamState agent_stream_advance(AgentStream *stream, GBytes **request);
// Sends as much of the reply as it can. Returns whether that is all that there is to do until more input comes.
bool agent_stream_reply(AgentStream *stream, Span body);
// Whether it has greeted, and is not in the middle of a frame.
bool agent_stream_is_at_rest(const AgentStream *stream);
