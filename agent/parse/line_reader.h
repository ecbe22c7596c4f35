// What a LogStream needs from the reader of one family of logs.
#pragma once

#include "agent/parse/origin.h"
#include "common/catalog/catalog.h"

typedef struct LineReader LineReader;

// The first member of each reader's own struct.
struct LineReader {
    // `lines` holds whole lines, of which only the file's last may lack its newline; `offset` is their place in the
    // file.
    void (*read)(LineReader *reader, Span lines, uint64_t offset);
    // `finished` says that no more lines will come.
    void (*flush)(LineReader *reader, bool finished);
    void (*destroy)(LineReader *reader);
    // Set by the stream once the file has passed its limit of events, and the lines of wait blocks are only counted.
    bool sink_is_full;
};

// Both borrow the catalogue and the origin, which outlive the reader.

// CANN's plog and per-process device logs.
LineReader *plog_reader_new(const Catalog *catalog, const LogOrigin *origin, EventSink sink);
// Every other source.
LineReader *text_reader_new(const Catalog *catalog, const LogOrigin *origin, EventSink sink);
