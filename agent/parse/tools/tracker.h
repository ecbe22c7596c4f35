// Follows one node's state through the answers of its tools and of the driver's library, and emits what changes: ports,
// settings, faults, gaps and measurements. Polled answers and those in npu_info_before/after.txt both go through here.
#pragma once

#include "agent/parse/origin.h"
#include "agent/parse/tools/dcmi_answer.h"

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

typedef struct ToolTracker ToolTracker;

ToolTracker *tool_tracker_new(EventSink sink);
void tool_tracker_free(ToolTracker *tracker);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ToolTracker, tool_tracker_free)

// An answer that is an error, or to an unknown command, changes nothing unless it shows a fault in itself.
// A refusal is a gap, which lasts until the same command is answered.
void tool_tracker_add(ToolTracker *tracker, const ToolAnswer *answer);
// These four take the time from the origin's `near_wall_us`.
// Returns whether the answer gave its reading, so that no tool need be run for it.
bool tool_tracker_add_dcmi(ToolTracker *tracker, const LogOrigin *origin, const DcmiAnswer *answer);
// Says why something cannot be read, or with a NULL `reason` that it can again. A new reason is emitted as a Gap, for
// the jobs that run now. All that last are SETTING_DRIVER_GAP, for later jobs and the list of nodes.
void tool_tracker_gap(ToolTracker *tracker, const LogOrigin *origin, const char *subject, const char *reason);
// The driver will never be asked. That is a gap, and ends the fault of a broken driver, which nothing else could.
void tool_tracker_no_access(ToolTracker *tracker, const LogOrigin *origin, const char *reason);
// Emits SETTING_DRIVER_GAP if it is due, even when there is no gap.
void tool_tracker_repeat_gaps(ToolTracker *tracker, const LogOrigin *origin);

// After the last answer of the two files: emits the faults that stand, as faults of the job.
void tool_tracker_finish(ToolTracker *tracker, const LogOrigin *origin, int64_t wall_us);

typedef struct {
    bool has_port;  // hccn_tool has answered for it
    int card, chip; // the ids of npu-smi and the library; -1 until one has listed the device
} DeviceAddress;

// `device` is below NODE_DEVICES.
DeviceAddress tool_tracker_address(const ToolTracker *tracker, int device);

// The standing faults as text, for a later tracker to recall: it clears those that it finds gone.
char *tool_tracker_standing(const ToolTracker *tracker);
void tool_tracker_recall(ToolTracker *tracker, Span standing);
