// Stands in for one agent's uplink, with its habits: a greeting, a heartbeat every 5 s, one batch at a time, 10 s of
// patience, and jittered redials.
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

// What the senders share. They keep the counts.
typedef struct {
    int port;
    char *secret; // the cluster's, for TLS and tokens; NULL for plain TCP
    unsigned connected;
    uint64_t redials, queued, acknowledged;
} Crowd;

typedef struct Sender Sender;

// First dials after `delay_ms`. Lasts as long as the program.
Sender *sender_new(Crowd *crowd, const char *node, unsigned delay_ms);

// Takes a packed event, which goes with the next heartbeat unless the sender is woken.
void sender_queue(Sender *sender, GBytes *event);
void sender_wake(Sender *sender, unsigned delay_ms);
