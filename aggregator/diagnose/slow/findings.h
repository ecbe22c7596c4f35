// Why a job is slow: what is asked about, and what is found. Plain data.
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#include "common/action.h"
#include "common/phrase.h"

// What belongs to the attempt. Measurements from collected files always do.
typedef struct {
    int64_t start_us, end_us; // 0 where open or unknown
    int64_t now_us;           // 0 once the job has ended
    unsigned nodes;           // how many the job has; 0 if unknown
    // Whether the attempt uses a device. NULL for "all".
    bool (*uses)(const char *node, int device, void *user);
    void *user;
} SlowScope;

// In the order of the report.
typedef enum {
    SLOW_CLOCK_HOT,
    SLOW_CLOCK,
    SLOW_CPU_ALL,
    SLOW_CPU_ONE,
    SLOW_CPU_SOME,
    SLOW_CONGESTION,
    SLOW_KIND_COUNT,
} SlowKind;

typedef struct {
    const char *code; // ascend-fd's
    const char *name, *description, *advice;
    Action action;
} SlowKindInfo;

const SlowKindInfo *slow_kind_info(SlowKind kind);

// Times are the node's wall clock.
typedef struct {
    int64_t start_wall_us, end_wall_us;
    double probability; // CPU findings only
} SlowPeriod;

// A stretch of time over which a measurement was about level.
typedef struct {
    int64_t start_wall_us, end_wall_us;
    double value;
} SlowStep;

// One device, one port, or one set of processes on a node.
typedef struct {
    SlowKind kind;
    char *node;
    int device;          // physical; -1 for CPU findings
    GArray *pids;        // int, rising; empty but for CPU findings
    GArray *periods;     // SlowPeriod, in order; empty if the data has no times
    bool lasting;        // the job runs, and its latest samples still show it
    const char *summary; // a phrase with no full stop, which starts with the node and device
    const char *advice;  // a phrase: that of its kind, for this device or process

    const char *measure; // what `value` and `series` are: clock_share, cpu_wait_share, cpu_percent or pfc_share
    double value;        // the mean over the periods
    uint64_t samples;    // in the periods
    GArray *series;      // SlowStep, at most 64; of the first process for CPU findings

    char *competitor;                // who or what took the CPU, or NULL
    char *switch_name, *switch_port; // the far end of a congested port, or NULL
} SlowFinding;

typedef struct SlowFindings {
    GPtrArray *findings; // SlowFinding, by kind, node and device
    // How many devices, processes and ports had measurements. Where none had, no finding means "not known".
    unsigned clocks, processes, ports;
    // One server sends nothing through a switch, so congestion was not looked for.
    bool single_server;
    Pool *pool; // of the phrases
} SlowFindings;

SlowFinding *slow_finding_new(SlowKind kind, const char *node, int device);
SlowFindings *slow_findings_new(void);
// Accepts NULL.
void slow_findings_free(SlowFindings *findings);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SlowFindings, slow_findings_free)

// "121, 122".
char *slow_pid_list(const GArray *pids);
