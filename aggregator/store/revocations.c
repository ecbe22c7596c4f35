#include "aggregator/store/revocations.h"

#include "common/log.h"

static const char *const migrations[] = {
    "CREATE TABLE revocations (node TEXT PRIMARY KEY, until_us INTEGER NOT NULL) WITHOUT ROWID",
    "ALTER TABLE revocations ADD COLUMN barred INTEGER NOT NULL DEFAULT 0",
    NULL,
};

Database *revocations_open(const char *path, GError **error) {
    Database *revocations = database_open(path, migrations, error);
    if (revocations && database_was_replaced(revocations))
        log_error("the list of revoked tokens was lost; revoke them again with 'fdctl enroll --revoke NODE'");
    // Operators back up this file alone, while we run, so no change may stay in the write-ahead log.
    if (revocations)
        database_exec(revocations, "PRAGMA wal_autocheckpoint = 1; PRAGMA wal_checkpoint", NULL);
    return revocations;
}

bool revocations_get(Database *revocations, const char *node, int64_t *until_us, GError **error) {
    return database_int(revocations, "SELECT until_us FROM revocations WHERE node = ?", SQL_VALUES(SQL_TEXT(node)),
                        until_us, error);
}

bool revocations_set(Database *revocations, const char *node, int64_t until_us, GError **error) {
    return database_run(revocations, "INSERT OR REPLACE INTO revocations VALUES (?, ?, 1)",
                        SQL_VALUES(SQL_TEXT(node), SQL_INT(until_us)), error);
}

bool revocations_is_barred(Database *revocations, const char *node, bool *is_barred, GError **error) {
    int64_t barred = 0;
    bool is_read = database_int(revocations, "SELECT barred FROM revocations WHERE node = ?",
                                SQL_VALUES(SQL_TEXT(node)), &barred, error);
    *is_barred = barred;
    return is_read;
}

bool revocations_lift_bar(Database *revocations, const char *node, GError **error) {
    return database_run(revocations, "UPDATE revocations SET barred = 0 WHERE node = ?", SQL_VALUES(SQL_TEXT(node)),
                        error);
}
