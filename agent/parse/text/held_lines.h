// The lines of the excerpt that is still open, and their reading once it is closed.
#pragma once

#include "agent/parse/fold.h"
#include "agent/parse/text/excerpt.h"

typedef struct HeldLines HeldLines;

// Borrows both, and sets the file's sink to one that leads to the fold.
HeldLines *held_lines_new(TextFile *file, Fold *fold);
void held_lines_free(HeldLines *held);

bool held_lines_are_empty(const HeldLines *held);
// Copies a line of the file. A long excerpt is closed first.
void held_lines_add(HeldLines *held, Span line, uint64_t offset);
// Emits what the lines say, and starts the next excerpt.
void held_lines_close(HeldLines *held);
