// One plog record on its way through the rules, and the ways of reading values out of it.
#pragma once

#include "common/event.h"
#include "common/pool.h"
#include "common/span.h"

typedef struct {
    Span message;
    Span whole;      // with its header: the text of the events that keep one
    Fd__Event stamp; // origin, time and place in the file
    EventSink sink;
    Pool *strings; // holds what record_keep makes
    char *text;    // `whole` as events carry it; NULL until one does
} PlogRecord;

// The value of `key`, which ends in its opening bracket: "rank[" finds rank[3], but not localUserrank[3]. SPAN_NONE if
// the key is absent or the record was cut inside the value. Several keys, separated by '|', are tried in turn.
// HCCL prints 4294967295 for no id, which span_id reads as -1.
Span field(Span text, const char *keys);
// The value of a key written without brackets, such as "localRank:", up to the next comma.
Span field_plain(Span text, const char *key);
// The ranks (int32_t) in a list such as "2,5," or "[0000000000000002],[0000000000000005];". Other entries are left out.
GArray *field_ranks(Span list);

// Whether an identifier is one that HCCL generated: <root>_<port>_<device>_<epoch in microseconds>.
bool hccl_is_generated_id(Span identifier);

// The text as a valid string that lives as long as the record.
char *record_keep(PlogRecord *record, Span text);
// A server id without its %interface; an IP address in its one canonical spelling; the digits of an EID.
char *record_address(PlogRecord *record, Span text);
// Reads "<server>/<physical id>", or a bare server.
Fd__Peer record_peer(PlogRecord *record, Span text);

// `fact` is the message that belongs to `kind`.
void record_emit(PlogRecord *record, Fd__Event__FactCase kind, void *fact);
// The same, with the record's text as evidence.
void record_emit_with_text(PlogRecord *record, Fd__Event__FactCase kind, void *fact);
// The event that the last would emit.
Fd__Event record_event_with_text(PlogRecord *record, Fd__Event__FactCase kind, void *fact);
// Tells what an error line reveals about its writer, whose identity lines may be gone. Any part may be unknown.
void record_emit_self(PlogRecord *record, const Fd__Peer *self, int32_t logical_device);
