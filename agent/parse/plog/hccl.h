// The facts that HCCL and the runtime print: identities, waits, heartbeat events, error CQEs and so on.
#pragma once

#include "agent/parse/origin.h"
#include "common/keywords.h"

// Emits the facts in one line of any log, with or without a plog header or a prefix. Each event starts as a copy of
// `stamp`, which gives its origin and offset. A header's time replaces the stamp's, keeping the stamp's zone; without
// a header the stamp's time and thread stand. Matches no catalogue fault and emits no ErrorLine.
void hccl_parse_line(Span line, const Fd__Event *stamp, EventSink sink);

// Whether an identifier is one that HCCL generated: <root>_<port>_<device>_<epoch in microseconds>.
bool hccl_is_generated_id(Span identifier);
