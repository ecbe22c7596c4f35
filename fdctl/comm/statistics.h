// Orders and statistics of samples, which are GArrays of doubles.
#pragma once

#include <glib.h>

#include "common/order.h"

// An empty GArray of a type, filled with zeros when it grows.
#define ARRAY_OF(type) g_array_new(FALSE, TRUE, sizeof(type))

typedef struct {
    guint count;
    double mean, min, q1, median, q3, max, sum;
    double deviation, sample_deviation; // divided by n, and by n - 1
} Statistics;

void sample_add(GArray *sample, double value);
// Sorts the sample. Quartiles are interpolated. All zero for an empty sample.
Statistics sample_statistics(GArray *sample);
// Pearson's r; 0 if either sample does not vary.
double sample_correlation(const GArray *x, const GArray *y);
// The median of a sorted sample without one of its values; 0 if there is no other.
double sample_median_without(const GArray *sorted, double value);

// Sorts an array and calls `visit` with each run of elements that compare equal.
void array_each_run(GArray *array, GCompareFunc compare, void (*visit)(void *first, guint count, void *context),
                    void *context);
