// Waits that go round in a circle which no wait leaves.
#include "aggregator/diagnose/rules/rules.h"

// So few ranks are worth naming even if they are most of the job.
enum { SMALL_CIRCLE = 4 };

// Two live ranks that time out on each other at the same time have no path between them.
static GArray *mutual_link_timeouts(Attempt *attempt, const GArray *cycle) {
    GArray *path_failures = pool_array(attempt->pool, sizeof(PathFailure));
    GHashTable *edges = pool_table(attempt->pool);
    size_t count = attempt->graph->device_count;
    EACH_IN_ARRAY (const unsigned, vertex, cycle) {
        EACH_EDGE (edge, attempt->graph, *vertex) {
            Device *from = waitgraph_device(attempt, edge->from), *to = waitgraph_device(attempt, edge->to);
            if (!from || !to || !from->wait.event || edge->block->wait.kind >= FD__WAIT__KIND__TASK)
                continue;
            g_hash_table_add(edges, GSIZE_TO_POINTER(edge->from * count + edge->to));
            if (!g_hash_table_contains(edges, GSIZE_TO_POINTER(edge->to * count + edge->from)))
                continue;
            g_array_append_vals(path_failures, &(PathFailure){to->wait, to, from, .stands = true}, 1);
            g_array_append_vals(path_failures, &(PathFailure){from->wait, from, to, .stands = true}, 1);
        }
    }
    return path_failures;
}

static bool report_deadlock(Attempt *attempt, const GArray *cycle) {
    GHashTable *seen = pool_table(attempt->pool);
    GPtrArray *edges = pool_list(attempt->pool);
    EACH_IN_ARRAY (const unsigned, vertex, cycle)
        EACH_EDGE (edge, attempt->graph, *vertex)
            if (edge->block && edge->comm && g_hash_table_add(seen, (void *)edge->comm))
                g_ptr_array_add(edges, (void *)edge);
    if (edges->len < 2)
        return false;
    Charge charge = {"deadlock",
                     VERDICT_CONFIRMED,
                     ACTION_FIX_JOB,
                     SYMPTOM_WAIT_CYCLE,
                     attempt->wait_began_us,
                     .advice = "Make all ranks call collectives on their communicators in the same order."};
    Finding *finding = finding_add(attempt, charge, NULL);
    const Edge *one = edges->pdata[0], *other = edges->pdata[1];
    Span one_op = operator_of(one->block->wait.tag, one->comm),
         other_op = operator_of(other->block->wait.tag, other->comm);
    finding_says(attempt, finding,
                 "The program is deadlocked: ranks in %.*s on %s and ranks in %.*s on %s wait for each "
                 "other. No hardware is at fault.",
                 (int)one_op.len, one_op.at, one->comm->name, (int)other_op.len, other_op.at, other->comm->name);
    EACH (const Edge, edge, edges)
        finding_cite(attempt, finding, &waitgraph_device(attempt, edge->from)->wait, NULL);
    attempt->chain_start = waitgraph_device(attempt, one->from);
    return true;
}

// Links that wait for each other in a circle are made in another order, or to other peers, than the rest expect.
static void blame_link_cycle(Attempt *attempt, const GArray *cycle) {
    GPtrArray *devices = pool_list(attempt->pool);
    EACH_IN_ARRAY (const unsigned, vertex, cycle) {
        Device *device = waitgraph_device(attempt, *vertex);
        if (!device || !device->wait.event || device->wait.event->wait->kind >= FD__WAIT__KIND__TASK)
            return;
        g_ptr_array_add(devices, device);
    }
    if (!is_minority(attempt, devices->len) && devices->len > SMALL_CIRCLE)
        return;
    Charge charge = {"link-cycle", VERDICT_SUSPECTED, ACTION_INVESTIGATE, .since_us = attempt->wait_began_us,
                     .advice = "Check that these ranks call the same collectives in the same order, then their links."};
    Finding *finding = finding_add(attempt, charge, devices);
    finding_says(attempt, finding, "timed out in a circle, each waiting for a link to the next.");
    EACH (const Device, device, devices)
        finding_cite(attempt, finding, &device->wait, NULL);
}

void rule_closed_cycle(Attempt *attempt) {
    const GPtrArray *cycles = waitgraph_closed_cycles(attempt);
    EACH (const GArray, cycle, cycles) {
        GArray *path_failures = mutual_link_timeouts(attempt, cycle);
        if (path_failures->len)
            blame_contacts(attempt, path_failures, 0);
        else if (!attempt->report->findings->len && !report_deadlock(attempt, cycle))
            blame_link_cycle(attempt, cycle);
    }
}
