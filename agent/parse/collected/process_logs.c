#include "agent/parse/collected/process_logs.h"

#include "agent/parse/fold.h"
#include "agent/parse/forks.h"
#include "common/each.h"
#include "common/source.h"

typedef struct {
    int pid; // in the names of the files
    Forks *forks;
    WriterCaps *caps;
    const DeviceTable *devices;
    GPtrArray *held; // plog events that cannot be placed until all plog files are read
    bool has_physical_id;
    EventSink sink;
} ProcessLogsReader;

// A device log whose writer is unknown gets a process of its own, so that no other device is blamed for its errors.
static void emit_as(const ProcessLogsReader *reader, const Fd__Event *event, int pid) {
    Fd__Event moved = *event;
    moved.pid = pid;
    g_autofree char *process = NULL;
    if (pid != reader->pid)
        moved.process = process = pid >= 0 ? layout_process_key(event->file, pid) : g_strdup(event->file);
    event_emit(reader->sink, &moved);
}

// The physical id that the table puts in place of an identity's logical one; -1 if it has none, or the same number.
static int renumbered_device(const ProcessLogsReader *reader, const Fd__Event *event) {
    if (!reader->devices || reader->has_physical_id || event->fact_case != FD__EVENT__FACT_IDENTITY)
        return -1;
    int physical = device_table_physical_id(reader->devices, event->identity->logical_device);
    return physical == event->identity->logical_device ? -1 : physical;
}

static void take_plog_event(const Fd__Event *event, void *user) {
    ProcessLogsReader *reader = user;
    forks_add_event(reader->forks, event);
    reader->has_physical_id |= event->fact_case == FD__EVENT__FACT_IDENTITY && event->device >= 0;
    bool is_placed = event->pid == reader->pid && renumbered_device(reader, event) < 0;
    event_emit(is_placed ? reader->sink : event_array_sink(reader->held), event);
}

static void emit_held(const ProcessLogsReader *reader) {
    EACH (Fd__Event, event, reader->held) {
        int device = renumbered_device(reader, event);
        event->device = device >= 0 ? device : event->device;
        emit_as(reader, event, forks_is_parents_line(reader->forks, event->pid) ? reader->pid : event->pid);
    }
}

static void take_device_event(const Fd__Event *event, void *user) {
    const ProcessLogsReader *reader = user;
    emit_as(reader, event, forks_device_log_pid(reader->forks, event));
}

static bool is_device_log(const ProcessLog *log) {
    return g_str_equal(log->type->source, SOURCE_DEVICE_PLOG);
}

static void read_log(ProcessLogsReader *reader, const ProcessLog *log, const CollectedOptions *options) {
    g_autoptr(LogOrigin) origin = layout_origin(log->file, log->type, options->job);
    origin->caps = reader->caps;
    EventSink sink = {is_device_log(log) ? take_device_event : take_plog_event, reader};
    g_autoptr(GError) error = NULL;
    if (!log_file_read(log->file, origin, true, options, sink, &error))
        log_origin_emit_gap(origin, error->message, reader->sink);
}

void process_logs_read(const GArray *logs, const DeviceTable *devices, const CollectedOptions *options,
                       EventSink sink) {
    int pid = layout_file_pid(g_array_index(logs, ProcessLog, 0).file);
    g_autoptr(Forks) forks = forks_new(pid);
    g_autoptr(GPtrArray) held = event_array_new();
    g_autoptr(WriterCaps) caps = writer_caps_new();
    ProcessLogsReader reader = {pid, forks, caps, devices, held, .sink = sink};
    EACH_IN_ARRAY (const ProcessLog, log, logs) {
        if (is_device_log(log))
            forks_add_device_log(forks, log->file->relative);
        else
            read_log(&reader, log, options);
    }
    emit_held(&reader);
    EACH_IN_ARRAY (const ProcessLog, log, logs)
        if (is_device_log(log))
            read_log(&reader, log, options);
}
