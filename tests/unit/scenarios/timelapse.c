#include "tests/unit/scenarios/timelapse.h"

#include "aggregator/alert/watch.h"
#include "aggregator/store/store.h"
#include "common/order.h"
#include "tests/unit/scenarios/evidence.h"

#define BUSY_STEP_US (US_PER_S * 15 / 100)
#define LONGEST_DELAY_US (US_PER_S * 3 / 10)
#define UNSETTLED_US (120 * US_PER_S)
#define WEEK_US (US_PER_S * 7 * 24 * 3600)

typedef struct {
    int64_t at_us;
    const Fd__Event *event;
} Delivery;

typedef struct {
    const Sim *sim;
    Fleet *fleet;
    Ledger *ledger;
    int64_t now_us;
    GPtrArray *messages;
} Lapse;

static int compare_deliveries(const void *a, const void *b) {
    const Delivery *first = a, *second = b;
    return ORDER(first->at_us, second->at_us);
}

// Silence is left for the fleet to notice.
static GArray *plan(const Sim *sim, const GPtrArray *events, Arrival arrival) {
    g_autoptr(GRand) random = g_rand_new_with_seed(sim->options.seed);
    GArray *deliveries = g_array_new(FALSE, FALSE, sizeof(Delivery));
    EACH (const SimServer, server, sim->servers) {
        int64_t delay_us = g_rand_int_range(random, 0, LONGEST_DELAY_US) - server->clock_ahead_us;
        EACH (const Fd__Event, event, events) {
            int64_t at_us = arrival == ARRIVAL_LIVE ? MAX(event->time_us + delay_us, sim->options.epoch_us)
                                                    : sim->options.epoch_us + WEEK_US;
            if (g_str_equal(event->node, server->name) && event->fact_case != FD__EVENT__FACT_NODE_STATE)
                g_array_append_vals(deliveries, (&(Delivery){at_us, event}), 1);
        }
    }
    g_array_sort(deliveries, compare_deliveries);
    return deliveries;
}

static bool persists(const Claim *claim, void *user) {
    return watch_persists(((Lapse *)user)->fleet, claim);
}

static void keep_message(const Incident *incident, bool tell, void *user) {
    g_autofree char *packed = incident_pack(incident);
    if (tell)
        g_ptr_array_add(((Lapse *)user)->messages, incident_unpack(packed));
}

static bool takes_verdict(const Lapse *lapse, Assessment *assessment, bool ages) {
    int64_t gap_us = lapse->now_us - assessment->outdated_us < UNSETTLED_US ? US_PER_S : 30 * US_PER_S;
    if (!assessment->outdated && !(ages && lapse->now_us - assessment->made_us >= gap_us))
        return false;
    assessment->outdated = false;
    assessment->made_us = lapse->now_us;
    return true;
}

static void judge_job(G_GNUC_UNUSED void *key, void *value, void *user) {
    const Lapse *lapse = user;
    FleetJob *job = value;
    bool running = job->record.end == JOB_RUNNING;
    if (!takes_verdict(lapse, &job->assessment, running))
        return;
    DiagnoseOptions options = {built_in_catalog(), running ? lapse->now_us : 0};
    g_autoptr(Report) report = job_diagnose(fleet_engine(lapse->fleet, job), &options);
    if (!running)
        fleet_mark_reported(lapse->fleet, job);
    watch_job(lapse->ledger, job, report, options.catalog, lapse->now_us);
}

static void judge_node(const Lapse *lapse, FleetNode *node) {
    if (!takes_verdict(lapse, &node->assessment, true))
        return;
    g_autoptr(Job) engine = fleet_idle_engine(node);
    g_autoptr(Report) report =
        engine ? job_diagnose(engine, &(DiagnoseOptions){built_in_catalog(), lapse->now_us}) : NULL;
    g_autoptr(GPtrArray) claims = claims_of_report(report, lapse->now_us);
    ledger_review_idle(lapse->ledger, node->record.name, claims, lapse->now_us);
}

static void tick(Lapse *lapse) {
    fleet_tick(lapse->fleet, lapse->now_us);
    g_hash_table_foreach(fleet_jobs(lapse->fleet), judge_job, lapse);
    EACH (const SimServer, server, lapse->sim->servers) {
        FleetNode *node = fleet_admit_node(lapse->fleet, server->name);
        if (lapse->now_us - lapse->sim->options.epoch_us < server->dark_us)
            fleet_hear(lapse->fleet, node, "1", lapse->now_us);
        fleet_measure_clock(lapse->fleet, node, -server->clock_ahead_us, 0);
        judge_node(lapse, node);
    }
    ledger_settle(lapse->ledger, lapse->now_us);
}

static void deliver(const Lapse *lapse, const Fd__Event *event, Arrival arrival) {
    FleetNode *node = fleet_admit_node(lapse->fleet, event->node);
    if (arrival == ARRIVAL_REPLAYED)
        fleet_replay(lapse->fleet, node, "replayed", event, lapse->now_us);
    else
        fleet_add(lapse->fleet, node, event, lapse->now_us);
}

GPtrArray *timelapse_messages(const Sim *sim, Arrival arrival) {
    g_autoptr(GPtrArray) events =
        gather_evidence(sim, &(Gathering){arrival == ARRIVAL_LIVE ? EVIDENCE_LIVE : EVIDENCE_COLLECTED});
    g_autoptr(GArray) deliveries = plan(sim, events, arrival);
    const Delivery *next = (Delivery *)deliveries->data, *end = next + deliveries->len;

    g_autoptr(Store) store = store_open(":memory:", NULL);
    store_begin(store);
    Archive archive = store_archive(store);
    g_autoptr(Fleet) fleet = fleet_new(&archive, false, next->at_us);
    Lapse lapse = {sim, fleet, NULL, next->at_us, g_ptr_array_new_with_free_func((GDestroyNotify)incident_free)};
    g_autoptr(Ledger) ledger = lapse.ledger = ledger_new((LedgerHooks){persists, keep_message, &lapse});
    tick(&lapse);
    while (lapse.now_us < end[-1].at_us + 60 * US_PER_S) {
        for (; next < end && next->at_us <= lapse.now_us; next++)
            deliver(&lapse, next->event, arrival);
        tick(&lapse);
        lapse.now_us += next < end ? CLAMP(next->at_us - lapse.now_us, BUSY_STEP_US, US_PER_S) : US_PER_S;
    }
    return lapse.messages;
}
