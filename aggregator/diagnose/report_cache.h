// Remembers the verdicts on a running job's old attempts. A job can restart for months, and each of its provisional
// reports would otherwise diagnose all that past again.
#pragma once

#include "aggregator/diagnose/report.h"

typedef struct Bygones Bygones;

Bygones *bygones_new(void);
void bygones_free(Bygones *bygones);

// The summary of the attempt that consists of `runs` and ran until `until_us`; NULL unless one was remembered and its
// processes have said nothing since.
const AttemptSummary *bygones_recall(const Bygones *bygones, int number, const GPtrArray *runs, int64_t until_us);
void bygones_remember(Bygones *bygones, const AttemptSummary *summary, const GPtrArray *runs, int64_t until_us);
