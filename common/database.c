#include "common/database.h"
#include "common/walltime.h"

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include "common/error.h"
#include "common/log.h"
#include "common/secret/mask.h"
#include "common/secret/records.h"

enum { BUSY_TIMEOUT_MS = 2000 };

struct Database {
    sqlite3 *handle;
    char *path;
    GHashTable *statements; // the address of its SQL -> sqlite3_stmt
    bool replaced;
};

static bool succeeded(const Database *database, int status, GError **error) {
    if (status == SQLITE_OK || status == SQLITE_ROW || status == SQLITE_DONE)
        return true;
    g_set_error(error, DATABASE_ERROR, status, "%s: %s", database->path, sqlite3_errmsg(database->handle));
    return false;
}

bool database_exec(Database *database, const char *sql, GError **error) {
    return succeeded(database, sqlite3_exec(database->handle, sql, NULL, NULL, NULL), error);
}

bool database_begin(Database *database, GError **error) {
    return database_run(database, "BEGIN IMMEDIATE", NULL, error);
}

bool database_commit(Database *database, GError **error) {
    if (database_run(database, "COMMIT", NULL, error))
        return true;
    database_rollback(database);
    return false;
}

bool database_has_written(const Database *database) {
    return sqlite3_txn_state(database->handle, NULL) == SQLITE_TXN_WRITE;
}

void database_rollback(Database *database) {
    if (!sqlite3_get_autocommit(database->handle))
        database_run(database, "ROLLBACK", NULL, NULL);
}

static int bind_value(sqlite3_stmt *statement, int place, const SqlValue *value) {
    switch (value->type) {
    case SQLITE_INTEGER:
        return sqlite3_bind_int64(statement, place, value->number);
    case SQLITE_TEXT:
        return sqlite3_bind_text(statement, place, value->bytes, -1, SQLITE_STATIC);
    default:
        return sqlite3_bind_blob(statement, place, value->number ? value->bytes : "", (int)value->number,
                                 SQLITE_STATIC);
    }
}

Rows database_query(Database *database, const char *sql, const SqlValue *values) {
    Rows rows = {database, g_hash_table_lookup(database->statements, sql), SQLITE_OK};
    if (!rows.statement) {
        rows.status = sqlite3_prepare_v3(database->handle, sql, -1, SQLITE_PREPARE_PERSISTENT, &rows.statement, NULL);
        if (rows.statement)
            g_hash_table_insert(database->statements, (void *)sql, rows.statement);
    }
    for (int i = 0; values && values[i].type && rows.status == SQLITE_OK; i++)
        rows.status = bind_value(rows.statement, i + 1, &values[i]);
    return rows;
}

bool rows_next(Rows *rows) {
    if (rows->status == SQLITE_OK || rows->status == SQLITE_ROW)
        rows->status = sqlite3_step(rows->statement);
    return rows->status == SQLITE_ROW;
}

bool rows_ok(const Rows *rows, GError **error) {
    return succeeded(rows->database, rows->status, error);
}

void rows_clear(Rows *rows) {
    sqlite3_reset(rows->statement);
}

int64_t rows_int(const Rows *rows, int column) {
    return sqlite3_column_int64(rows->statement, column);
}

const char *rows_text(const Rows *rows, int column) {
    const char *text = (const char *)sqlite3_column_text(rows->statement, column);
    return text ? text : "";
}

const void *rows_blob(const Rows *rows, int column, size_t *size) {
    const void *bytes = sqlite3_column_blob(rows->statement, column);
    *size = (size_t)sqlite3_column_bytes(rows->statement, column);
    return bytes ? bytes : "";
}

bool database_run(Database *database, const char *sql, const SqlValue *values, GError **error) {
    g_auto(Rows) rows = database_query(database, sql, values);
    while (rows_next(&rows))
        continue;
    return rows_ok(&rows, error);
}

bool database_int(Database *database, const char *sql, const SqlValue *values, int64_t *result, GError **error) {
    g_auto(Rows) rows = database_query(database, sql, values);
    *result = rows_next(&rows) ? rows_int(&rows, 0) : 0;
    return rows_ok(&rows, error);
}

bool database_used_bytes(Database *database, int64_t *bytes, GError **error) {
    return database_int(database,
                        "SELECT (page_count - freelist_count) * page_size"
                        " FROM pragma_page_count, pragma_freelist_count, pragma_page_size",
                        NULL, bytes, error);
}

int64_t database_changes(const Database *database) {
    return sqlite3_changes(database->handle);
}

int64_t database_last_id(const Database *database) {
    return sqlite3_last_insert_rowid(database->handle);
}

static bool migrate(Database *database, const char *const *migrations, GError **error) {
    int64_t version, latest = g_strv_length((char **)migrations);
    if (!database_int(database, "PRAGMA user_version", NULL, &version, error))
        return false;
    if (version < 0 || version > latest)
        return error_set(error,
                         "%s was written by a newer faultd (format %d, this release reads up to %d); "
                         "upgrade faultd or use another state folder",
                         database->path, (int)version, (int)latest);
    // Only a new file takes this setting, and giving it to an old one would be a write.
    if (version == 0 && !database_exec(database, "PRAGMA auto_vacuum = INCREMENTAL", error))
        return false;
    if (!database_exec(database,
                       "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;"
                       "PRAGMA journal_size_limit = 16777216; SELECT count(*) FROM sqlite_master",
                       error))
        return false;
    for (; version < latest; version++) {
        g_autofree char *script =
            g_strdup_printf("BEGIN; %s; PRAGMA user_version = %d; COMMIT", migrations[version], (int)version + 1);
        if (!database_exec(database, script, error))
            return false;
    }
    return true;
}

static void finalize_statement(void *statement) {
    sqlite3_finalize(statement);
}

static void return_masked(sqlite3_context *call, sqlite3_value *text, char *(*mask)(Span)) {
    char *masked = mask(span_of((const char *)sqlite3_value_text(text)));
    if (masked)
        sqlite3_result_text(call, masked, -1, g_free);
    else
        sqlite3_result_value(call, text);
}

static void sql_masked(sqlite3_context *call, G_GNUC_UNUSED int count, sqlite3_value **values) {
    return_masked(call, values[0], secret_mask);
}

static void sql_masked_json(sqlite3_context *call, G_GNUC_UNUSED int count, sqlite3_value **values) {
    return_masked(call, values[0], secret_mask_json);
}

static void sql_time_us(sqlite3_context *call, G_GNUC_UNUSED int count, sqlite3_value **values) {
    int64_t time_us = walltime_parse(span_of((const char *)sqlite3_value_text(values[0])), NULL);
    if (time_us)
        sqlite3_result_int64(call, time_us);
}

static void sql_checksum(sqlite3_context *call, G_GNUC_UNUSED int count, sqlite3_value **values) {
    const void *bytes = sqlite3_value_blob(values[0]);
    sqlite3_result_int(call, (int32_t)XXH3_64bits(bytes, (size_t)sqlite3_value_bytes(values[0])));
}

static Database *connect_to(const char *path, int flags, GError **error) {
    g_autoptr(Database) database = g_new0(Database, 1);
    database->path = g_strdup(path);
    database->statements = g_hash_table_new_full(NULL, NULL, NULL, finalize_statement);
    if (!succeeded(database, sqlite3_open_v2(path, &database->handle, flags | SQLITE_OPEN_NOMUTEX, NULL), error))
        return NULL;
    sqlite3_busy_timeout(database->handle, BUSY_TIMEOUT_MS);
    sqlite3_create_function(database->handle, "masked", 1, SQLITE_UTF8, NULL, sql_masked, NULL, NULL);
    sqlite3_create_function(database->handle, "masked_json", 1, SQLITE_UTF8, NULL, sql_masked_json, NULL, NULL);
    sqlite3_create_function(database->handle, "time_us", 1, SQLITE_UTF8, NULL, sql_time_us, NULL, NULL);
    sqlite3_create_function(database->handle, "checksum", 1, SQLITE_UTF8, NULL, sql_checksum, NULL, NULL);
    return g_steal_pointer(&database);
}

Database *database_open_to_read(const char *path, GError **error) {
    return connect_to(path, SQLITE_OPEN_READONLY, error);
}

static Database *open_file(const char *path, const char *const *migrations, GError **error) {
    g_autoptr(Database) database = connect_to(path, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE, error);
    return database && migrate(database, migrations, error) ? g_steal_pointer(&database) : NULL;
}

Database *database_open(const char *path, const char *const *migrations, GError **error) {
    g_autoptr(GError) failure = NULL;
    // SQLite takes an empty file for a new database.
    struct stat file;
    bool was_emptied = stat(path, &file) == 0 && file.st_size == 0;
    Database *database = open_file(path, migrations, &failure);
    if (database && was_emptied)
        log_error("%s has been cut to 0 bytes; an empty database takes its place", path);
    if (database) {
        database->replaced = was_emptied;
        return database;
    }
    if (!database_error_is_damage(failure)) {
        g_propagate_error(error, g_steal_pointer(&failure));
        return NULL;
    }
    if (database_set_aside(path, failure->message, error) && (database = open_file(path, migrations, error)))
        database->replaced = true;
    return database;
}

void database_close(Database *database) {
    if (!database)
        return;
    g_hash_table_unref(database->statements);
    sqlite3_close(database->handle);
    g_free(database->path);
    g_free(database);
}

static bool reserve_file(Database *database, int which, int bytes) {
    sqlite3_file *file = NULL;
    sqlite3_file_control(database->handle, "main", which, (void *)&file);
    if (!file || !file->pMethods)
        return false;
    file->pMethods->xFileControl(file, SQLITE_FCNTL_CHUNK_SIZE, &bytes);
    if (file->pMethods->xFileControl(file, SQLITE_FCNTL_SIZE_HINT, &(sqlite3_int64){bytes}) == SQLITE_OK)
        return true;
    // The little space that there is must stay usable.
    file->pMethods->xFileControl(file, SQLITE_FCNTL_CHUNK_SIZE, &(int){0});
    return false;
}

bool database_reserve(Database *database, int bytes) {
    int64_t page_bytes = 0;
    // The log begins again when it is a quarter full, which leaves the rest for one large transaction.
    if (database_int(database, "PRAGMA page_size", NULL, &page_bytes, NULL) && page_bytes > 0)
        sqlite3_wal_autocheckpoint(database->handle, (int)(bytes / page_bytes / 4));
    return reserve_file(database, SQLITE_FCNTL_JOURNAL_POINTER, bytes) &&
           reserve_file(database, SQLITE_FCNTL_FILE_POINTER, bytes);
}

bool database_was_replaced(const Database *database) {
    return database->replaced;
}

bool database_error_is_damage(const GError *error) {
    return g_error_matches(error, DATABASE_ERROR, SQLITE_CORRUPT) ||
           g_error_matches(error, DATABASE_ERROR, SQLITE_NOTADB);
}

bool database_set_aside(const char *path, const char *cause, GError **error) {
    g_autofree char *aside = NULL;
    for (int64_t stamp = g_get_real_time() / G_USEC_PER_SEC; !aside || access(aside, F_OK) == 0; stamp++) {
        g_free(aside);
        aside = g_strdup_printf("%s.damaged-%" G_GINT64_FORMAT, path, stamp);
    }
    static const char *const suffixes[] = {"-wal", "-shm", ""};
    for (size_t i = 0; i < G_N_ELEMENTS(suffixes); i++) {
        g_autofree char *from = g_strconcat(path, suffixes[i], NULL), *to = g_strconcat(aside, suffixes[i], NULL);
        if (rename(from, to) != 0 && errno != ENOENT)
            return error_set(error, "%s is damaged and cannot be set aside: %s; move it away by hand", from,
                             g_strerror(errno));
    }
    log_error("%s; the damaged file is kept as %s, and an empty one takes its place", cause, aside);
    return true;
}
