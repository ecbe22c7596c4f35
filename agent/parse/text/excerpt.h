// Neighbouring lines of one file, around something of interest, and what is learnt about each.
#pragma once

#include "agent/parse/origin.h"
#include "agent/parse/text/line.h"
#include "common/catalog/catalog.h"

// How a source of text differs from the others.
typedef struct {
    const char *source;
    // Further sources whose catalogue entries apply, as the same message can reach either log. Ends with NULL.
    const char *also[3];
    // What a job's processes print, mixed: tracebacks, CANN's error reports, plog lines.
    bool console;
    // The file belongs to the job, whatever its times say.
    bool of_job;
    // It carries the host kernel's lines, which may name a process.
    bool kernel;
    // It describes inference instances and their links.
    bool inference;
    // Its lines lack times, and the time of the file stands in.
    bool dated_by_file;
} SourceTraits;

// A source without a row of its own is plain: one record a line, about the node.
const SourceTraits *source_traits(const char *source);

// A server has had work, or has waited for its workers, and has shown no progress between these times.
typedef struct {
    int64_t since_us, last_us; // 0 if it has not
    uint64_t last_offset;
    bool has_requests, is_reported;
} ServerStall;

// What the console has shown of the run that writes to it now.
typedef struct {
    bool has_ended;      // its launcher or its main process has left on an error, or was stopped
    bool launcher_left;  // so no rank can have printed what follows
    unsigned host;       // a hash of the prefix under which that was printed
    int64_t end_wall_us; // 0 if unknown
    // A launcher's first line since then. It begins a run only once that has shown work or an error.
    bool has_banner;
    uint64_t banner_offset;
    Stamp banner_stamp;
} ConsoleRun;

// What holds for a whole file, or is carried from one excerpt to the next.
typedef struct {
    const Catalog *catalog;
    const LogOrigin *origin;
    const SourceTraits *traits;
    EventSink sink;
    const char *time_format; // the user's own, or NULL
    bool uses_zone;          // a printed UTC offset is to be honoured
    int64_t near_wall_us;    // dates lines without a year: the latest full date in the file, else the origin's
    GHashTable *devices;     // writer -> DeviceIds, from earlier excerpts
    GArray *line_before;     // TextLine: the parts of the line above the excerpt, if it was at hand
    bool work_done;          // the console said so, and has shown no work since
    bool job_done;           // and that work was no mere preparation or evaluation
    uint64_t step_offset;    // of the last step that the reader came across, even outside any excerpt; else 0
    ServerStall stall;
    ConsoleRun run;
    bool ended; // no more lines will come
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

// Whether the job can go on after the faults in a line, in rising order of harm.
typedef enum { IMPACT_NONE, IMPACT_SURVIVABLE, IMPACT_SERIOUS, IMPACT_FATAL } Impact;

// Each is -1 if unknown.
typedef struct {
    int physical, logical;
} DeviceIds;

// What one process printed about one failure: a traceback, the codes that follow it, and their details. Outside a
// console every line is a block of its own.
typedef struct {
    int writer; // see LogEntry
    int pid, rank;
    int world_rank, local_rank;
    Span host;
    // Its first and last exception that is more than a wrapper, else its wrapper; NULL if it has none.
    const struct LogEntry *first_exception, *last_exception;
    Fd__ConsoleLine__Reach reach;
    DeviceIds devices;
    int chip, die; // as the runtime numbers them; -1 if unknown
    Stamp stamp;
    bool at_exit;       // noise from a process that was shutting down
    bool in_background; // from a thread or a helper process, or a warning about an error
    bool from_cann, has_frames;
    bool has_known_cause;
    bool has_unlisted; // it is a run of plog errors that begins with one that matches no entry
} ErrorBlock;

typedef struct LogEntry {
    const TextLine *line;
    Span text; // inside the excerpt's `text`
    LineKind kind;
    Stamp stamp; // the line's own
    bool below_error;
    // Tells the writers of a console apart, as far as prefixes do: a pid, a rank as -2 - rank, a hash of
    // host and local rank below any of those, or -1.
    int writer;
    bool ends_crash;
    bool opens_block;
    bool wraps;          // an exception that only passes on the one below it
    bool names_no_cause; // a logged error that names no known cause
    bool explains;       // an error that could end the job, and is more than the report of another
    Impact impact;
    bool is_stop;      // the launcher or the program was told to stop
    bool is_wait;      // it shows a timeout, or a lost peer
    bool is_of_device; // it shows broken hardware, or a crashed kernel
    bool ends_run;     // a launcher or a main process printed it as it gave up
    bool outlived;     // the job went on after it, or was at its end already
    bool ends_file;    // nothing but errors lies between it and the end of the file
    ErrorBlock *block;
} LogEntry;

typedef struct {
    TextFile *file;
    GString *text;     // the lines, joined by newlines
    GArray *entries;   // LogEntry
    GPtrArray *blocks; // ErrorBlock
} Excerpt;

// Borrows `lines` (TextLine). The entries of a console have no kind or block until console.h gives them one.
Excerpt *excerpt_new(TextFile *file, const GArray *lines);
void excerpt_free(Excerpt *excerpt);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Excerpt, excerpt_free)

// A new block that knows nothing yet.
ErrorBlock *excerpt_open_block(Excerpt *excerpt, int writer);
// Makes its process, ranks and devices unknown.
void error_block_forget_writer(ErrorBlock *block);

// The first entry, and one past the last.
const LogEntry *excerpt_begin(const Excerpt *excerpt);
const LogEntry *excerpt_end(const Excerpt *excerpt);

// The line's own time, else its block's, else that of the next line that has one.
Stamp excerpt_stamp(const Excerpt *excerpt, const LogEntry *entry);

// An event with no fact yet, with the time, place in the file, pid and physical device of a line.
Fd__Event excerpt_event(const Excerpt *excerpt, const LogEntry *entry);

// The time that a line itself starts with. A full date also dates the file's lines without a year.
Stamp text_file_stamp(TextFile *file, Span text);
// An event with no fact yet, at that time.
Fd__Event text_file_event(const TextFile *file, Stamp stamp);
