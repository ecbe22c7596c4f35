#include "agent/requests.h"

#include "agent/collect/devices/node_look.h"
#include "agent/collect/stacks/inspection.h"
#include "common/each.h"
#include "common/limits.h"

enum {
    REMEMBERED = 64,
    MOST_INSPECTIONS = 16,
    // After a burst, one request is taken in this time.
    BURST = 32,
    GAP_MS = 2000,
};

struct Requests {
    InspectionContext context;
    const Discovery *discovery;
    ToolPoller *tools;
    NodeLook *look;
    GPtrArray *inspections;
    int64_t taken[REMEMBERED]; // ids, in a ring
    unsigned count;
    uint64_t booked_until_ms;
};

static void on_done(Inspection *inspection, void *user) {
    g_ptr_array_remove(((Requests *)user)->inspections, inspection);
}

Requests *requests_new(uv_loop_t *loop, const char *py_spy, const Discovery *discovery, ToolPoller *tools,
                       EventSink sink) {
    Requests *requests = g_new(Requests, 1);
    *requests = (Requests){{loop, spy_runner_new(loop, py_spy), sink, on_done, requests},
                           discovery,
                           tools,
                           node_look_new(loop, tools, discovery_processes(discovery), sink),
                           .inspections = g_ptr_array_new_with_free_func((GDestroyNotify)inspection_free)};
    return requests;
}

void requests_free(Requests *requests) {
    node_look_free(requests->look);
    g_ptr_array_unref(requests->inspections);
    spy_runner_free(requests->context.runner);
    g_free(requests);
}

// Only ranks that the agent has found by itself can be named.
static bool inspect(Requests *requests, const Fd__Request *request) {
    EACH (const Inspection, inspection, requests->inspections)
        if (inspection_overlaps(inspection, request))
            return false;
    g_autoptr(GPtrArray) all = discovery_ranks(requests->discovery), named = g_ptr_array_new();
    for (size_t i = 0; i < MIN(request->n_processes, LIMIT_STACK_PROCESSES); i++)
        EACH (TrackedRank, rank, all)
            if (g_str_equal(rank_record(rank)->id, request->processes[i]) && !rank_process(rank)->exit_us)
                g_ptr_array_add(named, rank);
    if (!named->len || requests->inspections->len == MOST_INSPECTIONS)
        return false;
    g_ptr_array_add(requests->inspections, inspection_start(&requests->context, request, named));
    return true;
}

static bool act(Requests *requests, const Fd__Request *request) {
    switch (request->kind) {
    case FD__REQUEST__KIND__LOOK_AT_STACKS:
    case FD__REQUEST__KIND__DUMP_STALLED:
    case FD__REQUEST__KIND__SAMPLE_STACKS:
        return inspect(requests, request);
    case FD__REQUEST__KIND__CHECK_DEVICES:
        tool_poller_check_now(requests->tools);
        return true;
    default:
        return false;
    }
}

void requests_take(Requests *requests, const Fd__Request *request) {
    // Any reader may ask for these, so they have a pace of their own and cannot crowd out the others.
    if (request->kind == FD__REQUEST__KIND__CHECK_NODE) {
        node_look_take(requests->look, request);
        return;
    }
    for (unsigned i = 0; i < REMEMBERED; i++)
        if (requests->taken[i] == request->id)
            return;
    uint64_t now_ms = uv_now(requests->context.loop);
    if (!request->has_kind || requests->booked_until_ms > now_ms + (uint64_t)BURST * GAP_MS || !act(requests, request))
        return;
    requests->taken[requests->count++ % REMEMBERED] = request->id;
    requests->booked_until_ms = MAX(requests->booked_until_ms, now_ms) + GAP_MS;
}
