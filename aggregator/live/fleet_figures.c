#include "aggregator/live/fleet_figures.h"

#include <math.h>

#include "aggregator/store/failures.h"
#include "aggregator/store/service.h"
#include "common/each.h"
#include "common/event_json.h"
#include "common/order.h"
#include "common/text.h"
#include "common/walltime.h"

// We see no checkpoints, so this is an estimate: with one every hour, a failure loses half an hour of work on average.
#define REDONE_US (US_PER_HOUR / 2)
#define MARKED_WRONG "marked-wrong"
enum { MOST_PERIODS = 400 };

// What one blame, cause, device, node or user has cost.
typedef struct {
    const char *name, *node;
    int device;
    unsigned failures;
    double lost_hours, redone_hours, out_hours;
} FigureRow;

typedef enum { BY_BLAME, BY_CAUSE, BY_DEVICE, BY_NODE, BY_USER, BREAKDOWNS } Breakdown;

typedef struct {
    unsigned failures, hardware_failures;
    double lost_hours, node_hours, out_hours;
} PeriodFigures;

typedef struct {
    const FiguresQuery *query;
    Pool *pool;
    int64_t period_us, first_period_us;
    GArray *periods;                    // PeriodFigures
    GHashTable *breakdowns[BREAKDOWNS]; // name -> FigureRow
    GHashTable *costs;                  // "job attempt" -> FigureRow
    GArray *detections, *restarts;      // double: seconds
    unsigned jobs, attempts;
    double npu_hours, redone_hours, maintenance_hours;
    // The last that was visited.
    int64_t job, covered_until_us;
    const char *key;
} FleetTally;

static double hours(int64_t length_us) {
    return (double)MAX(length_us, 0) / US_PER_HOUR;
}

static double hours_within(const FleetTally *tally, int64_t from_us, int64_t until_us) {
    return hours(MIN(until_us, tally->query->until_us) - MAX(from_us, tally->query->from_us));
}

static PeriodFigures *period_at(const FleetTally *tally, int64_t time_us) {
    return &g_array_index(tally->periods, PeriodFigures, (time_us - tally->first_period_us) / tally->period_us);
}

// Adds a stretch of time, `weight` times over, to one member of the periods that it touches.
static void spread(const FleetTally *tally, int64_t from_us, int64_t until_us, double weight, size_t member) {
    until_us = MIN(until_us, tally->query->until_us);
    for (int64_t at_us = MAX(from_us, tally->query->from_us), next_us; at_us < until_us; at_us = next_us) {
        next_us = MIN(until_us, at_us - (at_us - tally->first_period_us) % tally->period_us + tally->period_us);
        G_STRUCT_MEMBER(double, period_at(tally, at_us), member) += weight * hours(next_us - at_us);
    }
}

static FigureRow *row_of(const FleetTally *tally, GHashTable *table, const char *name) {
    name = pool_string(tally->pool, name);
    FigureRow *row = g_hash_table_lookup(table, name);
    if (!row) {
        row = POOL_NEW(tally->pool, FigureRow);
        *row = (FigureRow){name, .device = -1};
        g_hash_table_insert(table, (void *)name, row);
    }
    return row;
}

static FigureRow *row_of_place(const FleetTally *tally, const char *node, int device) {
    g_autofree char *name = device < 0 ? g_strdup(node) : g_strdup_printf("%s device-%d", node, device);
    FigureRow *row = row_of(tally, tally->breakdowns[device < 0 ? BY_NODE : BY_DEVICE], name);
    row->node = pool_string(tally->pool, node);
    row->device = device;
    return row;
}

static void add_cost(FigureRow *row, const FigureRow *cost) {
    row->failures++;
    row->lost_hours += cost->lost_hours;
    row->redone_hours += cost->redone_hours;
}

static const char *attempt_key(const FleetTally *tally, int64_t job, int64_t attempt) {
    g_autofree char *key = g_strdup_printf("%lld %lld", (long long)job, (long long)attempt);
    return pool_string(tally->pool, key);
}

static void add_seconds(GArray *samples, int64_t from_us, int64_t until_us) {
    double seconds = (double)MAX(until_us - from_us, 0) / US_PER_S;
    if (until_us)
        g_array_append_val(samples, seconds);
}

// A failure belongs to the period of its fault, with all that it cost. A job that is submitted again under a new id is
// another job, so the wait for that is not counted.
static void count_failure(FleetTally *tally, const AttemptFigures *attempt) {
    FigureRow *cost = row_of(tally, tally->costs, attempt_key(tally, attempt->job, attempt->attempt));
    int64_t resumed_us = attempt->next_start_us ?: attempt->end_us ?: tally->query->now_us;
    cost->lost_hours = attempt->npus * hours(resumed_us - attempt->fault_us);
    cost->redone_hours = attempt->npus * hours(MIN(attempt->fault_us - attempt->start_us, REDONE_US));
    Blame blame = attempt->is_marked_wrong ? BLAME_UNKNOWN : attempt->blame;
    add_cost(row_of(tally, tally->breakdowns[BY_BLAME], blame_name(blame)), cost);
    add_cost(row_of(tally, tally->breakdowns[BY_CAUSE], attempt->is_marked_wrong ? MARKED_WRONG : attempt->cause),
             cost);
    if (*attempt->user)
        add_cost(row_of(tally, tally->breakdowns[BY_USER], attempt->user), cost);
    PeriodFigures *period = period_at(tally, attempt->fault_us);
    period->failures++;
    period->hardware_failures += blame_is_hardware(blame);
    period->lost_hours += cost->lost_hours;
    tally->redone_hours += cost->redone_hours;
    add_seconds(tally->detections, attempt->fault_us, attempt->detected_us);
    add_seconds(tally->restarts, attempt->fault_us, attempt->next_start_us);
}

static void count_attempt(const AttemptFigures *attempt, void *user) {
    FleetTally *tally = user;
    int64_t end_us = attempt->end_us ?: tally->query->now_us;
    tally->jobs += attempt->job != tally->job;
    tally->job = attempt->job;
    tally->attempts++;
    tally->npu_hours += attempt->npus * hours_within(tally, attempt->start_us, end_us);
    spread(tally, attempt->start_us, end_us, attempt->nodes, offsetof(PeriodFigures, node_hours));
    if (attempt->fault_us >= tally->query->from_us && attempt->fault_us < tally->query->until_us)
        count_failure(tally, attempt);
}

// A failure counts once for a node, however many of its devices it names.
static void count_place(const DeviceFailure *failure, void *user) {
    FleetTally *tally = user;
    const char *attempt = attempt_key(tally, failure->job, failure->attempt);
    const FigureRow *cost = g_hash_table_lookup(tally->costs, attempt) ?: &(FigureRow){0};
    if (!blame_is_hardware(failure->blame) || g_str_equal(failure->reason, REASON_STANDING_ALARM))
        return;
    if (failure->device >= 0)
        add_cost(row_of_place(tally, failure->node, failure->device), cost);
    g_autofree char *key = g_strconcat(attempt, " ", failure->node, NULL);
    if (g_strcmp0(tally->key, key) != 0)
        add_cost(row_of_place(tally, failure->node, -1), cost);
    tally->key = pool_string(tally->pool, key);
}

// A node is out for as long as any of its devices is, whether or not a scheduler was told.
static void count_outage(const ServicePeriod *period, void *user) {
    FleetTally *tally = user;
    int64_t until_us = period->until_us ?: tally->query->now_us;
    if (period->device >= 0)
        row_of_place(tally, period->node, period->device)->out_hours += hours_within(tally, period->from_us, until_us);
    FigureRow *node = row_of_place(tally, period->node, -1);
    int64_t from_us = tally->key == node->name ? MAX(period->from_us, tally->covered_until_us) : period->from_us;
    node->out_hours += hours_within(tally, from_us, until_us);
    spread(tally, from_us, until_us, 1, offsetof(PeriodFigures, out_hours));
    tally->key = node->name;
    tally->covered_until_us = MAX(from_us, until_us);
}

static void count_maintenance(const ServicePeriod *period, void *user) {
    FleetTally *tally = user;
    tally->maintenance_hours += hours_within(tally, period->from_us, period->until_us);
}

static void add_figure(cJSON *object, const char *key, double value) {
    cJSON_AddItemToObject(object, key,
                          isfinite(value) ? cJSON_CreateNumber(round(value * 1e6) / 1e6) : cJSON_CreateNull());
}

static int compare_numbers(const void *a, const void *b) {
    return ORDER(*(const double *)a, *(const double *)b);
}

static void add_durations(cJSON *object, const char *key, GArray *seconds) {
    static const struct {
        const char *key;
        unsigned percent;
    } quantiles[] = {{"median", 50}, {"p90", 90}, {"max", 100}};
    g_array_sort(seconds, compare_numbers);
    cJSON *json = cJSON_AddObjectToObject(object, key);
    cJSON_AddNumberToObject(json, "count", seconds->len);
    for (size_t i = 0; i < G_N_ELEMENTS(quantiles); i++) {
        size_t place = ((size_t)seconds->len * quantiles[i].percent + 99) / 100;
        add_figure(json, quantiles[i].key, place ? g_array_index(seconds, double, place - 1) : NAN);
    }
}

static int compare_rows(const void *left, const void *right) {
    const FigureRow *a = left, *b = right;
    return ORDER(b->failures, a->failures) ?: ORDER(b->lost_hours, a->lost_hours) ?: ORDER(b->out_hours, a->out_hours)
           ?: text_compare_natural(a->name, b->name);
}

static void add_breakdown(cJSON *object, const FleetTally *tally, Breakdown breakdown) {
    static const char *const keys[BREAKDOWNS] = {"by_blame", "by_cause", "worst_devices", "worst_nodes", "worst_users"};
    const Catalog *catalog = tally->query->catalog;
    cJSON *array = cJSON_AddArrayToObject(object, keys[breakdown]);
    g_autoptr(GList) rows = g_list_sort(g_hash_table_get_values(tally->breakdowns[breakdown]), compare_rows);
    unsigned room = breakdown == BY_BLAME ? UINT_MAX : tally->query->most_listed;
    for (const GList *link = rows; link && room; link = link->next, room--) {
        const FigureRow *row = link->data;
        const CatalogFault *fault = breakdown == BY_CAUSE ? catalog_find(catalog, row->name) : NULL;
        cJSON *json = json_append_object(array);
        cJSON_AddStringToObject(json, "name", row->name);
        json_add_phrase(json, "title", catalog_phrases(catalog), fault ? fault->name : NULL);
        json_add_nullable(json, "node", row->node);
        json_add_id(json, "device", row->device);
        cJSON_AddNumberToObject(json, "failures", row->failures);
        add_figure(json, "npu_hours_lost", row->lost_hours);
        add_figure(json, "npu_hours_redone_estimate", row->redone_hours);
        add_figure(json, "hours_out_of_service", row->node ? row->out_hours : NAN);
    }
}

static void add_periods(cJSON *object, const FleetTally *tally) {
    json_add_id(object, "period_s", tally->period_us / US_PER_S);
    cJSON *array = cJSON_AddArrayToObject(object, "periods");
    for (unsigned i = 0; i < tally->periods->len; i++) {
        const PeriodFigures *period = &g_array_index(tally->periods, PeriodFigures, i);
        cJSON *json = json_append_object(array);
        json_add_utc(json, "start", MAX(tally->first_period_us + i * tally->period_us, 1));
        cJSON_AddNumberToObject(json, "failures", period->failures);
        cJSON_AddNumberToObject(json, "hardware_failures", period->hardware_failures);
        add_figure(json, "npu_hours_lost", period->lost_hours);
        add_figure(json, "node_days", period->node_hours / 24);
        add_figure(json, "node_hours_out_of_service", period->out_hours);
    }
}

static cJSON *tally_to_json(const FleetTally *tally) {
    PeriodFigures all = {0};
    EACH_IN_ARRAY (const PeriodFigures, period, tally->periods)
        all = (PeriodFigures){all.failures + period->failures, all.hardware_failures + period->hardware_failures,
                              all.lost_hours + period->lost_hours, all.node_hours + period->node_hours,
                              all.out_hours + period->out_hours};
    double node_days = all.node_hours / 24;
    const struct {
        const char *key;
        double value;
    } figures[] = {
        {"jobs", tally->jobs},
        {"attempts", tally->attempts},
        {"failures", all.failures},
        {"hardware_failures", all.hardware_failures},
        {"node_days", node_days},
        {"npu_hours", tally->npu_hours},
        {"failures_per_1000_node_days", node_days > 0 ? 1000.0 * all.failures / node_days : NAN},
        {"hardware_failures_per_1000_node_days", node_days > 0 ? 1000.0 * all.hardware_failures / node_days : NAN},
        {"npu_hours_lost", all.lost_hours},
        {"npu_hours_redone_estimate", tally->redone_hours},
        {"node_hours_out_of_service", all.out_hours},
        {"node_hours_in_maintenance", tally->maintenance_hours},
    };
    cJSON *json = cJSON_CreateObject();
    json_add_utc(json, "from", tally->query->from_us);
    json_add_utc(json, "until", tally->query->until_us);
    for (size_t i = 0; i < G_N_ELEMENTS(figures); i++)
        add_figure(json, figures[i].key, figures[i].value);
    add_durations(json, "time_to_detect_s", tally->detections);
    add_durations(json, "time_to_restart_s", tally->restarts);
    for (Breakdown breakdown = 0; breakdown < BREAKDOWNS; breakdown++)
        add_breakdown(json, tally, breakdown);
    add_periods(json, tally);
    return json;
}

cJSON *fleet_figures(Store *store, const FiguresQuery *query) {
    g_autoptr(Pool) pool = pool_new();
    int64_t length_us = query->until_us - query->from_us;
    FleetTally tally = {
        query,
        pool,
        .period_us =
            length_us <= 2 * US_PER_DAY ? US_PER_HOUR : (length_us / US_PER_DAY / MOST_PERIODS + 1) * US_PER_DAY,
        .periods = pool_array(pool, sizeof(PeriodFigures)),
        .costs = pool_table(pool),
        .detections = pool_array(pool, sizeof(double)),
        .restarts = pool_array(pool, sizeof(double)),
    };
    tally.first_period_us = query->from_us - query->from_us % tally.period_us;
    for (int64_t at_us = tally.first_period_us; at_us < query->until_us; at_us += tally.period_us)
        g_array_append_vals(tally.periods, &(PeriodFigures){0}, 1);
    for (Breakdown breakdown = 0; breakdown < BREAKDOWNS; breakdown++)
        tally.breakdowns[breakdown] = pool_table(pool);
    store_list_attempts(store, query->from_us, query->until_us, count_attempt, &tally);
    store_list_fleet_failures(store, query->from_us, query->until_us, count_place, &tally);
    tally.key = NULL;
    store_list_periods(store, SERVICE_OUT, query->from_us, query->until_us, count_outage, &tally);
    store_list_periods(store, SERVICE_MAINTENANCE, query->from_us, query->until_us, count_maintenance, &tally);
    return tally_to_json(&tally);
}
