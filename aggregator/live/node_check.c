#include "aggregator/live/node_check.h"

#include "aggregator/live/agent_requests.h"
#include "aggregator/live/node_check_rules.h"
#include "aggregator/live/node_state.h"
#include "common/each.h"
#include "common/settings.h"

// Two heartbeats, in case one is late.
#define OFFER_WITHIN_US (11 * US_PER_S)
// With the answer's way back and the wait for a heartbeat, this is inside the minute that Slurm gives a health check.
#define LOOK_US (38 * US_PER_S)
#define ANSWER_US (4 * US_PER_S)

typedef struct {
    NodeCheckDone done;
    void *user;
} CheckWaiter;

typedef struct {
    Live *live;
    char *node;
    AgentRequest request;
    int64_t asked_us, offered_us; // monotonic; the second is 0 until an ack has carried the request
    Fd__Event *answer;
    GArray *waiters; // CheckWaiter
} PendingCheck;

static PendingCheck *find_check(const Fleet *fleet, const char *node) {
    return fleet->checks ? g_hash_table_lookup(fleet->checks, node) : NULL;
}

bool node_check_is_out(const Fleet *fleet, const FleetNode *node) {
    const PendingCheck *check = find_check(fleet, node->record.name);
    return check && !check->answer;
}

// An agent that restarts meanwhile takes the request again, with the time that is left.
void node_check_offer(const Live *live, const FleetNode *node, Fd__Ack *ack, Pool *pool) {
    if (!node_check_is_out(&live->fleet, node))
        return;
    PendingCheck *check = find_check(&live->fleet, node->record.name);
    int64_t now_us = live->clock->monotonic_us();
    check->offered_us = check->offered_us ?: now_us;
    agent_request_add(ack, pool, FD__REQUEST__KIND__CHECK_NODE, check->request, check->offered_us + LOOK_US - now_us);
}

void node_check_take(const Fleet *fleet, const FleetNode *node, const Fd__Event *event) {
    PendingCheck *check = find_check(fleet, node->record.name);
    if (check && !check->answer && event->node_check->request == check->request.id)
        check->answer = event_copy(event);
}

// Why no answer will come, or NULL while one may.
static const char *find_obstacle(const PendingCheck *check, const FleetNode *node) {
    int64_t now_us = check->live->clock->monotonic_us();
    if (check->live->verdicts.stopped)
        return N_("the aggregator is stopping");
    if (!node || !node->record.heard_us)
        return N_("no agent has reported from this node");
    if (node->record.silent || (!check->offered_us && now_us - check->asked_us > OFFER_WITHIN_US))
        return N_("its agent is silent; run `systemctl status fd-agent` on the node");
    if (node->heard && !node->takes_checks)
        return N_("its agent is of an older release, which cannot check a node; upgrade fd-agent");
    if (check->offered_us && now_us - check->offered_us > LOOK_US + ANSWER_US)
        return N_("its agent did not answer in time; run `journalctl -u fd-agent` on the node");
    return NULL;
}

static void note_listed_device(StoredEvent stored, void *devices) {
    const Fd__Event *event = stored.event;
    if (event->fact_case == FD__EVENT__FACT_SETTING && g_str_equal(event->setting->name, SETTING_CARD_AND_CHIP))
        *(uint64_t *)devices |= device_bit(event->device);
}

// Only a scheduler or an operator knows that a job is over while a process of it still runs.
static int64_t job_ended_ago_us(const char *id, void *user) {
    const Live *live = user;
    Store *store = transactions_store(live->transactions);
    g_auto(JobRecord) job = {0};
    bool has_ended = store_load_job(store, store_find_job(store, id), &job) && job.end == JOB_COMMANDED;
    return has_ended ? live->clock->real_us() - job.ended_us : -1;
}

static cJSON *judge(const PendingCheck *check, const FleetNode *node) {
    CheckQuestion question = {
        .node = check->node,
        .answer = check->answer->node_check,
        .catalog = check->live->verdicts.catalog,
        .settle_us = check->request.span_us,
        .job_ended_ago_us = job_ended_ago_us,
        .user = check->live,
    };
    if (node)
        node_state_each(node, note_listed_device, &question.once_listed);
    return node_check_judge(&question);
}

static bool try_to_finish(void *user) {
    PendingCheck *check = user;
    Fleet *fleet = &check->live->fleet;
    const FleetNode *node = fleet_find_node(fleet, check->node);
    const char *obstacle = check->answer ? NULL : find_obstacle(check, node);
    if (!check->answer && !obstacle)
        return false;
    g_autoptr(cJSON) result = obstacle ? check_result_unchecked(check->node, NULL, obstacle) : judge(check, node);
    // First, since a waiter may ask for the next check.
    g_hash_table_remove(fleet->checks, check->node);
    if (!g_hash_table_size(fleet->checks))
        g_clear_pointer(&fleet->checks, g_hash_table_unref);
    EACH_IN_ARRAY (const CheckWaiter, waiter, check->waiters)
        waiter->done(result, waiter->user);
    g_array_unref(check->waiters);
    g_clear_pointer(&check->answer, event_free);
    g_free(check->node);
    g_free(check);
    return true;
}

static PendingCheck *add_check(Live *live, const char *node) {
    PendingCheck *check = g_new(PendingCheck, 1);
    *check = (PendingCheck){live, g_strdup(node), .waiters = g_array_new(FALSE, FALSE, sizeof(CheckWaiter))};
    live->fleet.checks = live->fleet.checks ?: g_hash_table_new(g_str_hash, g_str_equal);
    g_hash_table_insert(live->fleet.checks, check->node, check);
    transactions_when_settled(live->transactions, try_to_finish, check);
    return check;
}

void node_check_run(Live *live, const char *node, int64_t settle_us, NodeCheckDone done, void *user) {
    PendingCheck *check = find_check(&live->fleet, node) ?: add_check(live, node);
    g_array_append_vals(check->waiters, &(CheckWaiter){done, user}, 1);
    if (check->request.id && settle_us <= check->request.span_us)
        return;
    check->request = (AgentRequest){agent_request_next_id(&live->fleet, live->clock->real_us()), settle_us};
    check->asked_us = live->clock->monotonic_us();
    check->offered_us = 0;
    g_clear_pointer(&check->answer, event_free);
}
