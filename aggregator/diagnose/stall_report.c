#include "aggregator/diagnose/stall_report.h"

#include "aggregator/diagnose/rules/stall_text.h"
#include "common/each.h"
#include "common/text.h"

// The ranks of a job at work are all at different lines. Its smallest and its largest groups are kept.
enum { SMALLEST_GROUPS = 32, LARGEST_GROUPS = 8 };

typedef struct {
    const RankActivity *first;
    GArray *places;
} RankGroup;

static int compare_groups(const void *left, const void *right) {
    const RankGroup *a = *(const RankGroup *const *)left, *b = *(const RankGroup *const *)right;
    return ORDER(b->first->is_odd, a->first->is_odd) ?: ORDER(a->places->len, b->places->len) ?: ORDER(a->first, b->first);
}

static const char *group_key(Pool *scratch, const RankActivity *rank) {
    const ProcessReading *source = rank->worker ?: rank->reading;
    if (!source)
        return "";
    const void *inner = rank->worker && rank->worker->stack_count ? rank->worker->stacks[0] : NULL;
    int state = rank->stack ? 0 : (int)(source->facts.state + 16 * source->facts.system_call);
    return pool_printf(scratch, "%d %d %p %p %d %s", rank->is_odd, rank->activity, (const void *)rank->stack, inner,
                       state, source->facts.mount);
}

static void add_groups(Report *report, const GArray *ranks) {
    g_autoptr(Pool) scratch = pool_new();
    GHashTable *by_key = pool_table(scratch);
    GPtrArray *groups = pool_list(scratch);
    EACH_IN_ARRAY (const RankActivity, rank, ranks) {
        const char *key = group_key(scratch, rank);
        RankGroup *group = g_hash_table_lookup(by_key, key);
        if (!group) {
            group = pool_copy(scratch, &(RankGroup){rank, .places = pool_array(scratch, sizeof(Place))}, sizeof *group);
            g_hash_table_insert(by_key, (void *)key, group);
            g_ptr_array_add(groups, group);
        }
        g_array_append_vals(group->places, &rank->device->place, 1);
    }
    g_ptr_array_sort(groups, compare_groups);
    report->stacks.groups = pool_array(report->pool, sizeof(StackGroup));
    for (unsigned i = 0; i < groups->len; i++) {
        const RankGroup *group = groups->pdata[i];
        if (i >= SMALLEST_GROUPS && i + LARGEST_GROUPS < groups->len) {
            report->stacks.groups_left_out++;
            continue;
        }
        StackGroup kept = {activity_name(group->first->activity), rank_activity_text(report->pool, group->first),
                           group->first->is_odd, pool_array(report->pool, sizeof(Place)),
                           report_keep_stack(report, rank_activity_stack(scratch, group->first))};
        g_array_append_vals(kept.places, group->places->data, group->places->len);
        g_array_append_val(report->stacks.groups, kept);
    }
}

void stack_groups_add(Report *report, const Attempt *attempt, const StackState *state) {
    const StalledJob *stall = attempt->stall;
    int64_t from_us = MAX(attempt->now_us - SHOW_ANSWER_US, stall ? stall->round.answers.request : 0);
    bool was_asked = attempt->running && stack_state_answered_us(state, FD__STACKS__PURPOSE__LOOK) > from_us;
    AnswerRound round =
        was_asked ? answer_round_latest(attempt, state, FD__STACKS__PURPOSE__LOOK, from_us, 0) : (AnswerRound){0};
    if (round.answered) {
        report->stacks.answers = round.answers;
        GArray *ranks = rank_activities(attempt->pool, &round, false);
        // Both rounds list every rank, in one order.
        for (unsigned i = 0; stall && i < ranks->len; i++) {
            RankActivity *rank = &g_array_index(ranks, RankActivity, i);
            const RankActivity *judged = &g_array_index(stall->ranks, RankActivity, i);
            rank->is_odd = judged->is_odd && judged->activity == rank->activity;
        }
        add_groups(report, ranks);
    } else if (stall && stall->round.answered && !attempt->ended_cleanly) {
        report->stacks.answers = stall->round.answers;
        add_groups(report, stall->ranks);
    }
}

static unsigned add_vertex(Report *report, WaitVertex vertex) {
    g_array_append_val(report->vertices, vertex);
    return report->vertices->len - 1;
}

static void add_edge(Report *report, unsigned from, unsigned to, const char *comm, const RankActivity *waiter) {
    const char *op = waiter && waiter->stack ? waiter->stack->collective : NULL;
    g_array_append_vals(report->edges, &(WaitEdge){from, to, comm, pool_string(report->pool, op)}, 1);
}

// Stacks do not say for whom a rank waits, so all wait for the job's communicator, and that waits for the culprits.
static void add_waits(Report *report, const Attempt *attempt, bool has_culprits) {
    const char *comm = report_keep(report, attempt->world ? attempt->world->name : "world");
    unsigned group = add_vertex(report, (WaitVertex){place_of(comm, NULL, -1), .is_communicator = true});
    const RankActivity *first_waiter = NULL;
    EACH_IN_ARRAY (const RankActivity, rank, attempt->stall->ranks) {
        if (has_culprits && rank->is_odd) {
            add_edge(report, group, add_vertex(report, (WaitVertex){rank->device->place, .is_culprit = true}), comm,
                     NULL);
        } else if (activity_is_wait(rank->activity)) {
            add_edge(report, add_vertex(report, (WaitVertex){.place = rank->device->place}), group, comm, rank);
            first_waiter = first_waiter ?: rank;
        }
    }
    if (has_culprits && first_waiter && !report->waiting_chain->len) {
        g_ptr_array_add(report->waiting_chain, (void *)first_waiter->device->place.name);
        g_ptr_array_add(report->waiting_chain,
                        (void *)((const RankActivity *)attempt->stall->odd->pdata[0])->device->place.name);
    }
}

static void add_hang(Report *report, const Attempt *attempt, const Finding *finding) {
    const StalledJob *stall = attempt->stall;
    if (!report->edges->len && stall->waiting)
        add_waits(report, attempt, finding->places->len > 0);
    report->impact.idle_npus = attempt->rank_count;
    report->impact.idle_since_us = stall->facts.since_us;
    report->impact.idle_us = attempt->running ? 0 : MAX(attempt->end_us - stall->facts.since_us, 0);
}

static ProgressState state_of(const StalledJob *stall) {
    if (stall->is_hung)
        return PROGRESS_HUNG;
    if (stall->shape == SHAPE_PAUSE && stall->pause == ACTIVITY_IDLE && stall->limit_us == INT64_MAX)
        return PROGRESS_IDLE;
    bool pauses = stall->shape == SHAPE_PAUSE || stall->shape == SHAPE_SUSPENDED || stall->shape == SHAPE_FINISHING;
    return pauses ? PROGRESS_PAUSED : PROGRESS_STALLED;
}

void stall_report_add(Report *report, const Attempt *attempt) {
    const StalledJob *stall = attempt->stall;
    if (!stall || attempt->ended_cleanly)
        return;
    ReportProgress *progress = &report->progress;
    progress->state = state_of(stall);
    progress->pause = stall->shape == SHAPE_PAUSE ? activity_name(stall->pause) : NULL;
    progress->step = progress->step < 0 ? stall->facts.step : progress->step;
    progress->last_us = stall->facts.since_us;
    progress->signature = stall->is_hung ? report_keep(report, stall->signature) : NULL;
    EACH (const Finding, finding, report->findings)
        if (g_str_equal(finding->reason, REASON_HUNG))
            add_hang(report, attempt, finding);
    if (attempt->running && !report->findings->len)
        report->summary = phrase(report->pool, "%s %s", report->summary,
                                 progress->state == PROGRESS_IDLE ? N_("The job is idle, waiting for work.")
                                                                  : stall_text(report->pool, attempt));
}
