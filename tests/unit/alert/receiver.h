// A real outbox and store on a simulated clock, with a receiver in place of the network.
#pragma once

#include "aggregator/alert/outbox.h"
#include "tests/unit/live_rig.h"

typedef struct {
    int64_t at_us;
    Post post;
    bool taken;
} Received;

typedef struct {
    Sink *sink;
    Outbox *outbox;
    GArray *received; // Received
    // How it answers: NULL for success, or a status of 0 for no answer. Not at all while it is `down`.
    const Answer *answer;
    bool down;
    const char *banned; // a chat refuses text that holds this; may be NULL
} Receiver;

extern Receiver receiver;

void receiver_start(const char *kind);
void receiver_stop(void);
// As when the aggregator is killed and started again: only the store is left.
void receiver_restart_outbox(void);
// Frees the alert.
void receiver_queue(cJSON *alert);
// Runs the outbox as the aggregator's tick does.
void receiver_pass(double seconds);
const Received *receiver_latest(void);
