// Estimates how far each node's clock, with its time zone, is from the others.
#include <stdlib.h>
#include <string.h>

#include "aggregator/diagnose/events/attempts.h"
#include "aggregator/diagnose/time_limits.h"
#include "common/each.h"

// The moment at which a node's ranks joined their largest communicator.
typedef struct {
    Node *node;
    const Membership *membership;
    const char *comm;
    int64_t time_us;
    bool is_negotiated; // some rank of the node shows that the members waited for each other
} Anchor;

typedef struct {
    bool has_restarts; // so that a communicator's name is not enough to tell it by
    bool all_negotiated, all_connected;
} Circumstances;

static Circumstances circumstances_of(const GPtrArray *runs) {
    int largest = 0, members = 0;
    Fd__Wait__Kind earliest_stage = FD__WAIT__KIND__TASK;
    EACH (const ProcessRun, run, runs) {
        members += run->memberships != NULL;
        largest = MAX(largest, run->memberships ? process_run_widest(run)->size : 0);
        EACH_IN_ARRAY (const Block, block, run->blocks)
            earliest_stage = MIN(earliest_stage, block->wait.kind);
    }
    return (Circumstances){members > largest, earliest_stage >= FD__WAIT__KIND__LINK,
                           earliest_stage >= FD__WAIT__KIND__SOCKET};
}

static bool is_better(const Anchor *anchor, const Anchor *best) {
    if (!best->node)
        return true;
    if (!anchor->membership->ready_us != !best->membership->ready_us)
        return anchor->membership->ready_us;
    if (anchor->membership->size != best->membership->size)
        return anchor->membership->size > best->membership->size;
    return anchor->time_us < best->time_us;
}

// Without a line that says when it was ready, a late entry may be the very fault, unless the members got past a step
// at which they all wait for each other: the negotiation if there was one, else the making of links.
static void offer_anchor(Anchor *best, Node *node, const Membership *membership, Circumstances job) {
    bool has_id = *membership->generated_id, have_met = has_id ? job.all_negotiated : job.all_connected;
    Anchor anchor = {node, membership, job.has_restarts && has_id ? membership->generated_id : membership->name,
                     .time_us = membership->ready_us ?: (have_met ? membership->entered_us : 0)};
    if (!anchor.time_us || (job.has_restarts && !has_id))
        return;
    anchor.is_negotiated = best->is_negotiated |= has_id || *membership->root_server;
    if (is_better(&anchor, best))
        *best = anchor;
}

static int compare_comms(const Anchor *a, const Anchor *b) {
    int order = strcmp(a->comm, b->comm);
    return order ? order : ORDER(!a->membership->ready_us, !b->membership->ready_us);
}

static int compare_anchors(const void *left, const void *right) {
    const Anchor *a = left, *b = right;
    int order = compare_comms(a, b);
    order = order ? order : ORDER(a->time_us, b->time_us);
    return order ? order : ORDER(a->node->order, b->node->order);
}

// The median node keeps the job's time.
static void align(const Anchor *anchors, unsigned count) {
    bool met = false;
    for (unsigned i = 0; i < count; i++)
        met |= anchors[i].is_negotiated && anchors[i].membership->ready_us;
    for (unsigned i = 0; i < count && count > 1; i++) {
        int64_t skew_us = anchors[i].time_us - anchors[(count - 1) / 2].time_us;
        anchors[i].node->skew_us = llabs(skew_us) > (met ? CLOCK_ERROR_US : SLOW_START_US) ? skew_us : 0;
        anchors[i].node->skew_known = met || anchors[i].node->skew_us;
    }
}

void estimate_clocks(const JobEvents *events, const GPtrArray *runs) {
    Circumstances job = circumstances_of(runs);
    g_autofree Anchor *anchors = g_new0(Anchor, events->nodes->len + 1);
    EACH (const ProcessRun, run, runs)
        EACH_IN_ARRAY (const Membership, membership, run->memberships)
            if (run->has_identity)
                offer_anchor(&anchors[run->process->node->order], run->process->node, membership, job);
    unsigned count = 0;
    EACH (Node, node, events->nodes) {
        node->skew_us = 0;
        node->skew_known = false;
    }
    for (unsigned order = 0; order < events->nodes->len; order++)
        if (anchors[order].node)
            anchors[count++] = anchors[order];
    qsort(anchors, count, sizeof *anchors, compare_anchors);
    for (unsigned from = 0, to = 0; from < count; from = to) {
        while (to < count && !compare_comms(&anchors[to], &anchors[from]))
            to++;
        align(anchors + from, to - from);
    }
}
