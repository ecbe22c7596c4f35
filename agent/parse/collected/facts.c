#include "agent/parse/collected/facts.h"

#include "agent/parse/collected/layout.h"

static int as_id(int64_t number) {
    return number >= 0 && number <= INT_MAX ? (int)number : -1;
}

int facts_id(const cJSON *object, const char *key) {
    return as_id(json_int(object, key, -1));
}

int facts_id_of(const char *text) {
    return as_id(span_int(span_of(text), -1));
}

void facts_emit_setting(const LogOrigin *origin, const char *name, const char *value, EventSink sink) {
    if (!value || !*value)
        return;
    Fd__Setting setting = FD__SETTING__INIT;
    setting.name = EVENT_STRING(name);
    setting.value = EVENT_STRING(value);
    Fd__Event event = log_origin_event(origin, 0);
    event.fact_case = FD__EVENT__FACT_SETTING;
    event.setting = &setting;
    event_emit(sink, &event);
}

void facts_emit_gap(const LogOrigin *origin, const char *reason, EventSink sink) {
    Fd__Gap gap = FD__GAP__INIT;
    gap.reason = EVENT_STRING(reason);
    // A file that gave nothing must not make up a process.
    LogOrigin node = {.source = origin->source, .file = origin->file, .job = origin->job, .pid = -1, .device = -1};
    Fd__Event event = log_origin_event(&node, 0);
    event.fact_case = FD__EVENT__FACT_GAP;
    event.gap = &gap;
    event_emit(sink, &event);
}

LogOrigin *facts_process_origin(const LogOrigin *file, int pid) {
    g_autofree char *process = layout_process_key(file->file, pid);
    LogOrigin origin = *file;
    origin.process = process;
    origin.pid = pid;
    origin.is_extract = true;
    return log_origin_copy(&origin);
}
