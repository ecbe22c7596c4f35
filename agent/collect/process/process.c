#include "agent/collect/process/process.h"

#include <errno.h>
#include <string.h>
#include <systemd/sd-id128.h>
#include <time.h>

#include "agent/collect/process/containers.h"
#include "agent/collect/process/environment.h"
#include "agent/collect/process/launcher_command.h"
#include "agent/collect/storage/files.h"

// Fields of /proc/PID/stat, numbered as in proc(5).
enum {
    STAT_STATE = 3,
    STAT_PARENT = 4,
    STAT_FLAGS = 9,
    STAT_USER_TIME = 14,
    STAT_SYSTEM_TIME = 15,
    STAT_THREADS = 20,
    STAT_START = 22,
    STAT_PROCESSOR = 39,
    STAT_ENVIRONMENT = 50,
    STAT_EXIT_CODE = 52,
};
enum { FLAG_EXITING = 0x4, FLAG_FORKED_NO_EXEC = 0x40, FLAG_KERNEL_THREAD = 0x200000 };

enum {
    // Start times and file times both come from coarse clocks.
    CLOCK_GRAIN_US = 20 * 1000,
    // A console file made no longer than this before the process was made for its job.
    LAUNCH_S = 60,
    // Each record keeps its parent's alive, and a program may go on forking and exiting for ever.
    MAX_ANCESTORS = 64,
    DIGEST_DIGITS = 12,
};

char *process_read_entry(int host_pid, const char *name, gsize *size) {
    g_autofree char *path = g_strdup_printf("/proc/%d/%s", host_pid, name);
    char *text = NULL;
    return g_file_get_contents(path, &text, size, NULL) ? text : NULL;
}

char *process_read_link(int host_pid, const char *name) {
    g_autofree char *path = g_strdup_printf("/proc/%d/%s", host_pid, name);
    return g_file_read_link(path, NULL);
}

GArray *process_list_numbers(const char *folder, unsigned most) {
    GArray *numbers = g_array_new(FALSE, FALSE, sizeof(int));
    g_autoptr(GDir) listing = g_dir_open(folder, 0, NULL);
    for (const char *name; listing && numbers->len < most && (name = g_dir_read_name(listing));)
        if (g_ascii_isdigit(*name))
            g_array_append_vals(numbers, &(int){span_id(span_of(name))}, 1);
    return numbers;
}

bool process_read_stat(int host_pid, ProcessStat *stat) {
    g_autofree char *text = process_read_entry(host_pid, "stat", NULL);
    if (!text)
        return false;
    Span rest = span_skip(span_of(g_strrstr(text, ") ")), strlen(") "));
    Span fields[STAT_EXIT_CODE + 1] = {0};
    for (int i = STAT_STATE; i <= STAT_EXIT_CODE && span_split(&rest, ' ', &fields[i]); i++)
        continue;
    int64_t flags = span_int(fields[STAT_FLAGS], 0);
    bool leader_ended = span_is(fields[STAT_STATE], "Z") || span_is(fields[STAT_STATE], "X");
    *stat = (ProcessStat){
        .parent_pid = (int)span_int(fields[STAT_PARENT], 0),
        .start_ticks = span_int(fields[STAT_START], 0),
        .environment_address = span_int(fields[STAT_ENVIRONMENT], 0),
        .forked = flags & FLAG_FORKED_NO_EXEC,
        .exiting = flags & FLAG_EXITING,
        .kernel_thread = flags & FLAG_KERNEL_THREAD,
        .ended = leader_ended && span_int(fields[STAT_THREADS], 1) <= 1,
        .wait_status = (int)span_int(fields[STAT_EXIT_CODE], -1),
        .cpu_us = (span_int(fields[STAT_USER_TIME], 0) + span_int(fields[STAT_SYSTEM_TIME], 0)) * G_USEC_PER_SEC /
                  sysconf(_SC_CLK_TCK),
        .last_core = (int)span_int(fields[STAT_PROCESSOR], 0),
    };
    Span name = span_after(span_of(text), "(");
    g_snprintf(stat->name, sizeof stat->name, "%.*s", (int)(name.len - span_of(g_strrstr(text, ") ")).len), name.at);
    return true;
}

static int64_t ticks_to_real_us(uint64_t ticks) {
    struct timespec up;
    clock_gettime(CLOCK_BOOTTIME, &up);
    int64_t booted_us = g_get_real_time() - (up.tv_sec * G_USEC_PER_SEC + up.tv_nsec / 1000);
    return booted_us + (int64_t)ticks * G_USEC_PER_SEC / sysconf(_SC_CLK_TCK);
}

const char *process_boot_id(void) {
    static char text[SD_ID128_STRING_MAX];
    sd_id128_t id = SD_ID128_NULL;
    sd_id128_get_boot(&id);
    return sd_id128_to_string(id, text);
}

uint32_t process_boot_hash(void) {
    return g_str_hash(process_boot_id());
}

char *process_identity(const HostProcess *process) {
    // Ticks, unlike the start time, are the same to the digit each time they are read.
    int64_t start = process->stat.start_ticks ? (int64_t)process->stat.start_ticks : process->start_us;
    return g_strdup_printf("%s %d %" G_GINT64_FORMAT, process_boot_id(), process->host_pid, start);
}

char *identity_digest(const char *identity) {
    char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, identity, -1);
    digest[DIGEST_DIGITS] = '\0';
    return digest;
}

bool process_started_before(const HostProcess *process, int64_t time_us) {
    time_us += CLOCK_GRAIN_US;
    return process->start_us <= time_us ||
           (process->stat.start_ticks && ticks_to_real_us(process->stat.start_ticks) <= time_us);
}

// The address is 0 in the middle of an exec, as well as of an exit.
bool process_has_called_exec(const HostProcess *process) {
    ProcessStat now;
    return !process->exit_us && process_read_stat(process->host_pid, &now) && !now.exiting &&
           now.start_ticks == process->stat.start_ticks && now.environment_address != process->stat.environment_address;
}

static int64_t last_status_number(const char *status, const char *label, int64_t fallback) {
    Span line = span_until(span_after(span_of(status), label), "\n");
    for (Span field; span_split(&line, '\t', &field);)
        fallback = span_int(field, fallback);
    return fallback;
}

static char *absolute_path(const HostProcess *process, const char *path) {
    if (!path)
        return NULL;
    if (g_path_is_absolute(path))
        return g_canonicalize_filename(path, "/");
    g_autofree char *folder = process_read_link(process->host_pid, "cwd");
    return folder && g_path_is_absolute(folder) ? g_canonicalize_filename(path, folder) : NULL;
}

void process_read_container_and_cwd(HostProcess *process) {
    // For a process that is gone, those of its parent are the best guess.
    const HostProcess *present = process->exit_us ? process->parent : process;
    if (!present || present->exit_us || present->rootfs != process->rootfs || process->paths[PATH_CWD])
        return;
    process->paths[PATH_CWD] = absolute_path(present, ".");
    g_autofree char *groups = process_read_entry(present->host_pid, "cgroup", NULL);
    if (groups && !process->container_id)
        process->container_id = container_id_in(groups);
}

bool process_was_launched_with(const HostProcess *process, int64_t time_us) {
    return time_us / G_USEC_PER_SEC >= process->start_us / G_USEC_PER_SEC - LAUNCH_S;
}

static uint64_t first_offset_in(const HostProcess *process, const struct statx *file) {
    struct stat times = {.st_mtim = {file->stx_mtime.tv_sec, file->stx_mtime.tv_nsec}};
    bool written_since = process_started_before(process, file_changed_us(&times));
    bool older = (file->stx_mask & STATX_BTIME) &&
                 !process_was_launched_with(process, CLAMP(file->stx_btime.tv_sec, 0, G_MAXUINT32) * G_USEC_PER_SEC);
    return written_since && !older ? 0 : file->stx_size;
}

uint64_t process_first_offset(const HostProcess *process, const char *path) {
    struct statx file;
    return storage_stat_path(path, path, &file) ? first_offset_in(process, &file) : G_MAXUINT64;
}

bool process_read_console(HostProcess *process, PathKind kind, int host_pid, int fd) {
    g_autofree char *link = g_strdup_printf("/proc/%d/fd/%d", host_pid, fd);
    g_autofree char *target = g_file_read_link(link, NULL);
    if (!target || !g_path_is_absolute(target) || g_str_equal(target, "/dev/null"))
        return false;
    struct statx file;
    bool known = storage_stat_path(link, target, &file);
    if (known ? !S_ISREG(file.stx_mode) || file.stx_nlink == 0 : errno != ETIMEDOUT)
        return false;
    g_free(process->paths[kind]);
    process->paths[kind] = g_steal_pointer(&target);
    process->first_offsets[kind] = known ? first_offset_in(process, &file) : G_MAXUINT64;
    return true;
}

static uint64_t pipe_in(const char *target) {
    return target && g_str_has_prefix(target, "pipe:[") ? g_ascii_strtoull(target + strlen("pipe:["), NULL, 10) : 0;
}

bool process_read_output(HostProcess *process, PathKind kind) {
    int fd = kind == PATH_STDOUT ? STDOUT_FILENO : STDERR_FILENO;
    g_autofree char *target = process_read_link(process->host_pid, fd == STDOUT_FILENO ? "fd/1" : "fd/2");
    if (!target || g_strcmp0(target, process->paths[kind]) == 0)
        return false;
    process->pipes[kind] = pipe_in(target);
    return !process->pipes[kind] && process_read_console(process, kind, process->host_pid, fd);
}

// Takes the list.
static void take_environment(HostProcess *process, GStrv environment) {
    g_strfreev(process->environment);
    process->environment = environment;
    process->world_rank = environment_world_rank(environment);
    const char *home = rootfs_user(process->rootfs, process->uid).home;
    g_autofree char *plog_root = environment_plog_root(process->environment, home);
    g_autofree char *mindie_root = environment_mindie_root(process->environment, home);
    g_free(process->paths[PATH_PLOG]);
    g_free(process->paths[PATH_MINDIE]);
    process->paths[PATH_PLOG] = absolute_path(process, plog_root);
    process->paths[PATH_MINDIE] = absolute_path(process, mindie_root);
}

void process_set_environment(HostProcess *process, GStrv environment) {
    take_environment(process, g_strdupv(environment));
    process->environment_is_guessed = false;
}

static void read_environment(HostProcess *process, Span block) {
    const HostProcess *parent = process->parent;
    bool wiped = span_find(block, (Span){"\0\0", 2}) != NULL;
    process->environment_is_guessed = wiped;
    if (!wiped || !parent || parent->rootfs != process->rootfs) {
        take_environment(process, environment_select(block));
        return;
    }
    gsize size = 0;
    g_autofree char *arguments = process->stat.forked ? NULL : process_read_entry(parent->host_pid, "cmdline", &size);
    take_environment(process, launcher_guess_environment(parent->environment, (Span){arguments, size}));
}

static void read_descriptors(HostProcess *process) {
    process_read_output(process, PATH_STDOUT);
    process_read_output(process, PATH_STDERR);
    g_autofree char *input = process_read_link(process->host_pid, "fd/0");
    process->input_pipe = pipe_in(input);
}

HostProcess *process_new(int host_pid) {
    HostProcess *process = g_rc_box_new0(HostProcess);
    process->host_pid = process->pid = host_pid;
    process->wait_status = process->world_rank = -1;
    return process;
}

static void set_parent(HostProcess *process, HostProcess *parent) {
    if (!parent || !parent->rootfs || parent->ancestors >= MAX_ANCESTORS)
        return;
    process->parent = process_ref(parent);
    process->ancestors = parent->ancestors + 1;
}

void process_set_fork_parent(HostProcess *process, HostProcess *parent) {
    g_clear_pointer(&process->parent, process_unref);
    set_parent(process, parent);
    process->stat.forked = true;
    process->part_of_parent = process->parent;
}

bool process_is_fork_of(const HostProcess *process, const HostProcess *ancestor) {
    for (; process && process->stat.forked; process = process->parent)
        if (process->parent == ancestor)
            return true;
    return false;
}

const char *process_program_name(const HostProcess *process) {
    return span_basename(span_of(process->program ?: "")).at;
}

static bool is_part_of_parent(const HostProcess *process) {
    const HostProcess *parent = process->parent;
    if (!parent || !process->program || g_strcmp0(process->program, parent->program) != 0)
        return false;
    // setproctitle has wiped the arguments too, so they cannot be checked.
    if (process->stat.forked || process->environment_is_guessed)
        return true;
    gsize size = 0;
    g_autofree char *arguments = process_read_entry(process->host_pid, "cmdline", &size);
    return span_has((Span){arguments, size}, "from multiprocessing.");
}

HostProcess *process_read(int host_pid, HostProcess *parent) {
    g_autoptr(HostProcess) process = process_new(host_pid);
    // First, so that an exec during the reading shows later as a change of the environment's address.
    if (!process_read_stat(host_pid, &process->stat) || process->stat.ended)
        return NULL;
    gsize size = 0;
    g_autofree char *environment = process_read_entry(host_pid, "environ", &size);
    process->rootfs = environment ? rootfs_of_process(host_pid) : NULL;
    g_autofree char *status = process_read_entry(host_pid, "status", NULL);
    if (!status)
        return NULL;
    process->start_us = ticks_to_real_us(process->stat.start_ticks);
    process->pid = (int)last_status_number(status, "\nNSpid:", host_pid);
    process->uid = (uid_t)last_status_number(status, "\nUid:", 0);
    if (process->stat.kernel_thread)
        g_clear_pointer(&process->rootfs, rootfs_unref);
    if (process->rootfs) {
        set_parent(process, parent);
        read_environment(process, (Span){environment, size});
        read_descriptors(process);
        g_autofree char *network = process_read_link(host_pid, "ns/net");
        process->network = span_int(span_after(span_of(network), "["), 0);
        process->program = process_read_link(host_pid, "exe");
        process->part_of_parent = is_part_of_parent(process);
    }
    return g_steal_pointer(&process);
}

#define SWAP(a, b)                                                                                                     \
    do {                                                                                                               \
        __typeof__(a) swapped = (a);                                                                                   \
        (a) = (b);                                                                                                     \
        (b) = swapped;                                                                                                 \
    } while (0)

void process_update(HostProcess *process, HostProcess *later) {
    process->uid = later->uid;
    process->stat.environment_address = later->stat.environment_address;
    memcpy(process->stat.name, later->stat.name, sizeof process->stat.name);
    SWAP(process->rootfs, later->rootfs);
    SWAP(process->program, later->program);
    if (later->environment_is_guessed)
        return;
    SWAP(process->environment, later->environment);
    SWAP(process->paths[PATH_PLOG], later->paths[PATH_PLOG]);
    SWAP(process->paths[PATH_MINDIE], later->paths[PATH_MINDIE]);
}

HostProcess *process_inherit(HostProcess *parent, int host_pid, int64_t start_us) {
    if (!parent->rootfs || parent->pid != parent->host_pid)
        return NULL;
    HostProcess *child = process_new(host_pid);
    child->uid = parent->uid;
    child->stat = (ProcessStat){.parent_pid = parent->host_pid, .forked = true};
    child->start_us = start_us;
    child->rootfs = rootfs_ref(parent->rootfs);
    set_parent(child, parent);
    child->part_of_parent = child->parent;
    child->environment = g_strdupv(parent->environment);
    child->world_rank = parent->world_rank;
    child->network = parent->network;
    child->program = g_strdup(parent->program);
    child->paths[PATH_PLOG] = g_strdup(parent->paths[PATH_PLOG]);
    return child;
}

HostProcess *process_ref(HostProcess *process) {
    return g_rc_box_acquire(process);
}

static void process_clear(void *data) {
    HostProcess *process = data;
    g_clear_pointer(&process->rootfs, rootfs_unref);
    g_clear_pointer(&process->parent, process_unref);
    g_clear_pointer(&process->driver, process_unref);
    g_free(process->program);
    g_strfreev(process->environment);
    for (PathKind kind = 0; kind < PATH_KINDS; kind++)
        g_free(process->paths[kind]);
    g_free(process->container_id);
}

void process_unref(HostProcess *process) {
    g_rc_box_release_full(process, process_clear);
}

HostProcess *process_worker(HostProcess *process) {
    HostProcess *worker = NULL;
    for (HostProcess *each = process->world_rank >= 0 ? process : NULL; each; each = each->parent)
        worker = each->world_rank >= 0 ? each : worker;
    // A rank's orphan has its variables too, and so has the `tail -f` that msrun starts beside each worker.
    bool launched = worker && !worker->stat.forked &&
                    (worker->parent ? worker->parent->host_pid : worker->stat.parent_pid) != 1 &&
                    !g_str_equal(worker->stat.name, "tail");
    return launched ? worker : NULL;
}

HostProcess *process_main(HostProcess *process) {
    while (process->part_of_parent)
        process = process->parent;
    return process;
}

HostProcess *process_launcher(HostProcess *process) {
    const HostProcess *worker = process_worker(process);
    HostProcess *program = process_main(process);
    return worker ? worker->parent : program == process ? process->driver : program;
}

bool process_descends_from(const HostProcess *process, const HostProcess *ancestor) {
    for (; process; process = process->parent)
        if (process->parent == ancestor || process->driver == ancestor)
            return true;
    return false;
}

bool process_runs_launcher(const HostProcess *process) {
    gsize size = 0;
    g_autofree char *command =
        process->world_rank < 0 && !process->exit_us ? process_read_entry(process->host_pid, "cmdline", &size) : NULL;
    return launcher_of_command((Span){command, size}, NULL) != LAUNCHER_NONE;
}
