// Puts verdicts on the fleet's record, and has the devices that they name judged again. All inside a transaction.
#pragma once

#include "aggregator/live/fleet.h"

// These write nothing if the record has what the verdict says.
void fleet_record_job(Fleet *fleet, FleetJob *job, const Verdict *verdict, int64_t now_us);
// For an attempt that the verdict lists, and has no report on any more.
void fleet_record_evicted(Fleet *fleet, FleetJob *job, const Verdict *verdict, const Report *evicted, int64_t now_us);
void fleet_record_idle_node(Fleet *fleet, FleetNode *node, const Report *report, int64_t now_us);

// Counts the alarms of any report anew that have outlasted maintenance, or the change of their card.
void fleet_record_lasting_alarms(Fleet *fleet, const Report *report, int64_t now_us);

// After an attempt's verdict was marked as wrong, or the mark was lifted.
void fleet_record_note_marks(Fleet *fleet, int64_t key, int attempt, int64_t now_us);
