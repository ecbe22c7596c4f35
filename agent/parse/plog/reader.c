// Reads plog and per-process device logs: HCCL's facts, the first error lines, and catalogue faults.
#include <stdlib.h>
#include <string.h>

#include "agent/parse/fold.h"
#include "agent/parse/line_reader.h"
#include "agent/parse/plog/header.h"
#include "agent/parse/plog/recent_matches.h"
#include "agent/parse/plog/restated.h"
#include "agent/parse/plog/scan.h"
#include "common/each.h"
#include "common/source.h"
#include "common/walltime.h"

// Error lines are kept from the start of each burst, so that noise hours earlier does not hide the failure's own.
// The rest of a burst is left out with no gap; its waits, faults and other facts are still read.
enum { LINES_A_BURST = 10 };
#define BURST_GAP_US (30 * US_PER_S)
// Far more than a server has devices. A data loader that forks in every epoch can reach it.
enum { MOST_WRITERS = 4096 };

// Before CANN 9.0 a forked process goes on writing into files named after its parent, and only each record's header
// has its own pid. Each writer has its own repeats, limits and first and last times, as if it had a file of its own.
typedef struct {
    int pid;
    bool is_shared; // by all that come after MOST_WRITERS: their events keep their pids, but get no marks
    Fold *fold;
    StatedIdentity stated;
    int64_t first_wall_us, last_wall_us;
    bool ends_at_work; // its last line is no error, and none of the debug lines that idle threads print too
    int64_t last_error_us, last_trouble_us;
    unsigned burst_lines;
} PlogWriter;

typedef struct {
    LineReader base;
    const LogOrigin *origin;
    EventSink output;
    PlogScan scan;
    RecentMatches recent;
    GPtrArray *writers; // in the order of their first lines
    GHashTable *writers_by_pid;
} PlogReader;

static PlogWriter *writer_of(PlogReader *reader, int pid) {
    PlogWriter *writer = g_hash_table_lookup(reader->writers_by_pid, GINT_TO_POINTER(pid));
    if (writer)
        return writer;
    if (reader->writers->len > MOST_WRITERS)
        return reader->writers->pdata[MOST_WRITERS];
    writer = g_new(PlogWriter, 1);
    *writer = (PlogWriter){.pid = pid, .is_shared = reader->writers->len == MOST_WRITERS};
    writer->fold = fold_new(reader->origin->caps, pid, reader->origin->device, reader->output);
    g_ptr_array_add(reader->writers, writer);
    g_hash_table_insert(reader->writers_by_pid, GINT_TO_POINTER(pid), writer);
    return writer;
}

static void free_writer(void *data) {
    PlogWriter *writer = data;
    fold_free(writer->fold);
    g_free(writer);
}

// Some of these lines are logged as mere information.
static bool tells_of_trouble(const Fd__Event *event) {
    return !fact_policy(event)->is_routine || fact_kind(event) == FACT_SLOW_PROGRESS;
}

static void fold_by_pid(const Fd__Event *event, void *reader) {
    PlogWriter *writer = writer_of(reader, event->pid);
    if (tells_of_trouble(event))
        writer->last_trouble_us = event->wall_us;
    if (writer->is_shared || !identity_is_restated(&writer->stated, event))
        event_emit(fold_sink(writer->fold), event);
}

static bool refuses_task_waits(const PlogRecord *record, void *reader) {
    return fold_is_full(writer_of(reader, record->stamp.pid)->fold, FACT_TASK_WAIT, record->stamp.wall_us);
}

// Returns whether the line opens a burst. One that only raises a count is no part of any, so that steady noise cannot
// hide another error.
static bool emit_error_line(PlogWriter *writer, PlogRecord *record, Span module) {
    if (llabs(record->stamp.wall_us - writer->last_error_us) > BURST_GAP_US)
        writer->burst_lines = 0;
    if (writer->burst_lines == LINES_A_BURST)
        return false;
    Fd__ErrorLine line = FD__ERROR_LINE__INIT;
    line.module = record_keep(record, module);
    Fd__Event event = record_event_with_text(record, FD__EVENT__FACT_ERROR, &line);
    if (fold_take_repeat(writer->fold, &event))
        return false;
    writer->last_error_us = event.wall_us;
    event_emit(record->sink, &event);
    return ++writer->burst_lines == 1;
}

// In the order of their names. The array owns the variables (Fd__Variable), and they borrow their strings.
static GPtrArray *captures_of(const CatalogMatch *match) {
    GPtrArray *captures = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GList) names =
        match->attributes ? g_list_sort(g_hash_table_get_keys(match->attributes), (GCompareFunc)g_strcmp0) : NULL;
    for (const GList *name = names; name; name = name->next) {
        Fd__Variable capture = FD__VARIABLE__INIT;
        capture.name = name->data;
        capture.value = g_hash_table_lookup(match->attributes, name->data);
        g_ptr_array_add(captures, g_memdup2(&capture, sizeof capture));
    }
    return captures;
}

static void emit_fault(PlogRecord *record, const CatalogMatch *match, bool second_name) {
    Fd__Fault fault = FD__FAULT__INIT;
    fault.code = match->code;
    g_autoptr(GPtrArray) captures = captures_of(match);
    fault.attributes = (Fd__Variable **)captures->pdata;
    fault.n_attributes = captures->len;
    fault.incidental = fault.has_second_name = fault.second_name = second_name;
    fault.logical_device = span_id(field_plain(record->message, "device_id="));
    int32_t physical = span_id(field_plain(record->message, "phy_id("));
    if (physical >= 0)
        record->stamp.device = physical;
    record_emit_with_text(record, FD__EVENT__FACT_FAULT, &fault);
}

// A device that such a line names may be a peer's, so none is taken from it.
static void emit_unlisted(PlogRecord *record) {
    Fd__Fault fault = FD__FAULT__INIT;
    fault.code = EVENT_STRING(CATALOG_UNLISTED_ERROR);
    record_emit_with_text(record, FD__EVENT__FACT_FAULT, &fault);
}

static void read_error(PlogRecord *record, Span module, void *user) {
    PlogReader *reader = user;
    const RecordMatches *matches =
        recent_matches_of(&reader->recent, reader->scan.catalog, reader->origin->source, record->whole);
    const CatalogMatch *match = matches->match;
    if (match && match->fault->role == ROLE_HARMLESS)
        return;
    bool opens_burst = emit_error_line(writer_of(reader, record->stamp.pid), record, module);
    if (match)
        emit_fault(record, match, false);
    else if (opens_burst)
        emit_unlisted(record);
    if (matches->foreign)
        emit_fault(record, matches->foreign, true);
}

static void emit_active(const PlogReader *reader, const PlogWriter *writer, int64_t wall_us) {
    if (writer->is_shared)
        return;
    Fd__Mark mark = FD__MARK__INIT;
    mark.has_is_ordinary = mark.is_ordinary = writer->ends_at_work && wall_us - writer->last_trouble_us > BURST_GAP_US;
    Fd__Event event = log_origin_event(reader->origin, wall_us);
    event.pid = writer->pid;
    emit_fact(reader->scan.sink, event, &mark.base);
}

static void note_last_line(PlogWriter *writer, Span lines) {
    for (PlogHeader header; lines.at && lines.len;) {
        size_t start = span_line_start(lines, lines.len - 1);
        if (plog_header_find(span_skip(lines, start), &header)) {
            writer->last_wall_us = header.wall_us;
            writer->ends_at_work = !span_is(header.level, "ERROR") && !span_is(header.level, "DEBUG");
            return;
        }
        lines.len = start;
    }
}

// Logs pasted from a ticket or a chat hold no-break spaces. Returns NULL if these lines have none.
static GString *with_plain_spaces(Span lines) {
    static const char no_break_space[] = "\u00a0";
    if (!memchr(lines.at, no_break_space[0], lines.len))
        return NULL;
    GString *plain = g_string_sized_new(lines.len);
    for (Span piece; (piece = span_before(lines, no_break_space)).at; lines = span_after(lines, no_break_space))
        g_string_append_c(g_string_append_len(plain, piece.at, (gssize)piece.len), ' ');
    g_string_append_len(plain, lines.at, (gssize)lines.len);
    return plain;
}

// `lines` are those of the stamp's pid.
static void read_writer_lines(PlogReader *reader, Span lines, uint64_t offset) {
    PlogWriter *writer = writer_of(reader, reader->scan.stamp.pid);
    PlogHeader header;
    if (!writer->first_wall_us && plog_header_find(lines, &header)) {
        writer->first_wall_us = header.wall_us;
        emit_active(reader, writer, header.wall_us);
    }
    reader->scan.stamp.offset = offset;
    plog_scan(&reader->scan, lines);
    note_last_line(writer, lines);
}

// A line without a header continues the record before it, even in an earlier buffer.
static void read_lines(LineReader *base, Span lines, uint64_t offset) {
    PlogReader *reader = (PlogReader *)base;
    g_autoptr(GString) plain = with_plain_spaces(lines);
    lines = plain ? (Span){plain->str, plain->len} : lines;
    for (PlogHeader next; lines.len;) {
        Fd__Event *stamp = &reader->scan.stamp;
        size_t len = reader->scan.pid_in_headers ? plog_header_find_other(lines, stamp->pid, &next) : lines.len;
        if (len)
            read_writer_lines(reader, (Span){lines.at, len}, offset);
        if (len < lines.len)
            plog_scan_follow(&reader->scan, &next);
        lines = span_skip(lines, len);
        offset += len;
    }
}

static void flush(LineReader *base, bool finished) {
    const PlogReader *reader = (const PlogReader *)base;
    EACH (const PlogWriter, writer, reader->writers) {
        if (finished && writer->last_wall_us != writer->first_wall_us)
            emit_active(reader, writer, writer->last_wall_us);
        fold_flush(writer->fold, finished);
    }
}

static void destroy(LineReader *base) {
    PlogReader *reader = (PlogReader *)base;
    recent_matches_clear(&reader->recent);
    g_hash_table_unref(reader->writers_by_pid);
    g_ptr_array_unref(reader->writers);
    g_free(reader);
}

LineReader *plog_reader_new(const Catalog *catalog, const LogOrigin *origin, EventSink sink) {
    PlogReader *reader = g_new0(PlogReader, 1);
    reader->base = (LineReader){.read = read_lines, .flush = flush, .destroy = destroy};
    reader->origin = origin;
    reader->output = sink;
    reader->writers = g_ptr_array_new_with_free_func(free_writer);
    reader->writers_by_pid = g_hash_table_new(NULL, NULL);
    reader->scan = (PlogScan){.stamp = log_origin_event(origin, 0),
                              .zone_offset_us = origin->zone_offset_us,
                              .sink = {fold_by_pid, reader},
                              .pid_in_headers = g_str_equal(origin->source, SOURCE_PLOG) && !origin->is_extract,
                              .catalog = catalog,
                              .error = read_error,
                              .refuses_task_waits = refuses_task_waits,
                              .user = reader};
    return &reader->base;
}
