#include "agent/uplink/gap.h"

#include "common/log.h"

#define REMINDER_US (5 * G_TIME_SPAN_MINUTE)

Fd__Event gap_event(const LogOrigin *origin, Fd__Gap *gap) {
    return event_with_gap(log_origin_event(origin, g_get_real_time() + origin->zone_offset_us), gap);
}

void gap_report(EventSink sink, const LogOrigin *origin, const char *reason) {
    g_autoptr(LogOrigin) valid = log_origin_copy(origin);
    log_warning("%s%s%s", valid->file ?: "", valid->file ? " " : "", reason);
    Fd__Event event = gap_event(valid, EVENT_GAP(reason));
    event_emit(sink, &event);
}

static gboolean is_old(void *key G_GNUC_UNUSED, void *reported_at_us, void *now_us) {
    return *(int64_t *)now_us - *(int64_t *)reported_at_us > REMINDER_US;
}

void gap_report_rate_limited(EventSink sink, const LogOrigin *origin, const char *reason) {
    static GHashTable *reported; // job, source and reason -> monotonic time
    reported = reported ?: g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    int64_t now_us = g_get_monotonic_time();
    g_hash_table_foreach_remove(reported, is_old, &now_us);
    const char *job = origin->job && *origin->job ? origin->job : origin->process;
    g_autofree char *key = g_strjoin("\n", job ?: "", origin->source ?: "", reason, NULL);
    if (g_hash_table_contains(reported, key))
        return;
    g_hash_table_insert(reported, g_steal_pointer(&key), g_memdup2(&now_us, sizeof now_us));
    gap_report(sink, origin, reason);
}
