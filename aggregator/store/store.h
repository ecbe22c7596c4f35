// A connection to the aggregator's database. All SQL of the aggregator is in this folder.
//
// Calls do not fail one by one. The first failure is kept, later writes are skipped, and store_commit or
// store_take_failure reports it. One thread at a time may use a Store.
#pragma once

#include "common/database.h"

#define STORE_FILE "faultd.db"

typedef struct Store Store;

// The one connection that writes. See database_open for newer and damaged files.
Store *store_open(const char *path, GError **error);
// Sets the closed, damaged file aside and opens an empty one.
Store *store_replace(const char *path, const char *cause, GError **error);
// One that reads what has been committed. Between store_begin and store_commit it is a snapshot: it goes on seeing what
// it saw first.
Store *store_open_reader(const char *path, GError **error);
void store_close(Store *store);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Store, store_close)

// NULL if all went well.
GError *store_take_failure(Store *store);

// Writes go between these two. After a failed commit nothing of the transaction remains.
void store_begin(Store *store);
bool store_commit(Store *store, GError **error);
// Whether store_commit would have to wait for the disk.
bool store_has_changes(const Store *store);
// Whether the disk has room again for a fair-sized transaction.
bool store_try_writing(Store *store, GError **error);

// A number never given before, for a key or a serial.
int64_t store_next_number(Store *store);
// Bytes in use.
int64_t store_size(Store *store);
// Writes a consistent copy of the database at `path` to the empty or missing file `copy`.
bool store_copy(const char *path, const char *copy, GError **error);
// Whether this release can use the file as it is. Changes nothing.
bool store_check(const char *path, GError **error);

// The rest is for the files of this folder: the calls of database.h, with their failure kept.

// Returns the number of rows changed.
int64_t store_run(Store *store, const char *sql, const SqlValue *values);
Rows store_query(Store *store, const char *sql, const SqlValue *values);
bool store_next(Store *store, Rows *rows);
// The first column of the first row; 0 or NULL without one.
int64_t store_int(Store *store, const char *sql, const SqlValue *values);
char *store_text(Store *store, const char *sql, const SqlValue *values);

// Leaves a write to store_commit, which calls `write` exactly once, even if the transaction has failed.
typedef void (*DeferredWriteFn)(Store *store, void *data);
void store_defer(Store *store, DeferredWriteFn write, void *data);
// The data of the first deferred call of `write`, or NULL.
void *store_deferred(const Store *store, DeferredWriteFn write);
