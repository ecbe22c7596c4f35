// What ran on one rank, and when. Times are nanoseconds on the rank's own clock; names are interned.
#pragma once

#include "fdctl/comm/profile.h"

#define NS_PER_MS 1e6
// Files may hold any number. Times and sizes are kept within these, so that sums of a few cannot overflow.
#define LATEST_NS INT64_C(3000000000000000000)
#define MOST_BYTES ((int64_t)1 << 40)

// A kernel, a copy or a call.
typedef struct {
    const char *name;
    int64_t start_ns, end_ns;
    int stream, step;
} TimedTask;

// A communication operator.
typedef struct {
    TimedTask task;
    int64_t id;
    const char *group_id, *group_key; // the text exports give no id, and only the last digits of the key
    const char *type, *data_type;
    int64_t bytes;
} CommOp;

typedef enum { SUBTASK_OTHER, SUBTASK_COPY, SUBTASK_WAIT, SUBTASK_RDMA_PAYLOAD } SubtaskKind;

typedef struct {
    int64_t op_id, start_ns, end_ns, bytes;
    int plane, src, dst; // positions in the group
    SubtaskKind kind;
    LinkType link;
    bool master;
} Subtask;

// Bytes moved in one go: a copy, or a run of RDMA payloads with its acknowledgement.
typedef struct {
    int64_t start_ns, end_ns, bytes;
    int plane, src, dst;
    LinkType link; // LINK_LOCAL for a copy within the chip, which is no traffic
} OpTransfer;

typedef struct {
    GArray *ops;      // CommOp, by start
    GArray *kernels;  // TimedTask
    GArray *subtasks; // Subtask; empty at profiler level 0
} Timeline;

// What the sub-tasks of one operator amount to.
typedef struct {
    GArray *transfers;
    GArray *waits; // the Subtasks that waited, apart from those that belong to a transfer
    int master_plane;
} OpDetail;

Timeline *timeline_new(void);
void timeline_free(Timeline *timeline);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Timeline, timeline_free)
// After filling: puts operators and sub-tasks in order.
void timeline_sort(Timeline *timeline);

SubtaskKind subtask_kind(const char *task_type, bool rdma_payload);
int64_t task_duration_ns(const TimedTask *task);
// Orders TimedTasks or CommOps by their start.
int task_compare_starts(const void *a, const void *b);

OpDetail timeline_detail(const Timeline *timeline, const CommOp *op);
void op_detail_clear(OpDetail *detail);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(OpDetail, op_detail_clear)
// Adds the operator's times and flows, as the profiler's own summary has them.
void op_detail_add_traffic(const OpDetail *detail, const CommOp *op, Traffic *traffic);
// Appends one Cell, named after the operator, for each link that it used.
void op_detail_add_cells(const OpDetail *detail, const Operator *op, GArray *cells);

// Maps each name in an array of TimedTasks or CommOps to a GQueue of those that bear it.
GHashTable *tasks_by_name(GArray *tasks);
// Maps each OpRecord of the rank to its CommOp, if the timeline has it.
GHashTable *timeline_match(const Timeline *timeline, const ProfileRank *rank);
