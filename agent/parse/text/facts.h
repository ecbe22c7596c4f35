// What a passage says apart from faults: software versions, inference instances and their links, and HCCL's lines.
#pragma once

#include "agent/parse/text/passage.h"

// Words that mark a line of a job's own logs as worth reading. Ends with NULL.
extern const char *const fact_words[];

void passage_emit_facts(const Passage *passage);
