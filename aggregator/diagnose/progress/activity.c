#include "aggregator/diagnose/progress/activity.h"

#include "common/each.h"

#define STATE(name) FD__PROCESS_STACKS__STATE__##name
#define CALL(name) FD__PROCESS_STACKS__SYSTEM_CALL__##name

// Bytes a second. Logging and torch_npu's eventfds stay far below.
enum { FAST_WRITING = 256 * 1024, FAST_READING = 4 * 1024 * 1024 };
// A thread that waits for one collective sleeps through.
enum { WAKES_OF_WORK = 3 };

static const struct {
    const char *name, *text;
} activities[ACTIVITIES] = {
    [ACTIVITY_STOPPED] = {"stopped", N_("stopped by a signal or a debugger")},
    [ACTIVITY_STORAGE] = {"storage", N_("blocked on storage")},
    [ACTIVITY_LOADER] = {"data-loader", N_("waiting for its data loader")},
    [ACTIVITY_LOCK] = {"lock", N_("waiting for a lock")},
    [ACTIVITY_CODE] = {"user-code", N_("in the job's own code")},
    [ACTIVITY_NATIVE] = {"native-call", N_("in a call into native code")},
    [ACTIVITY_CHECKPOINT] = {"checkpoint", N_("saving or loading a checkpoint")},
    [ACTIVITY_COMPILING] = {"compilation", N_("compiling code")},
    [ACTIVITY_EVALUATION] = {"evaluation", N_("in an evaluation")},
    [ACTIVITY_RL_PHASE] = {"rl-phase", N_("in a rollout, a reward or a weight update")},
    [ACTIVITY_START_UP] = {"start-up", N_("setting up its data or its communicators")},
    [ACTIVITY_IDLE] = {"idle", N_("idle, waiting for work")},
    [ACTIVITY_COLLECTIVE] = {"collective", N_("waiting in a collective")},
    [ACTIVITY_DEVICE_WAIT] = {"device-wait", N_("waiting for its device or a collective")},
    [ACTIVITY_OPAQUE] = {"opaque", N_("in a backward pass or a graph, which may be waiting")},
    [ACTIVITY_NO_FRAMES] = {"no-frames", N_("asleep in the kernel")},
    [ACTIVITY_NO_ANSWER] = {"no-answer", N_("not heard from")},
};

const char *activity_name(ActivityKind activity) {
    return activities[activity].name;
}

ActivityKind stack_pause(const KnownStack *stack) {
    G_STATIC_ASSERT(FRAME_IDLE - FRAME_CHECKPOINT == ACTIVITY_IDLE - ACTIVITY_CHECKPOINT);
    if (stack->context >= FRAME_CHECKPOINT)
        return ACTIVITY_CHECKPOINT + (stack->context - FRAME_CHECKPOINT);
    return stack->top == FRAME_ACTOR_LOOP ? ACTIVITY_IDLE : ACTIVITIES;
}

ActivityKind stack_wait(const KnownStack *stack) {
    if (stack->collective)
        return ACTIVITY_COLLECTIVE;
    if (stack->top == FRAME_DEVICE_WAIT || stack->call == FD__STACK__CALL__WAIT)
        return ACTIVITY_DEVICE_WAIT;
    return stack->top == FRAME_OPAQUE ? ACTIVITY_OPAQUE : ACTIVITIES;
}

static bool is_faster(uint64_t bytes, const ProcessReading *reading, int bytes_a_second) {
    return (double)bytes * US_PER_S > (double)bytes_a_second * (double)MAX(reading->span_us, US_PER_S);
}

static bool writes_fast(const ProcessReading *reading) {
    return is_faster(reading->facts.written_bytes, reading, FAST_WRITING);
}

// A page fault on a mapped file blocks outside any system call.
static bool is_blocked_on_storage(const Fd__ProcessStacks *facts) {
    return (facts->system_call == CALL(FILE) && (facts->state == STATE(SLEEPING) || facts->state == STATE(BLOCKED))) ||
           (facts->system_call == CALL(OTHER) && facts->state == STATE(BLOCKED));
}

// Once a loader's queue is full, only the worker that holds it up is still in the job's code.
static const ProcessReading *find_worker(const ProcessReading *rank) {
    const ProcessReading *busy = NULL;
    EACH (const ProcessReading, worker, rank->workers) {
        const KnownStack *stack = worker->stack_count ? worker->stacks[0] : NULL;
        if (stack && !stack->is_of_worker)
            continue;
        if (worker->facts.state == STATE(STOPPED) || is_blocked_on_storage(&worker->facts))
            return worker;
        busy = !busy && stack && stack->own_author != AUTHOR_RUNTIME ? worker : busy;
    }
    return busy;
}

// A rank in a loop is named by the innermost function that it never left.
static unsigned frame_to_name(const ProcessReading *reading) {
    const KnownStack *first = reading->stacks[0];
    unsigned shared = first->depth;
    for (unsigned i = 1; i < reading->stack_count; i++) {
        const KnownStack *other = reading->stacks[i];
        unsigned same = 0;
        while (same < MIN(shared, other->depth) &&
               first->frames[first->depth - 1 - same].function == other->frames[other->depth - 1 - same].function)
            same++;
        shared = same;
    }
    return shared ? MAX(first->own, first->depth - shared) : first->own;
}

static ActivityKind activity_without_frames(const RankActivity *rank) {
    const Fd__ProcessStacks *facts = &rank->reading->facts;
    return writes_fast(rank->reading)                      ? ACTIVITY_CHECKPOINT
           : is_blocked_on_storage(facts) && !rank->has_io ? ACTIVITY_STORAGE
           : facts->system_call == CALL(FILE_LOCK)         ? ACTIVITY_LOCK
                                                           : ACTIVITY_NO_FRAMES;
}

static const KnownStack *show_stack(RankActivity *rank, unsigned index) {
    rank->stack = rank->reading->stacks[index];
    rank->own = rank->stack->own;
    return rank->stack;
}

// Of a rank that moves, any stack tells: one that passes through collectives keeps nobody waiting.
static ActivityKind wait_or_pause(RankActivity *rank) {
    const ProcessReading *reading = rank->reading;
    const KnownStack *stack = rank->stack;
    if (stack_pause(stack) == ACTIVITY_IDLE)
        return ACTIVITY_IDLE;
    if (reading->stack_count == 1 && reading->facts.system_call != CALL(FILE) && stack_wait(stack) != ACTIVITIES)
        return stack_wait(stack);
    for (unsigned i = 0; i < reading->stack_count; i++)
        if (stack_pause(reading->stacks[i]) != ACTIVITIES)
            return stack_pause(show_stack(rank, i));
    bool only_waits = reading->stack_count > 1;
    for (unsigned i = 0; i < reading->stack_count; i++) {
        if (reading->stacks[i]->collective)
            return stack_wait(show_stack(rank, i));
        only_waits &= stack_wait(reading->stacks[i]) != ACTIVITIES;
    }
    if (only_waits)
        return stack_wait(stack);
    return writes_fast(reading) ? ACTIVITY_CHECKPOINT : ACTIVITIES;
}

// With its queues full, a rank of torch_npu waits at any operator. So only what no operator does shows a stuck host.
static ActivityKind activity_of_host(RankActivity *rank) {
    const Fd__ProcessStacks *facts = &rank->reading->facts;
    const KnownStack *stack = rank->stack;
    if (is_blocked_on_storage(facts) && !rank->moves && !rank->has_io)
        return ACTIVITY_STORAGE;
    if (facts->system_call == CALL(DEVICE) && !rank->moves)
        return ACTIVITY_DEVICE_WAIT;
    if (stack->context == FRAME_LOADER) {
        rank->worker = find_worker(rank->reading);
        return rank->worker && is_blocked_on_storage(&rank->worker->facts) ? ACTIVITY_STORAGE : ACTIVITY_LOADER;
    }
    if (!rank->moves &&
        (stack->top == FRAME_LOCK || stack->call == FD__STACK__CALL__LOCK || facts->system_call == CALL(FILE_LOCK)))
        return ACTIVITY_LOCK;
    bool runs_python =
        rank->moves || facts->holds_gil || stack->call == FD__STACK__CALL__SLEEP || stack->top == FRAME_HOST_CALL;
    return runs_python ? ACTIVITY_CODE : ACTIVITY_NATIVE;
}

static RankActivity activity_of(RankAnswer answer, bool is_quiet) {
    const ProcessReading *reading = answer.reading;
    RankActivity rank = {answer.device, reading, .activity = ACTIVITY_NO_ANSWER};
    if (!reading)
        return rank;
    const Fd__ProcessStacks *facts = &reading->facts;
    rank.stack = reading->stack_count ? reading->stacks[0] : NULL;
    rank.own = rank.stack ? frame_to_name(reading) : 0;
    rank.moves = reading->stack_count > 1 || (!rank.stack && facts->torn);
    rank.has_io = writes_fast(reading) || is_faster(facts->read_bytes, reading, FAST_READING);
    rank.activity = facts->state == STATE(STOPPED) ? ACTIVITY_STOPPED
                    : rank.stack                   ? wait_or_pause(&rank)
                                                   : activity_without_frames(&rank);
    if (rank.activity == ACTIVITIES)
        rank.activity = activity_of_host(&rank);
    bool has_no_frames = rank.activity == ACTIVITY_NO_FRAMES;
    bool may_pass_waits = facts->system_call == CALL(FUTEX) || facts->state == STATE(CHANGING);
    if (!is_quiet && (activity_is_wait(rank.activity) || has_no_frames))
        rank.moves |= (may_pass_waits && facts->wakes >= WAKES_OF_WORK && !facts->uses_npu_queue) ||
                      (has_no_frames && facts->state == STATE(RUNNING));
    return rank;
}

GArray *rank_activities(Pool *pool, const AnswerRound *round, bool is_quiet) {
    GArray *ranks = pool_array(pool, sizeof(RankActivity));
    EACH_IN_ARRAY (const RankAnswer, answer, round->ranks)
        g_array_append_vals(ranks, (RankActivity[]){activity_of(*answer, is_quiet)}, 1);
    return ranks;
}

static const KnownStack *stack_of_worker(const RankActivity *rank) {
    return rank->worker && rank->worker->stack_count ? rank->worker->stacks[0] : NULL;
}

const StackFrame *rank_activity_frame(const RankActivity *rank) {
    const KnownStack *worker = stack_of_worker(rank);
    if (worker && worker->own_author != AUTHOR_RUNTIME)
        return &worker->frames[worker->own];
    return rank->stack ? &rank->stack->frames[rank->own] : NULL;
}

GArray *rank_activity_stack(Pool *pool, const RankActivity *rank) {
    GArray *frames = pool_array(pool, sizeof(StackFrame));
    const KnownStack *parts[] = {stack_of_worker(rank), rank->stack};
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++)
        if (parts[i])
            g_array_append_vals(frames, parts[i]->frames, parts[i]->depth);
    return frames;
}

static const char *text_without_frames(const Fd__ProcessStacks *facts) {
    return facts->state == STATE(RUNNING)       ? N_("running on a core")
           : facts->state == STATE(CHANGING)    ? N_("running at times")
           : facts->system_call == CALL(FUTEX)  ? N_("asleep on a futex")
           : facts->system_call == CALL(SLEEP)  ? N_("asleep on a timer")
           : facts->system_call == CALL(DEVICE) ? N_("waiting for its device")
                                                : activities[ACTIVITY_NO_FRAMES].text;
}

const char *rank_activity_text(Pool *pool, const RankActivity *rank) {
    const Fd__ProcessStacks *facts = rank->worker ? &rank->worker->facts : rank->reading ? &rank->reading->facts : NULL;
    const char *text = activities[rank->activity].text;
    if (!facts)
        return text;
    if (rank->activity == ACTIVITY_NO_FRAMES)
        return text_without_frames(facts);
    if (rank->activity == ACTIVITY_COLLECTIVE && rank->stack->collective)
        return phrase(pool, "waiting in %s", rank->stack->collective);
    if (rank->activity == ACTIVITY_STORAGE && rank->worker)
        return *facts->mount
                   ? phrase(pool, "waiting for its data loader, whose worker %d is blocked on the storage at %s",
                            facts->host_pid, facts->mount)
                   : phrase(pool, "waiting for its data loader, whose worker %d is blocked on storage",
                            facts->host_pid);
    if (rank->activity == ACTIVITY_STORAGE && *facts->mount)
        return phrase(pool, "blocked on the storage at %s", facts->mount);
    if (rank->activity == ACTIVITY_CHECKPOINT && *facts->mount && is_blocked_on_storage(facts) && !rank->has_io)
        return phrase(pool, "saving or loading a checkpoint, and blocked on the storage at %s", facts->mount);
    if (rank->activity == ACTIVITY_CHECKPOINT && !(rank->stack && stack_pause(rank->stack) == ACTIVITY_CHECKPOINT))
        return writes_fast(rank->reading) ? N_("writing much, as for a checkpoint") : text;
    if (rank->worker && facts->state == STATE(STOPPED))
        return phrase(pool, "waiting for its data loader, whose worker %d is stopped", facts->host_pid);
    return rank->activity == ACTIVITY_CODE && facts->state == STATE(RUNNING) ? N_("running the job's own code") : text;
}
