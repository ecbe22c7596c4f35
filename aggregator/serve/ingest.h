// Receives batches from agents, commits all that wait in one transaction, and only then acknowledges them.
#pragma once

#include <uv.h>

#include "aggregator/core.h"
#include "aggregator/serve/endpoint.h"
#include "aggregator/serve/trust.h"

typedef struct Ingest Ingest;

// The arguments must outlive the loop's run.
Ingest *ingest_start(uv_loop_t *loop, const Endpoint *endpoint, const Trust *trust, Core *core, GError **error);
// Frees itself once the loop has run.
void ingest_stop(Ingest *ingest);

bool ingest_is_listening(const Ingest *ingest);
