// The latest few values of a measurement, of which a quantile is not moved by one checkpoint.
#pragma once

#include <stdint.h>

enum { RECENT_VALUES = 32 };

// Starts zeroed.
typedef struct {
    int64_t values[RECENT_VALUES];
    unsigned count; // of all that were added
} Recent;

void recent_add(Recent *recent, int64_t value);
// Of the latest `most` values; the lower of two that it lies between. 0 if there are none.
int64_t recent_quantile(const Recent *recent, unsigned most, double share);
