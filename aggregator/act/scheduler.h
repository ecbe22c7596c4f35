// What a scheduler must do to keep jobs off a node, and to let them on again.
//
// Each call runs on a worker and may block, though for no longer than half a minute. One call of a scheduler runs at a
// time. Any call may be repeated after a crash, so it first reads what the scheduler holds, and changes nothing twice.
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct {
    char *scontrol; // a path, a name to look up in PATH, or a socket
    // The folder with the service account's `token`, `ca.crt` and `namespace`.
    char *kubernetes_account_dir;
} SchedulerSettings;

// faultd's own mark on a node: a cordon, a drain or a public fault.
typedef struct {
    // The same from the first take_out to the last bring_back, and never used again: "faultd-", then letters, digits
    // and dashes, 40 bytes at most.
    const char *id;
    const char *node;
    uint64_t devices;   // one bit for each physical id that is out; for a whole server, all that are known. May be 0
    bool is_whole_node; // the server is blamed, and not a device
    const char *reason; // one line of valid UTF-8, which may quote untrusted text and be of any length
    int64_t fault_us;   // when the fault began
    int64_t decided_us; // when this action was decided on; the same for each try
} Mark;

typedef enum {
    STEP_DONE, // the scheduler holds what was wanted, by this try or an earlier one
    // A person has decided otherwise, and that stands: the node has their cordon or drain, or they lifted our mark.
    STEP_LEFT,
    STEP_WAITING, // sent, and not confirmed yet: call again
    STEP_FAILED,  // call again later
} StepStatus;

typedef struct {
    StepStatus status;
    char *detail;      // one line for the operator: what was done, or the cause and the next step. The caller frees it
    int retry_after_s; // that the scheduler asks for; 0 if none
} StepResult;

// `format` is English.
StepResult step_result(StepStatus status, const char *format, ...) G_GNUC_PRINTF(2, 3);

typedef StepResult (*SchedulerStep)(const SchedulerSettings *settings, const Mark *mark);

typedef struct {
    const char *name; // as --act takes it
    bool by_device;   // each device gets a mark of its own; otherwise a node has one for all
    SchedulerStep take_out;
    // Called about once a minute while the mark stands. STEP_DONE if it still does, and STEP_LEFT if a person has
    // lifted it. It never sets the mark again.
    SchedulerStep inspect;
    // Removes whatever take_out may have left, and nothing of anybody else's. Also called after STEP_LEFT.
    SchedulerStep bring_back;
    // For --check: whether the scheduler answers and would allow all of this. Changes nothing.
    StepResult (*probe)(const SchedulerSettings *settings);
} Scheduler;

extern const Scheduler kubernetes_scheduler, mindcluster_scheduler, slurm_scheduler;
