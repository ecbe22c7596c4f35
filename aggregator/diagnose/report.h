// What the engine concludes about one attempt of a job. Plain data: aggregator/report renders it.
// Devices go by ascend-fd's names, such as "worker-0 device-2". Arrays and strings are never NULL unless stated.
// Summaries, advice, notes and the texts of evidence are phrases of the report's pool: see common/phrase.h.
#pragma once

#include <glib.h>

#include "aggregator/diagnose/crash_record.h"
#include "aggregator/diagnose/slow/findings.h"
#include "common/blame.h"
#include "common/catalog/catalog.h"
#include "common/phrase.h"

#define UNKNOWN_DEVICE "Unknown Device"
// Of a finding about an alarm from before the job that is not taken for the cause of a failure.
#define REASON_STANDING_ALARM "standing-alarm"
#define REASON_HUNG "hung"
// Of warnings about a job that runs on.
#define REASON_SLOW "slow"
#define REASON_NAN_LOSS "nan-loss"

// In rising order of concern.
typedef enum {
    VERDICT_HEALTHY,
    VERDICT_CANCELLED,
    VERDICT_UNDETERMINED,
    VERDICT_SUSPECTED,
    VERDICT_CONFIRMED,
} VerdictState;

const char *verdict_state_name(VerdictState state);
// VERDICT_HEALTHY for an unknown name.
VerdictState verdict_state_from_name(const char *name);

// A device, a whole server, or a rank or address that no known device owns.
typedef struct {
    const char *name;
    const char *node; // NULL if unknown
    int device;       // physical; -1 if unknown or the whole server
    int rank;         // in the whole job, of the process on the device; -1 if unknown, as is `pid`
    int pid;          // as the node sees it, where an agent watched the process; else as its logs print it
} Place;

// With no rank or pid.
static inline Place place_of(const char *name, const char *node, int device) {
    return (Place){name, node, device, .rank = -1, .pid = -1};
}

// One thing seen at one place.
typedef struct {
    const char *where; // a Place's name; NULL if there is no such thing
    int64_t time_us;   // corrected; 0 if unknown
    int64_t wall_us;   // as printed
    const char *text;
    const char *file;
} Evidence;

typedef struct {
    const char *function, *file;
    int line;
} StackFrame;

// One independent fault.
typedef struct {
    // A fixed word for the kind of reasoning, such as "own-fault", "exited" or "port-down".
    const char *reason;
    VerdictState state; // undetermined, suspected or confirmed
    Action action;
    Blame blame;
    int rank;            // of the first place, or of a culprit that only a console names; -1 if unknown
    int pid;             // likewise
    GArray *places;      // Place; empty if nobody can be blamed
    GArray *suspects;    // Place: where nobody is blamed, those that the evidence fits equally well
    const char *summary; // one or two plain sentences
    const char *advice;  // what to do next, in a sentence
    const char *code;    // the catalogue's fault behind it, or NULL
    GArray *evidence;    // Evidence, the decisive piece first
    GArray *stack;       // StackFrame of the first place, innermost first; may be NULL
    int64_t since_us;
    // Healthy jobs show the same for a while (a rank idle in a checkpoint). Not worth waking anyone yet.
    bool tentative;
    Place advised;       // whom the advice is about, where its places are whole servers; else it has no name
    const Pool *phrases; // its report's pool
} Finding;

// The waiting graph. A vertex is a device, or a communicator that stands for "all its members".
typedef struct {
    Place place;
    bool is_communicator;
    bool is_culprit;
} WaitVertex;

typedef struct {
    unsigned from, to; // indexes of vertices: `from` waits for `to`
    const char *comm;  // may be empty
    const char *op;    // may be empty
} WaitEdge;

typedef struct {
    int number;
    VerdictState state;
    const char *summary;
    const char *summary_chinese;
    GPtrArray *devices; // names
    unsigned ranks;
    int64_t start_us, end_us;
    bool is_running; // so `end_us` is only its latest sign of life
} AttemptSummary;

typedef struct {
    const char *node;
    const char *file; // may be empty
    const char *reason;
    uint64_t lost;
} ReportGap;

typedef struct {
    const char *key, *value;
} ReportVersion;

typedef struct {
    int64_t wall_us;
    const char *key_log;
} FaultRepeat;

// The first occurrence of a fault at one place.
typedef struct {
    const char *place, *node;
    int device, pid; // -1 if unknown
    int64_t wall_us; // as printed; 0 if unknown
    unsigned count;
    const char *key_log, *source, *file;
    GHashTable *attributes; // name -> value; NULL if there are none
    GArray *repeats;        // FaultRepeat: the next occurrences there; NULL if there are none
} FaultOccurrence;

typedef struct {
    const char *code;
    const CatalogFault *entry; // NULL for a code that the catalogue lacks
    GArray *occurrences;       // FaultOccurrence: culprits first, then by time
    // The longest run of faults (RankedFault) that this one set off, itself first. Empty unless it heads a chain.
    GPtrArray *chain;
    bool is_effect;        // of another fault in the list
    const char **advice;   // the entry's, for the first occurrence, up to a NULL; NULL without an entry
    const char *after_end; // how long after the job's clean end it was first seen, as in "3 s"; else NULL
} RankedFault;

// Each is 0 or NULL where the evidence does not show it.
typedef struct {
    GPtrArray *waiting; // names of the devices that gave up waiting for others, in natural order
    int64_t waited_us;
    unsigned idle_npus;
    int64_t idle_since_us;
    int64_t idle_us; // once the attempt has ended
} JobImpact;

// A hardware fault that an agent has from the driver or the device's own log, which no user can write to.
typedef struct {
    const char *node;
    int device;      // -1 if it names none
    int64_t time_us; // on the node's clock; 0 if unknown
    const char *code, *text;
} DriverAlarm;

// The earlier jobs that blamed a place.
typedef struct {
    const char *name;
    unsigned jobs;
    const char *latest_job; // NULL if there is none
} BlameHistory;

// In rising order of concern.
typedef enum {
    PROGRESS_UNKNOWN,
    PROGRESS_RUNNING,
    PROGRESS_IDLE,
    PROGRESS_PAUSED,
    PROGRESS_STALLED,
    PROGRESS_HUNG,
} ProgressState;

const char *progress_state_name(ProgressState state);

typedef struct {
    int64_t time_us, step;
    int64_t step_us; // the mean since the point before
} PacePoint;

typedef struct {
    ProgressState state;
    const char *pause;              // an activity's name, while it is paused; else NULL
    int64_t step, total;            // -1 if unknown
    int64_t step_us, usual_step_us; // 0 if unknown
    int64_t last_us;
    const GArray *history; // PacePoint; may be NULL, as may the next two
    GPtrArray *warnings;   // Finding: they are no failure, and leave the verdict as it is
    const char *signature; // equal for hangs of one rank at one place
} ReportProgress;

// Ranks that are doing the same, at the same place.
typedef struct {
    const char *activity; // a fixed word
    const char *doing;    // a phrase
    bool is_odd;          // a finding or a pause is about them
    GArray *places;       // Place, by rank
    GArray *stack;        // StackFrame
} StackGroup;

// The answers to one request to the agents.
typedef struct {
    int64_t request, time_us, span_us;
    unsigned nodes; // that have answered
} AgentAnswers;

typedef struct {
    AgentAnswers answers;
    GArray *groups; // StackGroup: the odd ones first, then the smallest; NULL if no stacks were taken
    unsigned groups_left_out;
} ReportStacks;

typedef struct {
    Place place;
    double wait_share;
    unsigned samples;
    bool is_slow;
    StackFrame frame;   // in which it most exceeds the others; its function may be NULL
    double extra_share; // of its time that it spends there and they do not
} ReportedShare;

typedef struct {
    AgentAnswers answers;
    const char *summary; // NULL if no samples were taken
    double median_wait_share;
    GArray *ranks; // ReportedShare: the few that wait least
} ReportSamples;

typedef struct {
    const char *job;      // NULL for collected logs
    const char *job_name; // the scheduler's name for it; NULL if unknown, as is `owner`
    const char *owner;    // its Kubernetes namespace, else its user
    const char *instance; // NULL outside inference
    bool provisional;     // the job still runs
    int64_t recheck_us;   // when the verdict may change without any new event; 0 for never
    int attempt;
    GArray *attempts; // AttemptSummary, all of this job
    GPtrArray *nodes; // names
    unsigned ranks;
    GArray *processes; // Place: one for each of those, by rank

    VerdictState state;
    const char *summary;
    GPtrArray *findings; // Finding, the strongest first
    GPtrArray *unheard;  // names of nodes, or ids of servers, that took part and were not heard from
    GPtrArray *notes;    // sentences: skew, recovered errors, other jobs in the same logs
    GArray *gaps;        // ReportGap
    GArray *crashes;     // KernelCrash: what later jobs should know of this one's, on at most two cards
    GArray *timeline;    // Evidence, from the first fault to the exit
    GArray *alarms;      // DriverAlarm; empty without a finding
    // The one user whose processes wrote all of its logs. NULL if others may have had a hand in them.
    const char *log_writer;
    bool ended_cleanly;
    JobImpact impact;
    ReportProgress progress;
    ReportStacks stacks;
    ReportSamples samples;
    GArray *history; // BlameHistory, of the first few places of the findings; NULL unless an aggregator has looked

    // ascend-fd's Root_Cluster.
    int symptom_code;
    const char *symptom;
    GPtrArray *root_cause_devices; // names; UNKNOWN_DEVICE alone if none
    GPtrArray *retransmissions;    // "A -> B"
    GPtrArray *waiting_chain;      // names; a loop repeats its start
    GPtrArray *inference_devices;  // ends of failed KV-cache links
    Evidence first_error, last_error;
    // The first ten error lines of the first culprit, else of the first device with an error.
    Evidence error_lines;

    GArray *vertices; // WaitVertex
    GArray *edges;    // WaitEdge

    GArray *versions;               // ReportVersion
    GPtrArray *faults;              // RankedFault, the suspected root cause first
    const RankedFault *propagation; // the head of the longest chain of them, or NULL
    SlowFindings *slow;             // NULL unless asked for

    Pool *pool;             // holds its strings and arrays
    GPtrArray *place_names; // keeps the strings of its places, which it shares with the attempt; may be NULL
} Report;

Report *report_new(void);
// Copies that live as long as the report. NULL stays NULL.
const char *report_keep(Report *report, const char *text);
// The same for a phrase of a pool from which the report's inherits.
const char *report_keep_phrase(Report *report, const char *text);
Evidence report_keep_evidence(Report *report, Evidence evidence);
// Adds a note, unless there are enough of its kind. `count` is of those, from 0.
void report_note(Report *report, unsigned *count, const char *format, ...) G_GNUC_PRINTF(3, 4);
// Deep copies. An array may be NULL.
GArray *report_keep_stack(Report *report, const GArray *stack);
Finding *report_keep_finding(Report *report, const Finding *finding);
// Each appends a deep copy. A finding's arrays, summary and advice may be NULL for empty ones.
Finding *report_add_finding(Report *report, const Finding *finding);
void report_add_attempt(Report *report, const AttemptSummary *attempt);

// A report that the engine has handed out is only read, so threads may share it.
Report *report_ref(Report *report);
void report_unref(Report *report);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Report, report_unref)
