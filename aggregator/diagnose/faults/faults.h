// Which catalogue matches are faults of the job, and in which order they are reported.
#pragma once

#include "aggregator/diagnose/faults/hit.h"

typedef struct {
    // The attempt's span, from its processes' logs, starts and exits; both 0 where there are none.
    int64_t start_us, end_us;
    int64_t died_us; // when the first of its processes was seen to fail; 0 if none was
    // Whether it has a console, and the first and the last time that its consoles printed; both 0 where there are none.
    bool has_console;
    int64_t console_start_us, console_end_us;
    // The kernel's pids of its processes are known, so a kernel line that is not `from_job` names another program.
    bool host_pids_known;
    // Whether the attempt is known to have used a device (device -1: the node). True wherever nothing is known.
    bool (*uses)(const Place *place, void *user);
    void *user;
    // Unless it is NULL, gets the hardware alarms (FaultHit) from before the job that nothing has ended.
    GArray *earlier_alarms;
} FaultScope;

// Removes the hits (FaultHit) that do not count: cleared, harmless, outside the job's time, or on another job's
// device. Leaves the rest in an order that does not depend on their arrival, and moves the time of a line without a
// year into the job's year.
void fault_hits_select(GArray *hits, const FaultScope *scope);

// Adds selected hits (FaultHit) to the report's faults. It must have its findings and its waiting graph already.
// Returns the event of the first fault; NULL if there is none, or if it is a warning.
const Fd__Event *fault_events_rank(Report *report, const Catalog *catalog, const GArray *hits);
