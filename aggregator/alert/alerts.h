// Alerting in the running aggregator: verdicts go to the ledger, and its messages through the store to the sinks.
#pragma once

#include "aggregator/alert/courier.h"
#include "aggregator/alert/ledger.h"
#include "aggregator/alert/poster.h"
#include "aggregator/alert/settings.h"

typedef struct {
    Core *core;
    const AlertSettings *settings;
    Ledger *ledger; // replaced after a failed commit
    Poster *poster;
    GPtrArray *couriers;                                // Courier, one for each sink
    GArray *unmeasured;                                 // keys of the jobs still to be checked for slowness
    int64_t measure_us, follow_us, remind_us, prune_us; // monotonic times at which chores are due
} Alerts;

Alerts *alerts_start(uv_loop_t *loop, Core *core, const AlertSettings *settings);
// Abandons the deliveries under way, which stay queued. Free it once the loop has ended. Both accept NULL.
void alerts_stop(Alerts *alerts);
void alerts_free(Alerts *alerts);

// Call after each core_tick.
void alerts_tick(Alerts *alerts);

// Both need an open transaction. A silence replaces any other on the same thing; one that has run out lifts it.
void alerts_acknowledge(Alerts *alerts, Incident *incident, const char *by);
void alerts_silence(Alerts *alerts, const Silence *silence);

// In Prometheus' text format.
void alerts_write_metrics(const Alerts *alerts, GString *text);
