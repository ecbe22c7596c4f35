// A measurement over time in bounded memory. Samples that are about level share one segment, so an episode of minutes
// keeps its ends in a job of months. Nothing here depends on a threshold, so those can change afterwards.
#pragma once

#include "aggregator/diagnose/slow/findings.h"
#include "aggregator/diagnose/slow/thresholds.h"
#include "common/event.h"

enum { SERIES_SEGMENTS = 64 };

typedef struct {
    uint32_t start_s, end_s; // of its first and last sample; 0 for a summary without times
    uint32_t samples;
    float level;
    float peak; // the highest value of a second measurement
    char *note; // the first that a sample came with, or NULL
} SeriesSegment;

// When two levels count as the same: they differ by at most `tolerance` of the larger plus `floor`.
typedef struct {
    const char *name;
    float tolerance, floor;
    bool higher_is_worse;
} SlowMeasure;

// Starts zeroed.
typedef struct {
    const SlowMeasure *measure;
    GArray *segments; // SeriesSegment
    int64_t last_us, zone_offset_us;
    bool collected; // from a file, and so part of the job whatever its times
} SlowSeries;

// Drops a sample that is no newer than the last. When the series is full, its least relevant segment gives way to a
// neighbour; that can lose a short episode, but never moves a level.
void series_add(SlowSeries *series, const SlowMeasure *measure, const Fd__Event *event, float level, float peak,
                const char *note);
void series_clear(SlowSeries *series);

// The part of a series that lies in an attempt's time. It borrows the notes.
typedef struct {
    const SlowSeries *series;
    SeriesSegment segments[SERIES_SEGMENTS];
    unsigned count;
    uint64_t samples;
} SeriesView;

// Returns whether there is any.
bool series_view(const SlowSeries *series, const SlowScope *scope, SeriesView *view);
double series_mean(const SeriesView *view);
double series_percentile(const SeriesView *view, double share);

// A time for which the level was worse than a limit.
typedef struct {
    SeriesSegment whole; // the mean level, the highest peak and the last note
    bool lasting;
} SlowEpisode;

typedef struct {
    double limit;
    unsigned least_samples; // in a row
    unsigned bridge_s;      // episodes this close are one
    bool after_good_level;  // what is bad from the very start does not count
} EpisodeRule;

// SlowEpisode, in order.
GArray *series_episodes(const SeriesView *view, const EpisodeRule *rule, int64_t now_us);

// A finding with the view as its series and no periods yet.
SlowFinding *series_finding(const SeriesView *view, SlowKind kind, const char *node, int device);
// Adds an episode to a finding from series_finding.
void series_add_period(const SeriesView *view, const SlowEpisode *episode, double probability, SlowFinding *finding);

// One run of the rules over one node.
typedef struct {
    const SlowScope *scope;
    const SlowThresholds *thresholds;
    const char *node;
    SlowFindings *result;
} SlowQuery;
