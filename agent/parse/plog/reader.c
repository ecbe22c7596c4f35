// Reads plog and per-process device logs: HCCL's facts, the first error lines, and catalogue faults.
#include <stdlib.h>
#include <string.h>

#include "agent/parse/line_reader.h"
#include "agent/parse/plog/header.h"
#include "agent/parse/plog/scan.h"
#include "agent/parse/plog/writers.h"
#include "common/each.h"
#include "common/source.h"
#include "common/walltime.h"

// Error lines are kept from the start of each burst, so that noise hours earlier does not hide the failure's own.
enum { LINES_A_BURST = 10, MOST_ERROR_LINES = 1000 };
#define BURST_GAP_US (30 * US_PER_S)

typedef struct {
    LineReader base;
    const Catalog *catalog;
    const LogOrigin *origin;
    PlogScan scan;
    PlogWriters *writers;
} PlogReader;

static bool is_hidden(Span record, void *user) {
    const PlogReader *reader = user;
    return catalog_ignores(reader->catalog, record);
}

static void emit_error_line(PlogWriter *writer, Record *record, Span module) {
    if (llabs(record->stamp.wall_us - writer->last_error_us) > BURST_GAP_US)
        writer->burst_lines = 0;
    writer->last_error_us = record->stamp.wall_us;
    if (writer->burst_lines == LINES_A_BURST || writer->error_lines == MOST_ERROR_LINES)
        return;
    writer->burst_lines++;
    writer->error_lines++;
    Fd__ErrorLine line = FD__ERROR_LINE__INIT;
    line.module = record_keep(record, module);
    record_emit_with_text(record, FD__EVENT__FACT_ERROR, &line);
}

static void emit_fault(Record *record, const char *code, bool second_name) {
    Fd__Fault fault = FD__FAULT__INIT;
    fault.code = EVENT_STRING(code);
    fault.incidental = fault.has_second_name = fault.second_name = second_name;
    fault.logical_device = field_id(field_plain(record->message, "device_id="));
    int32_t physical = field_id(field_plain(record->message, "phy_id("));
    if (physical >= 0)
        record->stamp.device = physical;
    record_emit_with_text(record, FD__EVENT__FACT_FAULT, &fault);
}

// A device that such a line names may be a peer's, so none is taken from it.
static void emit_unlisted(Record *record) {
    Fd__Fault fault = FD__FAULT__INIT;
    fault.code = EVENT_STRING(CATALOG_UNLISTED_ERROR);
    record_emit_with_text(record, FD__EVENT__FACT_FAULT, &fault);
}

static void read_error(Record *record, Span module, void *user) {
    PlogReader *reader = user;
    const CatalogFault *entry = catalog_match_line(reader->catalog, reader->origin->source, record->whole);
    if (entry && entry->role == ROLE_HARMLESS)
        return;
    PlogWriter *writer = plog_writers_get(reader->writers, record->stamp.pid);
    emit_error_line(writer, record, module);
    if (entry)
        emit_fault(record, entry->code, false);
    else if (writer->burst_lines == 1 && writer->error_lines < MOST_ERROR_LINES)
        emit_unlisted(record);
    g_autoptr(CatalogMatch) foreign =
        catalog_match_foreign(reader->catalog, reader->origin->source, record->whole, SPAN_NONE);
    if (foreign)
        emit_fault(record, foreign->code, true);
}

static void emit_active(const PlogReader *reader, const PlogWriter *writer, int64_t wall_us) {
    if (writer->is_shared)
        return;
    Fd__Mark mark = FD__MARK__INIT;
    Fd__Event event = log_origin_event(reader->origin, wall_us);
    event.pid = writer->pid;
    event.fact_case = FD__EVENT__FACT_MARK;
    event.mark = &mark;
    event_emit(reader->scan.sink, &event);
}

static int64_t last_time(Span lines) {
    for (PlogHeader header; lines.at && lines.len;) {
        const char *newline = memrchr(lines.at, '\n', lines.len - 1);
        size_t start = newline ? (size_t)(newline - lines.at) + 1 : 0;
        if (plog_header_find(span_skip(lines, start), &header))
            return header.wall_us;
        lines.len = start;
    }
    return 0;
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
    PlogWriter *writer = plog_writers_get(reader->writers, reader->scan.stamp.pid);
    PlogHeader header;
    if (!writer->first_wall_us && plog_header_find(lines, &header)) {
        writer->first_wall_us = header.wall_us;
        emit_active(reader, writer, header.wall_us);
    }
    reader->scan.stamp.offset = offset;
    reader->scan.sink_is_full = fold_is_full(writer->fold);
    plog_scan(&reader->scan, lines);
    writer->last_wall_us = last_time(lines) ?: writer->last_wall_us;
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
    EACH (const PlogWriter, writer, plog_writers_all(reader->writers)) {
        if (finished && writer->last_wall_us != writer->first_wall_us)
            emit_active(reader, writer, writer->last_wall_us);
        fold_flush(writer->fold, finished);
    }
}

static void destroy(LineReader *base) {
    PlogReader *reader = (PlogReader *)base;
    plog_writers_free(reader->writers);
    g_free(reader);
}

LineReader *plog_reader_new(const Catalog *catalog, const LogOrigin *origin, EventSink sink) {
    PlogReader *reader = g_new0(PlogReader, 1);
    reader->base = (LineReader){.read = read_lines, .flush = flush, .destroy = destroy};
    reader->catalog = catalog;
    reader->origin = origin;
    reader->writers = plog_writers_new(sink);
    reader->scan = (PlogScan){.stamp = log_origin_event(origin, 0),
                              .zone_offset_us = origin->zone_offset_us,
                              .sink = plog_writers_sink(reader->writers),
                              .pid_in_headers = g_str_equal(origin->source, SOURCE_PLOG) && !origin->is_extract,
                              .hidden = is_hidden,
                              .error = read_error,
                              .user = reader};
    return &reader->base;
}
