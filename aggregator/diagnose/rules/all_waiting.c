// Communicators in which every member waited: one of them came late or fell behind, or the root failed them all.
#include <string.h>

#include "aggregator/diagnose/rules/rules.h"

static bool everybody_came(const WaitGroup *group) {
    return !group->absent && !group->has_missing_list && group->waiters->len > 1;
}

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
void rule_late_rank(Attempt *attempt) {
    static const Symptom symptoms[] = {SYMPTOM_INIT_LATE, SYMPTOM_LINK_LATE, SYMPTOM_WAIT_LATE};
    EACH (const WaitGroup, group, attempt->graph->wait_groups) {
        if (!everybody_came(group))
            continue;
        int64_t first_us = 0, last_us = 0;
        EACH_IN_ARRAY (const Waiter, waiter, group->waiters) {
            first_us = earliest(first_us, waiter->time_us);
            last_us = MAX(last_us, waiter->device->wait.time_us);
        }
        GPtrArray *late = pool_list(attempt->pool);
        EACH_IN_ARRAY (const Waiter, waiter, group->waiters)
            if (waiter->timeout_us && waiter->device->wait.time_us - waiter->timeout_us > first_us &&
                waiter->device->wait.time_us > last_us - waiter->timeout_us / 2)
                g_ptr_array_add(late, waiter->device);
        if (!late->len || late->len * 2 > group->waiters->len || may_be_skew(attempt, group, late))
            continue;
        const Device *device = late->pdata[0];
        Charge charge = {
            "late",
            VERDICT_SUSPECTED,
            ACTION_INVESTIGATE,
            symptoms[group->stage],
            attempt->wait_began_us,
            .advice = group->stage == STAGE_EXECUTION
                          ? "Find what slows that rank down; if the delay is normal, raise HCCL_EXEC_TIMEOUT."
                          : "Find what slows that rank down; if the delay is normal, raise HCCL_CONNECT_TIMEOUT.",
            .by_server = true};
        Finding *finding = finding_add(attempt, charge, late);
        finding_says(attempt, finding,
                     "arrived in %s after the others had given up, and timed out %" G_GINT64_FORMAT
                     " s after the first of them.",
                     group->comm->name, (device->wait.time_us - first_us) / US_PER_S);
        finding_cite(attempt, finding, &device->wait, NULL);
        return;
    }
}

static bool waits_elsewhere(const Attempt *attempt, const Device *device, const WaitGroup *group) {
    EACH_EDGE (edge, attempt->graph, device->index)
        if (edge->comm != group->comm)
            return true;
    return false;
}

// A member at a smaller index has not finished an operator that the others have.
void rule_behind(Attempt *attempt) {
    EACH (const WaitGroup, group, attempt->graph->wait_groups) {
        if (group->stage != STAGE_EXECUTION || !everybody_came(group))
            continue;
        int64_t lowest = INT64_MAX;
        EACH_IN_ARRAY (const Waiter, waiter, group->waiters)
            lowest = MIN(lowest, strstr(waiter->block->wait.tag, "SendRecv") ? -1 : waiter->block->wait.index);
        GPtrArray *behind = pool_list(attempt->pool);
        EACH_IN_ARRAY (const Waiter, waiter, group->waiters)
            if (waiter->block->wait.index == lowest && !waits_elsewhere(attempt, waiter->device, group))
                g_ptr_array_add(behind, waiter->device);
        if (lowest < 0 || !behind->len || behind->len * 2 > group->waiters->len)
            continue;
        Charge charge = {"behind",
                         VERDICT_SUSPECTED,
                         ACTION_INVESTIGATE,
                         SYMPTOM_INDEX,
                         attempt->wait_began_us,
                         .advice = "Check whether that rank skipped a collective, then its device and its links."};
        Finding *finding = finding_add(attempt, charge, behind);
        finding_says(attempt, finding, "was still in operator %" G_GINT64_FORMAT " of %s when its peers had moved on.",
                     lowest, group->comm->name);
        finding_cite(attempt, finding, &((const Device *)behind->pdata[0])->wait, NULL);
        return;
    }
}

void rule_root_unreachable(Attempt *attempt) {
    EACH (const WaitGroup, group, attempt->graph->wait_groups) {
        if (group->stage != STAGE_NEGOTIATION || group->has_missing_list || group->absent || !group->comm->root ||
            group->waiters->len < 2)
            continue;
        Charge charge = {
            "root-unreachable",
            VERDICT_SUSPECTED,
            ACTION_CHECK_NETWORK,
            SYMPTOM_INIT_ALL,
            attempt->wait_began_us,
            .advice = "Check the root's host network and firewall, its load, `ulimit -n` and net.core.somaxconn."};
        Finding *finding = finding_add_one(attempt, charge, group->comm->root);
        finding_says(attempt, finding, "is the root of %s, and the members could not complete their exchange with it.",
                     group->comm->name);
        EACH_IN_ARRAY (const Waiter, waiter, group->waiters)
            finding_cite(attempt, finding, &waiter->device->wait, NULL);
        return;
    }
}
