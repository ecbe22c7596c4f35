// Turns the bytes of one log file, of any source, into events. Live tailing and offline reading both go through here.
#pragma once

#include "agent/parse/origin.h"
#include "common/catalog/catalog.h"

typedef struct LogStream LogStream;

// `offset` is the place in the file of the first byte to be fed, which must start a line. Holds a catalogue reference.
LogStream *log_stream_new(Catalog *catalog, const LogOrigin *origin, uint64_t offset, EventSink sink);
void log_stream_free(LogStream *stream);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(LogStream, log_stream_free)

// Takes the next bytes, cut anywhere. A line past LIMIT_LINE_BYTES is cut there and reported as a gap.
void log_stream_feed(LogStream *stream, Span bytes);
// Emits what is held back for more context or more repeats. An unfinished last line stays held.
void log_stream_flush(LogStream *stream);
// The file is complete: reads an unfinished last line too, then flushes.
void log_stream_finish(LogStream *stream);

// Where a new stream must start so that, after a flush, nothing is lost: the start of the unfinished line.
uint64_t log_stream_offset(const LogStream *stream);
