#include "aggregator/store/spools.h"

bool store_spool_sequence(Store *store, const char *node, const char *spool_id, uint64_t *sequence) {
    g_auto(Rows) rows = store_query(store, "SELECT sequence FROM spools WHERE node = ? AND spool_id = ?",
                                    SQL_VALUES(SQL_TEXT(node), SQL_TEXT(spool_id)));
    bool is_known = store_next(store, &rows);
    *sequence = is_known ? (uint64_t)rows_int(&rows, 0) : 0;
    return is_known;
}

bool store_has_spool_of(Store *store, const char *node) {
    return store_int(store, "SELECT 1 FROM spools WHERE node = ? LIMIT 1", SQL_VALUES(SQL_TEXT(node)));
}

void store_set_spool_sequence(Store *store, const char *node, const char *spool_id, uint64_t sequence, int64_t now_us) {
    store_run(store, "INSERT OR REPLACE INTO spools VALUES (?, ?, ?, ?)",
              SQL_VALUES(SQL_TEXT(node), SQL_TEXT(spool_id), SQL_INT(sequence), SQL_INT(now_us)));
}

void store_rewind_spools(Store *store, const char *node) {
    store_run(store, "UPDATE spools SET sequence = 0 WHERE node = ?", SQL_VALUES(SQL_TEXT(node)));
}

void store_prune_spools(Store *store, int64_t before_us) {
    store_run(store,
              "DELETE FROM spools WHERE seen_us < ? AND (node NOT IN (SELECT name FROM nodes) OR "
              "seen_us < (SELECT max(seen_us) FROM spools other WHERE other.node = spools.node))",
              SQL_VALUES(SQL_INT(before_us)));
}
