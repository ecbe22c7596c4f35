// The events on record. An event's owner is the key of a job, or of the node on which it stands.
#pragma once

#include "aggregator/store/event_block.h"
#include "common/phrase.h"

// `packed` is the event's event_pack. Adding a process-less event twice changes nothing.
void store_add_event(Store *store, int64_t owner, StoredEvent stored, GBytes *packed);
// Only for a process-less one.
void store_remove_event(Store *store, int64_t owner, int64_t serial);
void store_move_events(Store *store, int64_t from, int64_t into);
// Returns whether the owner may have events left.
bool store_delete_some_events(Store *store, int64_t owner);

// Measurements lie apart from other events, so that old ones can be dropped without reading the rest. The numbers are
// stored.
typedef enum { LANE_EVIDENCE = 0, LANE_METRICS = 1 } EventLane;
#define ALL_EVENTS ((EventRange){.limit = INT64_MAX})

// In order of their serials.
void store_list_events(Store *store, int64_t owner, EventLane lane, EventRange range, StoredEventFn visit, void *user);
#define DAMAGED_BLOCK_GAP(time_us)                                                                                     \
    EVENT_STORE_LOSS_GAP(N_("the aggregator lost events of this job, which were damaged on its disk"),                 \
                         .found_us = (time_us))
// All of that lane. If a block is damaged or missing, it then visits a Gap without a serial for each of the owner's
// nodes, and returns false.
bool store_list_evidence(Store *store, int64_t owner, StoredEventFn visit, void *user);
// From now on only further damage counts.
void store_write_off_damage(Store *store, int64_t owner);
// The evidence, then all measurements.
void store_each_event(Store *store, int64_t owner, StoredEventFn visit, void *user);
// The job's latest `count` measurements, the oldest first.
void store_list_latest_metrics(Store *store, int64_t job, int64_t count, StoredEventFn visit, void *user);
// Drops the job's measurements but the latest `keep`, and those that share a row with them.
void store_trim_metrics(Store *store, int64_t job, int64_t keep);
