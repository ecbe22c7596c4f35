// A simulated Ascend cluster: a scenario goes in, and out come what every process logs, when it starts and exits,
// what happens to ports and servers, and who is to blame. It shares no code with the parsers or the engine.
// Times named `_us` count from the start of the simulation, unless they say `wall` or `epoch`.
//
// It has A2 and A3 servers in the dialects G2 and G3. It lacks older dialects, Ascend 950, AIV mode, graph mode,
// send and receive, and npu_info logs.
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "common/each.h"
#include "common/walltime.h"

#define SIM_NEVER INT64_MAX
// The communicator of all ranks, when it is made from root info.
#define SIM_WORLD "group_name_0"

typedef enum { SIM_G2 = 2, SIM_G3 = 3 } SimDialect;

typedef struct {
    const char *job;
    int servers;
    int devices; // on each server: 8 (A2) or 16 (A3)
    SimDialect dialect;
    bool awaited_ranks;  // wait blocks name a rank (plain tasks on A2, AICPU on A3); otherwise FFTS+
    bool launcher_kills; // everything gets SIGTERM 5 to 30 s after the first failed exit
    bool shifted_ids;    // logical ids differ from physical ones
    bool ipv6;
    bool rank_table;     // instead of root info
    bool forked;         // a server's ranks are forked from one process, and log into its files as on CANN 8.5
    bool parent_is_rank; // with `forked`: that process is the server's first rank
    int culprit;         // a world rank; -1 lets the seed choose
    unsigned seed;

    int connect_timeout_s, exec_timeout_s;
    int warm_up_s;    // healthy training before the fault
    double speed;     // divides every other delay, such as the 30 s before a heartbeat is lost
    int64_t epoch_us; // UTC at the start
    int64_t zone_us;  // the cluster's wall clock minus UTC
} SimOptions;

// Four servers of eight devices, G3, and HCCL's default timeouts.
SimOptions sim_default_options(void);

typedef struct Sim Sim;
typedef struct SimRun SimRun;
typedef struct SimGroup SimGroup;

typedef struct {
    int64_t at_us;
    int device;
    bool up;
} SimPortChange;

typedef struct {
    int index;
    const char *name;
    const char *address, *interface;
    int64_t clock_ahead_us;
    int64_t zone_us;      // of its containers
    int64_t dark_us;      // when it loses power
    bool cut_off;         // none of its ports reaches another server
    GArray *port_changes; // SimPortChange, in order
} SimServer;

typedef enum {
    SIM_RUN_LOG,
    SIM_DEBUG_LOG,
    SIM_DEVICE_RUN_LOG,
    SIM_DEVICE_DEBUG_LOG,
    SIM_MINDIE_LOG,
    SIM_POD_LOG,
    SIM_LOGS
} SimLog;

// One record, without the parts of its header that depend on the pid and the clock.
typedef struct {
    int64_t at_us;
    SimLog log;
    const char *level, *module, *text;
} SimLine;

// In the order in which a training step uses them.
typedef enum { SIM_TP, SIM_PP, SIM_DP, SIM_ALL, SIM_GROUP_KINDS } SimGroupKind;

// One rank process. A parent that only forks ranks is one too, with a rank and a device of -1.
typedef struct {
    SimRun *run;
    SimServer *server;
    int rank, device, logical_device, pid;
    const char *name; // "worker-0 device-2"
    const char *id;   // as HCCL says it: "<server>/<device>"
    const char *ip, *vnic_ip;
    int64_t start_us, end_us;
    int status, signal; // status is -1 after a signal; a process on a dark server has neither
    GArray *lines;      // SimLine, in order
    GPtrArray *forks;   // SimRank: those that were forked from it; NULL if none
    bool is_fork;

    SimGroup *groups[SIM_GROUP_KINDS]; // NULL where the cluster is too small for that kind
    int group_ranks[SIM_GROUP_KINDS];
    bool stopped; // it calls no further collective
    bool port_dead;
    bool tls_off;
    const SimGroup *blocked_in;
    const SimGroup *failed_in; // where its operator was aborted, after it got through the earlier ones
    const char *odd_operator;  // what it calls in place of its group's operator, or NULL
} SimRank;

typedef enum {
    SIM_HEALTHY,
    SIM_FAULT,
    SIM_DEADLOCK, // a cycle is shown and nobody is blamed
} SimOutcome;

// A verdict that is right. A set of places is their names in natural order, joined by ", "; "" is nobody.
typedef struct {
    const char *places;
    // Each finding's reason and action, in order: "own-fault fix-job, port-down check-network". NULL if any will do.
    const char *findings;
    bool from_logs_alone; // it is right only for someone who has the logs but saw no exit and no port
} SimVerdict;

// What was planted in one attempt of a job.
typedef struct {
    const char *job;
    int attempt;
    SimOutcome outcome;
    const char *culprits;
    int findings;
    GArray *verdicts;   // SimVerdict
    bool has_only_logs; // an agent knows no more about who the culprit is, so every verdict is right for it too
    const char *noted;  // a name that the report's notes must mention, or NULL
} SimAnswer;

struct Sim {
    SimOptions options;    // as the scenario adjusted them
    GPtrArray *servers;    // SimServer
    GPtrArray *ranks;      // SimRank, of all jobs and attempts
    GPtrArray *log_owners; // SimRank: the processes that are no forks, and so have plog files named after them
    GPtrArray *answers;    // SimAnswer
    int64_t fault_us;      // of the first attempt
    int64_t end_us;
    const char *culprit_stack; // see silent_hangs.h; NULL in any other scenario
    GPtrArray *runs;
    GRand *random;
    GStringChunk *strings;
};

typedef struct {
    int number;
    const char *name;
    void (*play)(Sim *sim);
    int min_servers;
} SimScenario;

// Ends with a row whose name is NULL.
extern const SimScenario sim_scenarios[];

// By name or number; NULL if there is none.
const SimScenario *sim_scenario_find(const char *name);

// Costs time and memory linear in the ranks. Fails on options that the scenario cannot be played with.
Sim *sim_play(const SimScenario *scenario, const SimOptions *options, GError **error);
// Its servers alone, with no job yet.
Sim *sim_new(const SimOptions *options);
void sim_free(Sim *sim);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Sim, sim_free)

const char *sim_rank_job(const SimRank *rank);
// What the clock of a process on this server shows.
int64_t sim_wall_us(const Sim *sim, const SimServer *server, int64_t at_us);
// The set of these names, as SimAnswer spells it. Sorts the array.
char *sim_name_set(GPtrArray *names);
