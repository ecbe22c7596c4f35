// How far each agent's spool has been stored.
#pragma once

#include "aggregator/store/store.h"

// The highest sequence stored. False, with 0, for a spool that is not known.
bool store_spool_sequence(Store *store, const char *node, const char *spool_id, uint64_t *sequence);
bool store_has_spool_of(Store *store, const char *node);
void store_set_spool_sequence(Store *store, const char *node, const char *spool_id, uint64_t sequence, int64_t now_us);
// As if nothing of the node had been stored, so that its agent sends again what it has kept.
void store_rewind_spools(Store *store, const char *node);
// Forgets those that have sent nothing since that time, but for the latest of a known node.
void store_prune_spools(Store *store, int64_t before_us);
