#include "aggregator/diagnose/slow/series.h"

#include <math.h>
#include <stdlib.h>

#include "aggregator/diagnose/time_limits.h"
#include "common/each.h"
#include "common/order.h"
#include "common/walltime.h"

#define UNLIKE_DISTANCE 0.4F
enum {
    GROWING_STRETCHES = 8, // the newest never give way, since they may be the start of an episode
};

static Stretch *stretch_at(const Series *series, unsigned index) {
    return &g_array_index(series->stretches, Stretch, index);
}

static void stretch_clear(void *stretch) {
    g_free(((Stretch *)stretch)->note);
}

static float distance(const Measure *measure, float a, float b) {
    return fabsf(a - b) / (MAX(a, b) + measure->floor);
}

static bool is_worse(const Measure *measure, double level, double than) {
    return measure->higher_is_worse ? level > than : level < than;
}

static bool follows_closely(const Stretch *earlier, const Stretch *later, unsigned most_s) {
    return later->start_s - earlier->end_s <= most_s;
}

static void blend(Stretch *into, const Stretch *later) {
    into->samples += later->samples;
    into->level += (later->level - into->level) * later->samples / into->samples;
    into->peak = MAX(into->peak, later->peak);
    into->end_s = later->end_s;
}

static void merge_with_next(Series *series, unsigned index) {
    Stretch *first = stretch_at(series, index), *second = first + 1;
    float apart = distance(series->measure, first->level, second->level);
    if (apart <= series->measure->tolerance) {
        blend(first, second);
        first->note = first->note ?: g_steal_pointer(&second->note);
        g_array_remove_index(series->stretches, index + 1);
        return;
    }
    bool second_stays = second->samples > first->samples ||
                        (second->samples == first->samples && is_worse(series->measure, first->level, second->level));
    Stretch *stays = second_stays ? second : first, *goes = second_stays ? first : second;
    // An episode must not grow over time that was healthy.
    if (!is_worse(series->measure, stays->level, goes->level) || apart < UNLIKE_DISTANCE) {
        stays->start_s = first->start_s;
        stays->end_s = second->end_s;
    }
    g_array_remove_index(series->stretches, second_stays ? index : index + 1);
}

static unsigned cheapest_merge(const Series *series) {
    unsigned cheapest = 0;
    float least_cost = INFINITY;
    for (unsigned i = 0; i + GROWING_STRETCHES < series->stretches->len; i++) {
        const Stretch *first = stretch_at(series, i), *second = first + 1;
        float cost = distance(series->measure, first->level, second->level) * MIN(first->samples, second->samples);
        if (cost < least_cost) {
            least_cost = cost;
            cheapest = i;
        }
    }
    return cheapest;
}

void series_add(Series *series, const Measure *measure, const Fd__Event *event, float level, float peak,
                const char *note) {
    bool has_sane_times = event->time_us >= 0 && event->time_us / US_PER_S <= UINT32_MAX && event->wall_us >= 0;
    if (!has_sane_times || !isfinite(level) || (series->stretches && event->time_us <= series->last_us))
        return;
    if (!series->stretches) {
        series->measure = measure;
        series->stretches = g_array_new(FALSE, FALSE, sizeof(Stretch));
        g_array_set_clear_func(series->stretches, stretch_clear);
    }
    series->last_us = event->time_us;
    series->zone_offset_us = event->wall_us - event->time_us;
    series->collected = *event->file;

    uint32_t time_s = (uint32_t)(event->time_us / US_PER_S);
    Stretch sample = {time_s, time_s, 1, level, peak, NULL};
    Stretch *last = series->stretches->len ? stretch_at(series, series->stretches->len - 1) : NULL;
    if (last && follows_closely(last, &sample, LONGEST_SILENCE_S) &&
        distance(measure, last->level, level) <= measure->tolerance) {
        blend(last, &sample);
        last->note = last->note ?: g_strdup(note);
        return;
    }
    if (series->stretches->len == SERIES_STRETCHES)
        merge_with_next(series, cheapest_merge(series));
    sample.note = g_strdup(note);
    g_array_append_val(series->stretches, sample);
}

void series_clear(Series *series) {
    g_clear_pointer(&series->stretches, g_array_unref);
}

bool series_view(const Series *series, const SlowScope *scope, SeriesView *view) {
    view->series = series;
    view->count = view->samples = 0;
    int64_t from_s = series->collected ? 0 : scope->start_us / US_PER_S;
    int64_t to_s = series->collected || !scope->end_us ? UINT32_MAX : scope->end_us / US_PER_S;
    EACH_IN_ARRAY (Stretch, stretch, series->stretches) {
        if (stretch->end_s < from_s || stretch->start_s > to_s || from_s > to_s)
            continue;
        Stretch part = *stretch;
        part.start_s = MAX(part.start_s, from_s);
        part.end_s = MIN(part.end_s, to_s);
        if (stretch->end_s > stretch->start_s)
            part.samples =
                1 + (uint64_t)(part.samples - 1) * (part.end_s - part.start_s) / (stretch->end_s - stretch->start_s);
        view->stretches[view->count++] = part;
        view->samples += part.samples;
    }
    return view->count > 0;
}

double series_mean(const SeriesView *view) {
    double sum = 0;
    for (unsigned i = 0; i < view->count; i++)
        sum += (double)view->stretches[i].level * view->stretches[i].samples;
    return sum / view->samples;
}

static int by_level(const void *a, const void *b) {
    float first = ((const Stretch *)a)->level, second = ((const Stretch *)b)->level;
    return ORDER(first, second);
}

double series_percentile(const SeriesView *view, double share) {
    SeriesView sorted = *view;
    qsort(sorted.stretches, sorted.count, sizeof(Stretch), by_level);
    unsigned index = 0;
    for (double below = sorted.stretches[0].samples; below < share * view->samples && index + 1 < sorted.count;)
        below += sorted.stretches[++index].samples;
    return sorted.stretches[index].level;
}

static void extend(Stretch *run, const Stretch *later) {
    blend(run, later);
    run->note = later->note ?: run->note;
}

GArray *series_episodes(const SeriesView *view, const EpisodeRule *rule, int64_t now_us) {
    GArray *episodes = g_array_new(FALSE, FALSE, sizeof(Episode));
    const Measure *measure = view->series->measure;
    const Stretch *at = view->stretches, *end = at + view->count;
    while (rule->after_good_level && at < end && is_worse(measure, at->level, rule->limit))
        at++;
    while (at < end) {
        Episode episode = {.whole = *at++};
        if (!is_worse(measure, episode.whole.level, rule->limit))
            continue;
        while (at < end && is_worse(measure, at->level, rule->limit) &&
               follows_closely(&episode.whole, at, LONGEST_SILENCE_S))
            extend(&episode.whole, at++);
        episode.lasting = now_us && at == end && now_us / US_PER_S - episode.whole.end_s <= STILL_LASTING_S;

        Episode *last = episodes->len ? &g_array_index(episodes, Episode, episodes->len - 1) : NULL;
        if (last && rule->bridge_s && follows_closely(&last->whole, &episode.whole, rule->bridge_s)) {
            extend(&last->whole, &episode.whole);
            last->lasting = episode.lasting;
        } else if (episode.whole.samples >= rule->least_samples) {
            g_array_append_val(episodes, episode);
        }
    }
    return episodes;
}

static int64_t wall_us_of(const SeriesView *view, uint32_t time_s) {
    return time_s * US_PER_S + view->series->zone_offset_us;
}

SlowFinding *series_finding(const SeriesView *view, SlowKind kind, const char *node, int device) {
    SlowFinding *finding = slow_finding_new(kind, node, device);
    finding->measure = view->series->measure->name;
    for (const Stretch *stretch = view->stretches; stretch < view->stretches + view->count; stretch++) {
        SlowStep step = {wall_us_of(view, stretch->start_s), wall_us_of(view, stretch->end_s), stretch->level};
        if (stretch->end_s)
            g_array_append_val(finding->series, step);
    }
    return finding;
}

void series_add_period(const SeriesView *view, const Episode *episode, double probability, SlowFinding *finding) {
    const Stretch *whole = &episode->whole;
    SlowPeriod period = {wall_us_of(view, whole->start_s), wall_us_of(view, whole->end_s), probability};
    if (whole->end_s)
        g_array_append_val(finding->periods, period);
    finding->lasting |= episode->lasting;
    finding->samples += whole->samples;
    finding->value += (whole->level - finding->value) * whole->samples / finding->samples;
}
