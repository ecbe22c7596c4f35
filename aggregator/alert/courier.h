// Works through one sink's queue in the store, a message at a time. Each sink has its own courier and waits for no
// other.
#pragma once

#include "aggregator/alert/poster.h"
#include "aggregator/core.h"

typedef struct {
    const Sink *sink;
    Core *core;
    Poster *poster; // NULL once we are stopping
    uint64_t sent, failures, dropped;
    char *failure;     // of the latest try, or NULL
    int64_t serial;    // of the message under way; 0 if none is
    bool drained;      // nothing was queued at the last look, nor since
    bool has_news;     // something was queued since the last try began
    unsigned setbacks; // failures in a row
    int64_t retry_us;  // monotonic
} Courier;

// Both need an open transaction. A message is tried as soon as it is committed, whatever became of earlier ones.
void courier_queue(Courier *courier, const cJSON *alert, int64_t now_us);
void courier_trim(Courier *courier, int64_t now_us);

// Starts the next delivery if one is due. Call it outside transactions.
void courier_run(Courier *courier);
