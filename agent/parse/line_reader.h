// What a LogStream needs from the reader of one family of logs.
#pragma once

#include "agent/parse/fold.h"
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
};

// Both borrow the catalogue and the origin, which outlive the reader.

// CANN's plog and per-process device logs. It folds the events of each writer itself.
//
// An event from plog has the `pid` in its line's header, and the origin's `process`: where the two pids differ, the
// writer was forked from the file's owner. The header of a device log's line has the pid of a process on the device,
// so its events keep the origin's; see forks.h for whose they are.
LineReader *plog_reader_new(const Catalog *catalog, const LogOrigin *origin, EventSink sink);
// Every other source. It borrows the fold too.
LineReader *text_reader_new(const Catalog *catalog, const LogOrigin *origin, Fold *fold);
