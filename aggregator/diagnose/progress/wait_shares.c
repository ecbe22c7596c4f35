#include "aggregator/diagnose/progress/wait_shares.h"

#include <math.h>

#include "aggregator/diagnose/progress/activity.h"
#include "common/each.h"

// Chance alone gets this far in about one rank of 30,000.
#define DEVIATIONS 4.0
// Samples of one step are not independent, so a small gap proves nothing however many there are.
#define SMALLEST_GAP 0.08

// A rank and its peers; and more than this share of a group wait less only if they have another role.
enum { FEWEST_SAMPLES = 20, SMALLEST_GROUP = 3, SMALLEST_STAGE = 4, SLOW_SHARE = 16, MOST_COMPARED = 256 };

// A torn reading is of code that runs.
static WaitShare share_of(const RankAnswer *answer, bool *is_pipeline) {
    const ProcessReading *reading = answer->reading;
    WaitShare rank = {answer->device, reading, reading->facts.torn, .peer_share = -1};
    for (unsigned i = 0; i < reading->stack_count; i++) {
        rank.samples += reading->counts[i];
        rank.share += stack_wait(reading->stacks[i]) == ACTIVITIES ? 0 : reading->counts[i];
        *is_pipeline |= reading->stacks[i]->is_pairwise;
    }
    rank.share /= MAX(rank.samples, 1);
    return rank;
}

static int compare_shares(const void *left, const void *right) {
    const WaitShare *a = left, *b = right;
    return ORDER(a->share, b->share) ?: ORDER(a->device->index, b->device->index);
}

// A communicator within one pipeline stage spans at most half of the ranks, and one across the stages spans more.
static bool is_within_stage(const Comm *comm, unsigned ranks, GHashTable *known) {
    void *answer;
    if (g_hash_table_lookup_extended(known, comm, NULL, &answer))
        return answer != NULL;
    int lowest = G_MAXINT, highest = -1;
    EACH (const Device, member, comm->members) {
        lowest = MIN(lowest, member->place.rank);
        highest = MAX(highest, member->place.rank);
    }
    bool is_within = comm->members->len >= SMALLEST_STAGE && lowest >= 0 && (unsigned)(highest - lowest) < ranks / 2;
    g_hash_table_insert(known, (void *)comm, GINT_TO_POINTER(is_within));
    return is_within;
}

static const Comm *stage_of(const Attempt *attempt, const Device *device, GHashTable *known) {
    const Comm *largest = NULL;
    EACH_IN_ARRAY (const Membership, membership, device->run->memberships) {
        const Comm *comm = membership->comm;
        if (comm && (!largest || comm->members->len > largest->members->len) &&
            is_within_stage(comm, attempt->rank_count, known))
            largest = comm;
    }
    return largest;
}

// `ranks` are in rising order. Returns how many of them wait less than the rest.
static unsigned compare(WaitShare *const *ranks, unsigned count) {
    double median = ranks[count / 2]->share, spread = CLAMP(median, 0.2, 0.8) * (1 - CLAMP(median, 0.2, 0.8));
    unsigned less = 0;
    for (unsigned i = 0; i < count; i++) {
        ranks[i]->peer_share = median;
        ranks[i]->deviations = (median - ranks[i]->share) / sqrt(spread / ranks[i]->samples);
        less = ranks[i]->deviations >= DEVIATIONS && median - ranks[i]->share >= SMALLEST_GAP ? i + 1 : less;
    }
    return less;
}

// Where every eighth rank loads the data, those are each other's peers.
static unsigned find_slow(WaitShare *const *ranks, unsigned count) {
    unsigned less = compare(ranks, count), slow = less;
    bool share_server = true;
    for (unsigned i = 1; i < less; i++)
        share_server &= ranks[i]->device->server == ranks[0]->device->server;
    if (!share_server && less * SLOW_SHARE > count)
        slow = less >= SMALLEST_GROUP ? compare(ranks, less) : 0;
    for (unsigned i = 0; i < slow; i++)
        ranks[i]->is_slow = true;
    return less;
}

WaitShares wait_shares_of(const Attempt *attempt, const AnswerRound *round) {
    WaitShares shares = {.ranks = pool_array(attempt->pool, sizeof(WaitShare))};
    EACH_IN_ARRAY (const RankAnswer, answer, round->ranks) {
        WaitShare rank =
            answer->reading && answer->reading->stack_count ? share_of(answer, &shares.is_pipeline) : (WaitShare){0};
        if (rank.samples >= FEWEST_SAMPLES)
            g_array_append_val(shares.ranks, rank);
    }
    g_array_sort(shares.ranks, compare_shares);
    shares.median = shares.ranks->len ? g_array_index(shares.ranks, WaitShare, shares.ranks->len / 2).share : 0;
    GHashTable *groups = pool_table(attempt->pool), *known = pool_table(attempt->pool);
    EACH_IN_ARRAY (WaitShare, rank, shares.ranks) {
        const void *role = shares.is_pipeline ? (const void *)stage_of(attempt, rank->device, known) : attempt;
        if (role && !g_hash_table_contains(groups, role))
            g_hash_table_insert(groups, (void *)role, pool_list(attempt->pool));
        if (role)
            g_ptr_array_add(g_hash_table_lookup(groups, role), rank);
    }
    EACH_VALUE (const GPtrArray, peers, groups) {
        if (peers->len < (shares.is_pipeline ? SMALLEST_GROUP : 2))
            continue;
        shares.has_peers = true;
        shares.waiting_less += find_slow((WaitShare *const *)peers->pdata, peers->len);
    }
    return shares;
}

static double share_in_function(const WaitShare *rank, const StackFrame *function) {
    unsigned samples = 0;
    for (unsigned i = 0; i < rank->reading->stack_count; i++) {
        const KnownStack *stack = rank->reading->stacks[i];
        const StackFrame *own = &stack->frames[stack->own];
        if (own->function == function->function && own->file == function->file && stack_wait(stack) == ACTIVITIES)
            samples += rank->reading->counts[i];
    }
    return (double)samples / rank->samples;
}

ExtraTime wait_shares_extra_time(const WaitShares *shares, const WaitShare *rank) {
    enum { MOST_FUNCTIONS = 16 };
    ExtraTime most = {0};
    g_autoptr(GHashTable) tried = g_hash_table_new(NULL, NULL);
    unsigned stride = shares->ranks->len / MOST_COMPARED + 1;
    for (unsigned i = 0; i < rank->reading->stack_count && g_hash_table_size(tried) < MOST_FUNCTIONS; i++) {
        const KnownStack *stack = rank->reading->stacks[i];
        const StackFrame *function = &stack->frames[stack->own];
        if (stack_wait(stack) != ACTIVITIES || !g_hash_table_add(tried, (void *)function->function))
            continue;
        double others = 0;
        unsigned compared = 0;
        for (unsigned at = 0; at < shares->ranks->len; at += stride) {
            const WaitShare *other = &g_array_index(shares->ranks, WaitShare, at);
            others += other == rank || other->is_slow ? 0 : share_in_function(other, function);
            compared += other != rank && !other->is_slow;
        }
        double extra = share_in_function(rank, function) - others / MAX(compared, 1);
        most = extra > most.share ? (ExtraTime){stack, extra} : most;
    }
    return most;
}
