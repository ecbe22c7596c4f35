// The kinds of sink, and the request that each wants. A row brings its flag and configuration key with it. Pure.
#pragma once

#include "aggregator/alert/sink.h"

enum { MOST_SINK_KINDS = 16 };
// Up to a row without a name.
extern const SinkKind sink_kinds[MOST_SINK_KINDS + 1];
