#include "aggregator/diagnose/rules/stall_text.h"

#include "aggregator/diagnose/rules/sentences.h"
#include "common/each.h"

static const char *with_place(Pool *pool, const RankActivity *rank) {
    const StackFrame *frame = rank_activity_frame(rank);
    const char *doing = rank_activity_text(pool, rank);
    return frame ? phrase(pool, "%s, at %s", doing, frame_text(pool, frame)) : doing;
}

static const char *join(Pool *pool, const char *first, const char *second) {
    return second ? phrase(pool, "%s %s", first, second) : first;
}

// The first odd rank in full, and the number of the others.
static const char *odd_ranks_text(Pool *pool, const StalledJob *stall, bool is_now) {
    const RankActivity *first = stall->odd->pdata[0];
    const char *text = phrase(pool, is_now ? N_("%s is %s.") : N_("%s was %s."), rank_text(pool, first->device->place),
                              with_place(pool, first));
    unsigned more = stall->odd->len - 1, alike = 0;
    EACH (const RankActivity, rank, stall->odd)
        alike += rank != first && rank->activity == first->activity;
    return join(pool, text,
                !more          ? NULL
                : alike < more ? phrase(pool, "In all, %u ranks are not waiting for others.", stall->odd->len)
                : more == 1    ? N_("The same goes for 1 more rank.")
                               : phrase(pool, "The same goes for %u more ranks.", more));
}

static const char *waiters_text(Pool *pool, const StalledJob *stall, bool is_now) {
    unsigned others = stall->ranks->len - stall->odd->len;
    bool for_one = stall->odd->len == 1;
    if (!stall->waiting)
        return NULL;
    if (stall->waiting < others)
        return phrase(pool,
                      is_now ? N_("Of the other %u ranks, %u can be seen to wait.")
                             : N_("Of the other %u ranks, %u were seen to wait."),
                      others, stall->waiting);
    if (others == 1)
        return is_now ? N_("The other rank is waiting for it.") : N_("The other rank was waiting for it.");
    if (!for_one)
        return phrase(pool,
                      is_now ? N_("The other %u ranks are waiting for them.")
                             : N_("The other %u ranks were waiting for them."),
                      others);
    return phrase(pool,
                  is_now ? N_("The other %u ranks are waiting for it.") : N_("The other %u ranks were waiting for it."),
                  others);
}

static const char *most_ranks_text(Pool *pool, const StalledJob *stall) {
    return stall->typical && stall->typical->reading
               ? phrase(pool, "Most often seen: %s.", with_place(pool, stall->typical))
               : NULL;
}

static const char *unheard_text(Pool *pool, const StalledJob *stall) {
    unsigned unheard = stall->ranks->len - stall->round.answered;
    return unheard ? phrase(pool, "No stacks came from %u of the %u ranks.", unheard, stall->ranks->len) : NULL;
}

static const char *pause_text(Pool *pool, const StalledJob *stall, bool is_now) {
    if (stall->odd->len && activity_is_pause(((const RankActivity *)stall->odd->pdata[0])->activity))
        return join(pool, odd_ranks_text(pool, stall, is_now), waiters_text(pool, stall, is_now));
    const char *pause = rank_activity_text(pool, &(RankActivity){.activity = stall->pause});
    return phrase(pool, is_now ? N_("It seems to be %s.") : N_("It seemed to be %s."), pause);
}

static const char *lack_text(const StalledJob *stall) {
    Fd__ProcessStacks__Lack lack = stall->typical && stall->typical->reading ? stall->typical->reading->facts.lack : 0;
    return lack == FD__PROCESS_STACKS__LACK__NO_PY_SPY ? N_("Its nodes have no py-spy, so no rank can be named.")
           : lack == FD__PROCESS_STACKS__LACK__NOT_PYTHON
               ? N_("Its ranks have no Python frames, so none can be named.")
               : N_("py-spy could not read its ranks, so none can be named.");
}

static const char *shape_text(Pool *pool, const StalledJob *stall, bool is_now) {
    switch (stall->shape) {
    case SHAPE_UNSEEN:
        return stall->is_hung ? N_("Its devices are quiet, and its agents sent no stacks.")
                              : N_("Its ranks' stacks have been asked for.");
    case SHAPE_WORKING:
        return stall->is_hung ? N_("Its ranks keep running, and print no step.") : N_("Its ranks are at work.");
    case SHAPE_PAUSE:
        return pause_text(pool, stall, is_now);
    case SHAPE_SUSPENDED:
        return N_("Every rank is stopped, as when a scheduler suspends a job.");
    case SHAPE_FINISHING:
        return join(pool, N_("It has made its last step."), most_ranks_text(pool, stall));
    case SHAPE_OTHER_COLLECTIVE:
        return join(pool, odd_ranks_text(pool, stall, is_now),
                    phrase(pool,
                           is_now ? N_("That is another collective than that of the other %u ranks, which are %s.")
                                  : N_("That is another collective than that of the other %u ranks, which were %s."),
                           stall->ranks->len - stall->odd->len, with_place(pool, stall->typical)));
    case SHAPE_ALL_WAIT:
        return join(
            pool,
            join(pool, N_("Every rank waits or stands still, and none can be blamed."), most_ranks_text(pool, stall)),
            unheard_text(pool, stall));
    case SHAPE_WITHOUT_FRAMES:
        return join(pool, lack_text(stall), most_ranks_text(pool, stall));
    default:
        return join(pool, odd_ranks_text(pool, stall, is_now), waiters_text(pool, stall, is_now));
    }
}

static int64_t first_exit_us(const Attempt *attempt) {
    int64_t first_us = 0;
    EACH (const Device, device, attempt->devices)
        first_us = earliest(first_us, device->exit.time_us);
    return first_us;
}

const char *stall_text(Pool *pool, const Attempt *attempt) {
    const StalledJob *stall = attempt->stall;
    int64_t until_us = attempt->running ? attempt->now_us : MAX(first_exit_us(attempt), stall->round.answers.time_us);
    const char *opening = phrase(
        pool,
        attempt->running ? N_("Job %s has made no progress for %s.") : N_("Job %s hung: it made no progress for %s."),
        stall->job, length_text(pool, MAX(until_us, stall->noticed_us) - stall->facts.since_us));
    return join(pool, opening, shape_text(pool, stall, attempt->running));
}

static const char *advice_on_rank(Pool *pool, const RankActivity *rank) {
    const Fd__ProcessStacks *facts = &(rank->worker ?: rank->reading)->facts;
    const char *node = rank->device->server->place.name;
    if (facts->state == FD__PROCESS_STACKS__STATE__STOPPED)
        return phrase(pool, "Find out who stopped it. `kill -CONT %d` on %s lets the job go on.", facts->host_pid,
                      node);
    switch (rank->activity) {
    case ACTIVITY_STORAGE:
        return phrase(pool,
                      "Check that storage from %s: `dmesg -T` and `cat /proc/%d/stack` there say what it waits for. "
                      "The job goes on if the storage comes back.",
                      node, facts->host_pid);
    case ACTIVITY_LOADER:
        return N_(
            "Check what the loader reads at that line: the file, its storage or its server. Then restart the job.");
    case ACTIVITY_LOCK:
        return phrase(
            pool,
            "`py-spy dump --nonblocking --pid %d` on %s shows the other threads, one of which may hold the lock. "
            "Fix that, and restart the job.",
            facts->host_pid, node);
    default:
        return N_("Find out why that rank does not get past that line. Fix that, and restart the job.");
    }
}

const char *stall_advice(Pool *pool, const StalledJob *stall) {
    switch (stall->shape) {
    case SHAPE_HELD_UP:
    case SHAPE_MOST_STUCK:
        return advice_on_rank(pool, stall->odd->pdata[0]);
    case SHAPE_OTHER_COLLECTIVE:
        return N_("Every rank must call the same collectives in the same order. Find the branch that this rank took "
                  "alone, and restart the job.");
    case SHAPE_ALL_WAIT:
        return N_("The agents have been asked for ports and health codes, and a fault there would replace this "
                  "finding. If there "
                  "is none, compare the ranks' stacks, check the switches, and restart the job.");
    case SHAPE_WITHOUT_FRAMES:
    case SHAPE_UNSEEN:
        return N_("Run `fd-agent --check` on the job's nodes: with py-spy there, the rank and its line are named.");
    case SHAPE_SUSPENDED:
        return N_("Ask the scheduler why the job is suspended.");
    default:
        return N_(
            "It may only be slow. Look at the ranks' stacks, and restart the job if they do not change. If pauses this "
            "long are usual, raise the aggregator's --pause-limit.");
    }
}
