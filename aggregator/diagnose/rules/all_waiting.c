// Communicators in which every member waited: one of them came late or fell behind, or the root failed them all.
#include "aggregator/diagnose/rules/candidate.h"
#include "aggregator/diagnose/rules/queries.h"

// On a node whose clock could not be checked, all its ranks seeming late may be only that clock, if they also seem
// to have started that much later.
static bool may_be_skew(const Attempt *attempt, const WaitGroup *group, const GPtrArray *late) {
    const Device *first = late->pdata[0];
    const Server *server = first->server;
    unsigned on_server = 0;
    EACH (const Device, device, late)
        on_server += device->server == server;
    int64_t delay_us = node_time(server->node, first->run->begin_us) - attempt->start_us;
    bool started_late = delay_us > (first->wait.time_us - attempt->gave_up_us) / 2 &&
                        (group->stage != STAGE_NEGOTIATION || delay_us > SLOW_START_US);
    return on_server == server->ranks && started_late && !server->node->skew_known && !first->run->start;
}

// The late rank is one that began to wait after the first member had given up. Of several, those that came last.
static bool blame_late(const Attempt *attempt, const WaitGroup *group, Candidates *out) {
    int64_t first_us = 0, last_us = 0;
    EACH_IN_ARRAY (const Waiter, waiter, group->waiters) {
        first_us = earliest(first_us, waiter->time_us);
        last_us = MAX(last_us, waiter->device->wait.time_us);
    }
    g_autoptr(GPtrArray) late = g_ptr_array_new();
    EACH_IN_ARRAY (const Waiter, waiter, group->waiters)
        if (waiter->timeout_us && waiter->device->wait.time_us - waiter->timeout_us > first_us &&
            waiter->device->wait.time_us > last_us - waiter->timeout_us / 2)
            g_ptr_array_add(late, waiter->device);
    if (!late->len || late->len * 2 > group->waiters->len || may_be_skew(attempt, group, late))
        return false;
    const Device *device = late->pdata[0];
    const char *advice = phrase(out->pool, "Find what slows that rank down; if the delay is normal, raise %s.",
                                group->stage == STAGE_EXECUTION ? "HCCL_EXEC_TIMEOUT" : "HCCL_CONNECT_TIMEOUT");
    Candidate candidate = {BASIS_LATE,
                           "late",
                           VERDICT_SUSPECTED,
                           ACTION_INVESTIGATE,
                           .since_us = attempt->wait_began_us,
                           .advice = advice,
                           .by_server = true,
                           .group = group};
    Candidate *found = candidate_add(out, candidate, late);
    candidate_says(out, found,
                   "arrived in %s after the others had given up, and timed out %lld s after the first of them.",
                   group->comm->name, (long long)((device->wait.time_us - first_us) / US_PER_S));
    candidate_cite(found, &device->wait, NULL);
    return true;
}

static bool waits_elsewhere(const Attempt *attempt, const Device *device, const WaitGroup *group) {
    EACH_EDGE (edge, attempt->graph, device->index)
        if (edge->comm != group->comm)
            return true;
    return false;
}

// A member at a smaller index has not finished an operator that the others have.
static bool blame_behind(const Attempt *attempt, const WaitGroup *group, Candidates *out) {
    int64_t lowest = INT64_MAX;
    EACH_IN_ARRAY (const Waiter, waiter, group->waiters)
        lowest = MIN(lowest, wait_is_pairwise(&waiter->block->wait) ? -1 : waiter->block->wait.index);
    g_autoptr(GPtrArray) behind = g_ptr_array_new();
    EACH_IN_ARRAY (const Waiter, waiter, group->waiters)
        if (waiter->block->wait.index == lowest && !waits_elsewhere(attempt, waiter->device, group))
            g_ptr_array_add(behind, waiter->device);
    if (lowest < 0 || !behind->len || behind->len * 2 > group->waiters->len)
        return false;
    Candidate candidate = {BASIS_BEHIND,
                           "behind",
                           VERDICT_SUSPECTED,
                           ACTION_INVESTIGATE,
                           .since_us = attempt->wait_began_us,
                           .advice =
                               N_("Check whether that rank skipped a collective, then its device and its links.")};
    Candidate *found = candidate_add(out, candidate, behind);
    candidate_says(out, found, "had not finished operator %lld of %s when the others had moved on.", (long long)lowest,
                   group->comm->name);
    candidate_cite(found, &((const Device *)behind->pdata[0])->wait, NULL);
    return true;
}

static bool blame_root(const Attempt *attempt, const WaitGroup *group, Candidates *out) {
    // The root's log would list the ranks that it missed, and one without a log may be among them.
    if (!group->comm->root || group->comm->root->unread || lacks_some_ranks(attempt))
        return false;
    Candidate candidate = {
        BASIS_ROOT,
        "root-unreachable",
        VERDICT_SUSPECTED,
        ACTION_CHECK_NETWORK,
        .since_us = attempt->wait_began_us,
        .advice = N_("Check the root's host network and firewall, its load, `ulimit -n` and net.core.somaxconn.")};
    Candidate *found = candidate_add_one(out, candidate, group->comm->root);
    candidate_says(out, found, "is the root of %s, and the members could not complete their exchange with it.",
                   group->comm->name);
    EACH_IN_ARRAY (const Waiter, waiter, group->waiters)
        candidate_cite(found, &waiter->device->wait, NULL);
    return true;
}

// Of each kind, the first communicator that shows it.
void rule_all_waiting(const Attempt *attempt, Candidates *out) {
    bool has_late = false, has_behind = false, has_root = false;
    EACH (const WaitGroup, group, attempt->graph->wait_groups) {
        if (group->absent || group->has_missing_list || group->waiters->len < 2)
            continue;
        has_late = has_late || blame_late(attempt, group, out);
        has_behind = has_behind || (group->stage == STAGE_EXECUTION && blame_behind(attempt, group, out));
        has_root = has_root || (group->stage == STAGE_NEGOTIATION && blame_root(attempt, group, out));
    }
}
