// Waits that go round in a circle which no wait leaves.
#include "aggregator/diagnose/rules/candidate.h"
#include "aggregator/diagnose/rules/queries.h"

// So few ranks are worth naming even if they are most of the job.
enum { SMALL_CIRCLE = 4 };

typedef struct {
    unsigned order; // of discovery, from 1
    unsigned low;
    unsigned edges_tried;
    unsigned component; // from 1 once it is known
} VertexVisit;

static unsigned top(const GArray *stack) {
    return g_array_index(stack, unsigned, stack->len - 1);
}

// Takes a component off the stack. Returns its vertices if they are a cycle that no edge leaves, else NULL.
static GArray *close_component(const WaitGraph *graph, VertexVisit *visits, GArray *open, unsigned root, Pool *pool) {
    unsigned from = open->len;
    do
        visits[g_array_index(open, unsigned, --from)].component = root + 1;
    while (g_array_index(open, unsigned, from) != root);
    bool closed = open->len - from > 1;
    for (unsigned i = from; closed && i < open->len; i++)
        EACH_EDGE (edge, graph, g_array_index(open, unsigned, i))
            closed &= visits[edge->to].component == root + 1;
    GArray *cycle = closed ? pool_array(pool, sizeof(unsigned)) : NULL;
    if (cycle)
        g_array_append_vals(cycle, &g_array_index(open, unsigned, from), open->len - from);
    g_array_set_size(open, from);
    return cycle;
}

// Tarjan's algorithm, without recursion: a chain can be as long as the job.
static GPtrArray *closed_cycles(const WaitGraph *graph, Pool *pool) {
    GPtrArray *cycles = pool_list(pool);
    g_autofree VertexVisit *visits = g_new0(VertexVisit, graph->vertex_count + 1);
    GArray *path = pool_array(pool, sizeof(unsigned)), *open = pool_array(pool, sizeof(unsigned));
    unsigned discovered = 0;
    for (unsigned start = 0; start < graph->vertex_count; start++) {
        if (!visits[start].order)
            g_array_append_val(path, start);
        while (path->len) {
            unsigned vertex = top(path);
            VertexVisit *visit = &visits[vertex];
            if (!visit->order) {
                visit->order = visit->low = ++discovered;
                g_array_append_val(open, vertex);
            }
            int target = next_awaited(graph, vertex, &visit->edges_tried);
            if (target < 0) {
                g_array_set_size(path, path->len - 1);
                if (path->len)
                    visits[top(path)].low = MIN(visits[top(path)].low, visit->low);
                GArray *cycle = visit->low == visit->order ? close_component(graph, visits, open, vertex, pool) : NULL;
                if (cycle)
                    g_ptr_array_add(cycles, cycle);
            } else if (!visits[target].order) {
                g_array_append_val(path, target);
            } else if (!visits[target].component) {
                visit->low = MIN(visit->low, visits[target].order);
            }
        }
    }
    return cycles;
}

// Two live ranks that time out on each other at the same time have no path between them.
static bool add_mutual_link_timeouts(const Attempt *attempt, const GArray *cycle, GPtrArray *failures, Pool *pool) {
    unsigned known = failures->len;
    g_autoptr(GHashTable) edges = g_hash_table_new(NULL, NULL);
    size_t count = attempt->graph->device_count;
    EACH_IN_ARRAY (const unsigned, vertex, cycle) {
        EACH_EDGE (edge, attempt->graph, *vertex) {
            Device *from = waitgraph_device(attempt, edge->from), *to = waitgraph_device(attempt, edge->to);
            if (!from || !to || !from->wait.event || edge->block->wait.kind >= FD__WAIT__KIND__TASK)
                continue;
            g_hash_table_add(edges, GSIZE_TO_POINTER(edge->from * count + edge->to));
            if (!g_hash_table_contains(edges, GSIZE_TO_POINTER(edge->to * count + edge->from)))
                continue;
            PathFailure *both = pool_alloc(pool, 2 * sizeof *both);
            both[0] = (PathFailure){to->wait, to, from, .stands = true};
            both[1] = (PathFailure){from->wait, from, to, .stands = true};
            g_ptr_array_add(failures, &both[0]);
            g_ptr_array_add(failures, &both[1]);
        }
    }
    return failures->len > known;
}

static const char *collective_text(Pool *pool, const Edge *edge) {
    Span name = operator_of(edge->block->wait.tag, edge->comm);
    return name.len ? pool_copy_text(pool, name.at, name.len) : N_("a collective");
}

static bool report_deadlock(const Attempt *attempt, const GArray *cycle, Candidates *out) {
    g_autoptr(GHashTable) comms = g_hash_table_new(NULL, NULL);
    g_autoptr(GPtrArray) edges = g_ptr_array_new();
    EACH_IN_ARRAY (const unsigned, vertex, cycle)
        EACH_EDGE (edge, attempt->graph, *vertex)
            if (edge->block && edge->comm && g_hash_table_add(comms, (void *)edge->comm))
                g_ptr_array_add(edges, (void *)edge);
    if (edges->len < 2)
        return false;
    const Edge *one = edges->pdata[0], *other = edges->pdata[1];
    Candidate candidate = {BASIS_CYCLE,
                           "deadlock",
                           VERDICT_CONFIRMED,
                           ACTION_FIX_JOB,
                           .since_us = attempt->wait_began_us,
                           .advice = N_("Make all ranks call collectives on their communicators in the same order."),
                           .chain_start = waitgraph_device(attempt, one->from)};
    Candidate *found = candidate_add(out, candidate, NULL);
    candidate_says(out, found,
                   "The program is deadlocked: ranks in %s on %s and ranks in %s on %s wait for each "
                   "other. No hardware is at fault.",
                   collective_text(out->pool, one), one->comm->name, collective_text(out->pool, other),
                   other->comm->name);
    EACH (const Edge, edge, edges)
        candidate_cite(found, &waitgraph_device(attempt, edge->from)->wait, NULL);
    return true;
}

// Links that wait for each other in a circle are made in another order, or to other peers, than the rest expect.
static bool blame_link_cycle(const Attempt *attempt, const GArray *cycle, Candidates *out) {
    g_autoptr(GPtrArray) devices = g_ptr_array_new();
    EACH_IN_ARRAY (const unsigned, vertex, cycle) {
        Device *device = waitgraph_device(attempt, *vertex);
        if (!device || !device->wait.event || device->wait.event->wait->kind >= FD__WAIT__KIND__TASK)
            return false;
        g_ptr_array_add(devices, device);
    }
    if (!is_minority(attempt, devices->len) && devices->len > SMALL_CIRCLE)
        return false;
    Candidate candidate = {
        BASIS_CYCLE,
        "link-cycle",
        VERDICT_SUSPECTED,
        ACTION_INVESTIGATE,
        .since_us = attempt->wait_began_us,
        .advice = N_("Check that these ranks call the same collectives in the same order, then their links.")};
    Candidate *found = candidate_add(out, candidate, devices);
    candidate_says(out, found, "timed out in a circle, each waiting for a link to the next.");
    EACH (const Device, device, devices)
        candidate_cite(found, &device->wait, NULL);
    return true;
}

// Broken paths are weighed together. Any other circle counts only if it is the first thing found.
void rule_cycles(const Attempt *attempt, Candidates *out) {
    const GPtrArray *cycles = closed_cycles(attempt->graph, out->pool);
    g_autoptr(GPtrArray) failures = g_ptr_array_new();
    bool has_found = false;
    EACH (const GArray, cycle, cycles)
        has_found = add_mutual_link_timeouts(attempt, cycle, failures, out->pool) || has_found ||
                    report_deadlock(attempt, cycle, out) || blame_link_cycle(attempt, cycle, out);
    if (failures->len)
        blame_failed_paths(attempt, failures, BASIS_CYCLE, out);
}
