#include "aggregator/act/lane.h"

#include "common/each.h"
#include "common/log.h"
#include "common/text.h"

enum { INSPECT_EVERY_S = 60, LONGEST_BACKOFF_S = 60, LONGEST_RETRY_AFTER_S = 3600, DETAIL_BYTES = 1000 };

SchedulerLane *lane_new(Live *live, const Scheduler *scheduler, const SchedulerSettings *access) {
    SchedulerLane *lane = g_new(SchedulerLane, 1);
    *lane =
        (SchedulerLane){live, scheduler, access,
                        .open = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)decision_free),
                        .work.data = lane};
    return lane;
}

void lane_free(SchedulerLane *lane) {
    g_hash_table_unref(lane->open);
    g_clear_pointer(&lane->called, decision_free);
    g_free(lane);
}

const char *lane_name(const SchedulerLane *lane) {
    return lane->scheduler ? lane->scheduler->name : "";
}

static char *key_of(const char *node, int device) {
    return g_strdup_printf("%d %s", device, node);
}

void lane_load(SchedulerLane *lane, const GPtrArray *open) {
    g_hash_table_remove_all(lane->open);
    if (!lane->is_calling)
        g_clear_pointer(&lane->called, decision_free);
    EACH (const Decision, decision, open)
        if (g_str_equal(decision->scheduler, lane_name(lane)))
            g_hash_table_insert(lane->open, key_of(decision->node, decision->device), decision_copy(decision));
}

Decision *lane_find(const SchedulerLane *lane, const char *node, int device) {
    g_autofree char *key = key_of(node, device);
    return g_hash_table_lookup(lane->open, key);
}

static void save(const SchedulerLane *lane, Decision *decision) {
    decision->updated_us = lane->live->clock->real_us();
    store_save_decision(lane->live->fleet.store, decision);
}

void lane_close(SchedulerLane *lane, Decision *decision) {
    decision->is_open = false;
    if (decision->outcome == OUTCOME_PENDING || decision->outcome == OUTCOME_FAILING)
        decision->outcome = OUTCOME_CANCELLED;
    save(lane, decision);
    g_autofree char *key = key_of(decision->node, decision->device);
    g_hash_table_remove(lane->open, key);
}

static void log_outcome(const Decision *decision) {
    bool needs_person = decision->outcome == OUTCOME_FAILING || decision->outcome == OUTCOME_REFUSED;
    log_at(needs_person ? LOG_WARNING : LOG_INFO, "%s %s%s%s: %s%s%s", decision_kind_name(decision->kind),
           decision->node, *decision->scheduler ? " through " : "", decision->scheduler,
           decision_outcome_name(decision->outcome), *decision->detail ? ": " : "", decision->detail);
}

Decision *lane_add(SchedulerLane *lane, const Decision *decision) {
    Decision *added = decision_copy(decision), *earlier = lane_find(lane, decision->node, decision->device);
    if (earlier)
        lane_close(lane, earlier);
    added->serial = store_next_number(lane->live->fleet.store);
    added->time_us = lane->live->clock->real_us();
    added->is_open = true;
    added->tries = 0;
    added->due_us = added->failures_in_a_row = 0;
    save(lane, added);
    log_outcome(added);
    g_hash_table_insert(lane->open, key_of(added->node, added->device), added);
    return added;
}

static bool is_inspection(const Decision *decision) {
    return decision->outcome == OUTCOME_DONE;
}

static bool is_due(const SchedulerLane *lane, const Decision *decision) {
    bool has_call =
        decision->outcome == OUTCOME_PENDING || decision->outcome == OUTCOME_FAILING || is_inspection(decision);
    if (!has_call || decision->due_us > lane->live->clock->monotonic_us())
        return false;
    const FleetNode *node = fleet_find_node(&lane->live->fleet, decision->node);
    return !(node && node->maintenance.is_on);
}

static bool comes_before(const Decision *a, const Decision *b) {
    if (is_inspection(a) != is_inspection(b))
        return is_inspection(b);
    return a->due_us != b->due_us ? a->due_us < b->due_us : a->serial < b->serial;
}

void lane_prepare(SchedulerLane *lane) {
    if (lane->called)
        return;
    Decision *next = NULL;
    EACH_VALUE (Decision, decision, lane->open)
        if (is_due(lane, decision) && (!next || comes_before(decision, next)))
            next = decision;
    if (!next)
        return;
    lane->called = decision_copy(next);
    if (!is_inspection(next)) {
        next->tries++;
        save(lane, next);
    }
}

static void call(uv_work_t *work) {
    SchedulerLane *lane = work->data;
    const Decision *decision = lane->called;
    SchedulerStep step = is_inspection(decision)      ? lane->scheduler->inspect
                         : decision->kind == TAKE_OUT ? lane->scheduler->take_out
                                                      : lane->scheduler->bring_back;
    g_autofree char *reason = text_one_line(decision->reason);
    lane->result = step(lane->access, &(Mark){decision->mark, decision->node, decision->devices,
                                              decision->is_whole_node, reason, decision->fault_us, decision->time_us});
}

static int pause_s(const Decision *decision, const StepResult *result) {
    int usual_s = result->status == STEP_DONE || is_inspection(decision)
                      ? INSPECT_EVERY_S
                      : MIN(1 << MIN(decision->failures_in_a_row, 8), LONGEST_BACKOFF_S);
    return CLAMP(result->retry_after_s, usual_s, LONGEST_RETRY_AFTER_S);
}

// The decision may have been replaced meanwhile. Then the one after it undoes what this call did.
static void record_result(void *user) {
    static const DecisionOutcome outcomes[] = {[STEP_DONE] = OUTCOME_DONE,
                                               [STEP_LEFT] = OUTCOME_LEFT,
                                               [STEP_WAITING] = OUTCOME_PENDING,
                                               [STEP_FAILED] = OUTCOME_FAILING};
    SchedulerLane *lane = user;
    const StepResult *result = &lane->result;
    Decision *decision = lane_find(lane, lane->called->node, lane->called->device);
    if (!decision || decision->serial != lane->called->serial)
        return;
    lane->failures += result->status == STEP_FAILED;
    decision->failures_in_a_row = result->status == STEP_FAILED ? decision->failures_in_a_row + 1 : 0;
    decision->due_us = lane->live->clock->monotonic_us() + pause_s(decision, result) * US_PER_S;
    if (is_inspection(decision) && decision->failures_in_a_row == 1)
        log_warning("cannot tell whether %s is still out of %s: %s", decision->node, decision->scheduler,
                    result->detail);
    if (is_inspection(decision) && result->status != STEP_LEFT)
        return;
    lane->done += result->status == STEP_DONE;
    g_autofree char *detail = text_clean(span_of(result->detail), DETAIL_BYTES);
    bool is_news = decision->outcome != outcomes[result->status] || !g_str_equal(decision->detail, detail);
    decision->outcome = outcomes[result->status];
    g_free(decision->detail);
    decision->detail = g_steal_pointer(&detail);
    *decision->detail_zh = '\0';
    if (is_news)
        log_outcome(decision);
    if (decision->kind == BRING_BACK && (result->status == STEP_DONE || result->status == STEP_LEFT))
        lane_close(lane, decision);
    else
        save(lane, decision);
}

// If the result was not committed, the call is made again.
static void on_recorded(G_GNUC_UNUSED bool committed, void *user) {
    SchedulerLane *lane = user;
    g_clear_pointer(&lane->called, decision_free);
    g_clear_pointer(&lane->result.detail, g_free);
    lane->is_calling = false;
}

static void on_called(uv_work_t *work, G_GNUC_UNUSED int status) {
    SchedulerLane *lane = work->data;
    transactions_submit(lane->live->transactions, (Change){record_result, on_recorded, lane});
}

void lane_call(SchedulerLane *lane, uv_loop_t *loop) {
    if (!lane->called || lane->is_calling)
        return;
    lane->is_calling = true;
    uv_queue_work(loop, &lane->work, call, on_called);
}
