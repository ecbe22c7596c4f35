// The aggregator's database: events, jobs, nodes and reports. All SQL of the aggregator is in this folder.
//
// Calls do not fail one by one. The first failure is kept, later writes are skipped, and store_commit reports it.
#pragma once

#include "aggregator/live/archive.h"
#include "common/database.h"

#define STORE_FILE "faultd.db"

typedef struct Store Store;

// See database_open for newer and damaged files.
Store *store_open(const char *path, GError **error);
// Sets the closed, damaged file aside and opens an empty one.
Store *store_replace(const char *path, const char *cause, GError **error);
void store_close(Store *store);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Store, store_close)

// Whether the file was damaged, and this store is its empty replacement.
bool store_was_replaced(const Store *store);
Archive store_archive(Store *store);

// Writes go between these two. After a failed commit nothing of the transaction remains.
void store_begin(Store *store);
bool store_commit(Store *store, GError **error);
// Whether the disk has room again for a fair-sized transaction.
bool store_try_writing(Store *store, GError **error);

// The highest sequence stored of an agent's spool; 0 if none.
uint64_t store_spool_sequence(Store *store, const char *node, const char *spool_id);
void store_set_spool_sequence(Store *store, const char *node, const char *spool_id, uint64_t sequence, int64_t now_us);

// Bytes in use.
int64_t store_size(Store *store);
// Writes a consistent copy of the database at `path` to the empty or missing file `copy`. Safe from any thread.
bool store_copy(const char *path, const char *copy, GError **error);
// Whether this release can use the file as it is. Changes nothing.
bool store_check(const char *path, GError **error);
