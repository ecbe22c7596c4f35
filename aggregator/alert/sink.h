// Where alerts go, and what each kind of receiver wants to be sent. Pure.
// A sink's URL is a secret. Nothing here puts it, or a receiver's own words, into a name or an error.
#pragma once

#include <stdbool.h>

#include "common/json.h"

typedef struct Sink Sink;

typedef struct {
    char *url;
    cJSON *body;
} Post;

void post_clear(Post *post);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Post, post_clear)

typedef struct {
    const char *name; // also the flag
    const char *help;
    // `alert` is from incident_to_json. NULL for the journal, which is not reached over HTTP.
    Post (*compose)(const Sink *sink, const cJSON *alert, int64_t now_us);
    // The member of a 200 answer that holds an error number; NULL if the HTTP status says it all.
    const char *error_key;
    bool signs;   // it takes a secret
    bool forgets; // it must be reminded of what still fires
} SinkKind;

enum { SINK_KINDS = 6, SINK_REMINDER_S = 60 };
extern const SinkKind sink_kinds[SINK_KINDS];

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

// NULL if the answer says that the alert was taken; else a new string that says why not.
char *sink_refusal(const Sink *sink, long status, Span body);

bool url_is_http(const char *url);
