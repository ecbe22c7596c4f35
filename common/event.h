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

// These last until the end of the enclosing block: EVENT_GAP(reason, .lost = 3).
#define EVENT_GAP(text, ...)                                                                                           \
    (&(Fd__Gap){PROTOBUF_C_MESSAGE_INIT(&fd__gap__descriptor), .reason = EVENT_STRING(text), __VA_ARGS__})
// For events that the aggregator had acknowledged. Without a `.found_us` they are gone for good.
#define EVENT_STORE_LOSS_GAP(text, ...)                                                                                \
    EVENT_GAP(text, .store_loss =                                                                                      \
                        &(Fd__StoreLoss){.base = PROTOBUF_C_MESSAGE_INIT(&fd__store_loss__descriptor), __VA_ARGS__})

// The event with `gap`, which it borrows, in place of its fact.
static inline Fd__Event event_with_gap(Fd__Event event, Fd__Gap *gap) {
    event.fact_case = FD__EVENT__FACT_GAP;
    event.gap = gap;
    return event;
}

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
