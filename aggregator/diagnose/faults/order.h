// Puts the faults in order, the cause first.
#pragma once

#include "aggregator/diagnose/faults/hit.h"

// Ranks selected hits (FaultHit). `report` has its findings and waiting graph already. The result copies what it needs.
FaultEvents *fault_events_rank(const Catalog *catalog, const GArray *hits, const Report *report);
