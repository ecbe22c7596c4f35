#include "agent/parse/tools/tracker.h"

#include <string.h>

#include "common/each.h"
#include "common/limits.h"
#include "common/settings.h"
#include "common/source.h"
#include "common/text.h"
#include "common/walltime.h"

#define FAULT_DEVICE_LOST "Comp_NPU_DRV_Custom_02"
// Settings are repeated, so that an aggregator that has lost or aged out its copy learns them again.
#define SETTING_REPEAT_US (3600 * US_PER_S)
#define PUSH_OVERRIDES_POLL_US (60 * US_PER_S)
#define ONE_OFF_REPEAT_US (10 * US_PER_S)
enum { MOST_ACTIVE_FAULTS = 1024, LONGEST_REASON_BYTES = 400, MOST_LISTED_REASONS = 4 };

// A fault's attributes; each is NULL if it is not known.
typedef struct {
    char *message;
    const char *severity, *assertion, *predates_job;
} FaultDetails;

typedef struct {
    int device;
    char *code;
    char *key_log, *file;   // NULL for one that is only restored from disk
    int64_t pushed_wall_us; // 0 unless only a pushed event has shown it
    FaultDetails details;
} ActiveFault;

typedef struct {
    int64_t wall_us;
    char value[];
} SentSetting;

static void active_fault_free(void *pointer) {
    ActiveFault *fault = pointer;
    g_free(fault->code);
    g_free(fault->key_log);
    g_free(fault->file);
    g_free(fault->details.message);
    g_free(fault);
}

ToolTracker *tool_tracker_new(EventSink sink) {
    ToolTracker *tracker = g_new0(ToolTracker, 1);
    tracker->sink = sink;
    tracker->faults = g_ptr_array_new_with_free_func(active_fault_free);
    tracker->settings = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    tracker->gaps = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    tracker->one_offs = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    for (int device = 0; device < NODE_DEVICES; device++)
        tracker->devices[device] = (TrackedDevice){.address = {.card = -1, .chip = -1}, .double_bit_errors = -1};
    return tracker;
}

void tool_tracker_free(ToolTracker *tracker) {
    if (!tracker)
        return;
    for (int device = 0; device < NODE_DEVICES; device++) {
        g_strfreev(tracker->devices[device].old_health_codes);
        g_free(tracker->devices[device].pids);
    }
    look_notes_clear(&tracker->look);
    g_ptr_array_unref(tracker->faults);
    g_hash_table_unref(tracker->settings);
    g_hash_table_unref(tracker->gaps);
    g_hash_table_unref(tracker->one_offs);
    g_free(tracker->pci_devices);
    g_free(tracker);
}

static Fd__Event node_event(const LogOrigin *origin, int device, int64_t wall_us) {
    Fd__Event event = log_origin_event(origin, wall_us);
    event.source = EVENT_STRING(SOURCE_NPU_INFO);
    event.device = device;
    return event;
}

Fd__Event reading_event(const ToolReading *reading, int device) {
    return node_event(reading->answer->origin, device, reading->answer->wall_us);
}

static char *setting_key(int device, const char *name) {
    return g_strdup_printf("%d %s", device, name);
}

const char *tool_tracker_setting(const ToolTracker *tracker, int device, const char *name) {
    g_autofree char *key = setting_key(device, name);
    const SentSetting *sent = g_hash_table_lookup(tracker->settings, key);
    return sent ? sent->value : NULL;
}

void reading_setting(const ToolReading *reading, int device, const char *name, Span value) {
    if (!value.at)
        return;
    g_autofree char *text = text_clean(value, LIMIT_LINE_BYTES);
    g_autofree char *key = setting_key(device, name);
    SentSetting *sent = g_hash_table_lookup(reading->tracker->settings, key);
    if (sent && strcmp(sent->value, text) == 0 && reading->answer->wall_us - sent->wall_us < SETTING_REPEAT_US)
        return;
    sent = g_malloc(sizeof *sent + strlen(text) + 1);
    sent->wall_us = reading->answer->wall_us;
    memcpy(sent->value, text, strlen(text) + 1);
    g_hash_table_insert(reading->tracker->settings, g_steal_pointer(&key), sent);
    emit_setting_at(reading->tracker->sink, reading_event(reading, device), name, text);
}

static char *key_log_of(const ToolAnswer *answer) {
    Span command = span_trim(answer->command), output = span_trim(answer->output);
    g_autoptr(GString) text = g_string_new_len(command.at, (gssize)command.len);
    for (Span line; text->len < LIMIT_KEY_LOG_BYTES && span_split(&output, '\n', &line);) {
        line = span_trim(line);
        g_string_append_c(text, '\n');
        g_string_append_len(text, line.at, (gssize)line.len);
    }
    return text_clean(span_trim((Span){text->str, text->len}), LIMIT_KEY_LOG_BYTES);
}

static FaultDetails details_of(const HealthEvent *event) {
    Span text = span_trim(event->description);
    return (FaultDetails){
        .message = text.len ? npu_event_words(text) ?: text_clean(text, LONGEST_REASON_BYTES) : NULL,
        .severity = npu_severity_name(event->severity),
        .predates_job = event->predates_job ? "true" : NULL,
    };
}

static void emit_fault(ToolTracker *tracker, Fd__Event event, const char *code, FaultDetails details, bool cleared,
                       bool during_job) {
    const struct {
        const char *name, *value;
    } known[] = {{NPU_EVENT_ASSERTION, details.assertion},
                 {"message", details.message},
                 {NPU_EVENT_PREDATES_JOB, details.predates_job},
                 {NPU_EVENT_SEVERITY, details.severity}};
    Fd__Variable attributes[G_N_ELEMENTS(known)], *pointers[G_N_ELEMENTS(known)];
    Fd__Fault fault = FD__FAULT__INIT;
    fault.attributes = pointers;
    for (size_t i = 0; i < G_N_ELEMENTS(known); i++) {
        attributes[i] = (Fd__Variable)FD__VARIABLE__INIT;
        attributes[i].name = EVENT_STRING(known[i].name);
        attributes[i].value = EVENT_STRING(known[i].value);
        if (known[i].value)
            pointers[fault.n_attributes++] = &attributes[i];
    }
    fault.code = EVENT_STRING(code);
    fault.cleared = cleared;
    fault.during_job = during_job;
    emit_fact(tracker->sink, event, &fault.base);
}

static void emit_quoting(const ToolReading *reading, Fd__Event event, const char *code, FaultDetails details,
                         bool cleared, bool during_job) {
    g_autofree char *key_log = event.text = key_log_of(reading->answer);
    emit_fault(reading->tracker, event, code, details, cleared, during_job);
}

static void emit_change(const ToolReading *reading, const ActiveFault *fault, bool cleared) {
    if (reading->answer->kind == ANSWER_POLLED)
        emit_quoting(reading, reading_event(reading, fault->device), fault->code, fault->details, cleared, false);
}

void reading_fault_happened(const ToolReading *reading, int device, const char *code, int64_t wall_us,
                            bool during_job) {
    emit_quoting(reading, node_event(reading->answer->origin, device, wall_us), code, (FaultDetails){0}, false,
                 during_job);
}

static ActiveFault *find_fault(const ToolTracker *tracker, int device, const char *code) {
    EACH (ActiveFault, fault, tracker->faults)
        if (fault->device == device && strcmp(fault->code, code) == 0)
            return fault;
    return NULL;
}

bool tool_tracker_has_fault(const ToolTracker *tracker, int device, const char *code) {
    const ActiveFault *fault = find_fault(tracker, device, code);
    return fault && fault->key_log;
}

void tool_tracker_each_fault(const ToolTracker *tracker, ActiveFaultFn visit, void *user) {
    EACH (const ActiveFault, fault, tracker->faults)
        visit(fault->device, fault->code, fault->details.severity, fault->details.message, user);
}

// NULL once the node has more faults than any real one shows.
static ActiveFault *add_fault(ToolTracker *tracker, int device, const char *code) {
    if (tracker->faults->len >= MOST_ACTIVE_FAULTS)
        return NULL;
    ActiveFault *fault = g_new(ActiveFault, 1);
    *fault = (ActiveFault){.device = device, .code = g_strdup(code)};
    g_ptr_array_add(tracker->faults, fault);
    return fault;
}

void reading_set_fault(const ToolReading *reading, int device, const char *code, bool active) {
    ActiveFault *fault = find_fault(reading->tracker, device, code);
    if (!active) {
        if (fault) {
            emit_change(reading, fault, true);
            g_ptr_array_remove(reading->tracker->faults, fault);
        }
        return;
    }
    fault = fault ?: add_fault(reading->tracker, device, code);
    if (fault && !fault->key_log) {
        fault->key_log = key_log_of(reading->answer);
        fault->file = g_strdup(reading->answer->origin->file);
        emit_change(reading, fault, false);
    }
}

void reading_fault_recurs(const ToolReading *reading, int device, const char *code) {
    g_ptr_array_remove(reading->tracker->faults, find_fault(reading->tracker, device, code));
    reading_set_fault(reading, device, code, true);
}

static bool proves_major(const ActiveFault *fault, const HealthEvent *event) {
    return event->severity >= SEVERITY_MAJOR &&
           npu_severity_from_text(span_of(fault->details.severity)) < SEVERITY_MAJOR;
}

void reading_set_event(const ToolReading *reading, int device, const HealthEvent *event) {
    g_autofree char *code = npu_event_code(event->id);
    ActiveFault *fault = find_fault(reading->tracker, device, code) ?: add_fault(reading->tracker, device, code);
    if (!fault || (fault->key_log && !proves_major(fault, event)))
        return;
    g_clear_pointer(&fault->key_log, g_free);
    g_clear_pointer(&fault->file, g_free);
    g_free(fault->details.message);
    fault->details = details_of(event);
    reading_set_fault(reading, device, code, true);
}

void reading_fault_pushed(const ToolReading *reading, int device, const HealthEvent *event) {
    g_autofree char *code = npu_event_code(event->id);
    reading_set_event(reading, device, event);
    ActiveFault *fault = find_fault(reading->tracker, device, code);
    if (fault)
        fault->pushed_wall_us = reading->answer->wall_us;
}

void reading_pushes_interrupted(const ToolReading *reading) {
    EACH (ActiveFault, fault, reading->tracker->faults)
        fault->pushed_wall_us = 0;
}

void reading_fault_one_off(const ToolReading *reading, int device, const HealthEvent *pushed) {
    g_autofree char *code = npu_event_code(pushed->id);
    GHashTable *one_offs = reading->tracker->one_offs;
    g_autofree char *key = g_strdup_printf("%d %s", device, code);
    int64_t wall_us = reading->answer->wall_us;
    const int64_t *last_us = g_hash_table_lookup(one_offs, key);
    if (find_fault(reading->tracker, device, code) || (last_us && ABS(wall_us - *last_us) < ONE_OFF_REPEAT_US))
        return;
    if (g_hash_table_size(one_offs) >= MOST_ACTIVE_FAULTS)
        g_hash_table_remove_all(one_offs);
    g_hash_table_insert(one_offs, g_steal_pointer(&key), g_memdup2(&wall_us, sizeof wall_us));
    Fd__Event event = reading_event(reading, device);
    event.source = EVENT_STRING(SOURCE_NPU_OS);
    FaultDetails details = details_of(pushed);
    details.assertion = npu_assertion_name(ASSERTION_ONE_OFF);
    emit_quoting(reading, event, code, details, false, false);
    g_free(details.message);
}

void reading_device_lost(const ToolReading *reading, int device, LossReporter reporter, bool lost) {
    unsigned *reported_lost_by = &reading->tracker->devices[device].reported_lost_by;
    *reported_lost_by = lost ? *reported_lost_by | reporter : *reported_lost_by & ~reporter;
    reading_set_fault(reading, device, FAULT_DEVICE_LOST, *reported_lost_by != 0);
}

void reading_clear_faults_except(const ToolReading *reading, int device, const char *prefix, const char *const *codes) {
    for (unsigned i = reading->tracker->faults->len; i-- > 0;) {
        ActiveFault *fault = g_ptr_array_index(reading->tracker->faults, i);
        if (fault->device != device || !g_str_has_prefix(fault->code, prefix))
            continue;
        if (g_strv_contains(codes, fault->code))
            fault->pushed_wall_us = 0;
        else if (!fault->pushed_wall_us || reading->answer->wall_us - fault->pushed_wall_us > PUSH_OVERRIDES_POLL_US)
            reading_set_fault(reading, device, fault->code, false);
    }
}

void tool_tracker_finish(ToolTracker *tracker, const LogOrigin *origin, int64_t wall_us) {
    EACH (ActiveFault, fault, tracker->faults) {
        Fd__Event event = node_event(origin, fault->device, wall_us);
        event.text = fault->key_log ?: event.text;
        event.file = fault->file ?: event.file;
        emit_fault(tracker, event, fault->code, fault->details, false, true);
    }
}

#define ACTIVE_FAULTS_HEADER "faultd standing faults 1\n"

char *tool_tracker_save_faults(const ToolTracker *tracker) {
    GString *text = g_string_new(ACTIVE_FAULTS_HEADER);
    EACH (ActiveFault, fault, tracker->faults)
        g_string_append_printf(text, "%d %s\n", fault->device, fault->code);
    return g_string_free(text, FALSE);
}

void tool_tracker_restore_faults(ToolTracker *tracker, Span active) {
    for (Span rest = span_after(active, ACTIVE_FAULTS_HEADER), line; span_split(&rest, '\n', &line);) {
        int64_t device = span_int(line, NODE_DEVICES);
        if (device < -1 || device >= NODE_DEVICES || !span_has(line, " "))
            continue;
        g_autofree char *code = text_clean(span_after(line, " "), LIMIT_KEY_LOG_BYTES);
        if (!find_fault(tracker, (int)device, code))
            add_fault(tracker, (int)device, code);
    }
}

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

static void emit_gap_setting(const ToolReading *reading) {
    g_autofree char *reasons = list_reasons(reading->tracker);
    if (reading->answer->kind == ANSWER_POLLED)
        reading_setting(reading, -1, SETTING_DRIVER_GAP, span_of(reasons));
}

void reading_gap(const ToolReading *reading, const char *subject, int device, const char *reason) {
    GHashTable *gaps = reading->tracker->gaps;
    if (!reason) {
        if (g_hash_table_remove(gaps, subject))
            emit_gap_setting(reading);
        return;
    }
    char *clean = text_clean(span_of(reason), LONGEST_REASON_BYTES);
    if (!g_hash_table_find(gaps, has_reason, clean))
        emit_fact(reading->tracker->sink, reading_event(reading, device), &EVENT_GAP(clean)->base);
    g_hash_table_insert(gaps, g_strdup(subject), clean);
    emit_gap_setting(reading);
}

// A reading of the origin's present, with no command.
#define READING_NOW(owner, where)                                                                                      \
    (&(ToolReading){.tracker = (owner),                                                                                \
                    .answer =                                                                                          \
                        &(ToolAnswer){.kind = ANSWER_POLLED, .origin = (where), .wall_us = (where)->near_wall_us}})

void tool_tracker_gap(ToolTracker *tracker, const LogOrigin *origin, const char *subject, const char *reason) {
    reading_gap(READING_NOW(tracker, origin), subject, origin->device, reason);
}

void tool_tracker_no_access(ToolTracker *tracker, const LogOrigin *origin, const char *reason) {
    tool_tracker_gap(tracker, origin, "access", reason);
    reading_set_fault(READING_NOW(tracker, origin), -1, FAULT_DRIVER_BROKEN, false);
}

void tool_tracker_repeat_gaps(ToolTracker *tracker, const LogOrigin *origin) {
    emit_gap_setting(READING_NOW(tracker, origin));
}
