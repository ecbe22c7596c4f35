#include "aggregator/core.h"

#include <stdlib.h>

#include "aggregator/store/events.h"
#include "aggregator/verdicts.h"
#include "common/each.h"
#include "common/exit_status.h"
#include "common/log.h"

#define RETRY_EVERY_US (2 * US_PER_S)
#define PRUNE_EVERY_US (5 * US_PER_S)
#define TRIM_EVERY_US (15 * US_PER_S)
// Measurements on disk serve a restart, and must not slow it down.
enum { METRICS_PER_PROCESS = 2000, METRICS_PER_JOB = 800000 };

static void rebuild_fleet(Core *core) {
    Archive archive = store_archive(core->store);
    core->fleet = fleet_new(&archive, store_was_replaced(core->store), g_get_real_time());
}

Core *core_open(const char *path, Catalog *catalog, const SlowThresholds *slow, Retention retention, GError **error) {
    g_autoptr(Core) core = g_new(Core, 1);
    *core = (Core){
        .path = g_strdup(path),
        .catalog = catalog_ref(catalog),
        .slow = *slow,
        .retention = retention,
        .observers = g_array_new(FALSE, FALSE, sizeof(Observer)),
    };
    core->store = store_open(core->path, error);
    if (!core->store)
        return NULL;
    // Damage in the middle of the file shows only now, and the commit deals with it.
    core_begin(core);
    rebuild_fleet(core);
    core_commit(core);
    return g_steal_pointer(&core);
}

void core_free(Core *core) {
    if (!core)
        return;
    fleet_free(core->fleet);
    store_close(core->store);
    catalog_unref(core->catalog);
    g_array_unref(core->observers);
    g_free(core->trouble);
    g_free(core->path);
    g_free(core);
}

void core_observe(Core *core, const Observer *observer) {
    g_array_append_val(core->observers, *observer);
}

bool core_begin(Core *core) {
    if (!core->trouble)
        store_begin(core->store);
    return !core->trouble;
}

static void replace_store(Core *core, const GError *damage) {
    g_clear_pointer(&core->store, store_close);
    g_autoptr(GError) error = NULL;
    core->store = store_replace(core->path, damage->message, &error);
    if (!core->store) {
        log_error("%s", error->message);
        exit(EXIT_FAILED);
    }
}

static void recover(Core *core, const GError *failure) {
    core->counters.store_failures++;
    g_clear_pointer(&core->fleet, fleet_free);
    g_clear_pointer(&core->trouble, g_free);
    if (database_error_is_damage(failure)) {
        replace_store(core, failure);
    } else {
        core->trouble = g_strdup(failure->message);
        core->retry_us = g_get_monotonic_time() + RETRY_EVERY_US;
        log_error("%s; agents keep their events until the database can be written again", core->trouble);
    }
    rebuild_fleet(core);
    EACH_IN_ARRAY (const Observer, observer, core->observers)
        if (observer->reset)
            observer->reset(observer->user);
}

bool core_commit(Core *core) {
    g_autoptr(GError) failure = NULL;
    if (store_commit(core->store, &failure))
        return true;
    recover(core, failure);
    return false;
}

bool core_is_due(int64_t *due_us, int64_t every_us) {
    int64_t now_us = g_get_monotonic_time();
    if (now_us < *due_us)
        return false;
    *due_us = now_us + every_us;
    return true;
}

static void retry_writing(Core *core) {
    g_autoptr(GError) failure = NULL;
    if (store_try_writing(core->store, &failure)) {
        g_clear_pointer(&core->trouble, g_free);
        log_info("%s can be written again", core->path);
        fleet_be_patient(core->fleet, g_get_real_time());
    } else if (database_error_is_damage(failure)) {
        recover(core, failure);
    }
}

static void trim_metrics(G_GNUC_UNUSED void *key, void *value, void *store) {
    const FleetJob *job = value;
    if (job->record.end == JOB_RUNNING)
        store_trim_metrics(store, job->record.key, MIN((int64_t)job->processes * METRICS_PER_PROCESS, METRICS_PER_JOB));
}

void core_tick(Core *core) {
    if (core->trouble && core_is_due(&core->retry_us, RETRY_EVERY_US))
        retry_writing(core);
    if (!core_begin(core))
        return;
    fleet_tick(core->fleet, g_get_real_time());
    verdicts_make_due(core);
    if (core_is_due(&core->prune_us, PRUNE_EVERY_US) &&
        store_prune(core->store, &core->retention, fleet_jobs(core->fleet), g_get_real_time()))
        core->prune_us = 0;
    if (core_is_due(&core->trim_us, TRIM_EVERY_US))
        g_hash_table_foreach(fleet_jobs(core->fleet), trim_metrics, core->store);
    core_commit(core);
}
