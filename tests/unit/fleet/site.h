// A cluster on a live rig: its users' jobs, its drivers, and a scheduler that the aggregator acts through.
#pragma once

#include <criterion/criterion.h>

#include "aggregator/act/acting.h"
#include "aggregator/live/service.h"
#include "common/each.h"
#include "tests/unit/live_rig.h"

#define FLEET (&rig_live->fleet)
#define MINUTE_US (60 * US_PER_S)
#define ECC "0x80E01801"
// Only a job's own logs show these two.
#define LOGGED_HARDWARE_FAULT "FD_AICORE_HARDWARE"
#define KERNEL_CRASH "FD_AICORE_EXCEPTION"
enum { MOST_SITE_NODES = 64, CARDS = 4 };

typedef struct {
    ActSettings settings; // takes effect with site_restart
    Acting *acting;
    int nodes;
    bool is_dark[MOST_SITE_NODES]; // its agent is not heard
    // The scheduler.
    bool is_marked[MOST_SITE_NODES];
    int marks[MOST_SITE_NODES], calls; // how often each node got a mark, and all calls that were to change something
    char mark_id[MOST_SITE_NODES][64];
    StepStatus answer; // STEP_DONE unless it is to fail, or to leave a node as a person has set it
} Site;

extern Site site;

// It has 40 nodes, which site_node names, and acts.
void site_open(void);
void site_close(void);
void site_restart(void);

const char *site_name(int node);
FleetNode *site_node(int node);
Service site_service(int node, int device);
// In one step, after which every agent that is not dark is heard.
void site_jump(int64_t length_us);
// Second by second.
void site_pass(int seconds);
// "take-out done", and so on for each decision on record about the node, the oldest first.
const char *site_decisions(int node);

// Has every card of its nodes, which are consecutive.
typedef struct {
    char id[32];
    int uid, first_node, nodes;
    const char *namespace; // NULL outside Kubernetes
    int attempt;
} SiteJob;

SiteJob site_job(int uid, int first_node, int nodes);
// Starts its next attempt.
void job_starts(SiteJob *job);
// `kernel` may be NULL.
void job_logs(const SiteJob *job, int node, int device, const char *code, const char *kernel);
// A rank raises a ValueError.
void job_raises(const SiteJob *job, int node, int device);
// The first rank gives up on its peer on the next node.
void job_loses_link(const SiteJob *job);
// The rank on that device goes with the signal, and the launcher ends the others a second later. 0 for a clean end.
void job_exits(const SiteJob *job, int node, int device, int signal);
// Runs a job of one node, which logs the fault and dies. Returns it.
SiteJob job_fails(int uid, int node, int device, const char *code, const char *kernel);
int64_t job_key(const SiteJob *job);

void driver_reports(int node, int device, const char *code, bool cleared);
// A line of the host's log that names a process.
void host_logs(int node, int pid, const char *code, const char *file);
void port_changes(int node, int device, bool up);
void card_has_serial(int node, int device, const char *serial);
