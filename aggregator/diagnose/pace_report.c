#include "aggregator/diagnose/pace_report.h"

#include <math.h>

#include "aggregator/diagnose/progress/wait_shares.h"
#include "aggregator/diagnose/rules/sentences.h"
#include "common/each.h"
#include "common/limits.h"

#define CODE_SLOW_STEPS "SLOW_STEPS"
#define CODE_NAN_LOSS "NAN_LOSS"
// Of the usual step time.
#define SLIGHTLY_SLOWER 1.15
#define MUCH_SLOWER 1.5
// A rank this many standard errors below its peers is named without a second round of samples.
#define SURE_DEVIATIONS 6.0

enum { LISTED_RANKS = 16, FEW_NAN_LINES = 3, MANY_NAN_LINES = 50 };

// What is known of why a job is slow.
typedef struct {
    Report *report;
    const Attempt *attempt;
    const PaceView *pace;
    const SlowFindings *causes;
    AnswerRound round;
    WaitShares shares;
    GPtrArray *slow; // WaitShare
} Slowness;

static int percent(double share) {
    return (int)lround(100 * CLAMP(share, 0, 1e6));
}

static const char *step_length_text(Pool *pool, int64_t step_us) {
    return step_us >= 100 * US_PER_S ? length_text(pool, step_us)
                                     : phrase(pool, "%s s", pool_printf(pool, "%.3g", (double)step_us / US_PER_S));
}

// Of a slow rank, the one on its device or its process; else any.
static const SlowFinding *find_cause(const SlowFindings *causes, const Device *device) {
    EACH (const SlowFinding, cause, causes ? causes->findings : NULL) {
        bool fits = !device || (cause->device >= 0 && cause->device == device->place.device);
        EACH_IN_ARRAY (const int, pid, device ? cause->pids : NULL)
            fits |= *pid == device->run->pid;
        if (cause->lasting && fits && (!device || g_str_equal(cause->node, device->server->place.name)))
            return cause;
    }
    return NULL;
}

static const char *slow_rank_text(const Slowness *slowness) {
    Pool *pool = slowness->report->pool;
    const WaitShare *rank = slowness->slow->pdata[0];
    ExtraTime extra = wait_shares_extra_time(&slowness->shares, rank);
    const char *text = phrase(pool, "%s is slow: it waits for others %d%% of the time, and its peers %d%%.",
                              rank_text(pool, rank->device->place), percent(rank->share), percent(rank->peer_share));
    if (extra.stack)
        text = phrase(pool, "%s Its extra time goes to %s.", text,
                      frame_text(pool, &extra.stack->frames[extra.stack->own]));
    return slowness->slow->len == 1 ? text : phrase(pool, "%s In all, %u ranks are slow.", text, slowness->slow->len);
}

static const char *no_slow_rank_text(const Slowness *slowness) {
    Pool *pool = slowness->report->pool;
    const WaitShares *shares = &slowness->shares;
    if (!shares->ranks->len)
        return N_(
            "py-spy gave too few samples to compare the ranks; `fd-agent --check` on a node says whether it is there.");
    if (!shares->has_peers)
        return shares->is_pipeline ? N_("Pipeline stages differ by nature, and no stage has enough ranks to compare.")
                                   : N_("There are too few ranks to compare.");
    if (shares->waiting_less > 1)
        return phrase(pool,
                      "No single rank stands out: %u of them wait less than the rest, as when only some load data.",
                      shares->waiting_less);
    return phrase(pool, "No rank stands out: they wait about %d%% of the time.", percent(shares->median));
}

// The samples and the measurements, as one answer. NULL if neither says anything.
static const char *why_text(const Slowness *slowness, const SlowFinding **found) {
    Report *report = slowness->report;
    const WaitShare *rank = slowness->slow->len ? slowness->slow->pdata[0] : NULL;
    const char *text = rank ? slow_rank_text(slowness) : slowness->round.answered ? no_slow_rank_text(slowness) : NULL;
    const SlowFinding *cause = *found = find_cause(slowness->causes, rank ? rank->device : NULL);
    if (!cause)
        return text;
    const char *because = phrase(report->pool, "The likely cause: %s.",
                                 phrase_copy(report->pool, slowness->causes->pool, cause->summary));
    return text ? phrase(report->pool, "%s %s", text, because) : because;
}

static void add_samples(const Slowness *slowness) {
    Report *report = slowness->report;
    const SlowFinding *cause;
    report->samples = (ReportSamples){slowness->round.answers, why_text(slowness, &cause), slowness->shares.median,
                                      pool_array(report->pool, sizeof(ReportedShare))};
    for (unsigned i = 0; i < MIN(slowness->shares.ranks->len, LISTED_RANKS); i++) {
        const WaitShare *rank = &g_array_index(slowness->shares.ranks, WaitShare, i);
        ExtraTime extra = wait_shares_extra_time(&slowness->shares, rank);
        StackFrame frame = extra.stack ? extra.stack->frames[extra.stack->own] : (StackFrame){0};
        ReportedShare listed = {rank->device->place,
                                rank->share,
                                rank->samples,
                                rank->is_slow,
                                {report_keep(report, frame.function), report_keep(report, frame.file), frame.line},
                                extra.share};
        g_array_append_val(report->samples.ranks, listed);
    }
}

// Keeps the slow ranks that account for the slowdown, and that chance or their role would not have singled out.
static void keep_proven(Slowness *slowness, const StackState *state) {
    const PaceView *pace = slowness->pace;
    const Attempt *attempt = slowness->attempt;
    bool is_of_slowdown = slowness->round.answers.time_us > pace->slower_since_us;
    AnswerRound before = answer_round_latest(attempt, state, FD__STACKS__PURPOSE__SAMPLE, pace->slower_since_us,
                                             slowness->round.answers.request);
    g_autoptr(GHashTable) slow_before = g_hash_table_new(NULL, NULL);
    WaitShares earlier = wait_shares_of(attempt, &before);
    EACH_IN_ARRAY (const WaitShare, rank, earlier.ranks)
        if (rank->is_slow)
            g_hash_table_add(slow_before, rank->device);
    double lost_share = 1 - (double)pace->usual_step_us / (double)pace->step_us;
    unsigned found = slowness->slow->len;
    for (unsigned i = found; i-- > 0;) {
        const WaitShare *rank = slowness->slow->pdata[i];
        if (!is_of_slowdown || !slowness->round.is_complete || rank->peer_share - rank->share < lost_share / 3 ||
            (rank->deviations < SURE_DEVIATIONS && !g_hash_table_contains(slow_before, rank->device)))
            g_ptr_array_remove_index(slowness->slow, i);
    }
    if (!is_of_slowdown || (found && !slowness->slow->len))
        slowness->round.answered = 0;
}

static void add_warning(Report *report, const Finding *warning) {
    report->progress.warnings = report->progress.warnings ?: pool_list(report->pool);
    g_ptr_array_add(report->progress.warnings, report_keep_finding(report, warning));
}

static bool has_lasted(const PaceView *pace) {
    double ratio = (double)pace->step_us / (double)pace->usual_step_us;
    int64_t lasted_us = pace->stepped_us - pace->slower_since_us;
    return pace->is_past_chance && ((ratio >= MUCH_SLOWER && lasted_us >= MUCH_SLOWER_US) ||
                                    (ratio >= SLIGHTLY_SLOWER && lasted_us >= SLIGHTLY_SLOWER_US));
}

static void warn_of_slow_steps(const Slowness *slowness) {
    Report *report = slowness->report;
    const PaceView *pace = slowness->pace;
    Pool *pool = slowness->attempt->pool;
    const SlowFinding *cause;
    const char *why = why_text(slowness, &cause);
    const char *summary =
        phrase(report->pool, "Steps take %s, up from %s: %d%% longer.", step_length_text(report->pool, pace->step_us),
               step_length_text(report->pool, pace->usual_step_us),
               percent((double)pace->step_us / (double)pace->usual_step_us - 1));
    Finding warning = {REASON_SLOW, VERDICT_SUSPECTED, ACTION_INVESTIGATE, .rank = -1, .pid = -1,
                       .places = pool_array(pool, sizeof(Place)),
                       .summary = why ? phrase(report->pool, "%s %s", summary, why) : summary,
                       .advice = N_("Ask what changed when the steps did: the data, the storage or the network. `fdctl "
                                    "report -p` lists what was measured."),
                       .code = CODE_SLOW_STEPS, .since_us = pace->slower_since_us,
                       // Once it has been raised, a dip to just over a tenth does not clear it.
                       .tentative = !slowness->slow->len && !has_lasted(pace)};
    EACH (const WaitShare, rank, slowness->slow)
        g_array_append_vals(warning.places, &rank->device->place, 1);
    if (slowness->slow->len) {
        const WaitShare *first = slowness->slow->pdata[0];
        const KnownStack *stack = wait_shares_extra_time(&slowness->shares, first).stack;
        warning.rank = first->device->place.rank;
        warning.pid = first->device->place.pid;
        warning.advice = N_(
            "Find out why that function takes longer on this rank: its data, its storage, or other load on its node.");
        warning.stack =
            stack ? g_array_append_vals(pool_array(pool, sizeof(StackFrame)), stack->frames, stack->depth) : NULL;
    }
    if (cause) {
        warning.action = slow_kind_info(cause->kind)->action;
        warning.advice = phrase_copy(report->pool, slowness->causes->pool, cause->advice);
    }
    add_warning(report, &warning);
}

static void warn_of_nan(Report *report, const PaceView *pace) {
    if (pace->nan_lines < (pace->stepped_us - pace->nan_since_us < NAN_LASTS_US ? MANY_NAN_LINES : FEW_NAN_LINES))
        return;
    add_warning(
        report,
        &(Finding){
            REASON_NAN_LOSS, VERDICT_CONFIRMED, ACTION_FIX_JOB, BLAME_JOB, .rank = -1, .pid = -1,
            .summary = phrase(report->pool, "The loss has been NaN or infinite for %s, up to step %lld.",
                              length_text(report->pool, pace->stepped_us - pace->nan_since_us), (long long)pace->step),
            .advice = N_(
                "The job learns nothing like this. Stop it, and resume from the last checkpoint with a finite loss."),
            .code = CODE_NAN_LOSS, .since_us = pace->nan_since_us});
}

// From when samples are shown; 0 if there are none to show.
static int64_t samples_from_us(const Attempt *attempt, const PaceView *pace, const StackState *state) {
    int64_t from_us = earliest(pace->slower_since_us, attempt->running ? attempt->now_us - SHOW_ANSWER_US : 0);
    return from_us && stack_state_answered_us(state, FD__STACKS__PURPOSE__SAMPLE) > from_us
               ? from_us - LIMIT_SAMPLE_S * US_PER_S
               : 0;
}

bool pace_report_wants_causes(const Attempt *attempt, const PaceView *pace, const StackState *state) {
    return pace->slower_since_us || samples_from_us(attempt, pace, state);
}

static void add_steps(Report *report, const PaceView *pace) {
    report->progress = pace_progress(pace);
    report->progress.history =
        g_array_append_vals(pool_array(report->pool, sizeof(PacePoint)), pace->history->data, pace->history->len);
    warn_of_nan(report, pace);
}

void pace_report_add(Report *report, const Attempt *attempt, const PaceView *pace, const StackState *state,
                     const SlowFindings *causes) {
    if (pace->counts_steps)
        add_steps(report, pace);
    Slowness slowness = {report, attempt, pace, causes, .slow = pool_list(attempt->pool)};
    int64_t from_us = samples_from_us(attempt, pace, state);
    if (from_us)
        slowness.round = answer_round_settled(attempt, state, FD__STACKS__PURPOSE__SAMPLE, from_us);
    if (slowness.round.answered) {
        slowness.shares = wait_shares_of(attempt, &slowness.round);
        EACH_IN_ARRAY (WaitShare, rank, slowness.shares.ranks)
            if (rank->is_slow)
                g_ptr_array_add(slowness.slow, rank);
        add_samples(&slowness);
    }
    if (!pace->slower_since_us)
        return;
    if (slowness.round.answered)
        keep_proven(&slowness, state);
    warn_of_slow_steps(&slowness);
}
