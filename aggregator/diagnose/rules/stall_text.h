// A stall in words, for the finding of a hang and for the summary of a pause. Both are phrases.
#pragma once

#include "aggregator/diagnose/progress/stall.h"

// "Job llama-70b has made no progress for 48 s. Rank 11 (...) is waiting for its data loader, at ... The other 31 ..."
const char *stall_text(Pool *pool, const Attempt *attempt);
const char *stall_advice(Pool *pool, const StalledJob *stall);
