// Fault events from an excerpt: catalogue matches, tracebacks and the ends of faults, each with the lines it quotes.
#pragma once

#include "agent/parse/text/excerpt.h"

// Words, beside the catalogue's own, that mark a console line as worth reading. Ends with NULL.
extern const char *const console_fault_words[];
// The same in any source: lines that end a fault, or whose blanks hide the keywords.
extern const char *const any_fault_words[];

void excerpt_emit_faults(Excerpt *excerpt);
