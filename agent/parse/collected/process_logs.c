#include "agent/parse/collected/process_logs.h"

#include "agent/parse/collected/facts.h"
#include "agent/parse/collected/log_file.h"
#include "agent/parse/forks.h"
#include "common/each.h"
#include "common/source.h"

typedef struct {
    int pid; // in the names of the files
    Forks *forks;
    const DeviceTable *devices;
    GPtrArray *held; // plog events that cannot be placed until all plog files are read
    bool has_physical_id;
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

// The physical id that the table puts in place of an identity's logical one; -1 if it has none, or the same number.
static int renumbered_device(const Reading *reading, const Fd__Event *event) {
    if (!reading->devices || reading->has_physical_id || event->fact_case != FD__EVENT__FACT_IDENTITY)
        return -1;
    int physical = device_table_physical_id(reading->devices, event->identity->logical_device);
    return physical == event->identity->logical_device ? -1 : physical;
}

static void take_plog_event(const Fd__Event *event, void *user) {
    Reading *reading = user;
    forks_add_event(reading->forks, event);
    reading->has_physical_id |= event->fact_case == FD__EVENT__FACT_IDENTITY && event->device >= 0;
    bool is_placed = event->pid == reading->pid && renumbered_device(reading, event) < 0;
    event_emit(is_placed ? reading->sink : event_array_sink(reading->held), event);
}

static void emit_held(const Reading *reading) {
    EACH (Fd__Event, event, reading->held) {
        int device = renumbered_device(reading, event);
        event->device = device >= 0 ? device : event->device;
        emit_as(reading, event, forks_is_parents_line(reading->forks, event->pid) ? reading->pid : event->pid);
    }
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

void process_logs_read(const GArray *logs, const DeviceTable *devices, const CollectedOptions *options,
                       EventSink sink) {
    int pid = layout_file_pid(g_array_index(logs, ProcessLog, 0).file);
    g_autoptr(Forks) forks = forks_new(pid);
    g_autoptr(GPtrArray) held = event_array_new();
    Reading reading = {pid, forks, devices, held, .sink = sink};
    EACH_IN_ARRAY (const ProcessLog, log, logs) {
        if (is_device_log(log))
            forks_add_device_log(forks, log->file->relative);
        else
            read_log(&reading, log, options);
    }
    emit_held(&reading);
    EACH_IN_ARRAY (const ProcessLog, log, logs)
        if (is_device_log(log))
            read_log(&reading, log, options);
}
