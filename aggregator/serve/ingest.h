// Receives batches from agents, commits all that wait in one transaction, and only then acknowledges them.
#pragma once

#include <uv.h>

#include "aggregator/live/live.h"
#include "aggregator/serve/batch.h"
#include "aggregator/serve/trust.h"

typedef struct Ingest Ingest;

// All of it must outlive the loop's run.
typedef struct {
    const Endpoint *endpoint;
    const Trust *trust;
    const SchedulerSettings *kubernetes;
    Live *live;
    IngestCounters *counters;
} IngestSettings;

Ingest *ingest_start(uv_loop_t *loop, const IngestSettings *settings, GError **error);
// Frees itself once the loop has run. Batches under way get no ack, and their agents send them again.
void ingest_stop(Ingest *ingest);
