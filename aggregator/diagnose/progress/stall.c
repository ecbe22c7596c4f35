#include "aggregator/diagnose/progress/stall.h"

#include "common/each.h"

#define FOR_EVER INT64_MAX

// The ranks of a stall, counted.
typedef struct {
    const Attempt *attempt;
    StalledJob *job;
    unsigned all, answered, of[ACTIVITIES];
    unsigned stuck, pausing, moving;
    bool has_io, is_pipeline;
    ActivityKind pause_of_waiters; // ACTIVITIES if none waits inside one
} Census;

static Census take_census(const Attempt *attempt, StalledJob *job) {
    Census census = {attempt, job, job->ranks->len, job->round.answered, .pause_of_waiters = ACTIVITIES};
    EACH_IN_ARRAY (const RankActivity, rank, job->ranks) {
        census.of[rank->activity]++;
        census.stuck += activity_is_stuck(rank->activity);
        census.pausing += activity_is_pause(rank->activity);
        census.moving += rank->moves;
        census.has_io |= rank->has_io;
        census.is_pipeline |= rank->stack && rank->stack->is_pairwise;
        job->waiting += activity_is_wait(rank->activity) && !rank->moves;
        if (rank->stack && activity_is_wait(rank->activity))
            census.pause_of_waiters = MIN(census.pause_of_waiters, stack_pause(rank->stack));
    }
    return census;
}

static bool conclude(const Census *census, StallShape shape, int64_t limit_us) {
    census->job->shape = shape;
    census->job->limit_us = limit_us;
    return true;
}

static void mark_odd(const Census *census, ActivityKind first, ActivityKind last) {
    EACH_IN_ARRAY (RankActivity, rank, census->job->ranks)
        rank->is_odd = rank->activity >= first && rank->activity <= last;
}

static bool is_minority_of(const Census *census, unsigned count) {
    return count && count * 2 <= census->all;
}

// Without a step line, only a launcher's ranks are known to have had more to do.
static bool may_have_nothing_to_do(const Census *census) {
    const Device *first = g_array_index(census->job->ranks, RankActivity, 0).device;
    const Fd__Stall *facts = &census->job->facts;
    return !facts->steps_are_overdue && facts->step < 0 &&
           (facts->is_server || census->attempt->events->is_inference || process_run_launcher_rank(first->run) < 0);
}

static int64_t limit_of_pause(const Census *census, ActivityKind pause) {
    const Fd__Stall *facts = &census->job->facts;
    if (pause == ACTIVITY_IDLE && !facts->steps_are_overdue && !census->job->waiting)
        return FOR_EVER;
    if (facts->pause_limit_us > 0)
        return facts->pause_limit_us;
    if (pause == ACTIVITY_CHECKPOINT)
        return census->has_io ? BUSY_CHECKPOINT_US : QUIET_CHECKPOINT_US;
    return pause == ACTIVITY_IDLE && facts->is_server ? BUSY_WAIT_US : LONGEST_PAUSE_US;
}

static bool conclude_pause(const Census *census, ActivityKind pause) {
    census->job->pause = pause;
    return conclude(census, SHAPE_PAUSE, limit_of_pause(census, pause));
}

static bool has_stopped_ranks(const Census *census) {
    unsigned stopped = census->of[ACTIVITY_STOPPED];
    if (!stopped)
        return false;
    mark_odd(census, ACTIVITY_STOPPED, ACTIVITY_STOPPED);
    return stopped < census->answered ? conclude(census, SHAPE_HELD_UP, 0)
                                      : conclude(census, SHAPE_SUSPENDED, LONGEST_PAUSE_US);
}

// Workers look idle while whoever hands out their work waits for one that is blocked.
static bool has_blocked_rank_among_idle(const Census *census) {
    const Fd__Stall *facts = &census->job->facts;
    if (!census->pausing || census->pausing != census->of[ACTIVITY_IDLE] || !facts->steps_are_overdue ||
        facts->ports == FD__STALL__COUNTERS__BUSY || census->of[ACTIVITY_CODE] ||
        !is_minority_of(census, census->stuck))
        return false;
    mark_odd(census, ACTIVITY_STORAGE, ACTIVITY_LOCK);
    return conclude(census, SHAPE_HELD_UP, facts->is_server ? 0 : COMMON_STALL_US);
}

// A pause of a rank that only waits in it, for one that is stuck elsewhere, is none.
static bool has_pausing_ranks(const Census *census) {
    const Fd__Stall *facts = &census->job->facts;
    if (!census->pausing)
        return false;
    ActivityKind pause = ACTIVITY_CHECKPOINT;
    while (!census->of[pause])
        pause++;
    mark_odd(census, pause, pause);
    conclude_pause(census, pause);
    if (facts->ports == FD__STALL__COUNTERS__BUSY ||
        (facts->cores == FD__STALL__COUNTERS__BUSY && census->moving * 2 > census->answered))
        census->job->limit_us = FOR_EVER;
    return true;
}

static bool is_at_work(const Census *census) {
    const Fd__Stall *facts = &census->job->facts;
    bool sends = facts->ports == FD__STALL__COUNTERS__BUSY;
    if (!sends && census->moving * 2 <= census->answered)
        return false;
    if (sends || facts->cores == FD__STALL__COUNTERS__BUSY || may_have_nothing_to_do(census))
        return conclude(census, SHAPE_WORKING, FOR_EVER);
    return conclude(census, SHAPE_WORKING,
                    census->of[ACTIVITY_NO_FRAMES] == census->answered ? BUSY_WAIT_US : LONGEST_PAUSE_US);
}

// The console cannot excuse a loader or storage: it said nothing of those.
static bool was_announced(const Census *census) {
    const Fd__Stall *facts = &census->job->facts;
    if (census->of[ACTIVITY_LOADER] || (census->of[ACTIVITY_STORAGE] && !facts->announced))
        return false;
    if (facts->announced)
        return conclude_pause(census, facts->announced == FD__ANNOUNCED__CHECKPOINT ? ACTIVITY_CHECKPOINT
                                                                                    : ACTIVITY_EVALUATION);
    return facts->after_last_step &&
           conclude(census, SHAPE_FINISHING, census->job->waiting ? LONGEST_PAUSE_US : FOR_EVER);
}

// Busy AI Cores may run a long operator, or a collective that waits inside a kernel.
static int64_t limit_of_busy_cores(const Fd__Stall *facts) {
    bool has_surely_stopped = facts->steps_are_overdue && facts->ports == FD__STALL__COUNTERS__QUIET;
    return facts->cores == FD__STALL__COUNTERS__BUSY && !has_surely_stopped ? BUSY_WAIT_US : 0;
}

static bool has_stuck_ranks(const Census *census) {
    if (!census->stuck)
        return false;
    mark_odd(census, ACTIVITY_STORAGE, ACTIVITY_CODE);
    // Ranks that move may be feeding their devices, unless all the others plainly wait for them.
    bool reads = false, may_work = census->stuck + census->of[ACTIVITY_COLLECTIVE] < census->answered;
    EACH_IN_ARRAY (const RankActivity, rank, census->job->ranks) {
        reads |= rank->is_odd && rank->has_io;
        may_work &= !rank->is_odd || rank->moves;
    }
    if (is_minority_of(census, census->stuck) && census->stuck < census->answered)
        return conclude(census, SHAPE_HELD_UP,
                        reads      ? QUIET_CHECKPOINT_US
                        : may_work ? limit_of_busy_cores(&census->job->facts)
                                   : 0);
    if (!census->job->waiting && !census->of[ACTIVITY_LOADER] && !census->of[ACTIVITY_STORAGE] &&
        may_have_nothing_to_do(census))
        return conclude_pause(census, ACTIVITY_IDLE);
    return conclude(census, SHAPE_MOST_STUCK,
                    reads                                                      ? QUIET_CHECKPOINT_US
                    : census->of[ACTIVITY_LOADER] || census->of[ACTIVITY_CODE] ? COMMON_STALL_US
                                                                               : 0);
}

// Without torch_npu's queues, a call in the job's own code is no wait if every other rank is plainly in one.
static bool has_ranks_in_own_calls(const Census *census) {
    unsigned native = census->of[ACTIVITY_NATIVE];
    if (!is_minority_of(census, native) || native + census->job->waiting < census->all || census->is_pipeline)
        return false;
    EACH_IN_ARRAY (const RankActivity, rank, census->job->ranks)
        if (rank->activity == ACTIVITY_NATIVE &&
            (rank->reading->facts.uses_npu_queue || rank->stack->top_author != AUTHOR_JOB))
            return false;
    mark_odd(census, ACTIVITY_NATIVE, ACTIVITY_NATIVE);
    return conclude(census, SHAPE_HELD_UP, 0);
}

// Marks the ranks whose key is not that of the largest group, and returns how many they are.
static unsigned mark_unlike_most(const Census *census, const void *(*key_of)(const RankActivity *rank)) {
    g_autoptr(GHashTable) counts = g_hash_table_new(NULL, NULL);
    unsigned most = 0;
    const void *commonest = NULL;
    EACH_IN_ARRAY (const RankActivity, rank, census->job->ranks) {
        unsigned count = GPOINTER_TO_UINT(g_hash_table_lookup(counts, key_of(rank))) + 1;
        g_hash_table_insert(counts, (void *)key_of(rank), GUINT_TO_POINTER(count));
        commonest = count > most ? key_of(rank) : commonest;
        most = MAX(most, count);
    }
    EACH_IN_ARRAY (RankActivity, rank, census->job->ranks)
        rank->is_odd = key_of(rank) != commonest;
    return census->all - most;
}

static const void *collective_of(const RankActivity *rank) {
    return rank->stack->collective;
}

static bool network_has_trouble(const Attempt *attempt) {
    bool has_trouble = false;
    EACH_IN_ARRAY (const PathFailure, failure, attempt->path_failures)
        has_trouble |= failure->stands;
    g_autoptr(GHashTable) down = g_hash_table_new(NULL, NULL);
    EACH_IN_ARRAY (const PlacedEvent, port, attempt->ports)
        if (port->event->port->up || !port->device->run)
            g_hash_table_remove(down, port->device);
        else
            g_hash_table_add(down, port->device);
    return has_trouble || g_hash_table_size(down);
}

// Pipeline stages are in different calls by nature, and a rank that is one call ahead of the rest is not guilty. So the
// odd ranks must be very few, and in another operation altogether.
static bool has_ranks_in_other_collective(const Census *census) {
    enum { FEWEST_RANKS = 3, ODD_SHARE = 8 };
    if (census->all < FEWEST_RANKS || census->job->waiting < census->all || census->of[ACTIVITY_DEVICE_WAIT] ||
        census->is_pipeline || census->job->facts.is_server || network_has_trouble(census->attempt))
        return false;
    unsigned odd = mark_unlike_most(census, collective_of);
    EACH_IN_ARRAY (const RankActivity, rank, census->job->ranks)
        if (rank->is_odd &&
            (!rank->stack->collective || rank->reading->facts.system_call == FD__PROCESS_STACKS__SYSTEM_CALL__DEVICE))
            return false;
    return odd && odd <= MAX(census->all / ODD_SHARE, 1) && conclude(census, SHAPE_OTHER_COLLECTIVE, 0);
}

static const void *place_of_rank(const RankActivity *rank) {
    if (rank->stack || !rank->reading)
        return rank->stack;
    return GUINT_TO_POINTER(1 + rank->reading->facts.state + 16 * rank->reading->facts.system_call);
}

static bool all_stand_still(const Census *census) {
    unsigned odd = mark_unlike_most(census, place_of_rank);
    bool is_unexplained =
        census->pause_of_waiters == ACTIVITIES && (census->job->waiting || !may_have_nothing_to_do(census));
    if (!is_unexplained || odd * 2 >= census->all || census->is_pipeline)
        mark_odd(census, ACTIVITY_NO_ANSWER, ACTIVITY_NO_ANSWER);
    if (!is_unexplained)
        return conclude_pause(census, MIN(census->pause_of_waiters, ACTIVITY_IDLE));
    return conclude(census, census->of[ACTIVITY_NO_FRAMES] == census->answered ? SHAPE_WITHOUT_FRAMES : SHAPE_ALL_WAIT,
                    limit_of_busy_cores(&census->job->facts));
}

// The first that fits decides.
static bool (*const shapes[])(const Census *census) = {
    has_stopped_ranks,      has_blocked_rank_among_idle,
    has_pausing_ranks,      is_at_work,
    was_announced,          has_stuck_ranks,
    has_ranks_in_own_calls, has_ranks_in_other_collective,
    all_stand_still,
};

static void sort_out_ranks(Pool *pool, StalledJob *job) {
    GHashTable *counts = pool_table(pool);
    unsigned most = 0;
    EACH_IN_ARRAY (RankActivity, rank, job->ranks) {
        if (rank->is_odd) {
            g_ptr_array_add(job->odd, rank);
            continue;
        }
        unsigned count = GPOINTER_TO_UINT(g_hash_table_lookup(counts, place_of_rank(rank))) + 1;
        g_hash_table_insert(counts, (void *)place_of_rank(rank), GUINT_TO_POINTER(count));
        job->typical = count > most ? rank : job->typical;
        most = MAX(most, count);
    }
}

// What the job has got over before, such as a checkpoint by a name that no table knows, it may take as long again.
static void allow_for_earlier_stalls(Pool *pool, StalledJob *job, const GArray *stalls) {
    const RankActivity *first = job->odd->len && job->shape != SHAPE_WITHOUT_FRAMES ? job->odd->pdata[0] : NULL;
    const StackFrame *frame = first ? rank_activity_frame(first) : NULL;
    job->signature = pool_printf(pool, "%d %d %s %s", job->shape, first ? first->device->place.rank : -1,
                                 first ? activity_name(first->activity) : "", frame ? frame->function : "");
    EACH_IN_ARRAY (const KeptStall, earlier, first && first->activity == ACTIVITY_STOPPED ? NULL : stalls)
        if (earlier->facts.since_us < job->facts.since_us && g_str_equal(earlier->mistaken_for, job->signature))
            job->limit_us = MAX(job->limit_us, (earlier->over_us - earlier->facts.since_us) * 3 / 2);
}

// Steps after a restart do not show that this attempt got over it.
static const KeptStall *open_stall_of(const Attempt *attempt, const GArray *stalls) {
    const KeptStall *latest = NULL;
    EACH_IN_ARRAY (const KeptStall, stall, stalls)
        if (stall->facts.since_us >= attempt->start_us && (!attempt->until_us || stall->noticed_us < attempt->until_us))
            latest = stall;
    return latest && (!latest->over_us || (attempt->until_us && latest->over_us >= attempt->until_us)) ? latest : NULL;
}

const StalledJob *stall_judge(const Attempt *attempt, const StackState *state, const char *job_name) {
    const KeptStall *stall = attempt->rank_count ? open_stall_of(attempt, stack_state_stalls(state)) : NULL;
    if (!stall)
        return NULL;
    const Fd__Stall *facts = &stall->facts;
    StalledJob *job = POOL_NEW(attempt->pool, StalledJob);
    *job = (StalledJob){
        job_name,
        *facts,
        stall->noticed_us,
        answer_round_settled(attempt, state, FD__STACKS__PURPOSE__STALL, MAX(facts->stacks_from_us, stall->noticed_us)),
        .odd = pool_list(attempt->pool),
        .limit_us = LONGEST_PAUSE_US};
    bool is_quiet = facts->ports != FD__STALL__COUNTERS__BUSY && facts->cores != FD__STALL__COUNTERS__BUSY &&
                    (facts->ports || facts->cores);
    job->ranks = rank_activities(attempt->pool, &job->round, is_quiet);
    Census census = take_census(attempt, job);
    for (size_t i = 0; job->round.is_complete && !shapes[i](&census); i++)
        mark_odd(&census, ACTIVITIES, ACTIVITIES);
    if (!job->round.is_complete && (!is_quiet || may_have_nothing_to_do(&census)))
        job->limit_us = FOR_EVER;
    sort_out_ranks(attempt->pool, job);
    allow_for_earlier_stalls(attempt->pool, job, stack_state_stalls(state));
    int64_t seen_us = job->round.is_complete ? job->round.answers.time_us
                      : attempt->running     ? attempt->now_us
                                             : attempt->end_us;
    // The time for which the devices still worked does not count against the limit.
    job->is_hung = MAX(seen_us - MAX(facts->since_us, facts->stacks_from_us), 0) >= job->limit_us;
    return job;
}
