// Reading a rank's timeline, from its database or else from its text exports.
//
// A file that proves to be damaged is named in the profile's notes and forgotten; what is returned is then empty.
#pragma once

#include "fdctl/comm/timeline.h"

// What to read besides the communication operators.
typedef enum {
    TIMELINE_OPERATORS = 0,
    TIMELINE_STEPS = 1, // the step of each operator and kernel, which is otherwise NO_STEP
    TIMELINE_KERNELS = 2,
    TIMELINE_SUBTASKS = 4,
} TimelineParts;

Timeline *timeline_read(Profile *profile, ProfileRank *rank, TimelineParts parts);

// The rank's CommOps in a step or in EVERY_STEP, by start. Without a timeline database they are made from its records.
// `names` is a JSON array of the only names that are needed, or NULL.
GArray *timeline_read_operators(Profile *profile, ProfileRank *rank, int step, const char *names);

// Likewise, the CommOps that started before `op` and after the previous one of its group.
GArray *timeline_read_since_previous(Profile *profile, ProfileRank *rank, const CommOp *op);

typedef enum { ACTIVITY_DEVICE, ACTIVITY_PYTORCH, ACTIVITY_CANN, ACTIVITY_KINDS } Activity;
// From the database: the TimedTasks that the device ran, or the calls of one layer of the host, that lie wholly within
// a stretch of time. Latest start first.
GArray *timeline_read_activity(Profile *profile, ProfileRank *rank, Activity activity, int64_t from_ns, int64_t to_ns);

// From the database: for each device task within a stretch of time, how much longer it stood in the device's queue
// than the host took to launch it, in nanoseconds as doubles.
GArray *timeline_read_queueing(Profile *profile, ProfileRank *rank, int64_t after_ns, int64_t before_ns);

// From the database, if there is one: the chip, the host, the device and the groups.
void timeline_read_identity(Profile *profile, ProfileRank *rank);
