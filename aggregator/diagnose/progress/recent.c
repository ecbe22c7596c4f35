#include "aggregator/diagnose/progress/recent.h"

#include <glib.h>
#include <stdlib.h>

#include "common/order.h"

void recent_add(Recent *recent, int64_t value) {
    recent->values[recent->count++ % RECENT_VALUES] = value;
}

static int compare_values(const void *a, const void *b) {
    return ORDER(*(const int64_t *)a, *(const int64_t *)b);
}

int64_t recent_quantile(const Recent *recent, unsigned most, double share) {
    int64_t sorted[RECENT_VALUES] = {0};
    unsigned count = MIN(MIN(most, RECENT_VALUES), recent->count);
    for (unsigned i = 0; i < count; i++)
        sorted[i] = recent->values[(recent->count - 1 - i) % RECENT_VALUES];
    qsort(sorted, count, sizeof *sorted, compare_values);
    return count ? sorted[(unsigned)(share * (count - 1))] : 0;
}
