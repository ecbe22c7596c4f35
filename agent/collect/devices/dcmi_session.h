// Keeps one working child with libdcmi.so: starts it, and replaces it after a crash or on request, with a pause that
// doubles each time. A child that still works serves until its replacement has listed the devices.
#pragma once

#include <uv.h>

#include "agent/parse/tools/dcmi_answer.h"

typedef struct DcmiSession DcmiSession;

typedef struct {
    // A new child serves from now on, and questions to the last one will not be answered.
    void (*opened)(const DcmiAnswer *devices, void *user);
    // No child serves. `reason` is NULL where that loses nothing: the node has no such library.
    void (*closed)(const char *reason, void *user);
    void (*answered)(const DcmiAnswer *answer, void *user);
    void *user;
} DcmiSessionHooks;

// No hook is called before the loop's next turn. A child has `deadline_s` to list the devices.
DcmiSession *dcmi_session_start(uv_loop_t *loop, const char *library_path, double deadline_s, DcmiSessionHooks hooks);
void dcmi_session_stop(DcmiSession *session);

// Only between `opened` and `closed`.
void dcmi_session_ask(DcmiSession *session, DcmiQuestion question);
// Asks for a new child, no sooner than `least_delay_ms` from the first such request.
void dcmi_session_renew(DcmiSession *session, uint64_t least_delay_ms);
