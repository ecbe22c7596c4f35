#include "fdctl/comm/statistics.h"

#include <math.h>

#include "common/each.h"

void sample_add(GArray *sample, double value) {
    g_array_append_val(sample, value);
}

static int compare_values(const void *a, const void *b) {
    return ORDER(*(const double *)a, *(const double *)b);
}

static double quantile(const GArray *sorted, double share) {
    double at = share * (sorted->len - 1);
    double below = g_array_index(sorted, double, (guint)floor(at)),
           above = g_array_index(sorted, double, (guint)ceil(at));
    return below + (above - below) * (at - floor(at));
}

static double sum(const GArray *sample) {
    double total = 0;
    EACH_IN_ARRAY (const double, value, sample)
        total += *value;
    return total;
}

// The sum of the products of the distances from the means.
static double co_moment(const GArray *x, const GArray *y) {
    double mean_x = sum(x) / x->len, mean_y = sum(y) / y->len, total = 0;
    for (guint i = 0; i < x->len; i++)
        total += (g_array_index(x, double, i) - mean_x) * (g_array_index(y, double, i) - mean_y);
    return total;
}

Statistics sample_statistics(GArray *sample) {
    if (!sample->len)
        return (Statistics){0};
    g_array_sort(sample, compare_values);
    double total = sum(sample), squares = co_moment(sample, sample);
    return (Statistics){
        .count = sample->len,
        .mean = total / sample->len,
        .min = quantile(sample, 0),
        .q1 = quantile(sample, 0.25),
        .median = quantile(sample, 0.5),
        .q3 = quantile(sample, 0.75),
        .max = quantile(sample, 1),
        .sum = total,
        .deviation = sqrt(squares / sample->len),
        .sample_deviation = sqrt(squares / MAX(sample->len - 1, 1)),
    };
}

double sample_correlation(const GArray *x, const GArray *y) {
    double spread = sqrt(co_moment(x, x) * co_moment(y, y));
    return spread > 0 ? co_moment(x, y) / spread : 0;
}

static double nth_without(const GArray *sorted, guint n, double value) {
    return g_array_index(sorted, double, g_array_index(sorted, double, n) < value ? n : n + 1);
}

double sample_median_without(const GArray *sorted, double value) {
    if (sorted->len < 2)
        return 0;
    return (nth_without(sorted, (sorted->len - 2) / 2, value) + nth_without(sorted, (sorted->len - 1) / 2, value)) / 2;
}

void array_each_run(GArray *array, GCompareFunc compare, void (*visit)(void *first, guint count, void *context),
                    void *context) {
    g_array_sort(array, compare);
    size_t size = g_array_get_element_size(array);
    for (guint first = 0, end = 0; first < array->len; first = end) {
        while (++end < array->len && compare(array->data + first * size, array->data + end * size) == 0)
            ;
        visit(array->data + first * size, end - first, context);
    }
}
