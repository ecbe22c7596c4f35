// Passing events around.
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "proto/event.pb-c.h"

// Receives events. An event and all that it points to are borrowed for the length of the call.
typedef struct {
    void (*emit)(const Fd__Event *event, void *user);
    void *user;
} EventSink;

static inline void event_emit(EventSink sink, const Fd__Event *event) {
    sink.emit(event, sink.user);
}

static inline bool event_is_mark(const Fd__Event *event, Fd__Mark__Kind kind) {
    return event->fact_case == FD__EVENT__FACT_MARK && event->mark->kind == kind;
}

// protobuf-c declares its strings writable, but never writes to those of a message that it only packs.
#define EVENT_STRING(text) ((char *)(text))

GBytes *event_pack(const Fd__Event *event);
// NULL if the bytes are not an event.
Fd__Event *event_unpack(const void *bytes, size_t size);
Fd__Event *event_copy(const Fd__Event *event);
// For events from event_unpack and event_copy.
void event_free(Fd__Event *event);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Fd__Event, event_free)

// A sink that appends a copy of each event to an array from event_array_new.
GPtrArray *event_array_new(void);
EventSink event_array_sink(GPtrArray *events);
