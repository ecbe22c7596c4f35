// Where alerts go, and what a receiver's answer means. Pure.
// A sink's URL is a secret. Nothing here puts it, or a receiver's own words, into a name or an error.
#pragma once

#include <stdbool.h>

#include "common/json.h"

typedef struct Sink Sink;

// What one request tells a sink.
typedef struct {
    // cJSON, from incident_to_json, in the order of the queue: one, or for a chat all that wait.
    GPtrArray *alerts;
    cJSON *held; // see alertmanager.h; may be NULL
    bool bare;   // leave out links and whatever a job wrote
} Message;

static inline const cJSON *message_alert(const Message *message) {
    return message->alerts->pdata[0];
}

typedef struct {
    char *url;
    cJSON *body;
} Post;

void post_clear(Post *post);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Post, post_clear)

// An error number that means "too fast", and how long to stay away.
typedef struct {
    int code, pause_s;
} Throttle;

typedef struct {
    int gap_ms; // from the end of one try to the start of the next
    size_t text_bytes;
    Throttle throttles[3];
} ChatLimits;

typedef struct {
    const char *name; // also the flag
    const char *help;
    // NULL for the journal, which is not reached over HTTP.
    Post (*compose)(const Sink *sink, const Message *message, int64_t now_us);
    // The member of an answer that holds an error number; NULL if the HTTP status says it all.
    const char *error_key;
    bool signs; // it takes a secret
    // It keeps what fires, and must be reminded of that and told which alerts a new one replaces.
    bool holds_alerts;
    ChatLimits chat; // all 0 for other kinds
} SinkKind;

enum { CHAT_PAUSE_S = 60, SINK_REMINDER_S = 60, SINK_LONGEST_PAUSE_S = 3600 };

struct Sink {
    const SinkKind *kind;
    char *name; // "webhook-1"
    char *key;  // names its queue: the same for the same URL, wherever that stands in the configuration
    char *url;
    char *secret; // from "#secret=" after the URL; may be NULL
};

// `number` counts from 1 within the kind.
Sink *sink_new(const SinkKind *kind, unsigned number, const char *url, GError **error);
Sink *sink_new_journal(void);
void sink_free(Sink *sink);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Sink, sink_free)

bool sink_is_chat(const Sink *sink);

typedef enum {
    REPLY_TAKEN,
    REPLY_REFUSED,     // maybe for what the message says
    REPLY_UNAVAILABLE, // a server's error
    REPLY_TOO_FAST,
    REPLY_NONE,   // the request went out, and may have been taken
    REPLY_UNSENT, // it did not
} Reply;

typedef struct {
    Reply reply;
    const char *failure; // NULL if the sink took the message
    int pause_s;         // that the sink asks for; 0 if none
} Outcome;

typedef void (*OutcomeFn)(Outcome outcome, void *user);

typedef struct {
    long status;
    Span body;
    int64_t retry_after_s; // 0 without that header
} Answer;

// What an answer means. Its `failure` is written to `words`.
Outcome sink_read_answer(const Sink *sink, const Answer *answer, GString *words);

bool url_is_http(const char *url);
