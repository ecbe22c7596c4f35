// Neighbouring lines of one file, around something of interest, and what is learnt about each.
#pragma once

#include "agent/parse/origin.h"
#include "agent/parse/text/dialect.h"
#include "agent/parse/text/line.h"
#include "common/catalog/catalog.h"

// What stays the same for a whole file.
typedef struct {
    const Catalog *catalog;
    const LogOrigin *origin;
    const Dialect *dialect;
    EventSink sink;
    const char *time_format; // the user's own, or NULL
    bool uses_zone;          // a printed UTC offset is to be honoured
    int64_t near_wall_us;    // dates lines without a year: the latest full date in the file, else the origin's
    GHashTable *devices;     // writer -> Devices, from earlier passages
    GArray *line_before;     // TextLine: the parts of the line above the passage, if it was at hand
    bool work_done;          // the console said so, and has shown no work since
    bool ended;              // no more lines will come
} TextFile;

typedef enum {
    LINE_PLAIN,
    LINE_BLANK,      // or a rule of dashes
    LINE_INDENTED,   // continues the line before
    LINE_HINT,       // CANN's list of possible causes and cures, which says nothing about this failure
    LINE_TRACEBACK,  // opens a Python traceback
    LINE_CRASH,      // opens Python's dump after a fatal signal
    LINE_FRAME,      // inside either
    LINE_EXCEPTION,  // ends either, or names an exception by itself
    LINE_TORCH_CODE, // torch_npu's "(PID:, Device:, RankID:) ERR00100"
    LINE_CANN_CODE,  // opens CANN's error report, as "EZ9999: Inner Error!" does
    LINE_PLOG,       // has a plog header
    LINE_STEP,       // the job trained a step or generated tokens
    LINE_ANSWER,     // a server answered a request
    LINE_READY,      // a server came up
    LINE_ENDING,     // the job finished its work
} LineKind;

static inline bool line_shows_progress(LineKind kind) {
    return kind >= LINE_STEP;
}

// What the faults in a line say about the job's life, in rising order.
typedef enum { BEARING_NONE, BEARING_SURVIVABLE, BEARING_GRAVE, BEARING_FATAL } Bearing;

// Each is -1 if unknown.
typedef struct {
    int physical, logical;
} Devices;

// One process's account of one failure: a traceback, the codes that follow it, and their details. Outside a console
// every line is an account of its own.
typedef struct {
    int speaker; // see Entry
    int pid, rank;
    int world_rank, local_rank;
    Span host;
    // Its first and last exception that is more than a wrapper, else its wrapper; NULL if it has none.
    const struct Entry *first_exception, *last_exception;
    Fd__ConsoleLine__Reach reach;
    Devices devices;
    int chip, die; // as the runtime numbers them; -1 if unknown
    Stamp stamp;
    bool at_exit;       // noise from a process that was shutting down
    bool in_background; // from a thread or a helper process, or a warning about an error
    bool from_cann;
} Account;

typedef struct Entry {
    const TextLine *line;
    Span text; // inside the passage's `text`
    LineKind kind;
    Stamp stamp; // the line's own
    bool mild;
    // Tells the writers of a console apart, as far as prefixes do: a pid, a rank as -2 - rank, a hash of
    // host and local rank below any of those, or -1.
    int speaker;
    bool ends_crash;
    bool opens_account;
    bool wraps;          // an exception that only passes on the one below it
    bool only_complains; // a logged error that names no known cause
    bool explains;       // an error that could end the job, and is more than the report of another
    Bearing bearing;
    bool outlived; // the job went on after it, or was at its end already
    Account *account;
} Entry;

typedef struct {
    TextFile *file;
    GString *text;       // the lines, joined by newlines
    GArray *entries;     // Entry
    GPtrArray *accounts; // Account
} Passage;

// Borrows `lines` (TextLine).
Passage *passage_new(TextFile *file, const GArray *lines);
void passage_free(Passage *passage);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Passage, passage_free)

// A new account that knows nothing yet.
Account *passage_open_account(Passage *passage, int speaker);

// One past the last entry.
const Entry *passage_end(const Passage *passage);

// The line's own time, else its account's, else that of the next line that has one.
Stamp passage_stamp(const Passage *passage, const Entry *entry);

// An event with no fact yet, with the time, place in the file, pid and physical device of a line.
Fd__Event passage_event(const Passage *passage, const Entry *entry);

// The time that a line itself starts with. A full date also dates the file's lines without a year.
Stamp text_file_stamp(TextFile *file, Span text);
// An event with no fact yet, at that time.
Fd__Event text_file_event(const TextFile *file, Stamp stamp);
