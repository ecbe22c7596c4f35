// Alerting in the running aggregator: verdicts open and resolve incidents, and their messages go through the store to
// the sinks.
#pragma once

#include "aggregator/alert/incidents.h"
#include "aggregator/alert/outbox.h"
#include "aggregator/alert/settings.h"
#include "aggregator/live/live.h"

typedef struct {
    Live *live;
    const AlertSettings *settings;
    Incidents *incidents;                   // replaced after a failed commit
    GPtrArray *outboxes;                    // Outbox, one for each sink
    int64_t follow_us, remind_us, prune_us; // monotonic times at which they are due
} Alerts;

Alerts *alerts_start(Live *live, const AlertSettings *settings, Sender sender);
// Uses the sender no more. Deliveries under way stay queued. Free it once the loop has run out of work.
void alerts_stop(Alerts *alerts);
void alerts_free(Alerts *alerts);

// Call these inside a change. A silence replaces any other on the same thing; one that has run out lifts it.
void alerts_acknowledge(Alerts *alerts, Incident *incident, const char *by);
void alerts_acknowledge_attempt(Alerts *alerts, int64_t job, int attempt, const char *by);
void alerts_silence(Alerts *alerts, const Silence *silence);
