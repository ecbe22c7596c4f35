#include "agent/collect/ranks/event_cap.h"

#include <stdbool.h>

#include "agent/uplink/gap.h"
#include "common/limits.h"
#include "common/log.h"

enum { MAX_FAULT_CODES = 1000 };

// Both sets hold hashes alone; a collision lets one more event through, or hides one code past the limit.
struct EventCap {
    EventSink output;
    GHashTable *kept;
    GHashTable *codes;
    Fd__Event *gap; // its count rises; NULL until the first loss
    uint64_t dropped;
};

EventCap *event_cap_new(EventSink output) {
    EventCap *cap = g_new(EventCap, 1);
    *cap = (EventCap){output, g_hash_table_new(NULL, NULL), g_hash_table_new(NULL, NULL), NULL, 0};
    return cap;
}

void event_cap_free(EventCap *cap) {
    g_hash_table_unref(cap->kept);
    g_hash_table_unref(cap->codes);
    event_free(cap->gap);
    g_free(cap);
}

static bool admit(EventCap *cap, const Fd__Event *event) {
    if (event->fact_case == FD__EVENT__FACT_IDENTITY || event->fact_case == FD__EVENT__FACT_GAP)
        return true;
    void *place = GUINT_TO_POINTER(g_str_hash(event->file) * 2654435761U + (unsigned)event->offset);
    bool new_code = event->fact_case == FD__EVENT__FACT_FAULT && g_hash_table_size(cap->codes) < MAX_FAULT_CODES &&
                    g_hash_table_add(cap->codes, GUINT_TO_POINTER(g_str_hash(event->fault->code)));
    if (new_code || g_hash_table_size(cap->kept) < LIMIT_PROCESS_EVENTS)
        g_hash_table_add(cap->kept, place);
    return g_hash_table_contains(cap->kept, place);
}

void event_cap_flush(EventCap *cap) {
    if (!cap->gap || cap->gap->gap->lost == cap->dropped)
        return;
    cap->gap->gap->lost = cap->dropped;
    event_emit(cap->output, cap->gap);
}

static void drop(EventCap *cap, const Fd__Event *event) {
    if (!cap->gap) {
        LogOrigin origin = {event->source, event->file, event->job, event->process, event->pid, .device = -1};
        Fd__Gap gap;
        Fd__Event first = gap_event(&origin, &gap, "has more distinct errors than are kept for one process", 0);
        cap->gap = event_copy(&first);
        log_warning("%s %s", event->file, gap.reason);
    }
    if (++cap->dropped >= 2 * cap->gap->gap->lost)
        event_cap_flush(cap);
}

static void emit_within_cap(const Fd__Event *event, void *user) {
    EventCap *cap = user;
    if (admit(cap, event))
        event_emit(cap->output, event);
    else if (event->count <= 1) // a higher count is another copy of what was dropped before
        drop(cap, event);
}

EventSink event_cap_sink(EventCap *cap) {
    return (EventSink){emit_within_cap, cap};
}
