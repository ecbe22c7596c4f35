#include "aggregator/store/store.h"

#include "common/each.h"
#include "common/embed.h"
#include "common/error.h"

// The migrations, in the order of their names. Releases only add files.
extern const EmbeddedFile embedded_aggregator_store_data[];

enum { TRIAL_WRITE_BYTES = 4 * 1024 * 1024 };

typedef struct {
    DeferredWriteFn write;
    void *data;
} DeferredWrite;

struct Store {
    Database *database;
    GError *failure;
    int64_t number, saved_number; // the last one given out
    GArray *deferred;             // DeferredWrite
};

static Store *store_new(void) {
    Store *store = g_new0(Store, 1);
    store->deferred = g_array_new(FALSE, FALSE, sizeof(DeferredWrite));
    return store;
}

// The first query takes the descriptors, which a flood of connections may leave none of later.
Store *store_open_reader(const char *path, GError **error) {
    g_autoptr(Store) store = store_new();
    store->database = database_open_to_read(path, error);
    // Each commit empties its cache, so that need not be large.
    bool is_open =
        store->database && database_exec(store->database, "PRAGMA cache_size = -256; SELECT 1 FROM counter", error);
    return is_open ? g_steal_pointer(&store) : NULL;
}

static Store *open_file(const char *path, GError **error) {
    g_autoptr(Store) store = store_new();
    g_autofree const char **migrations = embedded_contents(embedded_aggregator_store_data);
    store->database = database_open(path, migrations, error);
    // The cache holds the pages that a busy transaction touches.
    if (!store->database || !database_exec(store->database, "PRAGMA cache_size = -4096", error) ||
        !database_int(store->database, "SELECT number FROM counter", NULL, &store->number, error))
        return NULL;
    store->saved_number = store->number;
    return g_steal_pointer(&store);
}

Store *store_open(const char *path, GError **error) {
    g_autoptr(GError) failure = NULL;
    Store *store = open_file(path, &failure);
    if (!store && database_error_is_damage(failure))
        return store_replace(path, failure->message, error);
    if (!store)
        g_propagate_error(error, g_steal_pointer(&failure));
    return store;
}

Store *store_replace(const char *path, const char *cause, GError **error) {
    return database_set_aside(path, cause, error) ? open_file(path, error) : NULL;
}

void store_close(Store *store) {
    if (!store)
        return;
    database_close(store->database);
    g_clear_error(&store->failure);
    g_array_unref(store->deferred);
    g_free(store);
}

GError *store_take_failure(Store *store) {
    return g_steal_pointer(&store->failure);
}

int64_t store_run(Store *store, const char *sql, const SqlValue *values) {
    bool done = !store->failure && database_run(store->database, sql, values, &store->failure);
    return done ? database_changes(store->database) : 0;
}

Rows store_query(Store *store, const char *sql, const SqlValue *values) {
    return database_query(store->database, sql, values);
}

bool store_next(Store *store, Rows *rows) {
    if (rows_next(rows))
        return true;
    if (!store->failure)
        rows_ok(rows, &store->failure);
    return false;
}

int64_t store_int(Store *store, const char *sql, const SqlValue *values) {
    g_auto(Rows) rows = store_query(store, sql, values);
    return store_next(store, &rows) ? rows_int(&rows, 0) : 0;
}

char *store_text(Store *store, const char *sql, const SqlValue *values) {
    g_auto(Rows) rows = store_query(store, sql, values);
    return store_next(store, &rows) ? g_strdup(rows_text(&rows, 0)) : NULL;
}

void store_defer(Store *store, DeferredWriteFn write, void *data) {
    g_array_append_vals(store->deferred, (&(DeferredWrite){write, data}), 1);
}

void *store_deferred(const Store *store, DeferredWriteFn write) {
    EACH_IN_ARRAY (const DeferredWrite, deferred, store->deferred)
        if (deferred->write == write)
            return deferred->data;
    return NULL;
}

int64_t store_next_number(Store *store) {
    return ++store->number;
}

// Without IMMEDIATE, so that a transaction with nothing to write takes no lock.
void store_begin(Store *store) {
    store_run(store, "BEGIN", NULL);
}

bool store_has_changes(const Store *store) {
    return !store->failure &&
           (database_has_written(store->database) || store->deferred->len || store->number != store->saved_number);
}

bool store_commit(Store *store, GError **error) {
    EACH_IN_ARRAY (const DeferredWrite, deferred, store->deferred)
        deferred->write(store, deferred->data);
    g_array_set_size(store->deferred, 0);
    if (store->number != store->saved_number)
        store_run(store, "UPDATE counter SET number = ?", SQL_VALUES(SQL_INT(store->number)));
    if (!store->failure && database_commit(store->database, &store->failure)) {
        store->saved_number = store->number;
        return true;
    }
    database_rollback(store->database);
    store->number = store->saved_number;
    g_propagate_error(error, g_steal_pointer(&store->failure));
    return false;
}

bool store_try_writing(Store *store, GError **error) {
    // A checkpoint lets the log start again from its beginning, in room that it already has.
    database_exec(store->database, "PRAGMA wal_checkpoint(RESTART)", NULL);
    const int sizes[] = {TRIAL_WRITE_BYTES, 0};
    for (size_t i = 0; i < G_N_ELEMENTS(sizes); i++) {
        store_begin(store);
        store_run(store, "UPDATE counter SET ballast = zeroblob(?)", SQL_VALUES(SQL_INT(sizes[i])));
        if (!store_commit(store, error))
            return false;
    }
    return true;
}

int64_t store_size(Store *store) {
    int64_t bytes = 0;
    database_used_bytes(store->database, &bytes, store->failure ? NULL : &store->failure);
    return bytes;
}

bool store_copy(const char *path, const char *copy, GError **error) {
    sqlite3 *source = NULL;
    char *sql = sqlite3_mprintf("VACUUM INTO %Q", copy);
    bool done = sqlite3_open_v2(path, &source, SQLITE_OPEN_READONLY, NULL) == SQLITE_OK &&
                sqlite3_exec(source, sql, NULL, NULL, NULL) == SQLITE_OK;
    if (!done)
        error_set(error, "cannot copy %s: %s", path, sqlite3_errmsg(source));
    sqlite3_free(sql);
    sqlite3_close(source);
    return done;
}

static int read_version(void *version, G_GNUC_UNUSED int columns, char **values, G_GNUC_UNUSED char **names) {
    *(unsigned *)version = (unsigned)g_ascii_strtoull(values[0], NULL, 10);
    return 0;
}

bool store_check(const char *path, GError **error) {
    sqlite3 *file = NULL;
    unsigned version = 0;
    g_autofree const char **migrations = embedded_contents(embedded_aggregator_store_data);
    bool usable = sqlite3_open_v2(path, &file, SQLITE_OPEN_READWRITE, NULL) == SQLITE_OK &&
                  sqlite3_exec(file, "PRAGMA user_version", read_version, &version, NULL) == SQLITE_OK;
    if (!usable)
        error_set(error, "%s: %s; check its owner, or restore a backup", path, sqlite3_errmsg(file));
    else if (version > g_strv_length((char **)migrations))
        usable = error_set(error, "%s was written by a newer faultd; upgrade, or give another --state-dir", path);
    sqlite3_close(file);
    return usable;
}
