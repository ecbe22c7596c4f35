#include "agent/parse/stream.h"

#include <string.h>

#include "agent/parse/fold.h"
#include "agent/parse/line_reader.h"
#include "common/language.h"
#include "common/limits.h"
#include "common/source.h"

struct LogStream {
    Catalog *catalog;
    LogOrigin *origin;
    WriterCaps *own_caps; // unless the origin has some
    Fold *fold;
    LineReader *reader;
    GString *unfinished; // at most LIMIT_LINE_BYTES of the line that starts at `offset`
    uint64_t cut;        // bytes of that line that were left out
    uint64_t offset;
};

LogStream *log_stream_new(Catalog *catalog, const LogOrigin *origin, uint64_t offset, EventSink sink) {
    LogStream *stream = g_new0(LogStream, 1);
    stream->catalog = catalog_ref(catalog);
    stream->origin = log_origin_copy(origin);
    if (!origin->caps)
        stream->origin->caps = stream->own_caps = writer_caps_new();
    stream->fold = fold_new(stream->origin->caps, origin->pid, origin->device, sink);
    stream->unfinished = g_string_new(NULL);
    stream->offset = offset;
    bool is_plog = !g_strcmp0(origin->source, SOURCE_PLOG) || !g_strcmp0(origin->source, SOURCE_DEVICE_PLOG);
    stream->reader = is_plog ? plog_reader_new(catalog, stream->origin, sink)
                             : text_reader_new(catalog, stream->origin, stream->fold);
    return stream;
}

void log_stream_free(LogStream *stream) {
    if (!stream)
        return;
    stream->reader->destroy(stream->reader);
    fold_free(stream->fold);
    g_clear_pointer(&stream->own_caps, writer_caps_free);
    g_string_free(stream->unfinished, TRUE);
    log_origin_free(stream->origin);
    catalog_unref(stream->catalog);
    g_free(stream);
}

static void read_lines(LogStream *stream, Span lines) {
    if (lines.len)
        stream->reader->read(stream->reader, lines, stream->offset);
    stream->offset += lines.len;
}

// A progress bar redraws one endless line; what counts is the text after its last carriage return.
static void drop_redrawn_text(LogStream *stream) {
    GString *line = stream->unfinished;
    const char *redraw = line->len ? memrchr(line->str, '\r', line->len - 1) : NULL;
    if (!redraw)
        return;
    size_t len = (size_t)(redraw - line->str) + 1;
    read_lines(stream, (Span){line->str, len});
    g_string_erase(line, 0, (gssize)len);
}

static void hold(LogStream *stream, Span piece) {
    while (piece.len) {
        if (stream->unfinished->len == LIMIT_LINE_BYTES && !stream->cut)
            drop_redrawn_text(stream);
        size_t taken = MIN(piece.len, LIMIT_LINE_BYTES - stream->unfinished->len);
        if (!taken)
            break;
        g_string_append_len(stream->unfinished, piece.at, (gssize)taken);
        piece = span_skip(piece, taken);
    }
    stream->cut += piece.len;
}

static void report_cut(LogStream *stream) {
    Fd__Gap *gap = EVENT_GAP(N_("has a line over 64 KiB, which was cut"));
    emit_fact(fold_sink(stream->fold), log_origin_event(stream->origin, 0), &gap->base);
}

static void read_held_line(LogStream *stream) {
    read_lines(stream, (Span){stream->unfinished->str, stream->unfinished->len});
    if (stream->cut)
        report_cut(stream);
    stream->offset += stream->cut;
    stream->cut = 0;
    g_string_truncate(stream->unfinished, 0);
}

// The length of the whole lines that `bytes` starts with, up to the first one that is over the limit.
static size_t whole_lines(Span bytes) {
    size_t len = 0;
    for (;;) {
        const char *end = memrchr(bytes.at + len, '\n', MIN(bytes.len - len, LIMIT_LINE_BYTES));
        if (!end)
            return len;
        len = (size_t)(end - bytes.at) + 1;
    }
}

void log_stream_feed(LogStream *stream, Span bytes) {
    while (bytes.len) {
        size_t len = stream->unfinished->len ? 0 : whole_lines(bytes);
        read_lines(stream, (Span){bytes.at, len});
        bytes = span_skip(bytes, len);

        Span piece = span_until(bytes, "\n");
        hold(stream, piece);
        if (piece.len < bytes.len) {
            g_string_append_c(stream->unfinished, '\n');
            read_held_line(stream);
        }
        bytes = span_skip(bytes, piece.len + 1);
    }
}

void log_stream_flush(LogStream *stream) {
    stream->reader->flush(stream->reader, false);
    fold_flush(stream->fold, false);
}

void log_stream_finish(LogStream *stream) {
    read_held_line(stream);
    stream->reader->flush(stream->reader, true);
    fold_flush(stream->fold, true);
}

uint64_t log_stream_offset(const LogStream *stream) {
    return stream->offset;
}
