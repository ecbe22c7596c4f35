#include "aggregator/diagnose/events/clocks.h"

#include <stdlib.h>
#include <string.h>

#include "aggregator/diagnose/time_limits.h"
#include "common/each.h"

// The moment at which a node's ranks joined their largest communicator.
typedef struct {
    JobNode *node; // NULL if there is none
    const char *comm;
    int size;
    int64_t time_us;
    bool was_ready;     // the time is that of its being ready, not of the entry
    bool is_negotiated; // some rank of the node shows that the members waited for each other
} JoinTime;

typedef struct {
    int members, largest; // runs that joined a communicator, and the size of the largest
    Fd__Wait__Kind earliest_wait;
} JoinCounts;

// What decides which lines can be trusted for the time.
typedef struct {
    bool has_restarts; // so that a communicator's name is not enough to tell it by
    bool all_negotiated, all_connected;
} JoinState;

typedef struct {
    JoinTime joined; // owns its `comm`
    int64_t skew_us;
    bool skew_known;
} PastClock;

struct PastClocks {
    GHashTable *nodes; // JobNode -> PastClock
    JoinCounts counts;
    JoinState progress; // of the whole job, when runs were last evicted
};

#define NO_JOINS ((JoinCounts){.earliest_wait = FD__WAIT__KIND__TASK})

static void past_clock_free(void *clock) {
    g_free((char *)((PastClock *)clock)->joined.comm);
    g_free(clock);
}

PastClocks *past_clocks_new(void) {
    PastClocks *past = g_new(PastClocks, 1);
    *past = (PastClocks){g_hash_table_new_full(NULL, NULL, NULL, past_clock_free), .counts = NO_JOINS};
    return past;
}

void past_clocks_free(PastClocks *past) {
    g_hash_table_unref(past->nodes);
    g_free(past);
}

static JoinCounts count_joins(const PastClocks *past, const GPtrArray *runs) {
    JoinCounts counts = past ? past->counts : NO_JOINS;
    EACH (const ProcessRun, run, runs) {
        counts.members += run->memberships != NULL;
        counts.largest = MAX(counts.largest, run->memberships ? process_run_widest(run)->size : 0);
        counts.earliest_wait = MIN(counts.earliest_wait, process_run_earliest_wait(run));
    }
    return counts;
}

static JoinState progress_of(JoinCounts counts) {
    return (JoinState){counts.members > counts.largest, counts.earliest_wait >= FD__WAIT__KIND__LINK,
                       counts.earliest_wait >= FD__WAIT__KIND__SOCKET};
}

static bool is_better(const JoinTime *joined, const JoinTime *best) {
    return !best->node || (ORDER(best->was_ready, joined->was_ready)
                               ?: ORDER(best->size, joined->size)
                               ?: ORDER(joined->time_us, best->time_us) ?: strcmp(joined->comm, best->comm)) < 0;
}

// Without a line that says when it was ready, a late entry may be the very fault, unless the members got past a step
// at which they all wait for each other: the negotiation if there was one, else the making of links.
static void offer(JoinTime *best, JobNode *node, const Membership *membership, JoinState job) {
    bool has_id = *membership->generated_id, have_met = has_id ? job.all_negotiated : job.all_connected;
    JoinTime joined = {node, job.has_restarts && has_id ? membership->generated_id : membership->name, membership->size,
                       .time_us = membership->ready_us ?: (have_met ? membership->entered_us : 0),
                       .was_ready = membership->ready_us != 0};
    if (!joined.time_us || (job.has_restarts && !has_id))
        return;
    joined.is_negotiated = best->is_negotiated |= has_id || *membership->root_server;
    if (is_better(&joined, best))
        *best = joined;
}

static const PastClock *past_clock(const PastClocks *past, const JobNode *node) {
    return past ? g_hash_table_lookup(past->nodes, node) : NULL;
}

// One for each node, by its order. Free it with g_free.
static JoinTime *best_join_times(const PastClocks *past, const JobEvents *events, const GPtrArray *runs,
                                 JoinState job) {
    JoinTime *times = g_new0(JoinTime, events->nodes->len + 1);
    EACH (const JobNode, node, events->nodes)
        if (past_clock(past, node))
            times[node->order] = past_clock(past, node)->joined;
    EACH (const ProcessRun, run, runs)
        EACH_IN_ARRAY (const Membership, membership, run->has_identity ? run->memberships : NULL)
            offer(&times[run->process->node->order], run->process->node, membership, job);
    return times;
}

static int compare_comms(const JoinTime *a, const JoinTime *b) {
    return strcmp(a->comm, b->comm) ?: ORDER(b->was_ready, a->was_ready);
}

static int compare_join_times(const void *left, const void *right) {
    const JoinTime *a = left, *b = right;
    return compare_comms(a, b) ?: ORDER(a->time_us, b->time_us) ?: ORDER(a->node->order, b->node->order);
}

// The median node keeps the job's time. Members that did not wait for each other may just have started late.
static void align(const JoinTime *times, unsigned count, JoinState job) {
    bool met = false, kept_up = job.all_connected;
    for (unsigned i = 0; i < count; i++) {
        met |= times[i].is_negotiated && times[i].was_ready;
        kept_up |= times[i].is_negotiated;
    }
    const JoinTime *median = &times[(count - 1) / 2];
    for (unsigned i = 0; i < count && count > 1 && kept_up; i++) {
        int64_t skew_us = times[i].time_us - median->time_us;
        times[i].node->skew_us = llabs(skew_us) > (met ? CLOCK_ERROR_US : SLOW_START_US) ? skew_us : 0;
        times[i].node->skew_known = met || times[i].node->skew_us;
        times[i].node->tied_to = times[i].node->skew_known && &times[i] != median ? median->node : NULL;
    }
}

static bool still_holds(const PastClocks *past, const JobEvents *events, JoinState job) {
    EACH (const JobNode, node, events->nodes) {
        const PastClock *clock = past_clock(past, node);
        if (clock && (clock->skew_us != node->skew_us || clock->skew_known != node->skew_known ||
                      job.has_restarts != past->progress.has_restarts ||
                      (!clock->joined.was_ready && (job.all_negotiated != past->progress.all_negotiated ||
                                                    job.all_connected != past->progress.all_connected))))
            return false;
    }
    return true;
}

bool clocks_estimate(const PastClocks *past, JobEvents *events, const GPtrArray *runs) {
    JoinCounts counts = count_joins(past, runs);
    events->earliest_wait = counts.earliest_wait;
    g_autofree JoinTime *times = best_join_times(past, events, runs, progress_of(counts));
    unsigned count = 0;
    EACH (JobNode, node, events->nodes) {
        node->skew_us = 0;
        node->skew_known = false;
        node->tied_to = NULL;
        if (times[node->order].node)
            times[count++] = times[node->order];
    }
    qsort(times, count, sizeof *times, compare_join_times);
    for (unsigned from = 0, to = 0; from < count; from = to) {
        while (to < count && !compare_comms(&times[to], &times[from]))
            to++;
        align(times + from, to - from, progress_of(counts));
    }
    return still_holds(past, events, progress_of(counts));
}

void clocks_remember(PastClocks *past, const JobEvents *events, const GPtrArray *runs) {
    g_autoptr(GPtrArray) evicted = g_ptr_array_new();
    EACH (ProcessRun, run, runs)
        if (run->use.is_evicted)
            g_ptr_array_add(evicted, run);
    past->progress = progress_of(count_joins(past, runs));
    past->counts = count_joins(past, evicted);
    g_autofree JoinTime *times = best_join_times(past, events, evicted, past->progress);
    EACH (JobNode, node, events->nodes) {
        if (!node->eviction_horizon_us)
            continue;
        PastClock clock = {times[node->order], node->skew_us, node->skew_known};
        clock.joined.comm = g_strdup(clock.joined.comm);
        g_hash_table_insert(past->nodes, node, g_memdup2(&clock, sizeof clock));
    }
}
