#include "agent/parse/collected/process_logs.h"

#include "agent/parse/collected/facts.h"
#include "agent/parse/collected/log_file.h"
#include "agent/parse/forks.h"
#include "common/each.h"
#include "common/source.h"

typedef struct {
    int pid; // in the names of the files
    Forks *forks;
    GPtrArray *held; // plog events with another pid, until all plog files are read
    EventSink sink;
} Reading;

// A device log that is nobody's for sure stands for a process of its own, so that it speaks against no other device.
static void emit_as(const Reading *reading, const Fd__Event *event, int pid) {
    Fd__Event moved = *event;
    moved.pid = pid;
    g_autofree char *process = NULL;
    if (pid != reading->pid)
        moved.process = process = pid >= 0 ? layout_process_key(event->file, pid) : g_strdup(event->file);
    event_emit(reading->sink, &moved);
}

static void take_plog_event(const Fd__Event *event, void *user) {
    const Reading *reading = user;
    forks_add_event(reading->forks, event);
    event_emit(event->pid == reading->pid ? reading->sink : event_array_sink(reading->held), event);
}

static void take_device_event(const Fd__Event *event, void *user) {
    const Reading *reading = user;
    emit_as(reading, event, forks_device_log_pid(reading->forks, event));
}

static bool is_device_log(const ProcessLog *log) {
    return g_str_equal(log->type->source, SOURCE_DEVICE_PLOG);
}

static void read_log(Reading *reading, const ProcessLog *log, const CollectedOptions *options) {
    g_autoptr(LogOrigin) origin = layout_origin(log->file, log->type, options->job);
    EventSink sink = {is_device_log(log) ? take_device_event : take_plog_event, reading};
    g_autoptr(GError) error = NULL;
    if (!log_file_read(log->file, origin, true, options, sink, &error))
        facts_emit_gap(origin, error->message, reading->sink);
}

void process_logs_read(const GArray *logs, const CollectedOptions *options, EventSink sink) {
    int pid = layout_file_pid(g_array_index(logs, ProcessLog, 0).file);
    g_autoptr(Forks) forks = forks_new(pid);
    g_autoptr(GPtrArray) held = event_array_new();
    Reading reading = {pid, forks, held, sink};
    EACH_IN_ARRAY (const ProcessLog, log, logs) {
        if (is_device_log(log))
            forks_add_device_log(forks, log->file->relative);
        else
            read_log(&reading, log, options);
    }
    EACH (const Fd__Event, event, held)
        emit_as(&reading, event, forks_is_parents_line(forks, event->pid) ? pid : event->pid);
    EACH_IN_ARRAY (const ProcessLog, log, logs)
        if (is_device_log(log))
            read_log(&reading, log, options);
}
