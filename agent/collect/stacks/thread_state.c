#include "agent/collect/stacks/thread_state.h"

#include <fcntl.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "agent/collect/process/process.h"
#include "agent/collect/storage/deadline.h"
#include "common/each.h"
#include "common/text.h"

enum { MOST_THREADS = 1024, PATH_BYTES = 512, PAGE_BYTES = 4096 };

// What a system call takes first.
typedef enum { TAKES_NOTHING, TAKES_FD, TAKES_FOLDER_AND_PATH, TAKES_PATH } CallOperand;

#define CALL(name, kind, operand)                                                                                      \
    { SYS_##name, FD__PROCESS_STACKS__SYSTEM_CALL__##kind, TAKES_##operand }

static const struct {
    long number;
    Fd__ProcessStacks__SystemCall kind;
    CallOperand operand;
} calls[] = {
    CALL(futex, FUTEX, NOTHING),
    CALL(nanosleep, SLEEP, NOTHING),
    CALL(clock_nanosleep, SLEEP, NOTHING),
    CALL(flock, FILE_LOCK, FD),
    CALL(fcntl, FILE_LOCK, FD),
    CALL(read, FILE, FD),
    CALL(write, FILE, FD),
    CALL(pread64, FILE, FD),
    CALL(pwrite64, FILE, FD),
    CALL(readv, FILE, FD),
    CALL(writev, FILE, FD),
    CALL(ioctl, FILE, FD),
    CALL(fsync, FILE, FD),
    CALL(fdatasync, FILE, FD),
    CALL(fstat, FILE, FD),
    CALL(getdents64, FILE, FD),
    CALL(openat, FILE, FOLDER_AND_PATH),
    CALL(newfstatat, FILE, FOLDER_AND_PATH),
    CALL(statx, FILE, FOLDER_AND_PATH),
    CALL(faccessat, FILE, FOLDER_AND_PATH),
    CALL(mkdirat, FILE, FOLDER_AND_PATH),
    CALL(unlinkat, FILE, FOLDER_AND_PATH),
    CALL(renameat, FILE, FOLDER_AND_PATH),
    CALL(readlinkat, FILE, FOLDER_AND_PATH),
    CALL(statfs, FILE, PATH),
#ifdef SYS_open
    CALL(open, FILE, PATH),
    CALL(stat, FILE, PATH),
    CALL(lstat, FILE, PATH),
    CALL(access, FILE, PATH),
    CALL(mkdir, FILE, PATH),
    CALL(unlink, FILE, PATH),
    CALL(rename, FILE, PATH),
    CALL(readlink, FILE, PATH),
#endif
};

static char *read_of_thread(int host_pid, int host_thread, const char *name) {
    g_autofree char *entry = g_strdup_printf("task/%d/%s", host_thread, name);
    return process_read_entry(host_pid, entry, NULL);
}

static GArray *list_threads(int host_pid) {
    g_autofree char *folder = g_strdup_printf("/proc/%d/task", host_pid);
    return process_list_numbers(folder, MOST_THREADS);
}

bool process_uses_npu_queue(int host_pid) {
    g_autoptr(GArray) threads = list_threads(host_pid);
    EACH_IN_ARRAY (const int, thread, threads) {
        g_autofree char *name = read_of_thread(host_pid, *thread, "comm");
        if (name && (!g_ascii_strcasecmp(name, "acl_thread\n") || !g_ascii_strcasecmp(name, "release_thread\n")))
            return true;
    }
    return false;
}

static int host_thread_of(int host_pid, int thread) {
    g_autoptr(GArray) threads = thread < 0 ? NULL : list_threads(host_pid);
    EACH_IN_ARRAY (const int, each, threads) {
        g_autofree char *status = read_of_thread(host_pid, *each, "status");
        Span ids = span_until(span_after(span_of(status), "\nNSpid:"), "\n");
        const char *last = ids.len ? memrchr(ids.at, '\t', ids.len) : NULL;
        if (last && span_id(span_of(last + 1)) == thread)
            return *each;
    }
    return host_pid;
}

typedef struct {
    int host_pid;
    uint64_t address;
    char path[PATH_BYTES];
} PathArgument;

// In two pieces, since the page after the text may not be mapped.
static void read_path_argument(void *data) {
    PathArgument *argument = data;
    size_t room = sizeof argument->path - 1, first = MIN(room, PAGE_BYTES - argument->address % PAGE_BYTES);
    struct iovec pieces[] = {{GSIZE_TO_POINTER(argument->address), first},
                             {GSIZE_TO_POINTER(argument->address + first), room - first}};
    process_vm_readv(argument->host_pid, &(struct iovec){argument->path, room}, 1, pieces, G_N_ELEMENTS(pieces), 0);
}

static char *path_of_fd(int host_pid, int fd) {
    g_autofree char *entry = fd == AT_FDCWD ? g_strdup("cwd") : g_strdup_printf("fd/%d", fd);
    return process_read_link(host_pid, entry);
}

// A process's memory is locked while one of its page faults waits for a hung mount.
static char *path_at(int host_pid, int folder_fd, uint64_t address) {
    PathArgument *argument = g_memdup2(&(PathArgument){host_pid, .address = address}, sizeof *argument);
    g_autofree char *subject = g_strdup_printf("memory of %d", host_pid);
    if (!deadline_run(&(BlockingCall){subject, true, read_path_argument, g_free}, argument))
        return NULL;
    g_autofree PathArgument *read = argument;
    g_autofree char *folder = *read->path == '/' ? g_strdup("/") : path_of_fd(host_pid, folder_fd);
    return folder && *folder == '/' ? g_canonicalize_filename(read->path, folder) : NULL;
}

// Returns the path that it waits for, or NULL.
static char *read_system_call(int host_pid, int host_thread, ThreadState *state) {
    g_autofree char *text = read_of_thread(host_pid, host_thread, "syscall");
    if (!text || !g_ascii_isdigit(*text))
        return NULL;
    char *rest;
    long number = (long)g_ascii_strtoll(text, &rest, 10);
    uint64_t first = g_ascii_strtoull(rest, &rest, 16), second = g_ascii_strtoull(rest, &rest, 16);
    for (size_t i = 0; i < G_N_ELEMENTS(calls); i++) {
        if (calls[i].number != number)
            continue;
        state->system_call = calls[i].kind;
        return calls[i].operand == TAKES_FD                ? path_of_fd(host_pid, (int)first)
               : calls[i].operand == TAKES_FOLDER_AND_PATH ? path_at(host_pid, (int)first, second)
               : calls[i].operand == TAKES_PATH            ? path_at(host_pid, AT_FDCWD, first)
                                                           : NULL;
    }
    return NULL;
}

static void name_mount(int host_pid, const char *path, ThreadState *state) {
    g_autofree char *table_path = g_strdup_printf("/proc/%d/mountinfo", host_pid);
    g_autoptr(FILE) table = fopen(table_path, "re");
    g_autofree char *mount = table ? mounts_describe(path, table) : NULL;
    g_autofree char *valid = text_clean(span_of(mount), sizeof state->mount / 2);
    g_strlcpy(state->mount, valid, sizeof state->mount);
}

static Fd__ProcessStacks__State state_of(Span status) {
    Span letter = span_after(status, "\nState:\t");
    return span_starts(letter, "R")                               ? FD__PROCESS_STACKS__STATE__RUNNING
           : span_starts(letter, "S")                             ? FD__PROCESS_STACKS__STATE__SLEEPING
           : span_starts(letter, "D")                             ? FD__PROCESS_STACKS__STATE__BLOCKED
           : span_starts(letter, "T") || span_starts(letter, "t") ? FD__PROCESS_STACKS__STATE__STOPPED
                                                                  : FD__PROCESS_STACKS__STATE__CHANGING;
}

ThreadState thread_state_read(int host_pid, int thread) {
    int host_thread = host_thread_of(host_pid, thread);
    g_autofree char *status = read_of_thread(host_pid, host_thread, "status");
    g_autofree char *io = process_read_entry(host_pid, "io", NULL);
    ThreadState state = {
        .state = state_of(span_of(status)),
        .wakes = (uint64_t)span_int(span_after(span_of(status), "\nvoluntary_ctxt_switches:\t"), 0),
        .read_bytes = (uint64_t)span_int(span_after(span_of(io), "rchar: "), 0),
        .written_bytes = (uint64_t)span_int(span_after(span_of(io), "wchar: "), 0),
    };
    g_autofree char *path = read_system_call(host_pid, host_thread, &state);
    bool is_device = path && (g_str_has_prefix(path, "/dev/") || g_str_has_suffix(path, ":[eventfd]"));
    if (is_device && !g_str_has_prefix(path, "/dev/pts") && !g_str_has_prefix(path, "/dev/shm/"))
        state.system_call = FD__PROCESS_STACKS__SYSTEM_CALL__DEVICE;
    else if (is_device || (path && *path != '/')) // a terminal, a pipe or a socket
        state.system_call = FD__PROCESS_STACKS__SYSTEM_CALL__OTHER;
    else if (path || state.state == FD__PROCESS_STACKS__STATE__BLOCKED)
        name_mount(host_pid, path, &state);
    return state;
}
