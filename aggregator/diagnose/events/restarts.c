// A process prints a few lines only once, so a second one is another process. Which of them it prints depends on the
// release and the chip, and a fork prints none that its parent has printed. The lines follow CANN's source.
#include "aggregator/diagnose/events/restarts.h"

#include "aggregator/diagnose/time_limits.h"
#include "common/event.h"
#include "common/walltime.h"

#define NOWHERE G_MAXUINT

typedef enum { LINE_START, LINE_RUNTIME_START, LINE_HCCL_SETTINGS, LINE_KINDS } OnceLine;

// Its numbers are places in `events`, or NOWHERE.
typedef struct {
    const GPtrArray *events;
    GHashTable *file_starts; // file -> its first event
    unsigned openings_from;  // since here there are only events that a process begins with
    // Of the current process:
    unsigned begin, first_activity, first_rank;
    unsigned once_lines[LINE_KINDS];
} RestartSearch;

static const Fd__Event *event_at(const RestartSearch *search, unsigned place) {
    return search->events->pdata[place];
}

static OnceLine once_line_of(const Fd__Event *event) {
    if (event->fact_case == FD__EVENT__FACT_SETTING && g_str_equal(event->setting->name, "HCCL_CONNECT_TIMEOUT"))
        return LINE_HCCL_SETTINGS;
    if (event_is_mark(event, FD__MARK__KIND__RUNTIME_START))
        return LINE_RUNTIME_START;
    return event_is_mark(event, FD__MARK__KIND__START) ? LINE_START : LINE_KINDS;
}

static bool is_joining(const Fd__Event *event) {
    return event->fact_case == FD__EVENT__FACT_IDENTITY && event->identity->step != FD__IDENTITY__STEP__DEVICE;
}

static bool is_loading(const Fd__Event *event) {
    return once_line_of(event) != LINE_KINDS || event->fact_case == FD__EVENT__FACT_SETTING ||
           event_is_mark(event, FD__MARK__KIND__ACTIVE);
}

// HCCL logs the entry into its first call before its settings.
static bool is_opening(const Fd__Event *event) {
    return is_loading(event) || (is_joining(event) && (event->identity->step == FD__IDENTITY__STEP__ROOT ||
                                                       event->identity->step == FD__IDENTITY__STEP__ENTERED));
}

static bool joins_next(const RestartSearch *search, unsigned place) {
    while (place < search->events->len && is_loading(event_at(search, place)))
        place++;
    return place < search->events->len && is_joining(event_at(search, place));
}

// A new process opens a new file. Returns where the event's file began, if nothing but a beginning has followed.
static unsigned new_file_start(const RestartSearch *search, unsigned place, unsigned earlier_line) {
    unsigned start = GPOINTER_TO_UINT(g_hash_table_lookup(search->file_starts, event_at(search, place)->file));
    unsigned after = earlier_line == NOWHERE ? search->begin : earlier_line;
    return start > after && start >= search->openings_from ? start : NOWHERE;
}

// The mark for a file's first line must not prolong the process before the one that this line starts.
static bool is_announced(const RestartSearch *search, unsigned place) {
    const Fd__Event *before = place > search->begin + 1 ? event_at(search, place - 1) : NULL;
    return before && event_is_mark(before, FD__MARK__KIND__ACTIVE) &&
           event_at(search, place)->time_us - before->time_us < TOO_CLOSE_US;
}

// Where the process that printed this line began, if it is not the current one.
static unsigned find_new_begin(const RestartSearch *search, unsigned place, OnceLine line) {
    unsigned earlier = search->once_lines[line], file_start = new_file_start(search, place, earlier);
    // Two parts of HCCL print the settings, each when it is first used.
    if (line == LINE_HCCL_SETTINGS && (earlier == NOWHERE || file_start == NOWHERE || !joins_next(search, file_start)))
        return NOWHERE;
    unsigned begin = MIN(file_start, place - is_announced(search, place));
    // The file with the first such line may have been rotated away.
    if (earlier == NOWHERE)
        return search->first_rank < begin ? begin : NOWHERE;
    int64_t begin_us = event_at(search, search->begin)->time_us;
    bool has_past = search->first_activity < begin || event_at(search, begin)->time_us - begin_us > LOADING_US;
    return has_past ? begin : NOWHERE;
}

static void begin_process(RestartSearch *search, unsigned place) {
    search->begin = place;
    search->first_activity = search->first_rank = NOWHERE;
    for (OnceLine line = 0; line < LINE_KINDS; line++)
        search->once_lines[line] = NOWHERE;
}

static void note_event(RestartSearch *search, unsigned place) {
    const Fd__Event *event = event_at(search, place);
    if (!is_opening(event))
        search->openings_from = place + 1;
    if (!is_loading(event))
        search->first_activity = MIN(search->first_activity, place);
    if (is_joining(event) && event->identity->rank >= 0)
        search->first_rank = MIN(search->first_rank, place);
}

GArray *restarts_find(const GPtrArray *events) {
    GArray *restarts = g_array_new(FALSE, FALSE, sizeof(unsigned));
    g_autoptr(GHashTable) file_starts = g_hash_table_new(NULL, NULL);
    RestartSearch search = {.events = events, .file_starts = file_starts};
    begin_process(&search, 0);
    for (unsigned place = 0; place < events->len; place++) {
        const Fd__Event *event = event_at(&search, place);
        if (!g_hash_table_contains(file_starts, event->file))
            g_hash_table_insert(file_starts, event->file, GUINT_TO_POINTER(place));
        OnceLine line = once_line_of(event);
        if (line == LINE_KINDS) {
            note_event(&search, place);
            continue;
        }
        unsigned begin = find_new_begin(&search, place, line);
        if (begin != NOWHERE) {
            g_array_append_val(restarts, begin);
            begin_process(&search, begin);
        }
        search.once_lines[line] = place;
    }
    return restarts;
}
