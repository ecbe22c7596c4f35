// Keeps the database from growing for ever. Work is done in small steps, so that ingest never waits long.
#pragma once

#include "aggregator/store/store.h"

typedef struct {
    int64_t age_us; // ended jobs are kept this long
    int64_t bytes;  // past this size the oldest ended jobs go early
} Retention;

// Removes a part of what is due, sparing the jobs in `in_use` (a table keyed by &key). Returns whether more is left.
bool store_prune(Store *store, const Retention *retention, GHashTable *in_use, int64_t now_us);
