// Follows the counters in one live console, and emits Progress for those that move. Time is an argument.
#pragma once

#include "agent/parse/origin.h"
#include "common/span.h"

typedef struct StepCounter StepCounter;

// Borrows `origin`.
StepCounter *step_counter_new(const LogOrigin *origin, EventSink sink);
void step_counter_free(StepCounter *counter);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(StepCounter, step_counter_free)

// Takes the next bytes, cut anywhere, and reads their last few lines of interest. While the reader `is_behind`, it
// reads only a piece now and then, so that a flood costs next to nothing.
void step_counter_feed(StepCounter *counter, Span bytes, bool is_behind, int64_t now_us);
// Emits what was held back and is due by now. INT64_MAX emits all.
void step_counter_flush(StepCounter *counter, int64_t now_us);
