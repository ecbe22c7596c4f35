// Puts the engine's reports before the ledger. Pure.
#pragma once

#include "aggregator/alert/ledger.h"
#include "aggregator/diagnose/slow/thresholds.h"
#include "aggregator/live/fleet.h"

// Reviews the latest attempt, and any earlier one whose verdict is new: a launcher may restart a job before all
// evidence of the failure has arrived. Collected logs raise nothing.
void watch_job(Ledger *ledger, const FleetJob *job, const Report *report, const Catalog *catalog, int64_t now_us);
// Whether an attempt after attempt `number` has ended cleanly, or has run without a fault for long enough.
bool watch_has_recovered(const FleetJob *job, const Report *report, int number, int64_t now_us);
// Looks for reasons why a running job is slow. Costs as much as a verdict.
void watch_speed(Ledger *ledger, const FleetJob *job, const Catalog *catalog, const SlowThresholds *thresholds,
                 int64_t now_us);

// Whether a node that the claim calls silent still is, or a port that it calls down still is.
bool watch_persists(const Fleet *fleet, const Claim *claim);
