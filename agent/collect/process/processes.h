// Every process on the node, kept current through the process connector or else by polling /proc. Any of them may turn
// out to be a rank, possibly only after its death.
#pragma once

#include <uv.h>

#include "agent/collect/process/process.h"

typedef struct Processes Processes;

// Only processes with a rootfs are reported.
typedef struct {
    void (*appeared)(HostProcess *process, void *user);
    // Its exit time and status are set.
    void (*exited)(HostProcess *process, void *user);
    // A few seconds after its exit, or at an exec, after which the process appears anew.
    void (*forgotten)(HostProcess *process, void *user);
    // Its record has changed in place: it is pinned and has called exec, or a child has shown its wiped environment.
    void (*changed)(HostProcess *process, void *user);
    // Processes may have come and gone unseen, for this reason.
    void (*missed)(const char *reason, void *user);
    void *user;
} ProcessHooks;

Processes *processes_new(uv_loop_t *loop, const ProcessHooks *hooks);
// Reports the processes that already run.
void processes_scan(Processes *processes);
// Calls no hook.
void processes_free(Processes *processes);

// To be called a few times a second.
void processes_poll(Processes *processes);
// Reads at once the processes that have started since.
void processes_catch_up(Processes *processes);

// The running process with that pid, or NULL.
HostProcess *processes_find(const Processes *processes, int host_pid);
// The running process of the same user and container as `other` that has this pid there, or NULL.
HostProcess *processes_find_beside(const Processes *processes, const HostProcess *other, int pid);
// The running processes (not owned) that have this pid in their own namespace.
GPtrArray *processes_with_pid(const Processes *processes, int pid);
// Also if it has called exec since this record was made.
bool processes_is_running(const Processes *processes, const HostProcess *process);
// Marks a running process as a rank: its record now outlasts an exec, and its exit is looked for at every poll.
void processes_pin(Processes *processes, const HostProcess *process);
// A running process of that user whose standard input is the pipe, or NULL. Of several, `tee` or else the newest.
const HostProcess *processes_find_reader(const Processes *processes, uint64_t pipe, uid_t uid);
// Whether a console of this process is also that of another, running or just ended, besides its parent and children.
bool processes_share_console(const Processes *processes, const HostProcess *process, PathKind kind);
