#include "agent/parse/origin.h"

static char *copy_as_text(const char *bytes) {
    return bytes ? g_utf8_make_valid(bytes, -1) : NULL;
}

LogOrigin *log_origin_copy(const LogOrigin *origin) {
    LogOrigin *copy = g_memdup2(origin, sizeof *origin);
    copy->source = copy_as_text(origin->source);
    copy->file = copy_as_text(origin->file);
    copy->job = copy_as_text(origin->job);
    copy->process = copy_as_text(origin->process);
    return copy;
}

void log_origin_free(LogOrigin *origin) {
    if (!origin)
        return;
    g_free((char *)origin->source);
    g_free((char *)origin->file);
    g_free((char *)origin->job);
    g_free((char *)origin->process);
    g_free(origin);
}

Fd__Event log_origin_event(const LogOrigin *origin, int64_t wall_us) {
    Fd__Event event = FD__EVENT__INIT;
    event.source = origin->source ? EVENT_STRING(origin->source) : event.source;
    event.file = origin->file ? EVENT_STRING(origin->file) : event.file;
    event.job = origin->job ? EVENT_STRING(origin->job) : event.job;
    event.process = origin->process ? EVENT_STRING(origin->process) : event.process;
    event.pid = origin->pid;
    event.device = origin->device;
    event.wall_us = wall_us;
    event.time_us = wall_us ? wall_us - origin->zone_offset_us : 0;
    return event;
}

void emit_fact(EventSink sink, Fd__Event event, ProtobufCMessage *fact) {
    for (unsigned i = 0; i < fd__event__descriptor.n_fields; i++)
        if (fd__event__descriptor.fields[i].descriptor == fact->descriptor)
            event.fact_case = (Fd__Event__FactCase)fd__event__descriptor.fields[i].id;
    event.start = (Fd__ProcessStart *)fact; // the facts share one pointer
    event_emit(sink, &event);
}

void emit_setting_at(EventSink sink, Fd__Event event, const char *name, const char *value) {
    Fd__Setting setting = FD__SETTING__INIT;
    setting.name = EVENT_STRING(name);
    setting.value = EVENT_STRING(value);
    emit_fact(sink, event, &setting.base);
}

void log_origin_emit_setting(const LogOrigin *origin, const char *name, const char *value, EventSink sink) {
    if (value && *value)
        emit_setting_at(sink, log_origin_event(origin, 0), name, value);
}

void log_origin_emit_gap(const LogOrigin *origin, const char *reason, EventSink sink) {
    LogOrigin node = {.source = origin->source, .file = origin->file, .job = origin->job, .pid = -1, .device = -1};
    emit_fact(sink, log_origin_event(&node, 0), &EVENT_GAP(reason)->base);
}
