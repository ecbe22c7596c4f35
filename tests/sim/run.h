// What scenarios are built on: one launch of a job, its communicators, and the ends of its processes.
// A scenario says what would happen if every process lived on; sim_finish then cuts each one off at its end.
#pragma once

#include "tests/sim/sim.h"

// A communicator.
struct SimGroup {
    SimGroupKind kind;
    const char *name, *generated_id;
    GPtrArray *members; // SimRank, by rank
    bool broken;        // its operator cannot complete even with every member in it
};

struct SimRun {
    Sim *sim;
    const SimOptions *options;
    const char *job;
    GPtrArray *ranks;   // SimRank, by world rank
    GPtrArray *parents; // SimRank: the processes that only fork ranks
    GPtrArray *groups;  // SimGroup
    SimGroup *world;
    int64_t init_us;  // when the ranks begin to create communicators
    int64_t fault_us; // after the warm-up
    bool heartbeat_off;
    GArray *heartbeat_events; // SimHeartbeatEvent
};

// Processes on `count` servers from `first`, which have logged nothing yet. A job's launches all get the same pids.
SimRun *sim_launch(Sim *sim, const char *job, int first, int count, int64_t at_us);
void sim_run_free(SimRun *run);

// A fixed delay of HCCL or of a launcher, and a seeded one between two bounds, at the simulation's speed.
int64_t sim_delay_us(const SimRun *run, double seconds);
int64_t sim_between_us(const SimRun *run, double least_s, double most_s);
int64_t sim_connect_timeout_us(const SimRun *run);
int64_t sim_exec_timeout_us(const SimRun *run);

// A string that lives as long as the simulation.
const char *sim_text(Sim *sim, const char *format, ...) G_GNUC_PRINTF(2, 3);

// The rank that the options or the seed chose, and one that shares neither server nor device id with it.
SimRank *sim_culprit(const SimRun *run);
SimRank *sim_stranger(const SimRank *rank);
// The member `steps` further round the ring of one of the rank's communicators.
SimRank *sim_ring_neighbour(const SimRank *rank, SimGroupKind kind, int steps);
// The same device, `steps` servers further round the job.
SimRank *sim_across(const SimRank *rank, int steps);
// The kind of the first communicator in a step that leaves the server.
SimGroupKind sim_first_remote_kind(const SimRank *rank);

// The earliest end given for a process holds.
void sim_exit(SimRank *rank, int64_t at_us, int status);
void sim_kill(SimRank *rank, int64_t at_us, int signal);
void sim_cancel(SimRun *run, int64_t at_us);
void sim_power_off(SimRun *run, SimServer *server, int64_t at_us);
void sim_set_port(const SimRank *rank, int64_t at_us, bool up);

// Lets the launcher act, cancels what still hangs a minute after the last exit, and drops the lines that their writers
// did not live to save. Returns when the last process ended.
int64_t sim_finish(SimRun *run);
