#include "agent/replay.h"

#include "agent/parse/collected/collected.h"
#include "agent/uplink/delivery.h"
#include "common/error.h"
#include "common/limits.h"
#include "common/log.h"

static bool read_into(Queue *queue, const Settings *settings, Catalog *catalog, GError **error) {
    g_autoptr(GPtrArray) files = folder_list(settings->replay_dir, error);
    if (!files)
        return false;
    CollectedOptions options = {
        .catalog = catalog, .job = settings->replay_job, .performance = true, .read = folder_read};
    g_autoptr(Collected) collected = collected_new(&options);
    if (collected_add(collected, files, NULL) == 0)
        return error_set(error, "%s holds no log that faultd knows; --replay takes one server's collected logs",
                         settings->replay_dir);
    for (size_t part = 0; part < collected_part_count(collected); part++) {
        g_autoptr(GPtrArray) items = queue_items_new();
        collected_read_part(collected, part, queue_items_sink(items));
        if (!queue_store(queue, items, NULL, error))
            return false;
    }
    return true;
}

bool replay_run(const Settings *settings, GError **error) {
    g_autoptr(Catalog) catalog = settings_load_catalog(settings, error);
    g_autoptr(Queue) queue = catalog ? queue_open(QUEUE_IN_TEMPORARY_FILE, LIMIT_SPOOL_BYTES, error) : NULL;
    if (!queue || !read_into(queue, settings, catalog, error) ||
        !delivery_replay(&settings->endpoint, queue, settings->replay_job, error))
        return false;
    log_info("sent %s as node %s of job %s", settings->replay_dir, settings->endpoint.node, settings->replay_job);
    return true;
}
