// Reading the profiler's SQLite files, which are never written to and may be damaged.
#pragma once

#include <glib.h>
#include <sqlite3.h>
#include <stdbool.h>
#include <stdint.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(sqlite3, sqlite3_close)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(sqlite3_stmt, sqlite3_finalize)

// Opens a database without taking a lock or leaving a journal beside it.
sqlite3 *query_open(const char *path, GError **error);
// Whether the table exists and, unless `column` is NULL, has that column.
bool query_has(sqlite3 *db, const char *table, const char *column);
// `column` if the table has it, else the expression `otherwise`.
const char *query_column_or(sqlite3 *db, const char *table, const char *column, const char *otherwise);

typedef void (*RowHandler)(sqlite3_stmt *row, void *context);
// Calls `handler` with each row. The statement is formatted by SQLite, so %Q quotes text.
bool query_each(sqlite3 *db, RowHandler handler, void *context, GError **error, const char *format, ...);

// Columns, made safe to compute with. SQL's NULL reads as empty or 0.
const char *row_text(sqlite3_stmt *row, int column);
const char *row_name(sqlite3_stmt *row, int column); // interned
double row_number(sqlite3_stmt *row, int column);
int64_t row_time_ns(sqlite3_stmt *row, int column);
