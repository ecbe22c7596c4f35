// What /proc says about one process. It is read early, because it vanishes with the process.
#pragma once

#include <stdbool.h>

#include "agent/collect/process/rootfs.h"

// The paths that a process may log to. The spool stores them in this order.
typedef enum {
    PATH_PLOG,
    PATH_MINDIE,
    PATH_STDOUT,
    PATH_STDERR,
    PATH_CWD, // its working folder; known only for a rank, as are the next two
    PATH_LAUNCHER_STDOUT,
    PATH_LAUNCHER_STDERR,
    PATH_KINDS,
} PathKind;

// The part that is cheap to read again.
typedef struct {
    int parent_pid;
    uint64_t start_ticks;
    uint64_t environment_address; // changes at exec
    bool forked;                  // and has not called exec
    bool kernel_thread;
    bool exiting;    // or has ended
    bool ended;      // and awaits its parent
    int wait_status; // once ended
    char name[16];
    int64_t cpu_us; // of all its threads, ended ones too
    int last_core;
} ProcessStat;

typedef struct HostProcess {
    int host_pid;
    int pid; // in its own namespace
    uid_t uid;
    ProcessStat stat;
    int64_t start_us;
    int64_t exit_us; // 0 while it runs
    int wait_status; // as from wait(2); -1 if unknown
    // Its record from when it started this one, which is kept after its exit. NULL if unknown.
    struct HostProcess *parent;
    unsigned ancestors;
    // NULL for a kernel thread and for a process that the agent may not inspect; then nothing below is set.
    Rootfs *rootfs;
    uint64_t network; // the inode of its network namespace
    char *program;    // the path of its executable; may be NULL
    GStrv environment;
    bool environment_is_guessed; // setproctitle has wiped the real one
    bool replaced;               // by a later record of the same process
    int world_rank;              // by its environment, which it may have inherited; else -1
    // It runs a part of its parent's program: it was forked, or started by Python's multiprocessing.
    bool part_of_parent;
    char *paths[PATH_KINDS]; // absolute, in its rootfs; NULL where there is none
    // For consoles: where this process's output begins in the file.
    uint64_t first_offsets[PATH_KINDS];
    // The inodes of the pipes on PATH_STDOUT and PATH_STDERR, and on its standard input; 0 where there is none.
    uint64_t pipes[PATH_KINDS], input_pipe;
    struct HostProcess *driver; // of a Ray worker's job; NULL if unknown
    bool driver_was_sought;
    char *container_id; // known only for a rank
} HostProcess;

// The first `most` numbers (int) in a folder of /proc: its pids, or a process's threads or descriptors.
GArray *process_list_numbers(const char *folder, unsigned most);
// False if the process is gone.
bool process_read_stat(int host_pid, ProcessStat *stat);

// An empty record, to be filled in by the caller.
HostProcess *process_new(int host_pid);
// NULL if the process is gone. `parent` may be NULL.
HostProcess *process_read(int host_pid, HostProcess *parent);
// Takes what an exec may have changed from a later record of the same process, which gets the old values.
void process_update(HostProcess *process, HostProcess *later);
// Replaces a guessed environment, and all that follows from it.
void process_set_environment(HostProcess *process, GStrv environment);
// For a process whose parent is gone: it was forked from this one, directly or not.
void process_set_fork_parent(HostProcess *process, HostProcess *parent);
// Whether it was forked from the other, through any number of forks but no exec.
bool process_is_fork_of(const HostProcess *process, const HostProcess *ancestor);
// The bytes of a file in /proc/PID, or where a link there leads; NULL if the process is gone. `size` may be NULL.
char *process_read_entry(int host_pid, const char *name, gsize *size);
char *process_read_link(int host_pid, const char *name);
// The last part of `program`, or "".
const char *process_program_name(const HostProcess *process);
// A record for a child that was gone before it could be read. NULL in a container, where its pid cannot be known.
HostProcess *process_inherit(HostProcess *parent, int host_pid, int64_t start_us);
// Reads its container and its working folder, which only a rank needs.
void process_read_container_and_cwd(HostProcess *process);
// Notes the file or the pipe that PATH_STDOUT or PATH_STDERR is open on now. Returns whether the file is new.
bool process_read_output(HostProcess *process, PathKind kind);
// Makes a descriptor of this or another process its console, if that is open on a file.
bool process_read_console(HostProcess *process, PathKind kind, int host_pid, int fd);
HostProcess *process_ref(HostProcess *process);
void process_unref(HostProcess *process);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(HostProcess, process_unref)

// The same for every run of the agent, and for no other process of any machine.
char *process_identity(const HostProcess *process);
// A short form of such a text, for ids.
char *identity_digest(const char *identity);
// Changes when the machine reboots.
const char *process_boot_id(void);
// The same, as events carry it.
uint32_t process_boot_hash(void);

// Whether something that happened at `time_us` came after the process's start, even if the clock was set back since.
bool process_started_before(const HostProcess *process, int64_t time_us);
// Since it was read, so that its record shows another program's environment.
bool process_has_called_exec(const HostProcess *process);
// Whether something that was made at `time_us` is recent enough to have been made for the process's job.
bool process_was_launched_with(const HostProcess *process, int64_t time_us);
// Where to begin in a console file: at its start if it was made for this process's job, else at its present end.
uint64_t process_first_offset(const HostProcess *process, const char *path);

// The process that a launcher of single ranks started: this one, or the ancestor whose variables it has. Else NULL.
HostProcess *process_worker(HostProcess *process);
// The process whose program this one is a part of, such as the caller of mp.spawn. It may be the process itself.
HostProcess *process_main(HostProcess *process);
// The worker's parent, else the program if that is another process, else Ray's driver, else NULL.
HostProcess *process_launcher(HostProcess *process);
// Whether the other started it, directly or not, or is the driver of its Ray job.
bool process_descends_from(const HostProcess *process, const HostProcess *ancestor);
// Whether its arguments show a program that only starts workers. False once it is gone.
bool process_runs_launcher(const HostProcess *process);
