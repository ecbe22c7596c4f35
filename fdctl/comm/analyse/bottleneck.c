#include "fdctl/comm/analyse/bottleneck.h"

#include "common/each.h"
#include "common/error.h"
#include "fdctl/comm/format.h"
#include "fdctl/comm/progress.h"
#include "fdctl/comm/read/metadata.h"
#include "fdctl/comm/statistics.h"

bool thresholds_read(Thresholds *thresholds, const char *path, GError **error) {
    const struct {
        const char *key;
        double *value, most;
    } settings[] = {
        {"slow_npu_happen", &thresholds->slow_npu_happen, 1},
        {"diff_waiting_time", &thresholds->diff_waiting_time, 1e15},
        {"start_ns_shifted", &thresholds->start_ns_shifted, 1e15},
        {"device_bound_proportion", &thresholds->device_bound_proportion, 1},
    };
    g_autoptr(cJSON) config = metadata_parse_file(path, error);
    if (!config) {
        g_prefix_error(error, "%s: ", path);
        return false;
    }
    const cJSON *item, *items = json_get(config, "threshold");
    if (!cJSON_IsObject(items))
        return error_set(error, "%s: expected an object named \"threshold\"", path);
    cJSON_ArrayForEach (item, items) {
        size_t i = 0;
        while (i < G_N_ELEMENTS(settings) && !g_str_equal(item->string, settings[i].key))
            i++;
        if (i == G_N_ELEMENTS(settings))
            return error_set(error, "%s: there is no threshold named '%s'", path, item->string);
        if (!cJSON_IsNumber(item) || item->valuedouble < 0 || item->valuedouble > settings[i].most)
            return error_set(error, "%s: %s must be a number from 0 to %g", path, item->string, settings[i].most);
        *settings[i].value = item->valuedouble;
    }
    return true;
}

static int64_t delay_ns(const Bottleneck *bottleneck) {
    return arrival_duration_ns(&bottleneck->fast) - arrival_duration_ns(&bottleneck->slow);
}

// What to add to a time of the slow rank to get the fast rank's, given that they finished together.
static int64_t shift_ns(const Bottleneck *bottleneck) {
    return bottleneck->fast.op.task.end_ns - bottleneck->slow.op.task.end_ns;
}

static Bound vote(Profile *profile, const Bottleneck *bottleneck, const Thresholds *thresholds) {
    g_autoptr(GArray) queueing =
        timeline_read_queueing(profile, bottleneck->slow.rank, bottleneck->fast.op.task.start_ns - shift_ns(bottleneck),
                               bottleneck->slow.op.task.end_ns);
    if (!queueing->len)
        return BOUND_UNKNOWN;
    double for_device = 0;
    EACH_IN_ARRAY (const double, excess_ns, queueing)
        for_device += *excess_ns > thresholds->diff_waiting_time;
    return for_device / queueing->len > thresholds->device_bound_proportion ? BOUND_DEVICE : BOUND_HOST;
}

// Sets `skipped` if an item of the slow rank finds no partner.
static ActivityLag walk_back(const GArray *slow, GArray *fast, int64_t shift, double level_ns, bool *skipped) {
    g_autoptr(GHashTable) fast_by_name = tasks_by_name(fast);
    ActivityLag lag = {0};
    const TimedTask *matched = NULL;
    EACH_IN_ARRAY (const TimedTask, task, slow) {
        GQueue *candidates = g_hash_table_lookup(fast_by_name, task->name);
        const TimedTask *partner = NULL;
        while (candidates && (partner = g_queue_pop_head(candidates)) && matched && partner <= matched)
            ;
        *skipped |= !partner;
        if (!partner)
            continue;
        matched = partner;
        int64_t lag_ns = task->start_ns - partner->start_ns + shift;
        int64_t extra_ns = task_duration_ns(task) - task_duration_ns(partner);
        if (!lag.extra_name || extra_ns > lag.extra_ns)
            lag = (ActivityLag){task->name, lag.lag_name, extra_ns, lag.lag_ns};
        if (!lag.lag_name || lag_ns > lag.lag_ns)
            lag = (ActivityLag){lag.extra_name, task->name, lag.extra_ns, lag_ns};
        if (lag_ns < level_ns)
            return lag;
    }
    return (ActivityLag){0};
}

static GArray *activity_before(Profile *profile, const Arrival *arrival, Activity activity, int64_t reach_ns) {
    int64_t start_ns = arrival->op.task.start_ns;
    return timeline_read_activity(profile, arrival->rank, activity, start_ns - reach_ns, start_ns);
}

// The ranks were usually level not long before, so the whole history is read only if its end does not settle the walk.
static ActivityLag compare_activity(Profile *profile, const Bottleneck *bottleneck, Activity activity,
                                    double level_ns) {
    const int64_t reaches_ns[] = {2 * arrival_duration_ns(&bottleneck->fast), LATEST_NS};
    ActivityLag lag = {0};
    bool skipped = false;
    for (size_t i = 0; i < G_N_ELEMENTS(reaches_ns) && (!lag.extra_name || skipped); i++) {
        g_autoptr(GArray) slow = activity_before(profile, &bottleneck->slow, activity, reaches_ns[i]);
        g_autoptr(GArray) fast = activity_before(profile, &bottleneck->fast, activity, reaches_ns[i]);
        lag = walk_back(slow, fast, shift_ns(bottleneck), level_ns, &skipped);
    }
    return lag;
}

static Bound side_of(Activity activity) {
    return activity == ACTIVITY_DEVICE ? BOUND_DEVICE : BOUND_HOST;
}

void bottleneck_explain(Profile *profile, Bottleneck *bottleneck, const Thresholds *thresholds) {
    if (!bottleneck->slow.rank->files.timeline_db || !bottleneck->fast.rank->files.timeline_db)
        return;
    bool voted = bottleneck->bound == BOUND_UNKNOWN;
    if (voted)
        bottleneck->bound = vote(profile, bottleneck, thresholds);
    for (Activity activity = 0; activity < ACTIVITY_KINDS; activity++) {
        if (bottleneck->bound == side_of(activity))
            bottleneck->lags[activity] = compare_activity(profile, bottleneck, activity, thresholds->start_ns_shifted);
    }
    // Every sub-task of an operator votes, which can drown the one task that the host launched late.
    if (voted && bottleneck->bound == BOUND_DEVICE && !bottleneck_culprit(bottleneck))
        bottleneck->lags[ACTIVITY_PYTORCH] =
            compare_activity(profile, bottleneck, ACTIVITY_PYTORCH, thresholds->start_ns_shifted);
}

// The time that a rank spent in other groups' operators since its last one of this group, and the longest of them.
static int64_t time_elsewhere_ns(Profile *profile, const Arrival *arrival, const char **longest_name) {
    g_autoptr(GArray) ops = timeline_read_since_previous(profile, arrival->rank, &arrival->op);
    int64_t total_ns = 0, longest_ns = 0, until_ns = arrival->op.task.start_ns;
    for (guint i = ops->len; i-- > 0;) {
        const TimedTask *op = &g_array_index(ops, CommOp, i).task;
        int64_t spent_ns = MIN(op->end_ns, until_ns) - op->start_ns;
        total_ns += spent_ns;
        until_ns = op->start_ns;
        *longest_name = spent_ns > longest_ns ? op->name : *longest_name;
        longest_ns = MAX(longest_ns, spent_ns);
    }
    return total_ns;
}

static const char *find_earlier_hold(Profile *profile, const Bottleneck *bottleneck) {
    const char *slow_name = NULL, *fast_name = NULL;
    int64_t excess_ns = time_elsewhere_ns(profile, &bottleneck->slow, &slow_name) -
                        time_elsewhere_ns(profile, &bottleneck->fast, &fast_name);
    return excess_ns > delay_ns(bottleneck) / 2 ? slow_name : NULL;
}

// For CommOps and Bottlenecks, which both begin with a TimedTask.
static int longest_first(const void *a, const void *b) {
    return ORDER(task_duration_ns(b), task_duration_ns(a));
}

// The names of the rank's longest operators, as a JSON array.
static char *longest_names(Profile *profile, ProfileRank *rank, int step, guint count) {
    g_autoptr(GArray) ops = timeline_read_operators(profile, rank, step, NULL);
    g_array_sort(ops, longest_first);
    g_autoptr(cJSON) names = cJSON_CreateArray();
    for (guint i = 0; i < MIN(count, ops->len); i++)
        cJSON_AddItemToArray(names, cJSON_CreateString(g_array_index(ops, CommOp, i).task.name));
    return cJSON_PrintUnformatted(names);
}

GArray *bottleneck_find(Profile *profile, ProfileRank *rank, int step, guint count, const Thresholds *thresholds) {
    g_autofree char *names = longest_names(profile, rank, step, count);
    g_autoptr(GPtrArray) operators = arrivals_read(profile, step, names);
    GArray *found = ARRAY_OF(Bottleneck);
    EACH (const GArray, arrivals, operators) {
        EACH_IN_ARRAY (const Arrival, arrival, arrivals) {
            if (arrival->rank == rank)
                g_array_append_vals(found,
                                    &(Bottleneck){.target = arrival->op.task,
                                                  .slow = *arrivals_shortest(arrivals),
                                                  .fast = *arrivals_longest(arrivals)},
                                    1);
        }
    }
    g_array_sort(found, longest_first);
    g_array_set_size(found, MIN(count, found->len));
    for (guint i = 0; i < found->len; i++) {
        Bottleneck *bottleneck = &g_array_index(found, Bottleneck, i);
        progress_show(N_("Explaining operators"), i, found->len);
        if (!delay_ns(bottleneck) ||
            quotient(delay_ns(bottleneck), arrival_duration_ns(&bottleneck->fast)) < thresholds->slow_npu_happen)
            continue;
        bottleneck->bound = BOUND_UNKNOWN;
        bottleneck_explain(profile, bottleneck, thresholds);
        bottleneck->held_in = find_earlier_hold(profile, bottleneck);
    }
    return found;
}

const char *bound_name(Bound bound) {
    return bound == BOUND_HOST ? "host" : bound == BOUND_DEVICE ? "device" : NULL;
}

const ActivityLag *bottleneck_culprit(const Bottleneck *bottleneck) {
    // The framework's call says more than the runtime's, unless it explains little of the delay.
    for (Activity activity = 0; activity < ACTIVITY_KINDS; activity++) {
        const ActivityLag *lag = &bottleneck->lags[activity];
        if (lag->extra_name && lag->extra_ns > delay_ns(bottleneck) / 4)
            return lag;
    }
    return NULL;
}

Bound bottleneck_cause(const Bottleneck *bottleneck) {
    const ActivityLag *culprit = bottleneck_culprit(bottleneck);
    return culprit ? side_of(culprit - bottleneck->lags) : bottleneck->bound;
}

static void append_lag(GString *text, const char *label, const ActivityLag *lag) {
    g_string_append_printf(text, "%s: max duration-diff op %s, diff %s us, max start-time-diff op %s, diff %s us.",
                           label, lag->extra_name, format_us(lag->extra_ns).text, lag->lag_name,
                           format_us(lag->lag_ns).text);
}

// As msprof-analyze does, it calls the default share of 0.05 "0.05%", and says so whatever the threshold is.
char *bottleneck_reason(const Bottleneck *bottleneck) {
    if (bottleneck->bound == BOUND_NONE)
        return g_strdup("[Completed] No slow NPU detected: execution time difference is less than 0.05%");
    if (bottleneck->bound == BOUND_UNKNOWN)
        return g_strdup("[Failed] Insufficient data for analyzing slow NPU bottleneck");
    bool on_device = bottleneck->bound == BOUND_DEVICE;
    const ActivityLag *lag = &bottleneck->lags[on_device ? ACTIVITY_DEVICE : ACTIVITY_PYTORCH];
    GString *text = g_string_new(on_device ? "[Device-bound]" : "[Host-bound]");
    if (lag->extra_name)
        append_lag(text, on_device ? "Device" : " PyTorch", lag);
    else
        g_string_append(text, " Tasks are not aligned between slow and fast NPU from the beginning");
    if (lag->extra_name && bottleneck->lags[ACTIVITY_CANN].extra_name)
        append_lag(text, " | CANN", &bottleneck->lags[ACTIVITY_CANN]);
    return g_string_free(text, FALSE);
}
