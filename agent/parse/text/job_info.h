// What an excerpt says apart from faults: software versions, inference instances and their links, and HCCL's lines.
#pragma once

#include "agent/parse/text/excerpt.h"

// Words that mark a line of a job's own logs as worth reading. Ends with NULL.
extern const char *const job_info_words[];

void excerpt_emit_job_info(const Excerpt *excerpt);
