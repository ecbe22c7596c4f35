// The state of one node's devices, and the events that its changes give: settings, faults, gaps and measurements.
// tool_answer.h and dcmi.h feed it, live and from npu_info_before/after.txt alike.
#pragma once

#include "agent/parse/origin.h"
#include "agent/parse/tools/dcmi_answer.h"
#include "agent/parse/tools/look_notes.h"

typedef enum {
    ANSWER_POLLED, // faults are emitted when they begin, and cleared when they end
    ANSWER_BEFORE, // what a job started with
    ANSWER_AFTER,  // what it left behind
} AnswerKind;

typedef struct {
    AnswerKind kind;
    const LogOrigin *origin;
    int64_t wall_us; // the host's time of the answer; 0 if unknown
    Span command;    // as typed; polled commands must have run with TZ=UTC
    Span output;     // with standard error, where that was kept
} ToolAnswer;

typedef struct {
    bool has_port;  // hccn_tool has answered for it
    int card, chip; // the ids of npu-smi and the library; -1 until one has listed the device
} DeviceAddress;

// One of the driver's fault events, pushed or in a chip's list of codes.
typedef struct {
    uint32_t id;
    NpuSeverity severity;
    Span description; // the driver's; may be SPAN_NONE
    bool predates_job;
} HealthEvent;

#define FAULT_DRIVER_BROKEN "Comp_Network_Custom_06"

typedef struct {
    bool known;
    LinkHistory history;
    unsigned changes; // orders those that share a second
    bool down, down_reported;
    bool said_down; // by `hccn_tool -link`, for a port whose history is empty
    int64_t down_printed_us, down_wall_us;
} TrackedLink;

// npu-smi only passes on what the library says, so the two are one reporter.
typedef enum { REPORTER_HCCN_TOOL = 1, REPORTER_DCMI = 2 } LossReporter;
typedef enum { FAMILY_IPV4, FAMILY_IPV6, FAMILY_COUNT } AddressFamily;
typedef enum { IP_NOT_ASKED, IP_NONE, IP_BAD_MASK, IP_SET } IpState;

typedef struct {
    DeviceAddress address;
    TrackedLink link;
    IpState ip[FAMILY_COUNT];
    PortCounters counters;
    int64_t counted_wall_us; // 0 before the first count
    bool counted_by_library, counters_compared, library_counters_differ;
    HccsCounters hccs;
    int64_t hccs_wall_us; // 0 before the first count
    bool port_idle, cores_idle;
    unsigned unready_polls;    // in a row
    unsigned reported_lost_by; // LossReporter bits
    bool answered_smi;
    int rated_hbm_mb;          // 0 if unknown
    int64_t double_bit_errors; // -1 if unknown
    char bus_id[sizeof "00:00.0"];
    NpuSeverity health;      // the chip's, at the latest reading
    char **old_health_codes; // those from before the job
    char *pids;              // as SETTING_DEVICE_PIDS; NULL if unknown
} TrackedDevice;

typedef struct {
    EventSink sink;
    TrackedDevice devices[NODE_DEVICES];
    GPtrArray *faults;    // the active ones, in order of appearance
    GHashTable *settings; // what was last emitted, by device and name
    GHashTable *gaps;     // subject -> reason
    GHashTable *one_offs; // when each was last emitted, by device and code
    char *pci_devices;    // the first listing
    LookNotes look;
    bool board_known;
    bool pod_board;   // its ports have no optical modules of their own
    bool unsupported; // an Ascend 950
} ToolTracker;

// What a reader of one answer works on.
typedef struct {
    ToolTracker *tracker;
    const ToolAnswer *answer;
    ToolCommand command;
    const char *argument; // from the reader's row in its table
} ToolReading;

// A row in a tool's table of readers, which ends with an empty one.
typedef struct {
    const char *topic; // a pattern for ToolCommand's, with * for any text
    void (*read)(const ToolReading *reading);
    const char *argument;
} TopicReader;

ToolTracker *tool_tracker_new(EventSink sink);
void tool_tracker_free(ToolTracker *tracker);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ToolTracker, tool_tracker_free)

// These three take the time from the origin's `near_wall_us`.
// Says why something cannot be read, or with a NULL `reason` that it can again. A new reason is emitted as a Gap, for
// the jobs that run now. The open gaps are also sent as SETTING_DRIVER_GAP, for later jobs and the list of nodes.
void tool_tracker_gap(ToolTracker *tracker, const LogOrigin *origin, const char *subject, const char *reason);
// The driver will never be asked. That is a gap, and ends the fault of a broken driver, which nothing else could.
void tool_tracker_no_access(ToolTracker *tracker, const LogOrigin *origin, const char *reason);
// Emits SETTING_DRIVER_GAP if it is due, even when there is no gap.
void tool_tracker_repeat_gaps(ToolTracker *tracker, const LogOrigin *origin);

// After the last answer of the two files: emits the active faults, as faults of the job.
void tool_tracker_finish(ToolTracker *tracker, const LogOrigin *origin, int64_t wall_us);

// Whether the fault is active, and has been seen since the tracker began.
bool tool_tracker_has_fault(const ToolTracker *tracker, int device, const char *code);
// Visits the active faults, restored ones too. `severity` and `message` may be NULL.
typedef void (*ActiveFaultFn)(int device, const char *code, const char *severity, const char *message, void *user);
void tool_tracker_each_fault(const ToolTracker *tracker, ActiveFaultFn visit, void *user);
// The value that was last emitted, or NULL.
const char *tool_tracker_setting(const ToolTracker *tracker, int device, const char *name);
// The active faults as text, for a later tracker to restore: it clears those that it finds gone.
char *tool_tracker_save_faults(const ToolTracker *tracker);
void tool_tracker_restore_faults(ToolTracker *tracker, Span active);

// An event about a device (-1: the node) at the time of the answer, with no fact yet.
Fd__Event reading_event(const ToolReading *reading, int device);
// Emits a setting that is new, has changed or was last sent an hour ago. Ignores SPAN_NONE.
void reading_setting(const ToolReading *reading, int device, const char *name, Span value);
// See tool_tracker_gap.
void reading_gap(const ToolReading *reading, const char *subject, int device, const char *reason);
// Sets or clears a lasting fault, and emits the change.
void reading_set_fault(const ToolReading *reading, int device, const char *code, bool active);
// Sets a fault, and emits it even if it was active already.
void reading_fault_recurs(const ToolReading *reading, int device, const char *code);
// Sets the event's fault. An active one is emitted again once it proves to be major.
void reading_set_event(const ToolReading *reading, int device, const HealthEvent *event);
// Sets a fault that the driver pushed. For a minute, a polled list that does not have it yet does not clear it.
void reading_fault_pushed(const ToolReading *reading, int device, const HealthEvent *event);
// A recovery may have been missed, so the next list of codes decides.
void reading_pushes_interrupted(const ToolReading *reading);
// Emits a pushed event that no recovery will follow. It expires like the same line in the device's log.
void reading_fault_one_off(const ToolReading *reading, int device, const HealthEvent *event);
// A device is lost for as long as either reporter says so.
void reading_device_lost(const ToolReading *reading, int device, LossReporter reporter, bool lost);
// Ends the active faults of a device whose code has the prefix and is not among `codes`.
void reading_clear_faults_except(const ToolReading *reading, int device, const char *prefix, const char *const *codes);
// Emits a fault that happened once, and so is never cleared.
void reading_fault_happened(const ToolReading *reading, int device, const char *code, int64_t wall_us, bool during_job);
