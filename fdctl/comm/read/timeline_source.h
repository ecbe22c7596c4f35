// A rank's open timeline database, and where the rows of the running query go.
#pragma once

#include "fdctl/comm/read/query.h"
#include "fdctl/comm/timeline.h"

// The first failure sticks: later queries do nothing, and closing makes the rank forget the file.
typedef struct {
    Profile *profile;
    Rank *rank;
    sqlite3 *db; // NULL if there is none to read
    GError *error;
    GArray *rows;
    GHashTable *names, *group_keys; // by string id; by group id
} Source;

Source timeline_source_open(Profile *profile, Rank *rank);
void timeline_source_close(Source *source);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Source, timeline_source_close)

// Runs a query if the database has the table that it is about. The handler's context is the Source.
#define SOURCE_READ(source, table, handler, into, ...)                                                                 \
    do {                                                                                                               \
        (source)->rows = (into);                                                                                       \
        if ((source)->db && !(source)->error && query_has((source)->db, table, NULL))                                  \
            query_each((source)->db, handler, source, &(source)->error, __VA_ARGS__);                                  \
    } while (0)

// The text of a column that holds an id into STRING_IDS. Where few ids are used many times this beats a join.
const char *string_at(Source *source, sqlite3_stmt *row, int column);
// A Task from a row whose columns 1 and 2 are its start and end.
Task task_at(sqlite3_stmt *row, const char *name);
