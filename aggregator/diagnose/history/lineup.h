// A list of lives in the order in which they began: what telling jobs apart and telling attempts apart share.
#pragma once

#include "aggregator/diagnose/history/life.h"

// A successor may start a moment before the last line of the process that it replaces.
#define HANDOVER_US (5 * US_PER_S)

Life *life_at(const GPtrArray *lives, unsigned index);
// On the job's clock. An unknown start is later than any other.
int64_t life_begin_us(const Life *life);
// The physical id, else the logical one, else -1.
int life_device(const Life *life);
bool life_gave_up_before(const Life *life, int64_t at_us);

void lives_sort_by_begin(GPtrArray *lives);
// Joins, in `sets` (sets.h), the indexes of lives that share a generated communicator id.
void lives_join_by_generated_id(const GPtrArray *lives, unsigned *sets);
// One list of lives for each label, in the order of their places. Labels are below the number of lives.
GPtrArray *lives_group_by(const GPtrArray *lives, const unsigned *labels);

// Records `index` as the latest holder of a key, and returns the one before it, or -1.
int take_over(GHashTable *holders, const void *key, unsigned index);
