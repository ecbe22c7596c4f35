// When verdicts are made, and what becomes of them. The two verdicts_make functions need an open transaction.
#pragma once

#include "aggregator/core.h"
#include "common/json.h"

// Makes those that are due, the longest overdue first, within a share of the processor.
void verdicts_make_due(Core *core);
// At once. For an ended job this writes the report, as a new revision if it differs from the last.
void verdicts_make(Core *core, FleetJob *job);
// Remakes every verdict in memory with another catalogue.
void verdicts_use_catalog(Core *core, Catalog *catalog);

// The JSON of a running job's latest verdict, which it must have.
const char *verdicts_json(Core *core, FleetJob *job, bool brief);

typedef struct {
    int attempt;          // 0 for the latest
    const char *instance; // NULL for the whole job
    bool slow;
    bool brief; // as by report_to_brief_json
} ReportChoice;

// A report other than the usual one, made on the spot and not kept. NULL if there is no such attempt or instance.
char *verdicts_special(Core *core, FleetJob *job, const ReportChoice *choice);
