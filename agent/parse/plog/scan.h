// Finds the records that matter in a buffer of plog lines, and runs the rules on them.
#pragma once

#include "agent/parse/plog/header.h"
#include "agent/parse/plog/record.h"

typedef struct {
    // Origin and offset of the buffer. Its time and thread follow the records, for lines that have no header.
    Fd__Event stamp;
    int64_t zone_offset_us;
    EventSink sink;
    bool sink_is_full;   // the writer has passed its limit of events, so the lines of wait blocks are only counted
    bool pid_in_headers; // the stamp's pid follows the records too
    // Both may be NULL. `hidden` says whether to skip an error record; `error` gets those that are not harmless.
    bool (*hidden)(Span record, void *user);
    void (*error)(Record *record, Span module, void *user);
    void *user;
} PlogScan;

// Moves the stamp to a record.
void plog_scan_follow(PlogScan *scan, const PlogHeader *header);
// One keyword pass over the whole buffer; only lines with a hit are looked at.
void plog_scan(PlogScan *scan, Span lines);
