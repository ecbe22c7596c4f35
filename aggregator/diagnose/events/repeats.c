#include "aggregator/diagnose/events/repeats.h"

#include "common/facts.h"
#include "common/order.h"

static bool is_repeated_error(const Fd__Event *event) {
    const FactPolicy *policy = fact_policy(event);
    return event->count > 1 && !policy->is_routine && !policy->may_be_noise;
}

static Fd__Event *copy_of(const Fd__Event *event, GPtrArray **copies) {
    *copies = *copies ?: g_ptr_array_new_with_free_func(g_free);
    Fd__Event *copy = g_memdup2(event, sizeof *event);
    g_ptr_array_add(*copies, copy);
    return copy;
}

static void split_at(GPtrArray *events, unsigned place, int64_t recovery_us, GPtrArray **copies) {
    const Fd__Event *whole = events->pdata[place];
    if (whole->last_us <= recovery_us)
        return;
    Fd__Event *before = events->pdata[place] = copy_of(whole, copies), *last = copy_of(whole, copies);
    before->last_us = --before->count > 1 ? recovery_us : 0;
    last->count = 1;
    last->last_us = 0;
    last->time_us = whole->last_us;
    last->wall_us += whole->last_us - whole->time_us;
    g_ptr_array_add(events, last);
}

// Subtracting one as unsigned puts an unknown time last.
static int compare_times(const void *a, const void *b) {
    return ORDER((uint64_t)(*(const Fd__Event *const *)a)->time_us - 1,
                 (uint64_t)(*(const Fd__Event *const *)b)->time_us - 1);
}

GPtrArray *repeats_split(const GPtrArray *events, GPtrArray **copies) {
    GPtrArray *split = g_ptr_array_copy((GPtrArray *)events, NULL, NULL);
    int64_t next_recovery_us = 0;
    for (unsigned place = events->len; place-- > 0;) {
        const Fd__Event *event = events->pdata[place];
        if (fact_policy(event)->ends_repeats)
            next_recovery_us = event->time_us;
        else if (next_recovery_us && is_repeated_error(event))
            split_at(split, place, next_recovery_us, copies);
    }
    // GLib's sort is stable, so the others keep their order.
    if (split->len > events->len)
        g_ptr_array_sort(split, compare_times);
    return split;
}
