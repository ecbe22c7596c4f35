#include "agent/uplink/gap.h"

#include "common/log.h"

#define REMINDER_US (5 * G_TIME_SPAN_MINUTE)

Fd__Event gap_event(const LogOrigin *origin, Fd__Gap *gap, const char *reason, uint64_t lost) {
    fd__gap__init(gap);
    gap->reason = EVENT_STRING(reason);
    gap->lost = lost;
    Fd__Event event = log_origin_event(origin, g_get_real_time() + origin->zone_offset_us);
    event.fact_case = FD__EVENT__FACT_GAP;
    event.gap = gap;
    return event;
}

void gap_report(EventSink sink, const LogOrigin *origin, const char *reason) {
    log_warning("%s%s%s", origin->file ? origin->file : "", origin->file ? " " : "", reason);
    Fd__Gap gap;
    Fd__Event event = gap_event(origin, &gap, reason, 0);
    event_emit(sink, &event);
}

static gboolean is_old(void *key G_GNUC_UNUSED, void *told_at_us, void *now_us) {
    return *(int64_t *)now_us - *(int64_t *)told_at_us > REMINDER_US;
}

void gap_report_sparingly(EventSink sink, const LogOrigin *origin, const char *reason) {
    static GHashTable *told; // job, source and reason -> monotonic time
    told = told ?: g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    int64_t now_us = g_get_monotonic_time();
    g_hash_table_foreach_remove(told, is_old, &now_us);
    const char *whom = origin->job && *origin->job ? origin->job : origin->process;
    g_autofree char *key = g_strjoin("\n", whom ?: "", origin->source ?: "", reason, NULL);
    if (g_hash_table_contains(told, key))
        return;
    g_hash_table_insert(told, g_steal_pointer(&key), g_memdup2(&now_us, sizeof now_us));
    gap_report(sink, origin, reason);
}
