// The parts of a report that describe the attempt, and blame nobody.
#pragma once

#include "aggregator/diagnose/rules/precedence.h"

// The waiting graph, with the culprits marked.
void context_add_graph(Report *report, const Attempt *attempt, const Findings *findings);
// Who took part and who was not heard from, gaps, versions, notes and the timeline. Needs the report's findings.
void context_add(Report *report, const Attempt *attempt, Pool *scratch);
