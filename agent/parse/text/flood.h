// Counts the lines of a console that only repeats itself, without taking them apart.
//
// A line is a repeat if one with the same words and numbers was read before, and gave nothing but higher counts. Only
// its time may differ, and a number that one writer has been seen to change again and again: a step, an address. So
// another rank, device or error code is never taken for a repeat. A line of a traceback or of CANN's report gets its
// meaning from its neighbours, so those must be the same too. An excerpt is counted only if all its lines are repeats.
#pragma once

#include "agent/parse/fold.h"
#include "agent/parse/text/excerpt.h"

// A line of the file.
typedef struct {
    Span text;
    uint64_t offset;
} RawLine;

typedef struct Flood Flood;

// Borrows both.
Flood *flood_new(const TextFile *file, Fold *fold);
void flood_free(Flood *flood);

// Passes events on to the fold.
EventSink flood_sink(Flood *flood);

// Returns how many of an excerpt's lines (RawLine) it has counted: none, all, or those before a pause in time.
unsigned flood_count(Flood *flood, const GArray *lines);

// Call these around the reading of the others. `lines` is borrowed until flood_learn.
void flood_watch(Flood *flood, const GArray *lines);
void flood_note_entries(Flood *flood, const Excerpt *excerpt);
void flood_learn(Flood *flood);
