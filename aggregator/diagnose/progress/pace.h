// Learns a job's pace from the counters in its consoles, in memory that does not grow with its age.
#pragma once

#include "aggregator/diagnose/report.h"

typedef struct Pace Pace;

Pace *pace_new(void);
void pace_free(Pace *pace);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Pace, pace_free)

// Takes Progress, in order of time as agents send it, and the starts of ranks. Ignores all other events.
void pace_add(Pace *pace, const Fd__Event *event);
// A rank started or ended then, so the steps before say nothing about those after.
void pace_interrupt(Pace *pace, int64_t time_us);

// Of the counter that most likely counts the job's own steps. It borrows from the pace, until the next event.
typedef struct {
    int64_t last_us;   // when any counter last moved; 0 if none has, and then nothing below is set but `step`
    const char *node;  // where that was printed
    bool counts_steps; // else the job has shown only side work so far
    bool is_server, is_idle;
    int64_t step, total; // -1 if unknown
    bool after_last_step;
    int64_t step_us, usual_step_us; // lately, and before any slowdown; 0 if unknown
    int64_t slower_since_us;        // 0 unless steps take a tenth longer than usual, and more than they jitter
    bool is_past_chance;            // the steps that first showed that have been followed by as many slow ones
    int64_t stepped_us;             // when this counter last moved
    bool knows_gaps;                // between its lines
    int64_t patience_us;            // after `last_us`, past which the next line is overdue
    Fd__Announced announced;
    unsigned nan_lines;
    int64_t nan_since_us;
    const GArray *history; // PacePoint; may be NULL
} PaceView;

PaceView pace_view(const Pace *pace);
// The view's `stepped_us`, at less cost.
int64_t pace_stepped_us(const Pace *pace);
// Of a view that counts steps. It borrows the history.
ReportProgress pace_progress(const PaceView *view);
