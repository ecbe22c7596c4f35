#include "fdctl/comm/read/query.h"

#include "common/error.h"
#include "fdctl/comm/timeline.h"

static void ignore_row(G_GNUC_UNUSED sqlite3_stmt *row, G_GNUC_UNUSED void *context) {
}

sqlite3 *query_open(const char *path, GError **error) {
    g_autofree char *escaped = g_uri_escape_string(path, NULL, FALSE);
    g_autofree char *uri = g_strconcat("file:", escaped, "?immutable=1", NULL);
    g_autoptr(sqlite3) db = NULL;
    if (sqlite3_open_v2(uri, &db, SQLITE_OPEN_READONLY | SQLITE_OPEN_URI | SQLITE_OPEN_NOMUTEX, NULL) != SQLITE_OK) {
        error_set(error, "%s", sqlite3_errmsg(db));
        return NULL;
    }
    // A view could run for ever.
    sqlite3_db_config(db, SQLITE_DBCONFIG_ENABLE_VIEW, 0, NULL);
    // Tables are mostly scanned, for which a large cache only costs time. This also reads the schema.
    return query_each(db, ignore_row, NULL, error, "PRAGMA cache_size = 64") ? g_steal_pointer(&db) : NULL;
}

bool query_has(sqlite3 *db, const char *table, const char *column) {
    return sqlite3_table_column_metadata(db, NULL, table, column, NULL, NULL, NULL, NULL, NULL) == SQLITE_OK;
}

const char *query_column_or(sqlite3 *db, const char *table, const char *column, const char *otherwise) {
    return query_has(db, table, column) ? column : otherwise;
}

bool query_each(sqlite3 *db, RowHandler handler, void *context, GError **error, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *sql = sqlite3_vmprintf(format, arguments);
    va_end(arguments);
    g_autoptr(sqlite3_stmt) statement = NULL;
    int status = sqlite3_prepare_v2(db, sql, -1, &statement, NULL);
    sqlite3_free(sql);
    while (statement && (status = sqlite3_step(statement)) == SQLITE_ROW)
        handler(statement, context);
    return status == SQLITE_DONE || error_set(error, "%s", sqlite3_errmsg(db));
}

const char *row_text(sqlite3_stmt *row, int column) {
    return (const char *)sqlite3_column_text(row, column) ?: "";
}

const char *row_name(sqlite3_stmt *row, int column) {
    return profile_name(row_text(row, column));
}

double row_number(sqlite3_stmt *row, int column) {
    return plausible_number(sqlite3_column_double(row, column));
}

int64_t row_time_ns(sqlite3_stmt *row, int column) {
    int64_t time_ns = sqlite3_column_int64(row, column);
    return CLAMP(time_ns, 0, LATEST_NS);
}
