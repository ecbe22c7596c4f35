#include "agent/parse/tools/node_state.h"

#include <fnmatch.h>
#include <string.h>

#include "common/each.h"
#include "common/limits.h"
#include "common/source.h"
#include "common/text.h"
#include "common/walltime.h"

#define FAULT_DEVICE_LOST "Comp_NPU_DRV_Custom_02"
// Settings are repeated, so that an aggregator that has lost or aged out its copy learns them again.
#define SETTING_REPEAT_US (3600 * US_PER_S)
#define PUSH_OUTRANKS_POLL_US (60 * US_PER_S)
#define ONE_OFF_REPEAT_US (10 * US_PER_S)
enum { MOST_STANDING_FAULTS = 1024 };

typedef struct {
    int device;
    char *code;
    char *key_log, *file;   // NULL for one that is only recalled
    int64_t pushed_wall_us; // 0 unless only a pushed event has shown it
} StandingFault;

typedef struct {
    int64_t wall_us;
    char value[];
} SentSetting;

static void standing_fault_free(void *pointer) {
    StandingFault *fault = pointer;
    g_free(fault->code);
    g_free(fault->key_log);
    g_free(fault->file);
    g_free(fault);
}

ToolTracker *tool_tracker_new(EventSink sink) {
    ToolTracker *tracker = g_new0(ToolTracker, 1);
    tracker->sink = sink;
    tracker->faults = g_ptr_array_new_with_free_func(standing_fault_free);
    tracker->settings = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    tracker->gaps = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    tracker->one_offs = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    for (int device = 0; device < NODE_DEVICES; device++)
        tracker->devices[device] = (DeviceState){.address = {.card = -1, .chip = -1}, .double_bit_errors = -1};
    return tracker;
}

void tool_tracker_free(ToolTracker *tracker) {
    if (!tracker)
        return;
    for (int device = 0; device < NODE_DEVICES; device++)
        g_strfreev(tracker->devices[device].old_health_codes);
    g_ptr_array_unref(tracker->faults);
    g_hash_table_unref(tracker->settings);
    g_hash_table_unref(tracker->gaps);
    g_hash_table_unref(tracker->one_offs);
    g_free(tracker->pci_devices);
    g_free(tracker);
}

// A tool that cannot get at the driver says nothing about any device.
static bool is_refused(const Reading *reading) {
    Span tool = span_until(span_of(reading->command.topic), " ");
    if (!span_is(tool, "npu-smi") && !span_is(tool, "hccn_tool") && !span_is(tool, "msnpureport"))
        return false;
    Span refusal = output_refusal(reading->answer->output);
    g_autofree char *command = g_strndup(reading->answer->command.at, reading->answer->command.len);
    g_autofree char *reason = refusal.at ? g_strdup_printf("%.*s cannot use the driver: %.*s", (int)tool.len, tool.at,
                                                           (int)refusal.len, refusal.at)
                                         : NULL;
    reading_gap(reading, command, -1, reason);
    // An earlier release took some refusals for this fault.
    if (reason && span_is(tool, "npu-smi") && reading->answer->kind == ANSWER_POLLED)
        reading_driver_broken(reading, false);
    return reason != NULL;
}

void tool_tracker_add(ToolTracker *tracker, const ToolAnswer *answer) {
    Reading reading = {.tracker = tracker, .answer = answer};
    if (tracker->unsupported || !tool_command_parse(answer->command, &reading.command) || is_refused(&reading))
        return;
    const TopicReader *reader = g_str_has_prefix(reading.command.topic, "npu-smi") ? npu_smi_readers : host_readers;
    if (g_str_has_prefix(reading.command.topic, "hccn_tool")) {
        if (reading.command.id < 0 || reading.command.id >= NODE_DEVICES)
            return;
        reader = hccn_tool_readers;
    }
    for (; reader->topic; reader++) {
        reading.argument = reader->argument;
        if (fnmatch(reader->topic, reading.command.topic, 0) == 0)
            reader->read(&reading);
    }
}

DeviceAddress tool_tracker_address(const ToolTracker *tracker, int device) {
    return tracker->devices[device].address;
}

static Fd__Event node_event(const LogOrigin *origin, int device, int64_t wall_us) {
    Fd__Event event = log_origin_event(origin, wall_us);
    event.source = EVENT_STRING(SOURCE_NPU_INFO);
    event.device = device;
    return event;
}

Fd__Event reading_event(const Reading *reading, int device) {
    return node_event(reading->answer->origin, device, reading->answer->wall_us);
}

void reading_setting(const Reading *reading, int device, const char *name, Span value) {
    if (!value.at)
        return;
    g_autofree char *text = text_clean(value, LIMIT_LINE_BYTES);
    g_autofree char *key = g_strdup_printf("%d %s", device, name);
    SentSetting *sent = g_hash_table_lookup(reading->tracker->settings, key);
    if (sent && strcmp(sent->value, text) == 0 && reading->answer->wall_us - sent->wall_us < SETTING_REPEAT_US)
        return;
    sent = g_malloc(sizeof *sent + strlen(text) + 1);
    sent->wall_us = reading->answer->wall_us;
    memcpy(sent->value, text, strlen(text) + 1);
    g_hash_table_insert(reading->tracker->settings, g_steal_pointer(&key), sent);

    Fd__Setting setting = FD__SETTING__INIT;
    setting.name = EVENT_STRING(name);
    setting.value = text;
    Fd__Event event = reading_event(reading, device);
    event.fact_case = FD__EVENT__FACT_SETTING;
    event.setting = &setting;
    event_emit(reading->tracker->sink, &event);
}

void reading_metrics(const Reading *reading, int device, Fd__Metrics *metrics) {
    Fd__Event event = reading_event(reading, device);
    event.fact_case = FD__EVENT__FACT_METRICS;
    event.metrics = metrics;
    event_emit(reading->tracker->sink, &event);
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

static void emit_fault(ToolTracker *tracker, Fd__Event event, const char *code, bool cleared, bool during_job) {
    Fd__Fault fault = FD__FAULT__INIT;
    fault.code = EVENT_STRING(code);
    fault.cleared = cleared;
    fault.during_job = during_job;
    event.fact_case = FD__EVENT__FACT_FAULT;
    event.fault = &fault;
    event_emit(tracker->sink, &event);
}

static void announce(const Reading *reading, int device, const char *code, bool cleared) {
    if (reading->answer->kind != ANSWER_POLLED)
        return;
    g_autofree char *key_log = key_log_of(reading->answer);
    Fd__Event event = reading_event(reading, device);
    event.text = key_log;
    emit_fault(reading->tracker, event, code, cleared, false);
}

void reading_fault_happened(const Reading *reading, int device, const char *code, int64_t wall_us, bool during_job) {
    g_autofree char *key_log = key_log_of(reading->answer);
    Fd__Event event = node_event(reading->answer->origin, device, wall_us);
    event.text = key_log;
    emit_fault(reading->tracker, event, code, false, during_job);
}

static StandingFault *find_fault(const ToolTracker *tracker, int device, const char *code) {
    EACH (StandingFault, fault, tracker->faults)
        if (fault->device == device && strcmp(fault->code, code) == 0)
            return fault;
    return NULL;
}

// NULL once the node has more faults than any real one shows.
static StandingFault *add_fault(ToolTracker *tracker, int device, const char *code) {
    if (tracker->faults->len >= MOST_STANDING_FAULTS)
        return NULL;
    StandingFault *fault = g_new(StandingFault, 1);
    *fault = (StandingFault){.device = device, .code = g_strdup(code)};
    g_ptr_array_add(tracker->faults, fault);
    return fault;
}

void reading_fault_stands(const Reading *reading, int device, const char *code, bool stands) {
    StandingFault *fault = find_fault(reading->tracker, device, code);
    if (!stands) {
        if (fault) {
            announce(reading, device, code, true);
            g_ptr_array_remove(reading->tracker->faults, fault);
        }
        return;
    }
    fault = fault ?: add_fault(reading->tracker, device, code);
    if (fault && !fault->key_log) {
        fault->key_log = key_log_of(reading->answer);
        fault->file = g_strdup(reading->answer->origin->file);
        announce(reading, device, code, false);
    }
}

void reading_fault_recurs(const Reading *reading, int device, const char *code) {
    g_ptr_array_remove(reading->tracker->faults, find_fault(reading->tracker, device, code));
    reading_fault_stands(reading, device, code, true);
}

void reading_fault_pushed(const Reading *reading, int device, const char *code) {
    reading_fault_stands(reading, device, code, true);
    StandingFault *fault = find_fault(reading->tracker, device, code);
    if (fault)
        fault->pushed_wall_us = reading->answer->wall_us;
}

void reading_pushes_interrupted(const Reading *reading) {
    EACH (StandingFault, fault, reading->tracker->faults)
        fault->pushed_wall_us = 0;
}

void reading_fault_passed(const Reading *reading, int device, const char *code) {
    GHashTable *one_offs = reading->tracker->one_offs;
    g_autofree char *key = g_strdup_printf("%d %s", device, code);
    int64_t wall_us = reading->answer->wall_us;
    const int64_t *last_us = g_hash_table_lookup(one_offs, key);
    if (find_fault(reading->tracker, device, code) || (last_us && ABS(wall_us - *last_us) < ONE_OFF_REPEAT_US))
        return;
    if (g_hash_table_size(one_offs) >= MOST_STANDING_FAULTS)
        g_hash_table_remove_all(one_offs);
    g_hash_table_insert(one_offs, g_steal_pointer(&key), g_memdup2(&wall_us, sizeof wall_us));
    g_autofree char *key_log = key_log_of(reading->answer);
    Fd__Event event = reading_event(reading, device);
    event.source = EVENT_STRING(SOURCE_NPU_OS);
    event.text = key_log;
    emit_fault(reading->tracker, event, code, false, false);
}

void reading_device_lost(const Reading *reading, int device, Witness witness, bool lost) {
    unsigned *lost_to = &reading->tracker->devices[device].lost_to;
    *lost_to = lost ? *lost_to | witness : *lost_to & ~witness;
    reading_fault_stands(reading, device, FAULT_DEVICE_LOST, *lost_to != 0);
}

void reading_faults_end(const Reading *reading, int device, const char *prefix, const char *const *codes) {
    for (unsigned i = reading->tracker->faults->len; i-- > 0;) {
        StandingFault *fault = g_ptr_array_index(reading->tracker->faults, i);
        if (fault->device != device || !g_str_has_prefix(fault->code, prefix))
            continue;
        if (g_strv_contains(codes, fault->code))
            fault->pushed_wall_us = 0;
        else if (!fault->pushed_wall_us || reading->answer->wall_us - fault->pushed_wall_us > PUSH_OUTRANKS_POLL_US)
            reading_fault_stands(reading, device, fault->code, false);
    }
}

void reading_faults_withdraw(const Reading *reading, const char *code) {
    for (int device = 0; device < NODE_DEVICES; device++)
        reading_fault_stands(reading, device, code, false);
}

void tool_tracker_finish(ToolTracker *tracker, const LogOrigin *origin, int64_t wall_us) {
    EACH (StandingFault, fault, tracker->faults) {
        Fd__Event event = node_event(origin, fault->device, wall_us);
        event.text = fault->key_log ?: event.text;
        event.file = fault->file ?: event.file;
        emit_fault(tracker, event, fault->code, false, true);
    }
}

#define STANDING_HEADER "faultd standing faults 1\n"

char *tool_tracker_standing(const ToolTracker *tracker) {
    GString *text = g_string_new(STANDING_HEADER);
    EACH (StandingFault, fault, tracker->faults)
        g_string_append_printf(text, "%d %s\n", fault->device, fault->code);
    return g_string_free(text, FALSE);
}

void tool_tracker_recall(ToolTracker *tracker, Span standing) {
    for (Span rest = span_after(standing, STANDING_HEADER), line; span_split(&rest, '\n', &line);) {
        int64_t device = span_int(line, NODE_DEVICES);
        if (device < -1 || device >= NODE_DEVICES || !span_has(line, " "))
            continue;
        g_autofree char *code = text_clean(span_after(line, " "), LIMIT_KEY_LOG_BYTES);
        if (!find_fault(tracker, (int)device, code))
            add_fault(tracker, (int)device, code);
    }
}
