// Fault events from a passage: catalogue matches, tracebacks, and the ends of faults.
#pragma once

#include "agent/parse/text/passage.h"

// Words, beside the catalogue's own, that mark a console line as worth reading. Ends with NULL.
extern const char *const console_fault_words[];
// The same in any source: lines that end a fault, or whose blanks hide the keywords.
extern const char *const any_fault_words[];

void passage_emit_faults(Passage *passage);
