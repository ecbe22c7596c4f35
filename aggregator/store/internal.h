// For the files of this folder: statements whose failure is kept for store_commit.
#pragma once

#include <zstd.h>

#include "aggregator/store/events.h"

// A parcel is closed once it has this size.
enum { PARCEL_BYTES = 32 * 1024 };

// The latest events, until their run ends.
typedef struct {
    int64_t owner;
    int lane;
    int64_t first, last; // serials
    GByteArray *bytes;   // a packed Parcel; empty if none is open
} OpenParcel;

struct Store {
    Database *database;
    GError *failure;
    bool replaced;
    int64_t number, saved_number; // the last one given out
    OpenParcel parcel;
    ZSTD_CCtx *compressor;
};

extern const char *const store_migrations[];

void store_run(Store *store, const char *sql, const SqlValue *values);
// The first column of the first row; 0 without one.
int64_t store_int(Store *store, const char *sql, const SqlValue *values);
// rows_next for a query on store->database.
bool store_next(Store *store, Rows *rows);

// Everything about a job but its events and names.
void store_delete_job(Store *store, int64_t key);
// From a row of `jobs`. The caller clears it.
JobRecord store_job_from_row(const Rows *rows);

// events.c. The first three serve the Archive.
void store_file_event(void *store, int64_t owner, Filed filed);
void store_unfile_event(void *store, int64_t owner, int64_t serial);
void store_each_event(void *store, int64_t owner, FiledFn visit, void *user);
void store_close_parcel(Store *store);
void store_move_events(Store *store, int64_t from, int64_t into);
// Returns whether the owner may have events left.
bool store_delete_some_events(Store *store, int64_t owner);

// parcel_reader.c. Visits what the query asks for, from rows of (first serial, count, compressed parcel) in order.
void store_read_parcels(Store *store, Rows *rows, EventQuery query, FiledFn visit, void *user);
