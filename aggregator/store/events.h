// The events on record, and how far each agent's spool has been stored. An event's owner is the key of a job, or of the
// node on which it stands.
#pragma once

#include "aggregator/store/event_block.h"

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
#define ALL_EVENTS ((EventRange){0, INT64_MAX})

// In order of their serials.
void store_list_events(Store *store, int64_t owner, EventLane lane, EventRange range, StoredEventFn visit, void *user);
// All of one lane, then all of the other.
void store_each_event(Store *store, int64_t owner, StoredEventFn visit, void *user);
// The job's latest `count` measurements, the oldest first.
void store_list_latest_metrics(Store *store, int64_t job, int64_t count, StoredEventFn visit, void *user);
// Drops the job's measurements but the latest `keep`, and those that share a row with them.
void store_trim_metrics(Store *store, int64_t job, int64_t keep);

// The highest sequence stored of an agent's spool; 0 if none.
uint64_t store_spool_sequence(Store *store, const char *node, const char *spool_id);
void store_set_spool_sequence(Store *store, const char *node, const char *spool_id, uint64_t sequence, int64_t now_us);
