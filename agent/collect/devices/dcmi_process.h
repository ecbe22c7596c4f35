// The agent's end of one child that has loaded libdcmi.so.
#pragma once

#include <uv.h>

#include "agent/parse/tools/dcmi_answer.h"

typedef struct DcmiProcess DcmiProcess;

typedef struct {
    // For answers and pushed events. Not called once the child has been killed.
    void (*answered)(DcmiProcess *process, const DcmiAnswer *answer, void *user);
    // When the child has gone, which for one stuck in the driver can be long after it was killed. `how` reads on from
    // the library's name. The process is freed afterwards.
    void (*ended)(DcmiProcess *process, const char *how, void *user);
    void *user;
} DcmiCallbacks;

// Starts a child and asks it for DCMI_DEVICES. Call it only where the driver may be used. NULL with an error if the
// child cannot start.
DcmiProcess *dcmi_process_start(uv_loop_t *loop, const char *library_path, DcmiCallbacks callbacks, GError **error);
// A question to a child that has died is dropped.
void dcmi_process_ask(DcmiProcess *process, DcmiQuestion question);
void dcmi_process_kill(DcmiProcess *process);
// Kills the child without waiting for it. Nothing is called back any more.
void dcmi_process_abandon(DcmiProcess *process);
