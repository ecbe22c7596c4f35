// SQLite as the spool and the store use it: durable, versioned, with statements prepared once.
// One thread at a time may use a Database.
// Its SQL has masked(TEXT) and masked_json(TEXT), for reading what an older release stored with secrets in it;
// time_us(TEXT), which reads a time of a report or gives NULL; and checksum(TEXT or BLOB), since SQLite does not notice
// when the bytes of a value change on disk.
#pragma once

#include <glib.h>
#include <sqlite3.h>
#include <stdbool.h>
#include <stdint.h>

// Errors of this domain carry SQLite's primary result code, such as SQLITE_FULL.
#define DATABASE_ERROR g_quark_from_static_string("faultd-database")

typedef struct Database Database;

// Opens or creates `path` in WAL mode with synchronous commits, and runs the migrations that it has not seen.
// `migrations` is a NULL-terminated list of SQL scripts to which releases only append; the file's version is the number
// that were run. A file of a newer version is refused. A damaged one is set aside, and an empty one takes its place.
Database *database_open(const char *path, const char *const *migrations, GError **error);
// Another connection to such a file, which sees what has been committed.
Database *database_open_to_read(const char *path, GError **error);
void database_close(Database *database);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Database, database_close)

// Takes disk space ahead of need, `bytes` each for the file and for its write-ahead log, so that a database that stays
// small can still be written when the disk is full. Returns whether the space was there.
bool database_reserve(Database *database, int bytes);

// Whether database_open found the file damaged or emptied, and began a new one.
bool database_was_replaced(const Database *database);
bool database_error_is_damage(const GError *error);
// For damage that shows later: renames a closed database to PATH.damaged-TIME and logs it. Never overwrites.
bool database_set_aside(const char *path, const char *cause, GError **error);

// Runs statements that take no values.
bool database_exec(Database *database, const char *sql, GError **error);

// database_commit rolls back if it fails. database_rollback does nothing outside a transaction.
bool database_begin(Database *database, GError **error);
bool database_commit(Database *database, GError **error);
void database_rollback(Database *database);
// Whether the open transaction has anything to commit.
bool database_has_written(const Database *database);

// A value for a `?`. Text and bytes are borrowed until the statement is done; NULL text is SQL's NULL.
typedef struct {
    int type; // SQLITE_INTEGER, SQLITE_TEXT or SQLITE_BLOB; 0 ends a list
    int64_t number;
    const void *bytes;
} SqlValue;

#define SQL_INT(value) ((SqlValue){SQLITE_INTEGER, (int64_t)(value), NULL})
#define SQL_TEXT(text) ((SqlValue){SQLITE_TEXT, -1, (text)})
#define SQL_BLOB(bytes, size) ((SqlValue){SQLITE_BLOB, (int64_t)(size), (bytes)})
#define SQL_VALUES(...) ((const SqlValue[]){__VA_ARGS__, {0}})

// Below, `sql` is a string constant with one statement, and `values` is SQL_VALUES(...) or NULL.

bool database_run(Database *database, const char *sql, const SqlValue *values, GError **error);
// Rows changed by the latest statement, and the id of the latest row inserted.
int64_t database_changes(const Database *database);
int64_t database_last_id(const Database *database);
// The size of the pages that hold data.
bool database_used_bytes(Database *database, int64_t *bytes, GError **error);
// The first column of the first row; 0 without a row.
bool database_int(Database *database, const char *sql, const SqlValue *values, int64_t *result, GError **error);

//     g_auto(Rows) rows = database_query(database, "SELECT name FROM t WHERE n > ?", SQL_VALUES(SQL_INT(n)));
//     while (rows_next(&rows))
//         use(rows_text(&rows, 0));
//     return rows_ok(&rows, error);
typedef struct {
    Database *database;
    sqlite3_stmt *statement;
    int status;
} Rows;

// The same `sql` must not be in use twice at once.
Rows database_query(Database *database, const char *sql, const SqlValue *values);
bool rows_next(Rows *rows);
bool rows_ok(const Rows *rows, GError **error);
void rows_clear(Rows *rows);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Rows, rows_clear)

// Columns of the current row, valid until the next. SQL's NULL reads as 0 or empty.
int64_t rows_int(const Rows *rows, int column);
const char *rows_text(const Rows *rows, int column);
const void *rows_blob(const Rows *rows, int column, size_t *size);
