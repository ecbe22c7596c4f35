#include "aggregator/live/node_check.h"
#include "tests/unit/live/agents.h"

TestSuite(node_check, .init = rig_open, .fini = live_rig_close);

typedef struct {
    int calls;
    char result[16], summary[256];
} Heard;

static void on_done(const cJSON *result, void *user) {
    Heard *heard = user;
    heard->calls++;
    g_strlcpy(heard->result, json_string(result, "result", ""), sizeof heard->result);
    g_strlcpy(heard->summary, json_string(result, "summary", ""), sizeof heard->summary);
}

static FleetNode *add_node(const char *name) {
    send_port(name, 0, true);
    FleetNode *node = fleet_find_node(FLEET, name);
    node->takes_checks = true;
    return node;
}

// The id of the request that the node's next ack carries, or 0.
static int64_t offered_request(const FleetNode *node) {
    g_autoptr(Pool) pool = pool_new();
    Fd__Ack ack = FD__ACK__INIT;
    node_check_offer(rig_live, node, &ack, pool);
    return ack.n_requests ? ack.requests[0]->id : 0;
}

static void send_answer(FleetNode *node, int64_t request) {
    Fd__NodeCheck answer = FD__NODE_CHECK__INIT;
    answer.has_request = true;
    answer.request = request;
    Fd__Event event = FD__EVENT__INIT;
    event.fact_case = FD__EVENT__FACT_NODE_CHECK;
    event.node_check = &answer;
    route_event(FLEET, node, &event, rig_now_us);
    live_rig_settle();
}

Test(node_check, checks_share_a_request_and_only_its_answer_from_that_node_ends_them) {
    FleetNode *node = add_node("a"), *other = add_node("b");
    Heard first = {0}, second = {0};
    node_check_run(rig_live, "a", NODE_CHECK_SETTLE_US, on_done, &first);
    int64_t request = offered_request(node);
    node_check_run(rig_live, "a", 0, on_done, &second);
    cr_assert(request && offered_request(node) == request && !offered_request(other));
    send_answer(node, request - 1);
    send_answer(other, request);
    cr_assert_eq(first.calls, 0);
    send_answer(node, request);
    cr_assert(first.calls == 1 && second.calls == 1 && !offered_request(node));
    cr_assert_str_eq(second.result, "unchecked");
    cr_assert_str_eq(second.summary, "no device was found");
}

Test(node_check, a_hasty_check_does_not_decide_a_patient_one) {
    FleetNode *node = add_node("a");
    Heard hasty = {0}, patient = {0};
    node_check_run(rig_live, "a", 0, on_done, &hasty);
    int64_t request = offered_request(node);
    node_check_run(rig_live, "a", NODE_CHECK_SETTLE_US, on_done, &patient);
    send_answer(node, request);
    cr_assert_eq(patient.calls, 0);
    send_answer(node, offered_request(node));
    cr_assert(hasty.calls == 1 && patient.calls == 1);
}

Test(node_check, an_agent_that_has_stopped_is_given_two_heartbeats_and_a_silent_one_none) {
    add_node("a");
    Heard heard = {0};
    node_check_run(rig_live, "a", NODE_CHECK_SETTLE_US, on_done, &heard);
    rig_pass(10, NULL);
    cr_assert_eq(heard.calls, 0);
    rig_pass(2, NULL);
    cr_assert(heard.calls == 1 && strstr(heard.summary, "silent"));
    rig_pass(10, NULL);
    node_check_run(rig_live, "a", NODE_CHECK_SETTLE_US, on_done, &heard);
    cr_assert_eq(heard.calls, 1);
    live_rig_settle();
    cr_assert_eq(heard.calls, 2);
    cr_assert_str_eq(heard.result, "unchecked");
}

Test(node_check, an_agent_that_never_answers_is_given_up_on_before_slurm_kills_the_check) {
    const FleetNode *node = add_node("a");
    Heard heard = {0};
    node_check_run(rig_live, "a", NODE_CHECK_SETTLE_US, on_done, &heard);
    rig_pass(10, "a");
    cr_assert(offered_request(node));
    rig_pass(40, "a");
    cr_assert_eq(heard.calls, 0);
    rig_pass(4, "a");
    cr_assert(heard.calls == 1 && strstr(heard.summary, "did not answer"));
}

Test(node_check, a_thousand_nodes_are_checked_at_once) {
    enum { NODES = 1000 };
    Heard heard = {0};
    for (int i = 0; i < NODES; i++) {
        g_autofree char *name = g_strdup_printf("n%d", i);
        add_node(name);
        node_check_run(rig_live, name, NODE_CHECK_SETTLE_US, on_done, &heard);
    }
    for (int i = 0; i < NODES; i++)
        send_answer(FLEET->nodes->pdata[i], offered_request(FLEET->nodes->pdata[i]));
    cr_assert(heard.calls == NODES && !FLEET->checks);
}
