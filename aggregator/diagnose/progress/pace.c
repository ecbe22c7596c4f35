#include "aggregator/diagnose/progress/pace.h"

#include "aggregator/diagnose/progress/recent.h"
#include "aggregator/diagnose/time_limits.h"
#include "common/each.h"

// Many nodes may print the same steps. One sample of the step time is taken in this time.
#define SAMPLE_GAP_US (4 * US_PER_S)
// A counter has been left behind once another has gone on this long after it, or for as long as it ran itself.
#define LEFT_BEHIND_US (600 * US_PER_S)
#define LONGEST_STEP_US (US_PER_S * 24 * 3600)
#define SLOWER_SHARE 1.1

enum {
    MOST_SERIES = 16,
    HISTORY_POINTS = 64,
    GAPS = 16,
    LATEST_SAMPLES = 5,
    FEWEST_USUAL_SAMPLES = 3,
    FEWEST_GAPS = 3
};

typedef struct {
    Fd__Progress latest;
    int64_t first_us, last_us, sampled_us;
    Recent gaps, step_times, usual_times;
    Recent jitters;        // from each sample to the next, outside a slowdown
    int64_t best_usual_us; // so that a slow drift shows too
    int64_t slower_since_us;
    GArray *history;
    unsigned samples_a_point, samples_in_last, slower_samples;
} StepSeries;

struct Pace {
    GPtrArray *series;
    int64_t interrupted_us, last_us, announced_us;
    char *node;
    Fd__Announced announced;
};

static void series_free(void *data) {
    g_array_unref(((StepSeries *)data)->history);
    g_free(data);
}

Pace *pace_new(void) {
    return g_memdup2(&(Pace){.series = g_ptr_array_new_with_free_func(series_free)}, sizeof(Pace));
}

void pace_free(Pace *pace) {
    g_ptr_array_unref(pace->series);
    g_free(pace->node);
    g_free(pace);
}

void pace_interrupt(Pace *pace, int64_t time_us) {
    pace->interrupted_us = MAX(pace->interrupted_us, time_us);
}

static void add_to_history(StepSeries *series, PacePoint point) {
    GArray *history = series->history;
    PacePoint *points = (PacePoint *)(void *)history->data;
    if (history->len && series->samples_in_last < series->samples_a_point) {
        PacePoint *last = &points[history->len - 1];
        point.step_us = last->step_us + (point.step_us - last->step_us) / ++series->samples_in_last;
        *last = point;
        return;
    }
    if (history->len == HISTORY_POINTS) {
        for (size_t i = 0; i < HISTORY_POINTS / 2; i++) {
            int64_t mean_us = (points[2 * i].step_us + points[2 * i + 1].step_us) / 2;
            points[i] = (PacePoint){points[2 * i + 1].time_us, points[2 * i + 1].step, mean_us};
        }
        g_array_set_size(history, HISTORY_POINTS / 2);
        series->samples_a_point *= 2;
    }
    g_array_append_val(history, point);
    series->samples_in_last = 1;
}

static int64_t latest_step_us(const StepSeries *series) {
    return recent_quantile(&series->step_times, LATEST_SAMPLES, 0.5);
}

static int64_t usual_step_us(const StepSeries *series) {
    int64_t usual_us = recent_quantile(&series->usual_times, RECENT_VALUES, 0.5);
    return series->best_usual_us ? MIN(usual_us, series->best_usual_us) : usual_us;
}

// Steps of varying length, as in fine-tuning and RL, are slower only well beyond their jitter, whose median is about
// one standard deviation. A jitter that is known from few samples gets a wider margin.
static double slower_than_us(const StepSeries *series) {
    double usual_us = (double)usual_step_us(series);
    double deviations = 3 + 12.0 / MAX(series->jitters.count, 1);
    return MAX(SLOWER_SHARE * usual_us,
               usual_us + deviations * (double)recent_quantile(&series->jitters, RECENT_VALUES, 0.5));
}

// A slow sample never becomes the usual, so a slowdown stands for as long as it lasts.
static void add_sample(StepSeries *series, PacePoint point) {
    add_to_history(series, point);
    if (series->step_times.count && !series->slower_since_us)
        recent_add(&series->jitters, ABS(point.step_us - recent_quantile(&series->step_times, 1, 0)));
    recent_add(&series->step_times, point.step_us);
    double limit_us = slower_than_us(series);
    bool knows_usual = series->usual_times.count >= FEWEST_USUAL_SAMPLES;
    bool is_slower = knows_usual && (double)latest_step_us(series) > limit_us;
    series->slower_since_us = !is_slower ? 0 : series->slower_since_us ?: point.time_us;
    series->slower_samples = is_slower ? series->slower_samples + 1 : 0;
    if (is_slower || (knows_usual && (double)point.step_us > SLOWER_SHARE * limit_us))
        return;
    recent_add(&series->usual_times, point.step_us);
    if (series->usual_times.count >= RECENT_VALUES)
        series->best_usual_us = usual_step_us(series);
}

static bool is_complete(const StepSeries *series) {
    return series->latest.total > 0 && series->latest.step >= series->latest.total;
}

static bool is_left_behind(const Pace *pace, const StepSeries *series) {
    int64_t behind_us = pace->last_us - series->last_us;
    int64_t ran_us = MAX(series->last_us - series->first_us, 2 * series->latest.step_us);
    return behind_us > (is_complete(series) ? 0 : MAX(ran_us, LEFT_BEHIND_US));
}

static bool has_moved(const StepSeries *series) {
    return series->gaps.count || series->last_us > series->first_us;
}

// Side work counts no steps however long it runs. Of the rest, one that has moved wins over a stray line, then a surer
// source, and then the longer run.
static bool is_better(const Pace *pace, const StepSeries *a, const StepSeries *b) {
    if (a->latest.source && b->latest.source && is_left_behind(pace, a) != is_left_behind(pace, b))
        return is_left_behind(pace, b);
    if (a->latest.source && b->latest.source && has_moved(a) != has_moved(b))
        return has_moved(a);
    if (a->latest.source != b->latest.source)
        return a->latest.source > b->latest.source;
    return a->last_us - a->first_us > b->last_us - b->first_us;
}

static StepSeries *main_series(const Pace *pace) {
    StepSeries *best = NULL;
    EACH (StepSeries, series, pace->series)
        best = !best || is_better(pace, series, best) ? series : best;
    return best;
}

static StepSeries *series_of(Pace *pace, const Fd__Event *event) {
    bool is_full = pace->series->len == MOST_SERIES;
    EACH (StepSeries, series, pace->series)
        if (series->latest.series == event->progress->series)
            return series;
    const StepSeries *kept = main_series(pace), *oldest = NULL;
    EACH (const StepSeries, series, is_full ? pace->series : NULL)
        oldest = series != kept && (!oldest || series->last_us < oldest->last_us) ? series : oldest;
    g_ptr_array_remove(pace->series, (void *)oldest);
    StepSeries *added = g_new(StepSeries, 1);
    *added = (StepSeries){
        .first_us = event->time_us, .history = g_array_new(FALSE, FALSE, sizeof(PacePoint)), .samples_a_point = 1};
    g_ptr_array_add(pace->series, added);
    return added;
}

// Returns whether the counter has moved.
static bool count(StepSeries *series, const Fd__Progress *progress, int64_t time_us) {
    bool is_repeat = series->last_us && progress->step >= 0 && progress->step == series->latest.step;
    if (time_us <= series->last_us || is_repeat)
        return false;
    if (progress->batch_size != series->latest.batch_size) {
        series->usual_times = series->step_times = series->jitters = (Recent){0};
        series->best_usual_us = series->slower_since_us = 0;
    }
    series->latest = *progress;
    series->latest.step_us = CLAMP(progress->step_us, 0, LONGEST_STEP_US);
    series->last_us = time_us;
    if (time_us - series->sampled_us < SAMPLE_GAP_US && series->gaps.count)
        return true;
    series->sampled_us = time_us;
    if (progress->line_gap_us > 0)
        recent_add(&series->gaps, MIN(progress->line_gap_us, LONGEST_STEP_US));
    if (series->latest.step_us)
        add_sample(series, (PacePoint){time_us, progress->step, series->latest.step_us});
    return true;
}

void pace_add(Pace *pace, const Fd__Event *event) {
    if (event->fact_case == FD__EVENT__FACT_START && event->start->world_rank >= 0)
        pace_interrupt(pace, event->time_us);
    if (event->fact_case != FD__EVENT__FACT_PROGRESS || event->time_us <= pace->interrupted_us ||
        event->time_us > LATEST_US)
        return;
    if (pace->last_us <= pace->interrupted_us)
        g_ptr_array_set_size(pace->series, 0);
    const Fd__Progress *progress = event->progress;
    // Only the console that announced something can take it back, or a later step.
    if ((progress->announced || !progress->series || progress->source) && event->time_us >= pace->announced_us) {
        pace->announced = progress->announced;
        pace->announced_us = event->time_us;
    }
    if (!progress->series || !count(series_of(pace, event), progress, event->time_us) || event->time_us < pace->last_us)
        return;
    pace->last_us = event->time_us;
    g_free(pace->node);
    pace->node = g_strdup(event->node);
}

// Of the first gaps only the latest counts, since the first step takes longest.
static int64_t patience_us(const StepSeries *series) {
    if (!series->gaps.count)
        return MAX(FIRST_STEP_US, 5 * series->latest.step_us);
    return STEP_DELIVERY_US + (series->gaps.count < FEWEST_GAPS ? 5 * recent_quantile(&series->gaps, 1, 0)
                                                                : 2 * recent_quantile(&series->gaps, GAPS, 0.75));
}

PaceView pace_view(const Pace *pace) {
    const StepSeries *series = pace->last_us > pace->interrupted_us ? main_series(pace) : NULL;
    if (!series || !series->latest.source)
        return (PaceView){.last_us = series ? pace->last_us : 0, .node = pace->node, .step = -1, .total = -1};
    const Fd__Progress *latest = &series->latest;
    return (PaceView){
        .last_us = pace->last_us,
        .node = pace->node,
        .counts_steps = true,
        .is_server = latest->source == FD__PROGRESS__SOURCE__SERVER,
        .is_idle = latest->is_idle,
        .step = MAX(latest->step, -1),
        .total = MAX(latest->total, -1),
        .after_last_step = is_complete(series),
        .step_us = latest_step_us(series),
        .usual_step_us = usual_step_us(series),
        .slower_since_us = series->slower_since_us,
        .is_past_chance = series->slower_since_us && series->slower_samples > LATEST_SAMPLES,
        .stepped_us = series->last_us,
        .knows_gaps = series->gaps.count > 0,
        .patience_us = patience_us(series),
        .announced = pace->announced,
        .nan_lines = latest->nan_lines,
        .nan_since_us = series->last_us - CLAMP(latest->nan_us, 0, series->last_us),
        .history = series->history,
    };
}

int64_t pace_stepped_us(const Pace *pace) {
    const StepSeries *series = main_series(pace);
    return series && series->latest.source ? series->last_us : 0;
}

ReportProgress pace_progress(const PaceView *view) {
    return (ReportProgress){view->is_idle ? PROGRESS_IDLE : PROGRESS_RUNNING,
                            NULL,
                            view->step,
                            view->total,
                            view->step_us,
                            view->usual_step_us,
                            view->last_us,
                            .history = view->history};
}
