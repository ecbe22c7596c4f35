// The keys that a report and an alert share: what the failure cost, and who was blamed before.
#pragma once

#include "aggregator/diagnose/report.h"
#include "common/json.h"

// The figures without the names of those who waited; a JSON null if the evidence shows none.
cJSON *impact_to_json(const JobImpact *impact);
// Of the finding's places, each of which has been looked up; a JSON null if there are none.
cJSON *history_to_json(const Report *report, const Finding *finding);
