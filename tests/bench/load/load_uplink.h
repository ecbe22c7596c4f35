// Stands in for one agent's uplink, with its habits: a greeting, a heartbeat every 5 s, one batch at a time, 10 s of
// patience, and jittered redials.
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#include "proto/wire.pb-c.h"

// What the senders share. They keep the counts.
typedef struct {
    int port;
    char *secret; // the cluster's, for TLS and tokens; NULL for plain TCP
    unsigned connected;
    uint64_t redials, queued, acknowledged;
    void (*asked)(const Fd__Request *request, void *agent);
} LoadFleet;

typedef struct LoadUplink LoadUplink;

// First dials after `delay_ms`. Lasts as long as the program.
LoadUplink *load_uplink_new(LoadFleet *fleet, const char *node, unsigned delay_ms, void *agent);

// Takes a packed event, which goes with the next heartbeat unless the uplink is woken.
void load_uplink_queue(LoadUplink *uplink, GBytes *event);
void load_uplink_wake(LoadUplink *uplink, unsigned delay_ms);
