#include "agent/parse/collected/log_files.h"

#include <string.h>

#include "agent/parse/collected/content.h"
#include "agent/parse/fold.h"
#include "agent/parse/forks.h"
#include "agent/parse/plog/header.h"
#include "agent/parse/stream.h"
#include "common/each.h"
#include "common/error.h"
#include "common/plog_path.h"
#include "common/settings.h"
#include "common/source.h"
#include "common/text.h"

typedef struct {
    bool has_begun, is_binary, has_text;
    bool has_record, has_hole; // of a process log
    char last_byte;
} LogShape;

typedef struct {
    const CollectedOptions *options;
    const LogOrigin *origin;
    EventSink sink;
    const TextDecoder *decoder;
    uint64_t wanted_from, offset;
    LogStream *stream; // from the first line that is wanted
    LogShape *shape;
} LogFileReader;

struct LogRecording {
    GPtrArray *events;
    LogOrigin *origin;
    LogShape shape;
    GError *error;
    bool is_muted;
};

static bool is_of_process(const LogOrigin *origin) {
    return origin->process && !origin->is_extract;
}

// What is left of the bytes from the first line that starts at or after `wanted_from`; opens the stream there.
static Span skip_unwanted(LogFileReader *reader, Span bytes) {
    Span rest = bytes;
    if (reader->wanted_from) {
        uint64_t before = reader->wanted_from - 1 - MIN(reader->offset, reader->wanted_from - 1);
        rest = span_after(span_skip(bytes, MIN(before, bytes.len)), "\n");
    }
    reader->offset += bytes.len - rest.len;
    if (rest.at)
        reader->stream = log_stream_new(reader->options->catalog, reader->origin, reader->offset, reader->sink);
    return rest;
}

static void feed(Span bytes, void *user) {
    LogFileReader *reader = user;
    if (!bytes.len)
        return;
    LogShape *shape = reader->shape;
    if (!shape->has_begun)
        shape->is_binary = content_is_binary(bytes);
    // The file's size says nothing about places in converted text.
    if (reader->decoder->from_utf16)
        reader->wanted_from = 0;
    shape->has_begun = true;
    shape->has_text = shape->has_text || span_trim(bytes).len;
    if (is_of_process(reader->origin)) {
        PlogHeader header;
        shape->has_record = shape->has_record || plog_header_find(bytes, &header);
        shape->has_hole |= memchr(bytes.at, '\0', bytes.len) != NULL;
    }
    shape->last_byte = bytes.at[bytes.len - 1];
    bytes = reader->stream ? bytes : skip_unwanted(reader, bytes);
    if (reader->stream)
        log_stream_feed(reader->stream, bytes);
}

// A console is read whole unless the user has set train_log_size.
static uint64_t first_wanted_byte(const FolderFile *file, const LogOrigin *origin, const Catalog *catalog) {
    uint64_t limit = (uint64_t)catalog_config(catalog)->train_log_bytes;
    return limit && file->size > limit && g_str_equal(origin->source, SOURCE_CONSOLE) ? file->size - limit : 0;
}

static bool scan(const FolderFile *file, const LogOrigin *origin, const CollectedOptions *options, EventSink sink,
                 LogShape *shape, GError **error) {
    *shape = (LogShape){.last_byte = '\n'};
    g_auto(TextDecoder) decoder = {.take = feed};
    LogFileReader reader = {options,       origin, sink, &decoder, first_wanted_byte(file, origin, options->catalog),
                            .shape = shape};
    decoder.user = &reader;
    bool was_read = options->read(file, text_decoder_feed, &decoder, error);
    g_autoptr(LogStream) stream = reader.stream;
    if (stream)
        log_stream_finish(stream);
    return was_read;
}

LogRecording *log_recording_new(const FolderFile *file, const LogOrigin *origin, const CollectedOptions *options) {
    LogRecording *recording = g_new0(LogRecording, 1);
    recording->events = event_array_new();
    recording->origin = log_origin_copy(origin);
    scan(file, origin, options, event_array_sink(recording->events), &recording->shape, &recording->error);
    return recording;
}

void log_recording_free(LogRecording *recording) {
    g_ptr_array_unref(recording->events);
    log_origin_free(recording->origin);
    g_clear_error(&recording->error);
    g_free(recording);
}

const GPtrArray *log_recording_events(const LogRecording *recording) {
    return recording->events;
}

bool log_recording_has_facts(const LogRecording *recording) {
    EACH (const Fd__Event, event, recording->events)
        if (event->fact_case != FD__EVENT__FACT_GAP && !event_is_mark(event, FD__MARK__KIND__ACTIVE))
            return true;
    return false;
}

void log_recording_mute(LogRecording *recording) {
    recording->is_muted = true;
}

bool log_recording_is_muted(const LogRecording *recording) {
    return recording->is_muted;
}

static bool replay(const LogRecording *recording, const LogOrigin *origin, EventSink sink, LogShape *shape,
                   GError **error) {
    EACH (const Fd__Event, recorded, recording->events) {
        if (recording->is_muted && recorded->fact_case == FD__EVENT__FACT_GAP)
            continue;
        Fd__Event event = *recorded;
        event.file = EVENT_STRING(origin->file);
        if (origin->process && *event.process)
            event.process = EVENT_STRING(origin->process);
        if (event.device == recording->origin->device)
            event.device = origin->device;
        event_emit(sink, &event);
    }
    *shape = recording->shape;
    return !recording->error || error_set(error, "%s", recording->error->message);
}

bool log_file_read(const FolderFile *file, const LogOrigin *origin, LogDemand demand, const CollectedOptions *options,
                   EventSink sink, GError **error) {
    const LogRecording *recording = options->recording_of ? options->recording_of(file) : NULL;
    LogShape shape;
    if (!(recording ? replay(recording, origin, sink, &shape, error)
                    : scan(file, origin, options, sink, &shape, error)))
        return false;
    if (recording && recording->is_muted)
        return true;
    bool is_process_log = demand == LOG_OF_PROCESS;
    if (shape.is_binary)
        return error_set(error, "is binary, or text in an encoding other than UTF-8 or UTF-16");
    if (shape.last_byte == '\0' || (is_process_log && shape.last_byte != '\n'))
        return error_set(error, "ends in the middle of a line, so it may be half-written");
    bool is_console = g_str_equal(origin->source, SOURCE_CONSOLE);
    if (!shape.has_begun || (!shape.has_text && (is_console || is_process_log)))
        return demand == LOG_MAY_BE_EMPTY || error_set(error, "is empty");
    if (is_process_log && !shape.has_record)
        return error_set(error, "holds no line of CANN's");
    if (shape.has_hole)
        return error_set(error, "has zero bytes in place of some lines");
    if (is_console)
        log_origin_emit_setting(origin, SETTING_CONSOLE, origin->file, sink);
    return true;
}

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
        moved.process = process = pid >= 0 ? plog_path_process_key(event->file, pid) : g_strdup(event->file);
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
    if (!log_file_read(log->file, origin, LOG_OF_PROCESS, options, sink, &error))
        log_origin_emit_gap(origin, error->message, reader->sink);
}

void process_logs_read(const GArray *logs, const DeviceTable *devices, const CollectedOptions *options,
                       EventSink sink) {
    int pid = plog_path_pid(g_array_index(logs, ProcessLog, 0).file->relative);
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
