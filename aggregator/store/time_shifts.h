// Events are dated by the aggregator's clock as they arrive. When that clock is stepped, those that a running job has
// already must move with it, or a cause could come a day after its effect. They move whenever they are read.
#pragma once

#include "aggregator/store/event_block.h"

// For the events that the job has of that node so far.
void store_shift_events(Store *store, int64_t job, const char *node, int64_t shift_us);
void store_move_time_shifts(Store *store, int64_t from, int64_t into);
void store_delete_time_shifts(Store *store, int64_t job);

typedef struct TimeShifts TimeShifts;

// NULL if the job has none.
TimeShifts *time_shifts_load(Store *store, int64_t job, StoredEventFn visit, void *user);
// A StoredEventFn that passes each event on to `visit`, with its times moved.
void time_shifts_apply(StoredEvent stored, void *shifts);
void time_shifts_free(TimeShifts *shifts);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TimeShifts, time_shifts_free)
