// What failures cost the fleet in a period. docs/fleet.md defines each figure, and docs/api.md the JSON.
#pragma once

#include "aggregator/store/store.h"
#include "common/catalog/catalog.h"
#include "common/json.h"

typedef struct {
    int64_t from_us, until_us; // the second is later, and not after the present
    int64_t now_us;
    unsigned most_listed; // causes, devices, nodes and users
    const Catalog *catalog;
} FiguresQuery;

// Reads every attempt of the period, so for a long one call it on a worker.
cJSON *fleet_figures(Store *store, const FiguresQuery *query);
