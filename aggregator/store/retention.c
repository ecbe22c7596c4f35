#include "aggregator/store/retention.h"

#include "aggregator/store/events.h"
#include "aggregator/store/jobs.h"

static int64_t oldest_due(Store *store, int64_t ended_before_us, GHashTable *in_use) {
    g_auto(Rows) rows = store_query(store, "SELECT key FROM jobs WHERE ended_us BETWEEN 1 AND ? ORDER BY ended_us",
                                    SQL_VALUES(SQL_INT(ended_before_us)));
    while (store_next(store, &rows)) {
        int64_t key = rows_int(&rows, 0);
        if (!g_hash_table_contains(in_use, &key))
            return key;
    }
    return 0;
}

bool store_prune(Store *store, const Retention *retention, GHashTable *in_use, int64_t now_us) {
    int64_t expired_us = now_us - retention->age_us;
    // A job first loses its names and is marked with an end of -1. From then on nobody finds it, and its events can go
    // over several steps.
    int64_t job = store_int(store, "SELECT key FROM jobs WHERE ended_us = -1", NULL);
    if (!job)
        job = oldest_due(store, store_size(store) > retention->bytes ? now_us : expired_us, in_use);
    if (!job) {
        store_run(store, "DELETE FROM spools WHERE seen_us < ?", SQL_VALUES(SQL_INT(expired_us)));
        return false;
    }
    store_run(store, "DELETE FROM job_names WHERE job = ?", SQL_VALUES(SQL_INT(job)));
    bool is_marked = store_run(store, "UPDATE jobs SET ended_us = -1 WHERE key = ?", SQL_VALUES(SQL_INT(job)));
    if (!store_delete_some_events(store, job))
        store_delete_job(store, job);
    return is_marked;
}
