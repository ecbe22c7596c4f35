// Fills in the rest of a report once the rules have written their findings.
#pragma once

#include "aggregator/diagnose/attempt/attempt.h"

// ascend-fd's Root_Cluster, and the waiting graph.
void conclude_root_cluster(Attempt *attempt);
// Who took part and who was not heard from, gaps, versions, notes and the timeline.
void conclude_context(Attempt *attempt);
// Takes the exceptions that stopped nothing out of the attempt's hits, and notes them.
void conclude_harmless_exceptions(Attempt *attempt);
// The state and its summary. Needs the report's ranked faults.
void conclude_verdict(Attempt *attempt);
