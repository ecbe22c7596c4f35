// From the bytes of one batch to the fleet.
#pragma once

#include "aggregator/live/fleet.h"
#include "aggregator/serve/pod_token.h"
#include "aggregator/serve/quota.h"
#include "proto/wire.pb-c.h"

typedef struct {
    uint64_t batches, refused_batches, events, duplicate_events, bad_events, losses;
    uint64_t token_reviews[POD_TOKEN_OUTCOMES];
    QuotaRefusals refusals;
} IngestCounters;

// Where batches go.
typedef struct {
    Fleet *fleet;
    IngestCounters *counters;
} BatchTarget;

typedef struct {
    Fd__Ack__Status status;
    uint64_t sequence;
    char *message;        // of a refusal; the caller frees it
    char *asked_node;     // the sender's name, if some job there may have a request for it; the caller frees it
    bool lists_processes; // the Ack is to have the live ones of that node
    int64_t replayed_job; // the key of the job whose replay the batch ends; else 0
} BatchResult;

// Whether it is well formed: STORED if so. It may be NULL.
BatchResult batch_check(const Fd__Batch *batch);
// Takes any bytes from a sender that has been admitted. Call it inside a change: STORED holds only once that is
// committed.
BatchResult batch_take(const BatchTarget *target, Span bytes, int64_t now_us);
