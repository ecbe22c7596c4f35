// Telling the aggregator about evidence that the agent lost.
#pragma once

#include "agent/parse/origin.h"

// A Gap event of the present moment. It borrows its arguments.
Fd__Event gap_event(const LogOrigin *origin, Fd__Gap *gap);

// Logs and emits a loss that cannot be counted. `reason` follows the origin's file name, which may be any bytes.
void gap_report(EventSink sink, const LogOrigin *origin, const char *reason);
// For trouble that lasts, or strikes many files at once: reports it every few minutes for each job and source.
void gap_report_rate_limited(EventSink sink, const LogOrigin *origin, const char *reason);
