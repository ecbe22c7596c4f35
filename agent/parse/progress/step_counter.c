#include "agent/parse/progress/step_counter.h"

#include "agent/parse/progress/step_line.h"
#include "common/keywords.h"
#include "common/walltime.h"

#define EVENT_GAP_US (5 * US_PER_S)
#define FLOOD_GAP_US (US_PER_S / 5)
// Ranks that share a console print one step at slightly different times. A lower number after this is a new epoch.
#define OUT_OF_ORDER_US US_PER_S
// Lines that come closer together than this were written at once, from a buffer.
#define SAME_WRITE_US 2000

enum { MOST_SERIES = 8, LAST_LINES = 32, LONGEST_LINE = 16 * 1024 };

typedef struct {
    StepLine line; // the latest that moved it
    int64_t moved_us, longest_gap_us;
    int64_t sent_us;            // when its last event was emitted
    int64_t base_step, base_us; // from which the time of a step is measured; `base_us` is 0 for nowhere
    bool is_unsent;
} CountedSeries;

struct StepCounter {
    const LogOrigin *origin;
    EventSink sink;
    CountedSeries series[MOST_SERIES];
    GString *unfinished;
    bool is_inside_line; // whose start was skipped
    int64_t read_us;
    uint32_t nan_lines;
    int64_t nan_since_us;
    Fd__Announced announced, sent_announced;
    int64_t announced_us, announcement_sent_us;
};

StepCounter *step_counter_new(const LogOrigin *origin, EventSink sink) {
    StepCounter *counter = g_new(StepCounter, 1);
    *counter = (StepCounter){origin, sink, .unfinished = g_string_new(NULL)};
    return counter;
}

void step_counter_free(StepCounter *counter) {
    g_string_free(counter->unfinished, TRUE);
    g_free(counter);
}

#define SET(message, field, value) ((message).has_##field = ((message).field = (value)) != 0)

static void emit(StepCounter *counter, Fd__Progress *progress, int64_t time_us) {
    progress->has_announced = true;
    progress->announced = counter->sent_announced = counter->announced;
    emit_fact(counter->sink, log_origin_event(counter->origin, time_us + counter->origin->zone_offset_us),
              &progress->base);
}

static void emit_series(StepCounter *counter, CountedSeries *series, int64_t now_us) {
    const StepLine *line = &series->line;
    int64_t steps = series->base_us ? line->step - series->base_step : 0;
    Fd__Progress progress = FD__PROGRESS__INIT;
    progress.has_source = progress.has_step = progress.has_total = true;
    progress.source = line->source;
    progress.step = line->step;
    progress.total = line->total;
    SET(progress, series, line->series);
    SET(progress, step_us, line->step_us ?: steps > 0 ? (series->moved_us - series->base_us) / steps : 0);
    SET(progress, line_gap_us, series->longest_gap_us);
    SET(progress, batch_size, line->batch_size);
    SET(progress, nan_lines, counter->nan_lines);
    SET(progress, nan_us, counter->nan_lines ? MAX(series->moved_us - counter->nan_since_us, 0) : 0);
    SET(progress, is_idle, line->is_idle);
    emit(counter, &progress, series->moved_us);
    *series = (CountedSeries){*line, series->moved_us, .sent_us = now_us, .base_step = line->step,
                              .base_us = series->moved_us};
}

void step_counter_flush(StepCounter *counter, int64_t now_us) {
    for (CountedSeries *series = counter->series; series < counter->series + MOST_SERIES; series++)
        if (series->is_unsent && ABS(now_us - series->sent_us) >= EVENT_GAP_US)
            emit_series(counter, series, now_us);
    if (counter->announced != counter->sent_announced && ABS(now_us - counter->announcement_sent_us) >= EVENT_GAP_US) {
        counter->announcement_sent_us = now_us;
        emit(counter, &(Fd__Progress)FD__PROGRESS__INIT, counter->announced_us);
    }
}

// A new one takes the place of the one that moved longest ago, and its turn to be sent, which bounds the events.
static CountedSeries *series_of(StepCounter *counter, const StepLine *line) {
    CountedSeries *oldest = counter->series;
    for (CountedSeries *series = counter->series; series < counter->series + MOST_SERIES; series++) {
        if (series->line.series == line->series)
            return series;
        oldest = series->moved_us < oldest->moved_us ? series : oldest;
    }
    *oldest = (CountedSeries){.line.step = -1, .sent_us = oldest->sent_us};
    return oldest;
}

// Returns whether it moved.
static bool count(StepCounter *counter, const StepLine *line, int64_t now_us) {
    CountedSeries *series = series_of(counter, line);
    int64_t gap_us = series->moved_us ? now_us - series->moved_us : 0, steps = line->step - series->line.step;
    if (line->step >= 0 && series->moved_us && (!steps || (steps < 0 && gap_us < OUT_OF_ORDER_US)))
        return false;
    if (steps < 0)
        series->base_us = 0;
    else if (series->moved_us && !series->line.is_idle)
        series->longest_gap_us =
            MAX(series->longest_gap_us, gap_us >= SAME_WRITE_US ? gap_us : line->step_us * MIN(steps, 1000));
    series->line = *line;
    series->moved_us = now_us;
    series->is_unsent = true;
    return true;
}

static void read_line(StepCounter *counter, Span text, int64_t now_us) {
    StepLine line = step_line_read((Span){text.at, MIN(text.len, LONGEST_LINE)});
    // A request that finds the server idle starts the clock, even if no token comes of it.
    bool wakes = line.source == FD__PROGRESS__SOURCE__SERVER && series_of(counter, &line)->line.is_idle;
    bool moved = (line.has_counter || wakes) && count(counter, &line, now_us);
    if (line.has_announcement || (moved && line.source != FD__PROGRESS__SOURCE__SIDE_WORK)) {
        counter->announced = line.announced;
        counter->announced_us = now_us;
    }
    if (line.loss == LOSS_NOT_FINITE && (moved || !line.has_counter) && !counter->nan_lines++)
        counter->nan_since_us = now_us;
    else if (line.loss == LOSS_FINITE)
        counter->nan_lines = 0;
}

// The last lines that have a keyword, in a ring.
typedef struct {
    Span text;
    Span lines[LAST_LINES];
    unsigned count;
} KeywordLines;

static bool ends_line(char byte) {
    return byte == '\n' || byte == '\r';
}

static void note_line(G_GNUC_UNUSED unsigned index, size_t end, void *user) {
    KeywordLines *found = user;
    const Span *last = found->count ? &found->lines[(found->count - 1) % LAST_LINES] : NULL;
    const char *start = found->text.at + end - 1, *stop = start;
    if (last && start < last->at + last->len)
        return;
    while (start > found->text.at && !ends_line(start[-1]))
        start--;
    while (stop < found->text.at + found->text.len && !ends_line(*stop))
        stop++;
    found->lines[found->count++ % LAST_LINES] = (Span){start, (size_t)(stop - start)};
}

static void read_lines(StepCounter *counter, Span text, int64_t now_us) {
    static const char *const words[] = {STEP_LINE_WORDS};
    static Keywords *keywords;
    if (g_once_init_enter(&keywords))
        g_once_init_leave(&keywords, keywords_new(words, G_N_ELEMENTS(words), KEYWORDS_EXACT, NULL));
    KeywordLines found = {.text = text};
    if (text.len)
        keywords_scan(keywords, text, note_line, &found);
    for (unsigned i = found.count > LAST_LINES ? found.count - LAST_LINES : 0; i < found.count; i++)
        read_line(counter, found.lines[i % LAST_LINES], now_us);
}

static void hold(StepCounter *counter, Span piece) {
    g_string_append_len(counter->unfinished, piece.at, (gssize)MIN(piece.len, LONGEST_LINE - counter->unfinished->len));
}

void step_counter_feed(StepCounter *counter, Span bytes, bool is_behind, int64_t now_us) {
    GString *unfinished = counter->unfinished;
    if (is_behind && ABS(now_us - counter->read_us) < FLOOD_GAP_US) {
        counter->is_inside_line = true;
        return;
    }
    counter->read_us = now_us;
    size_t first = 0, whole = bytes.len;
    while (first < bytes.len && !ends_line(bytes.at[first]))
        first++;
    while (whole > first && !ends_line(bytes.at[whole - 1]))
        whole--;
    hold(counter, (Span){bytes.at, first});
    if (first < bytes.len) {
        if (!counter->is_inside_line)
            read_lines(counter, (Span){unfinished->str, unfinished->len}, now_us);
        read_lines(counter, (Span){bytes.at + first, whole - first}, now_us);
        counter->is_inside_line = false;
        g_string_truncate(unfinished, 0);
        hold(counter, span_skip(bytes, whole));
    }
    if (!counter->is_inside_line && step_line_is_whole_bar((Span){unfinished->str, unfinished->len}))
        read_line(counter, (Span){unfinished->str, unfinished->len}, now_us);
    step_counter_flush(counter, now_us);
}
