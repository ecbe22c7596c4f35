// Gaps that last: what cannot be read of the devices just now, and why.
#include "agent/parse/tools/node_state.h"

#include "common/settings.h"
#include "common/text.h"

enum { LONGEST_REASON_BYTES = 400, MOST_LISTED_REASONS = 4 };

static gboolean has_reason(G_GNUC_UNUSED void *subject, void *reason, void *wanted) {
    return g_str_equal(reason, wanted);
}

static char *list_reasons(const ToolTracker *tracker) {
    g_autoptr(GList) reasons = g_list_sort(g_hash_table_get_values(tracker->gaps), (GCompareFunc)text_compare_natural);
    GString *text = g_string_new(NULL);
    unsigned count = 0;
    for (const GList *reason = reasons; reason; reason = reason->next) {
        bool is_repeat = reason->prev && g_str_equal(reason->prev->data, reason->data);
        if (!is_repeat && ++count <= MOST_LISTED_REASONS)
            g_string_append_printf(text, "%s%s", text->len ? "; " : "", (const char *)reason->data);
    }
    if (count > MOST_LISTED_REASONS)
        g_string_append_printf(text, "; and %u more", count - MOST_LISTED_REASONS);
    return g_string_free(text, FALSE);
}

static void emit_gap_setting(const Reading *reading) {
    g_autofree char *reasons = list_reasons(reading->tracker);
    if (reading->answer->kind == ANSWER_POLLED)
        reading_setting(reading, -1, SETTING_DRIVER_GAP, span_of(reasons));
}

void reading_gap(const Reading *reading, const char *subject, int device, const char *reason) {
    GHashTable *gaps = reading->tracker->gaps;
    if (!reason) {
        if (g_hash_table_remove(gaps, subject))
            emit_gap_setting(reading);
        return;
    }
    Fd__Gap gap = FD__GAP__INIT;
    gap.reason = text_clean(span_of(reason), LONGEST_REASON_BYTES);
    if (!g_hash_table_find(gaps, has_reason, gap.reason)) {
        Fd__Event event = reading_event(reading, device);
        event.fact_case = FD__EVENT__FACT_GAP;
        event.gap = &gap;
        event_emit(reading->tracker->sink, &event);
    }
    g_hash_table_insert(gaps, g_strdup(subject), gap.reason);
    emit_gap_setting(reading);
}

// A reading of the origin's present, with no command.
#define READING_NOW(owner, where)                                                                                      \
    (&(Reading){.tracker = (owner),                                                                                    \
                .answer = &(ToolAnswer){.kind = ANSWER_POLLED, .origin = (where), .wall_us = (where)->near_wall_us}})

void tool_tracker_gap(ToolTracker *tracker, const LogOrigin *origin, const char *subject, const char *reason) {
    reading_gap(READING_NOW(tracker, origin), subject, origin->device, reason);
}

void tool_tracker_no_access(ToolTracker *tracker, const LogOrigin *origin, const char *reason) {
    tool_tracker_gap(tracker, origin, "access", reason);
    reading_driver_broken(READING_NOW(tracker, origin), false);
}

void tool_tracker_repeat_gaps(ToolTracker *tracker, const LogOrigin *origin) {
    emit_gap_setting(READING_NOW(tracker, origin));
}
