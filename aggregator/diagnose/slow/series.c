#include "aggregator/diagnose/slow/series.h"

#include <math.h>
#include <stdlib.h>

#include "aggregator/diagnose/time_limits.h"
#include "common/each.h"
#include "common/order.h"
#include "common/walltime.h"

#define UNLIKE_DISTANCE 0.4F
enum {
    GROWING_SEGMENTS = 8, // the newest never give way, since they may be the start of an episode
};

static SeriesSegment *segment_at(const SlowSeries *series, unsigned index) {
    return &g_array_index(series->segments, SeriesSegment, index);
}

static void segment_clear(void *segment) {
    g_free(((SeriesSegment *)segment)->note);
}

static float distance(const SlowMeasure *measure, float a, float b) {
    return fabsf(a - b) / (MAX(a, b) + measure->floor);
}

static bool is_worse(const SlowMeasure *measure, double level, double than) {
    return measure->higher_is_worse ? level > than : level < than;
}

static bool follows_closely(const SeriesSegment *earlier, const SeriesSegment *later, unsigned most_s) {
    return later->start_s - earlier->end_s <= most_s;
}

static void blend(SeriesSegment *into, const SeriesSegment *later) {
    into->samples += later->samples;
    into->level += (later->level - into->level) * later->samples / into->samples;
    into->peak = MAX(into->peak, later->peak);
    into->end_s = later->end_s;
}

static void merge_with_next(SlowSeries *series, unsigned index) {
    SeriesSegment *first = segment_at(series, index), *second = first + 1;
    float apart = distance(series->measure, first->level, second->level);
    if (apart <= series->measure->tolerance) {
        blend(first, second);
        first->note = first->note ?: g_steal_pointer(&second->note);
        g_array_remove_index(series->segments, index + 1);
        return;
    }
    bool second_stays = second->samples > first->samples ||
                        (second->samples == first->samples && is_worse(series->measure, first->level, second->level));
    SeriesSegment *stays = second_stays ? second : first, *goes = second_stays ? first : second;
    // An episode must not grow over time that was healthy.
    if (!is_worse(series->measure, stays->level, goes->level) || apart < UNLIKE_DISTANCE) {
        stays->start_s = first->start_s;
        stays->end_s = second->end_s;
    }
    g_array_remove_index(series->segments, second_stays ? index : index + 1);
}

static unsigned cheapest_merge(const SlowSeries *series) {
    unsigned cheapest = 0;
    float least_cost = INFINITY;
    for (unsigned i = 0; i + GROWING_SEGMENTS < series->segments->len; i++) {
        const SeriesSegment *first = segment_at(series, i), *second = first + 1;
        float cost = distance(series->measure, first->level, second->level) * MIN(first->samples, second->samples);
        if (cost < least_cost) {
            least_cost = cost;
            cheapest = i;
        }
    }
    return cheapest;
}

void series_add(SlowSeries *series, const SlowMeasure *measure, const Fd__Event *event, float level, float peak,
                const char *note) {
    bool has_sane_times = event->time_us >= 0 && event->time_us / US_PER_S <= UINT32_MAX && event->wall_us >= 0;
    if (!has_sane_times || !isfinite(level) || (series->segments && event->time_us <= series->last_us))
        return;
    if (!series->segments) {
        series->measure = measure;
        series->segments = g_array_new(FALSE, FALSE, sizeof(SeriesSegment));
        g_array_set_clear_func(series->segments, segment_clear);
    }
    series->last_us = event->time_us;
    series->zone_offset_us = event->wall_us - event->time_us;
    series->collected = *event->file;

    uint32_t time_s = (uint32_t)(event->time_us / US_PER_S);
    SeriesSegment sample = {time_s, time_s, 1, level, peak, NULL};
    SeriesSegment *last = series->segments->len ? segment_at(series, series->segments->len - 1) : NULL;
    if (last && follows_closely(last, &sample, LONGEST_SILENCE_S) &&
        distance(measure, last->level, level) <= measure->tolerance) {
        blend(last, &sample);
        last->note = last->note ?: g_strdup(note);
        return;
    }
    if (series->segments->len == SERIES_SEGMENTS)
        merge_with_next(series, cheapest_merge(series));
    sample.note = g_strdup(note);
    g_array_append_val(series->segments, sample);
}

void series_clear(SlowSeries *series) {
    g_clear_pointer(&series->segments, g_array_unref);
}

bool series_view(const SlowSeries *series, const SlowScope *scope, SeriesView *view) {
    view->series = series;
    view->count = view->samples = 0;
    int64_t from_s = series->collected ? 0 : scope->start_us / US_PER_S;
    int64_t to_s = series->collected || !scope->end_us ? UINT32_MAX : scope->end_us / US_PER_S;
    EACH_IN_ARRAY (SeriesSegment, segment, series->segments) {
        if (segment->end_s < from_s || segment->start_s > to_s || from_s > to_s)
            continue;
        SeriesSegment part = *segment;
        part.start_s = MAX(part.start_s, from_s);
        part.end_s = MIN(part.end_s, to_s);
        if (segment->end_s > segment->start_s)
            part.samples =
                1 + (uint64_t)(part.samples - 1) * (part.end_s - part.start_s) / (segment->end_s - segment->start_s);
        view->segments[view->count++] = part;
        view->samples += part.samples;
    }
    return view->count > 0;
}

double series_mean(const SeriesView *view) {
    double sum = 0;
    for (unsigned i = 0; i < view->count; i++)
        sum += (double)view->segments[i].level * view->segments[i].samples;
    return sum / view->samples;
}

static int by_level(const void *a, const void *b) {
    float first = ((const SeriesSegment *)a)->level, second = ((const SeriesSegment *)b)->level;
    return ORDER(first, second);
}

double series_percentile(const SeriesView *view, double share) {
    SeriesView sorted = *view;
    qsort(sorted.segments, sorted.count, sizeof(SeriesSegment), by_level);
    unsigned index = 0;
    for (double below = sorted.segments[0].samples; below < share * view->samples && index + 1 < sorted.count;)
        below += sorted.segments[++index].samples;
    return sorted.segments[index].level;
}

static void extend(SeriesSegment *run, const SeriesSegment *later) {
    blend(run, later);
    run->note = later->note ?: run->note;
}

GArray *series_episodes(const SeriesView *view, const EpisodeRule *rule, int64_t now_us) {
    GArray *episodes = g_array_new(FALSE, FALSE, sizeof(SlowEpisode));
    const SlowMeasure *measure = view->series->measure;
    const SeriesSegment *at = view->segments, *end = at + view->count;
    while (rule->after_good_level && at < end && is_worse(measure, at->level, rule->limit))
        at++;
    while (at < end) {
        SlowEpisode episode = {.whole = *at++};
        if (!is_worse(measure, episode.whole.level, rule->limit))
            continue;
        while (at < end && is_worse(measure, at->level, rule->limit) &&
               follows_closely(&episode.whole, at, LONGEST_SILENCE_S))
            extend(&episode.whole, at++);
        episode.lasting = now_us && at == end && now_us / US_PER_S - episode.whole.end_s <= STILL_LASTING_S;

        SlowEpisode *last = episodes->len ? &g_array_index(episodes, SlowEpisode, episodes->len - 1) : NULL;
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
    for (const SeriesSegment *segment = view->segments; segment < view->segments + view->count; segment++) {
        SlowStep step = {wall_us_of(view, segment->start_s), wall_us_of(view, segment->end_s), segment->level};
        if (segment->end_s)
            g_array_append_val(finding->series, step);
    }
    return finding;
}

void series_add_period(const SeriesView *view, const SlowEpisode *episode, double probability, SlowFinding *finding) {
    const SeriesSegment *whole = &episode->whole;
    SlowPeriod period = {wall_us_of(view, whole->start_s), wall_us_of(view, whole->end_s), probability};
    if (whole->end_s)
        g_array_append_val(finding->periods, period);
    finding->lasting |= episode->lasting;
    finding->samples += whole->samples;
    finding->value += (whole->level - finding->value) * whole->samples / finding->samples;
}
