// What one process said and did between two restarts. Rebuilt only when the process has new events.
#pragma once

#include "aggregator/diagnose/events/job_events.h"
#include "common/event.h"
#include "common/walltime.h"

// Strings are never NULL, and times are on the node's clock.
typedef struct {
    const char *name, *generated_id, *root_server;
    int rank, size;
    int64_t entered_us, ready_us;
    bool is_root, failed;
    bool inherited; // from before a recovery in place
    int thread;
    const Fd__Identity *graph_group; // whose task lines use world ranks; else NULL
    struct Comm *comm;               // set for the attempt being diagnosed
} Membership;

// One account of giving up, joined from its lines.
typedef struct {
    const Fd__Event *event; // the first line
    Fd__Wait wait;
} Block;

typedef struct {
    Process *process;
    int pid;
    int64_t begin_us, last_us; // `last_us` is its last line, not its exit
    bool restarted;            // a new process under the pid of a rank
    bool has_identity;         // it printed its own rank when it joined a communicator
    const Fd__Event *start, *exit;
    int64_t destroyed_us; // when it closed its communicators at its end; else 0

    int device, logical_device; // -1 if unknown
    const char *server;
    int tls; // -1 if unknown
    // Timeouts: -1 if not logged, 0 for never.
    int64_t connect_us, exec_us, retransmit_us;

    // Any of these may be NULL when empty.
    GArray *memberships;  // Membership
    GPtrArray *addresses; // Identity and Member events that tie an address or a server to a device
    GArray *blocks;       // Block
    GPtrArray *evidence;  // faults, error lines, CQEs, heartbeat events, mismatches and marks that still stand
    GPtrArray *recovered; // the marks that withdrew something
} ProcessRun;

// The runs (ProcessRun) of a process whose events are in order. Never empty.
GPtrArray *process_runs_of(Process *process);

// The rank that its launcher gave it, or -1.
static inline int process_run_launcher_rank(const ProcessRun *run) {
    return run->start ? run->start->start->world_rank : -1;
}

// Whether the launcher started this very process. If that is a script, the program that it runs has the same rank.
static inline bool process_run_is_worker(const ProcessRun *run) {
    return process_run_launcher_rank(run) >= 0 && run->start->start->is_worker;
}

// A number from the environment that it started with, or -1.
static inline int process_run_variable(const ProcessRun *run, const char *name) {
    for (size_t i = 0; run->start && i < run->start->start->n_environment; i++)
        if (g_str_equal(run->start->start->environment[i]->name, name))
            return (int)CLAMP(span_int(span_of(run->start->start->environment[i]->value), -1), -1, G_MAXINT);
    return -1;
}

// Folds an Identity event, or the group line of a wait, into the run's memberships.
void process_run_join(ProcessRun *run, const Fd__Event *event, const Fd__Identity *identity);
// Whether an Identity event makes a communicator anew under a name that the run already uses.
bool process_run_rejoins(const ProcessRun *run, const Fd__Event *event);
// A root announces a communicator before the line that shows it to be made anew. Moves that announcement from the run
// that has ended to the one that was resumed from it.
void process_run_hand_over_root(ProcessRun *ended, ProcessRun *resumed, int thread);
// Its membership of the largest communicator, the first of equals; NULL if it has none.
const Membership *process_run_widest(const ProcessRun *run);
// Names what is still nameless and drops what never became a membership.
void process_run_close_memberships(ProcessRun *run);

// Starts a block with a Wait event, or adds it to the block that its thread has open.
void process_run_add_wait(ProcessRun *run, const Fd__Event *event);

// Takes back the blocks and evidence that a later event shows the process to have survived.
void process_run_withdraw(ProcessRun *run, const Fd__Event *later);

// Appends to a list that is made on first use.
static inline void lazy_add(GPtrArray **list, const void *item) {
    *list = *list ? *list : g_ptr_array_new();
    g_ptr_array_add(*list, (void *)item);
}
