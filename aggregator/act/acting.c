#include "aggregator/act/acting.h"

#include "aggregator/live/devices.h"
#include "common/each.h"
#include "common/log.h"

// A fault that many nodes share has shown on several by then, so the breaker trips before any is taken out.
#define SETTLE_US (3 * US_PER_S)
#define DECIDE_EVERY_US (US_PER_S / 2)

// What should have a mark: a node, or one of its devices.
typedef struct {
    const FleetNode *node;
    int device;
    const DeviceRecord *record; // that says why
    int64_t since_us;
} MarkTarget;

static bool is_out(const DeviceRecord *record) {
    return record && record->service == SERVICE_OUT;
}

static bool marks_devices(const SchedulerLane *lane) {
    return lane->scheduler && lane->scheduler->by_device;
}

static bool is_whole_node(const SchedulerLane *lane, const MarkTarget *target) {
    return marks_devices(lane) ? target->device < 0 : is_out(service_record(target->node, -1));
}

static uint64_t devices_of(const SchedulerLane *lane, const MarkTarget *target) {
    uint64_t devices = is_whole_node(lane, target) ? node_known_devices(target->node) : device_bit(target->device);
    EACH (const DeviceRecord, record, marks_devices(lane) ? NULL : target->node->records)
        devices |= is_out(record) ? device_bit(record->device) : 0;
    return devices;
}

static void trip_if_overloaded(Acting *acting, int64_t now_us) {
    Breaker *breaker = &acting->breaker;
    g_autoptr(Pool) pool = pool_new();
    const char *objection = breaker_objection(breaker_load(breaker, &acting->live->fleet, acting->settings, now_us),
                                              acting->settings, pool);
    if (!objection)
        return;
    breaker_clear(breaker);
    breaker->tripped_us = now_us;
    breaker->reason = g_strdup(objection);
    breaker->reason_zh = g_strdup(phrase_chinese(pool, objection));
    store_save_breaker(acting->live->fleet.store, breaker);
    log_error("the breaker has tripped: %s No node is taken out until 'fdctl actions reset'.", objection);
}

// One round of decisions.
typedef struct {
    Acting *acting;
    int64_t now_us;
    bool has_asked_breaker;
} DecisionRound;

static bool is_held(DecisionRound *round) {
    if (!round->has_asked_breaker && !round->acting->breaker.tripped_us)
        trip_if_overloaded(round->acting, round->now_us);
    round->has_asked_breaker = true;
    return round->acting->breaker.tripped_us;
}

// NULL if its evidence is from authenticated agents.
static const char *doubt_about(const Acting *acting, const MarkTarget *target) {
    if (!acting->settings->agents_are_authenticated)
        return N_("No node proves to this aggregator who it is, so it does not act. Give it --trust-dir.");
    return target->record->evidence_us <= acting->breaker.unauthenticated_until_us
               ? N_("The evidence is from a time when no node proved to the aggregator who it was.")
               : NULL;
}

static bool has_waited(const Decision *decision) {
    return decision->kind == TAKE_OUT && (decision->outcome == OUTCOME_HELD || decision->outcome == OUTCOME_REFUSED);
}

static void take_out(DecisionRound *round, SchedulerLane *lane, const MarkTarget *target) {
    const Decision *last = lane_find(lane, target->node->record.name, target->device);
    if ((last && !has_waited(last)) || ABS(round->now_us - target->since_us) < SETTLE_US)
        return;
    const char *detail = doubt_about(round->acting, target);
    DecisionOutcome outcome = lane->scheduler ? OUTCOME_PENDING : OUTCOME_WOULD_HAVE;
    if (detail && lane->scheduler) {
        outcome = OUTCOME_REFUSED;
    } else if (is_held(round)) {
        outcome = OUTCOME_HELD;
        detail = N_("The breaker has tripped.");
    }
    if (last && last->outcome == outcome)
        return;
    g_autofree char *mark = g_strdup_printf("faultd-%llx-%llx", (long long)(round->now_us / US_PER_S),
                                            (long long)store_next_number(lane->live->fleet.store));
    lane_add(lane, &(Decision){
                       .scheduler = (char *)lane_name(lane),
                       .node = target->node->record.name,
                       .device = target->device,
                       .devices = devices_of(lane, target),
                       .is_whole_node = is_whole_node(lane, target),
                       .kind = TAKE_OUT,
                       .outcome = outcome,
                       .mark = mark,
                       .fault_us = target->record->fault_us,
                       .reason = target->record->reason,
                       .reason_zh = target->record->reason_zh,
                       .detail = (char *)detail,
                       .detail_zh = (char *)phrase_chinese(NULL, detail),
                   });
}

// Of a node's devices that are out, the one with the latest evidence speaks for it.
static void take_out_node(DecisionRound *round, SchedulerLane *lane, const FleetNode *node, int64_t since_us) {
    const DeviceRecord *latest = NULL;
    EACH (const DeviceRecord, record, node->records) {
        if (is_out(record) && marks_devices(lane))
            take_out(round, lane, &(MarkTarget){node, record->device, record, record->service_since_us});
        else if (is_out(record) && (!latest || record->evidence_us > latest->evidence_us))
            latest = record;
    }
    if (latest)
        take_out(round, lane, &(MarkTarget){node, -1, latest, since_us});
}

static bool has_served(const SchedulerLane *lane, const Decision *decision) {
    const FleetNode *node = fleet_find_node(&lane->live->fleet, decision->node);
    // An alarm that has outlasted the maintenance counts again a moment after its end.
    if (!node || node->maintenance.is_on || ABS(lane->live->clock->real_us() - node->maintenance.until_us) < SETTLE_US)
        return !node;
    return marks_devices(lane) ? !is_out(service_record(node, decision->device))
                               : service_of_node(node).service != SERVICE_OUT;
}

// A try that seemed to fail may have left the mark all the same.
static void bring_back(SchedulerLane *lane, Decision *last) {
    if (!last->tries && last->outcome != OUTCOME_WOULD_HAVE) {
        lane_close(lane, last);
        return;
    }
    Decision back = *last;
    back.kind = BRING_BACK;
    back.outcome = lane->scheduler ? OUTCOME_PENDING : OUTCOME_WOULD_HAVE;
    back.reason = (char *)N_("It is no longer out of service.");
    back.reason_zh = (char *)phrase_chinese(NULL, back.reason);
    back.detail = back.detail_zh = NULL;
    Decision *added = lane_add(lane, &back);
    if (!lane->scheduler)
        lane_close(lane, added);
}

static void decide(Acting *acting) {
    DecisionRound round = {acting, acting->live->clock->real_us(), false};
    EACH (SchedulerLane, lane, acting->lanes) {
        g_autoptr(GList) open = g_hash_table_get_values(lane->open);
        for (const GList *link = open; link; link = link->next)
            if (((const Decision *)link->data)->kind == TAKE_OUT && has_served(lane, link->data))
                bring_back(lane, link->data);
    }
    EACH (const FleetNode, node, acting->live->fleet.nodes) {
        ServiceState state = service_of_node(node);
        EACH (SchedulerLane, lane, state.service == SERVICE_OUT ? acting->lanes : NULL)
            take_out_node(&round, lane, node, state.since_us);
    }
}

static void note_authentication(void *user) {
    Acting *acting = user;
    int64_t *until_us = &acting->breaker.unauthenticated_until_us;
    if (acting->settings->agents_are_authenticated != (*until_us == INT64_MAX))
        return;
    *until_us = acting->settings->agents_are_authenticated ? acting->live->clock->real_us() : INT64_MAX;
    store_save_breaker(acting->live->fleet.store, &acting->breaker);
}

static void tick(void *user) {
    Acting *acting = user;
    note_authentication(acting);
    if (acting->stopped)
        return;
    if (clock_is_due(acting->live->clock, &acting->decide_us, DECIDE_EVERY_US))
        decide(acting);
    EACH (SchedulerLane, lane, acting->settings->schedulers->len ? acting->lanes : NULL)
        lane_prepare(lane);
}

static void on_settled(void *user) {
    const Acting *acting = user;
    EACH (SchedulerLane, lane, acting->stopped ? NULL : acting->lanes)
        lane_call(lane, acting->loop);
}

static void load(Store *store, void *user) {
    Acting *acting = user;
    breaker_clear(&acting->breaker);
    acting->breaker = store_load_breaker(store);
    g_autoptr(GPtrArray) open = store_open_decisions(store);
    EACH (SchedulerLane, lane, acting->lanes)
        lane_load(lane, open);
}

Acting *acting_start(uv_loop_t *loop, Live *live, const ActSettings *settings) {
    Acting *acting = g_new(Acting, 1);
    *acting = (Acting){loop, live, settings, .lanes = g_ptr_array_new_with_free_func((GDestroyNotify)lane_free)};
    EACH (const Scheduler, scheduler, settings->schedulers)
        g_ptr_array_add(acting->lanes, lane_new(live, scheduler, &settings->access));
    if (!acting->lanes->len)
        g_ptr_array_add(acting->lanes, lane_new(live, NULL, NULL));
    else if (!settings->agents_are_authenticated)
        log_warning("--act changes nothing without --trust-dir, since no node proves who it is");
    transactions_observe(live->transactions, (TransactionObserver){load, tick, on_settled, acting});
    // As bulk, it comes before the first batch.
    transactions_submit_bulk(live->transactions, (Change){note_authentication, .user = acting});
    return acting;
}

void acting_stop(Acting *acting) {
    acting->stopped = true;
}

void acting_free(Acting *acting) {
    g_ptr_array_unref(acting->lanes);
    breaker_clear(&acting->breaker);
    g_free(acting);
}

unsigned acting_count(const Acting *acting, DecisionOutcome outcome) {
    unsigned count = 0;
    EACH (const SchedulerLane, lane, acting->lanes)
        EACH_VALUE (const Decision, decision, lane->open)
            count += decision->outcome == outcome;
    return count;
}

void acting_reset_breaker(Acting *acting) {
    breaker_clear(&acting->breaker);
    acting->breaker.tripped_us = 0;
    acting->breaker.reset_us = acting->live->clock->real_us();
    store_save_breaker(acting->live->fleet.store, &acting->breaker);
    decide(acting);
}
