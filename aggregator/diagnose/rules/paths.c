// Walks and cycles in the waiting graph. Nothing recurses: a chain can be as long as the job.
#include "aggregator/diagnose/rules/rules.h"
#include "common/each.h"

typedef struct {
    unsigned order; // of discovery, from 1
    unsigned low;
    unsigned next_edge;
    unsigned component; // from 1 once it is known
} VertexVisit;

static unsigned top(const GArray *stack) {
    return g_array_index(stack, unsigned, stack->len - 1);
}

static void pop(GArray *stack) {
    g_array_set_size(stack, stack->len - 1);
}

// The target of the vertex's next unexplored edge, or -1.
static int next_target(const WaitGraph *graph, unsigned vertex, VertexVisit *visit) {
    unsigned at = graph->first_edge[vertex] + visit->next_edge;
    if (at == graph->first_edge[vertex + 1])
        return -1;
    visit->next_edge++;
    return (int)g_array_index(graph->edges, Edge, at).to;
}

static void close_component(Attempt *attempt, VertexVisit *visits, GArray *open, unsigned root, GPtrArray *cycles) {
    unsigned from = open->len;
    do
        visits[g_array_index(open, unsigned, --from)].component = root + 1;
    while (g_array_index(open, unsigned, from) != root);
    bool closed = open->len - from > 1;
    for (unsigned i = from; closed && i < open->len; i++)
        EACH_EDGE (edge, attempt->graph, g_array_index(open, unsigned, i))
            closed &= visits[edge->to].component == root + 1;
    if (closed)
        g_ptr_array_add(cycles, g_array_append_vals(pool_array(attempt->pool, sizeof(unsigned)),
                                                    &g_array_index(open, unsigned, from), open->len - from));
    g_array_set_size(open, from);
}

// Tarjan's algorithm.
GPtrArray *waitgraph_closed_cycles(Attempt *attempt) {
    const WaitGraph *graph = attempt->graph;
    GPtrArray *cycles = pool_list(attempt->pool);
    g_autofree VertexVisit *visits = g_new0(VertexVisit, graph->vertex_count + 1);
    GArray *path = pool_array(attempt->pool, sizeof(unsigned)), *open = pool_array(attempt->pool, sizeof(unsigned));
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
            int target = next_target(graph, vertex, visit);
            if (target < 0) {
                pop(path);
                if (path->len)
                    visits[top(path)].low = MIN(visits[top(path)].low, visit->low);
                if (visit->low == visit->order)
                    close_component(attempt, visits, open, vertex, cycles);
            } else if (!visits[target].order) {
                g_array_append_val(path, target);
            } else if (!visits[target].component) {
                visit->low = MIN(visit->low, visits[target].order);
            }
        }
    }
    return cycles;
}

// Depth first, so that each device's earliest wait is followed first. Leaves the path empty if no culprit is reached.
static void walk_to_culprit(const Attempt *attempt, unsigned from, GArray *path) {
    g_autofree VertexVisit *visits = g_new0(VertexVisit, attempt->graph->vertex_count);
    visits[from].order = 1;
    g_array_append_val(path, from);
    while (path->len) {
        const Device *device = waitgraph_device(attempt, top(path));
        if (device && device->blamed && path->len > 1)
            return;
        int target = next_target(attempt->graph, top(path), &visits[top(path)]);
        if (target < 0)
            pop(path);
        else if (!visits[target].order++)
            g_array_append_val(path, target);
    }
}

GArray *waitgraph_walk(Attempt *attempt, unsigned from) {
    GArray *path = pool_array(attempt->pool, sizeof(unsigned));
    walk_to_culprit(attempt, from, path);
    if (path->len)
        return path;
    g_autofree VertexVisit *visits = g_new0(VertexVisit, attempt->graph->vertex_count);
    for (int vertex = (int)from; vertex >= 0; vertex = next_target(attempt->graph, (unsigned)vertex, &visits[vertex])) {
        g_array_append_val(path, vertex);
        if (visits[vertex].order++)
            break;
    }
    return path;
}
