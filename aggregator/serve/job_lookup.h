// Finding the job that a request names.
#pragma once

#include "aggregator/core.h"
#include "aggregator/serve/request.h"

// Its key, by any of its ids; of several runs with one id, the latest. Answers the request and returns 0 if unknown.
int64_t job_lookup_by_id(Request *request, Core *core);
// The same, or else by a name that no other job has.
int64_t job_lookup(Request *request, Core *core);
