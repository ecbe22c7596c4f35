// Finds the records that matter in a buffer of plog lines, and runs the rules on them.
#pragma once

#include "agent/parse/plog/header.h"
#include "agent/parse/plog/record.h"
#include "common/catalog/catalog.h"

typedef struct {
    // Origin and offset of the buffer. Its time and thread follow the records, for lines that have no header.
    Fd__Event stamp;
    int64_t zone_offset_us;
    EventSink sink;
    bool pid_in_headers; // the stamp's pid follows the records too
    // The rest may be NULL. The catalogue's blacklist hides error records; `error` gets the others, unless harmless.
    const Catalog *catalog;
    void (*error)(PlogRecord *record, Span module, void *user);
    // The writer has passed its limit, so the lines of wait blocks are only counted.
    bool (*refuses_task_waits)(const PlogRecord *record, void *user);
    void *user;
} PlogScan;

// Moves the stamp to a record.
void plog_scan_follow(PlogScan *scan, const PlogHeader *header);
// One keyword pass over the whole buffer; only lines with a hit are looked at.
void plog_scan(PlogScan *scan, Span lines);

// Emits the facts in one line of any log, with or without a plog header or a prefix. Each event starts as a copy of
// `stamp`, which gives its origin and offset. A header's time replaces the stamp's, keeping the stamp's zone; without
// a header the stamp's time and thread stand. Matches no catalogue fault and emits no ErrorLine.
void hccl_parse_line(Span line, const Fd__Event *stamp, EventSink sink);
