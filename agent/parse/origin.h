// Where log text comes from, and making events that say so.
#pragma once

#include <stdbool.h>

#include "common/event.h"

// Readers copy what they keep. NULL strings mean "unknown".
typedef struct {
    const char *source; // common/source.h
    const char *file;   // as reports should show it
    const char *job;
    const char *process; // NULL for a log of the node
    int pid;             // -1 if unknown
    int device;          // physical; -1 if unknown
    // The text is an extract of one process's host and device logs, so the pids in its headers name no other process.
    bool is_extract;
    // The writer's wall clock minus UTC. 0 for collected logs, whose zone nobody knows.
    int64_t zone_offset_us;
    // A wall time near the end of the text, such as the file's last change. Dates a line that has no year.
    int64_t near_wall_us;
    // Borrowed, so that all files of a process share its caps (fold.h). NULL gives the file its own.
    struct WriterCaps *caps;
} LogOrigin;

#define LOG_ORIGIN_INIT                                                                                                \
    { .pid = -1, .device = -1 }

LogOrigin *log_origin_copy(const LogOrigin *origin);
void log_origin_free(LogOrigin *origin);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(LogOrigin, log_origin_free)

// An event with no fact yet, stamped with the origin and a printed time (0 for none). It borrows the origin's strings.
Fd__Event log_origin_event(const LogOrigin *origin, int64_t wall_us);

// Emits the event with `fact`, which is the `base` of any message that an Event can carry.
void emit_fact(EventSink sink, Fd__Event event, ProtobufCMessage *fact);
void emit_setting_at(EventSink sink, Fd__Event event, const char *name, const char *value);

// These two emit events without a time. A value that is NULL or empty emits nothing.
void log_origin_emit_setting(const LogOrigin *origin, const char *name, const char *value, EventSink sink);
// The gap names no process: a file that gave no events must not make one appear in the job.
void log_origin_emit_gap(const LogOrigin *origin, const char *reason, EventSink sink);
