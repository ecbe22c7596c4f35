// The lines in which frameworks count their steps.
#pragma once

#include "common/event.h"
#include "common/span.h"

// Every line that step_line_read knows has one of these.
#define STEP_LINE_WORDS                                                                                                \
    "tep", "TEP", "iter", "Iter", "%|", "it [", "oss", "throughput: ", "heckpoint", "valuat", "alidat"

typedef enum { LOSS_UNSTATED, LOSS_FINITE, LOSS_NOT_FINITE } LossState;

typedef struct {
    bool has_counter;
    Fd__Progress__Source source;
    uint32_t series;     // never 0
    int64_t step, total; // -1 if the line has none
    int64_t step_us, batch_size;
    bool is_idle; // a server has no request
    LossState loss;
    bool has_announcement;
    Fd__Announced announced;
} StepLine;

// Takes a line with any prefix, and without carriage returns.
StepLine step_line_read(Span line);
// Whether it ends in a whole progress bar, which has no line end until it is drawn again.
bool step_line_is_whole_bar(Span line);
