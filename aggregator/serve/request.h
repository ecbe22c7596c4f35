// One HTTP request, as a route's handler sees it. The handler replies at once, or after request_defer; a later
// reply replaces an earlier one.
#pragma once

#include <microhttpd.h>

#include "aggregator/serve/quota.h"
#include "aggregator/serve/trust.h"
#include "common/json.h"

typedef struct Http Http;

typedef struct {
    Http *http;
    struct MHD_Connection *connection;
    const Client *client;
    Access access;
    char *subject;     // what stood for the `*` of the route, decoded; NULL if it has none
    size_t body_bytes; // received so far; no route reads a body
    bool too_large, deferred;
    unsigned status;
    struct MHD_Response *response;
} Request;

// The user to whose jobs the answer must keep; 0 if it may hold anybody's.
static inline int64_t request_only_uid(const Request *request) {
    return request->access >= ACCESS_READ ? 0 : request->client->uid;
}

// A header, or NULL.
const char *request_header(const Request *request, const char *name);
// The bearer token, or NULL.
const char *request_token(const Request *request);
// A decoded query parameter, or NULL.
char *request_text(const Request *request, const char *name);
// Leaves `value` as it is without the parameter. Replies 400 and returns false unless it is a number in the range.
bool request_int(Request *request, const char *name, int64_t least, int64_t most, int64_t *value);
// The same for a moment: see moment_parse_us. One without a zone is in UTC.
bool request_moment(Request *request, const char *name, int64_t now_us, int64_t *time_us);
// Replies 400 and returns false if it has a parameter that is not among `names`, which are joined by ", ".
bool request_takes(Request *request, const char *names);
// Whether the parameter is there and is neither 0 nor false.
bool request_flag(const Request *request, const char *name);

// Copies the bytes.
void request_reply(Request *request, unsigned status, const char *content_type, Span body);
// Text that came from logs is made valid UTF-8 on the way out.
void request_reply_json_text(Request *request, unsigned status, const char *json);
void request_reply_json(Request *request, const cJSON *json);
// The document may load and run what its content security `policy` allows, and no page may frame it.
void request_reply_html(Request *request, const char *html, const char *policy);
// Takes over the descriptor.
void request_reply_file(Request *request, const char *content_type, int file, uint64_t size);
// {"error": "...", "error_zh": "..."}: one line that names the cause and the next step. The format is a phrase's.
void request_fail(Request *request, unsigned status, const char *format, ...) G_GNUC_PRINTF(3, 4);

// For a reply that takes a while: the request stays valid until request_resume, which follows the reply and the
// handler's return. Meanwhile a worker may make the reply.
void request_defer(Request *request);
void request_resume(Request *request);
