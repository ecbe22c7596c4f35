#include "agent/parse/collected/cleaned.h"
#include "agent/parse/collected/facts.h"
#include "common/limits.h"
#include "common/text.h"
#include "common/walltime.h"

// ascend-fd dates a line that has no year in 1900, which says nothing about its order.
static int64_t occurrence_time(const cJSON *record) {
    return MAX(walltime_parse(span_of(json_string(record, "occur_time", "")), NULL), 0);
}

static void emit_fault(const char *code, const cJSON *record, const LogOrigin *file, EventSink sink) {
    static const char *const captured[] = {"error_code", "module"};
    Fd__Variable variables[G_N_ELEMENTS(captured)], *attributes[G_N_ELEMENTS(captured)];
    Fd__Fault fault = FD__FAULT__INIT;
    fault.code = EVENT_STRING(json_string(record, "event_code", code));
    // ascend-fd has already dropped what lay outside the job's time.
    fault.during_job = true;
    fault.attributes = attributes;
    for (size_t i = 0; i < G_N_ELEMENTS(captured); i++) {
        fd__variable__init(&variables[i]);
        variables[i].name = EVENT_STRING(captured[i]);
        variables[i].value = EVENT_STRING(json_string(record, captured[i], NULL));
        if (variables[i].value)
            attributes[fault.n_attributes++] = &variables[i];
    }

    LogOrigin origin = *file;
    origin.source = json_string(record, "type", "");
    origin.file = json_string(record, "source_file", file->file);
    origin.device = facts_id(record, "source_device");
    g_autofree char *key_log = text_clean(span_of(json_string(record, "key_info", "")), LIMIT_KEY_LOG_BYTES);
    Fd__Event event = log_origin_event(&origin, occurrence_time(record));
    event.text = key_log;
    event.fact_case = FD__EVENT__FACT_FAULT;
    event.fault = &fault;
    if (fault.code)
        event_emit(sink, &event);
}

static void emit_faults(const char *code, const cJSON *records, const LogOrigin *origin, EventSink sink) {
    const cJSON *record;
    cJSON_ArrayForEach (record, records) {
        if (cJSON_IsObject(record))
            emit_fault(code, record, origin, sink);
    }
}

static void emit_versions(const cJSON *json, const LogOrigin *origin, EventSink sink) {
    const cJSON *member;
    cJSON_ArrayForEach (member, json) {
        if (g_str_has_suffix(member->string, "_version") && !g_str_equal(member->string, "parse_version"))
            facts_emit_setting(origin, member->string, cJSON_GetStringValue(member), sink);
    }
}

void cleaned_read_faults(const cJSON *json, const LogOrigin *origin, EventSink sink) {
    emit_versions(json, origin, sink);
    const cJSON *records;
    cJSON_ArrayForEach (records, json)
        emit_faults(records->string, records, origin, sink);
}

void cleaned_read_causes(const cJSON *json, const LogOrigin *origin, EventSink sink) {
    emit_versions(json, origin, sink);
    const cJSON *device, *cause;
    cJSON_ArrayForEach (device, json_get(json, "response")) {
        cJSON_ArrayForEach (cause, json_get(device, "root_causes"))
            emit_faults(cause->string, json_get(cause, "events_attribute"), origin, sink);
    }
}
