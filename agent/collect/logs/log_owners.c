#include "agent/collect/logs/log_owners.h"

#include <fcntl.h>

#include "agent/collect/storage/files.h"
#include "agent/parse/plog/header.h"
#include "common/each.h"
#include "common/source.h"

enum {
    // How long a process may take to become known after it has written.
    OWNER_WAIT_POLLS = 6,
    MAX_UNOWNED = 1024,
    HEADER_BYTES = 256,
    FRESH_US = 60 * G_USEC_PER_SEC,
};

enum { ROOT_KINDS = PATH_MINDIE + 1 };

typedef struct {
    HostProcess *process;
    LogRoot *roots[ROOT_KINDS];
    unsigned adds;
    HostProcess *parent; // of a fork, added on its behalf; else NULL
    bool has_files, has_forked;
} LogOwner;

// A file that this node wrote before its process was known.
typedef struct {
    char *path; // NULL if it holds no errors
    unsigned polls;
} UnownedFile;

struct LogOwners {
    LogOwnerHooks hooks;
    LogRoots *roots;
    GHashTable *unowned; // device and inode -> UnownedFile
    GHashTable *by_pid;  // pid in its own namespace -> GPtrArray of LogOwner
};

static GPtrArray *with_pid(const LogOwners *owners, int pid) {
    return g_hash_table_lookup(owners->by_pid, GINT_TO_POINTER(pid));
}

static LogOwner *lookup(const LogOwners *owners, const HostProcess *process) {
    GPtrArray *candidates = with_pid(owners, process->pid);
    EACH (LogOwner, owner, candidates) {
        if (owner->process == process)
            return owner;
    }
    return NULL;
}

static bool passes_filter(const LogOwner *owner) {
    for (int kind = 0; kind < ROOT_KINDS; kind++)
        if (owner->roots[kind] && owner->roots[kind]->wanted)
            return true;
    return false;
}

// A first file can be seen before the news of its writer's exec. It then waits for the record with the job's id.
static bool may_own(const LogOwner *owner, const struct stat *file) {
    const HostProcess *process = owner->process;
    return !process->replaced && process->uid == file->st_uid &&
           process_started_before(process, file_changed_us(file)) &&
           (owner->has_files || !process_has_called_exec(process));
}

static bool could_have_written(const LogOwner *owner, const LogRoot *root, const struct stat *file) {
    LogRoot *own = owner->roots[root->kind];
    if (!own || !may_own(owner, file))
        return false;
    if (own->fd < 0)
        log_root_poll(own);
    return own->fd >= 0 && file_is_same(&own->status, &root->status) && passes_filter(owner);
}

// Returns how many running processes could have written the file.
static unsigned find_owner(LogOwners *owners, const LogRoot *root, const struct stat *status, OwnedFile *owned) {
    GPtrArray *candidates = with_pid(owners, owned->file->pid);
    unsigned running = 0;
    EACH (LogOwner, owner, candidates) {
        if (!could_have_written(owner, root, status))
            continue;
        running += !owner->process->exit_us;
        // A pid comes round again when a container restarts, so the latest starter is the writer.
        if (!owned->process || owner->process->start_us >= owned->process->start_us)
            owned->process = owner->process;
    }
    return running;
}

HostProcess *log_owners_find_fork(const LogOwners *owners, const HostProcess *process, int pid) {
    HostProcess *latest = NULL;
    GPtrArray *candidates = with_pid(owners, pid);
    EACH (LogOwner, owner, candidates) {
        HostProcess *fork = owner->process;
        if (fork->uid == process->uid && !fork->replaced && process_is_fork_of(fork, process) &&
            (!latest || fork->start_us >= latest->start_us))
            latest = fork;
    }
    return latest;
}

static bool begins_with_line_of(const LogOwners *owners, const LogFile *file, const HostProcess *process) {
    struct stat status;
    g_auto(Fd) path_fd = storage_open(file->folder_fd, file->name, O_PATH | O_NOFOLLOW, &status);
    g_auto(Fd) fd = path_fd >= 0 && file_is_regular_of(&status, process->uid) ? file_reopen(path_fd) : -1;
    char bytes[HEADER_BYTES];
    ssize_t size = fd >= 0 ? storage_read(fd, bytes, sizeof bytes, 0) : -1;
    PlogHeader header;
    return size > 0 && plog_header_find((Span){bytes, size}, &header) &&
           (header.pid == process->pid || log_owners_find_fork(owners, process, header.pid));
}

static bool is_written_here(const LogRoot *root, const HostProcess *process, const LogFile *file,
                            const struct stat *status) {
    if (!root->shared)
        return true;
    WriterNode writer = shared_storage_find_writer(root->shared, process, file, status);
    shared_storage_forget(root->shared, process);
    return writer == WRITER_LOCAL || writer == WRITER_PROVED_LOCAL;
}

// Returns whether it has made this the root of the process that wrote the file.
static bool move_writer_here(LogOwners *owners, const LogRoot *root, const LogFile *file, const struct stat *status) {
    GPtrArray *candidates = g_str_equal(file->source, SOURCE_PLOG) ? with_pid(owners, file->pid) : NULL;
    EACH (LogOwner, owner, candidates) {
        HostProcess *process = owner->process;
        if (owner->has_files || owner->roots[PATH_PLOG] == root || process->rootfs != root->rootfs ||
            !may_own(owner, status) || !begins_with_line_of(owners, file, process) ||
            !is_written_here(root, process, file, status))
            continue;
        g_free(process->paths[PATH_PLOG]);
        process->paths[PATH_PLOG] = g_strdup(root->path);
        log_owners_update(owners, process);
        return true;
    }
    return false;
}

static void unowned_free(void *unowned) {
    g_free(((UnownedFile *)unowned)->path);
    g_free(unowned);
}

// Every forked child of a rank writes a run log, and few of them matter.
static void note_unowned(LogOwners *owners, const LogRoot *root, const LogFile *file, const struct stat *status,
                         const char *key) {
    GHashTable *unowned = owners->unowned;
    if (g_hash_table_size(unowned) >= MAX_UNOWNED || g_hash_table_contains(unowned, key))
        return;
    bool matters = root->kind == PATH_PLOG && !path_below(file->folder, "run") &&
                   g_get_real_time() - file_changed_us(status) < FRESH_US;
    UnownedFile entry = {.path = matters ? g_build_filename(root->path, file->folder, file->name, NULL) : NULL};
    g_hash_table_insert(unowned, g_strdup(key), g_memdup2(&entry, sizeof entry));
}

static void on_file(const LogRoot *root, const LogFile *seen, void *user) {
    LogOwners *owners = user;
    LogFile file = *seen;
    struct stat status;
    if (!(file.written_here || with_pid(owners, file.pid)) ||
        g_str_equal(file.source, SOURCE_MINDIE) != (root->kind == PATH_MINDIE) ||
        !storage_stat(file.folder_fd, file.name, &status) || !S_ISREG(status.st_mode))
        return;
    g_autofree char *key = g_strdup_printf("%ju:%ju", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino);
    OwnedFile owned = {.file = &file, .kind = root->kind};
    unsigned running = find_owner(owners, root, &status, &owned);
    if (!owned.process && move_writer_here(owners, root, &file, &status))
        running = find_owner(owners, root, &status, &owned);
    if (!owned.process) {
        if (file.written_here)
            note_unowned(owners, root, &file, &status, key);
        return;
    }
    file.written_here |= g_hash_table_remove(owners->unowned, key);
    WriterNode writer =
        root->shared ? shared_storage_find_writer(root->shared, owned.process, &file, &status) : WRITER_LOCAL;
    if (writer == WRITER_PROVED_LOCAL)
        log_tree_relist(root->tree, owned.process->start_us);
    if (writer == WRITER_UNCERTAIN || running > 1)
        owned.ambiguity =
            "has the pid of several processes that share its folder; give each container its own log folder";
    if (writer == WRITER_REMOTE)
        return;
    lookup(owners, owned.process)->has_files = true;
    owners->hooks.found(&owned, owners->hooks.user);
}

static void owner_free(void *data) {
    LogOwner *owner = data;
    for (int kind = 0; kind < ROOT_KINDS; kind++)
        log_root_release(owner->roots[kind], owner->process);
    process_unref(owner->process);
    g_free(owner);
}

void log_owners_add(LogOwners *owners, HostProcess *process) {
    LogOwner *owner = lookup(owners, process);
    if (owner) {
        owner->adds++;
        return;
    }
    owner = g_new(LogOwner, 1);
    *owner = (LogOwner){.process = process_ref(process), .adds = 1};
    if (!with_pid(owners, process->pid))
        g_hash_table_insert(owners->by_pid, GINT_TO_POINTER(process->pid), g_ptr_array_new_with_free_func(owner_free));
    g_ptr_array_add(with_pid(owners, process->pid), owner);
    log_owners_update(owners, process);
}

unsigned log_owners_count_adds(const LogOwners *owners, const HostProcess *process) {
    return lookup(owners, process)->adds;
}

void log_owners_update(LogOwners *owners, const HostProcess *process) {
    LogOwner *owner = lookup(owners, process);
    for (int kind = 0; kind < ROOT_KINDS; kind++) {
        LogRoot *former = owner->roots[kind];
        owner->roots[kind] = log_roots_acquire(owners->roots, process, kind);
        if (former && former == owner->roots[kind]) // a release would forget what is known of its files there
            former->users--;
        else
            log_root_release(former, process);
    }
    HostProcess *former_parent = owner->parent;
    owner->parent = process->stat.forked ? process->parent : NULL;
    if (owner->parent) {
        log_owners_add(owners, owner->parent);
        lookup(owners, owner->parent)->has_forked = true;
    }
    if (former_parent)
        log_owners_remove(owners, former_parent);
}

void log_owners_remove(LogOwners *owners, const HostProcess *process) {
    int pid = process->pid;
    LogOwner *owner = lookup(owners, process);
    if (--owner->adds > 0)
        return;
    const HostProcess *parent = owner->parent;
    g_ptr_array_remove(with_pid(owners, pid), owner);
    if (with_pid(owners, pid)->len == 0)
        g_hash_table_remove(owners->by_pid, GINT_TO_POINTER(pid));
    if (parent)
        log_owners_remove(owners, parent);
}

bool log_owners_have_files(const LogOwners *owners, const HostProcess *process) {
    const LogOwner *owner = lookup(owners, process);
    return owner && owner->has_files;
}

void log_owners_relist(LogOwners *owners, const HostProcess *process) {
    const LogRoot *root = lookup(owners, process)->roots[PATH_PLOG];
    if (root && root->tree)
        log_tree_relist(root->tree, process->start_us);
}

bool log_owners_has_forked(const LogOwners *owners, const HostProcess *process) {
    return lookup(owners, process)->has_forked;
}

bool log_owners_has_running_fork(const LogOwners *owners, const HostProcess *process) {
    if (!log_owners_has_forked(owners, process))
        return false;
    EACH_VALUE (GPtrArray, same_pid, owners->by_pid)
        EACH (const LogOwner, owner, same_pid)
            if (!owner->process->exit_us && !owner->process->replaced && process_is_fork_of(owner->process, process))
                return true;
    return false;
}

bool log_owners_pass_filter(const LogOwners *owners, const HostProcess *process) {
    return passes_filter(lookup(owners, process));
}

static gboolean give_up_on(void *key G_GNUC_UNUSED, void *value, void *user) {
    UnownedFile *unowned = value;
    const LogOwners *owners = user;
    if (++unowned->polls < OWNER_WAIT_POLLS)
        return FALSE;
    if (unowned->path)
        owners->hooks.unowned(unowned->path, owners->hooks.user);
    return TRUE;
}

void log_owners_poll(LogOwners *owners) {
    g_hash_table_foreach_remove(owners->unowned, give_up_on, owners);
    log_roots_poll(owners->roots);
}

LogRoots *log_owners_roots(const LogOwners *owners) {
    return owners->roots;
}

void log_owners_poll_process(LogOwners *owners, const HostProcess *process) {
    const LogOwner *owner = lookup(owners, process);
    for (int kind = 0; kind < ROOT_KINDS; kind++)
        if (owner->roots[kind])
            log_root_poll(owner->roots[kind]);
}

const LogRoot *log_owners_stalled_root(const LogOwners *owners, const HostProcess *process) {
    const LogOwner *owner = lookup(owners, process);
    const LogRoot *longest = NULL;
    for (int kind = 0; kind < ROOT_KINDS; kind++) {
        const LogRoot *root = owner->roots[kind];
        if (root && root->stall.since_us && (!longest || root->stall.since_us < longest->stall.since_us))
            longest = root;
    }
    return longest;
}

GPtrArray *log_owners_list_stalled(const LogOwners *owners) {
    GPtrArray *stalled = g_ptr_array_new();
    if (!log_roots_any_stalled(owners->roots))
        return stalled;
    EACH_VALUE (GPtrArray, same_pid, owners->by_pid) {
        EACH (LogOwner, owner, same_pid) {
            const LogRoot *root = log_owners_stalled_root(owners, owner->process);
            if (root && stall_is_lasting(&root->stall) && passes_filter(owner))
                g_ptr_array_add(stalled, owner->process);
        }
    }
    return stalled;
}

bool log_owners_are_listing(const LogOwners *owners, const HostProcess *process) {
    const LogOwner *owner = lookup(owners, process);
    for (int kind = 0; kind < ROOT_KINDS; kind++) {
        const LogRoot *root = owner->roots[kind];
        if (root && (root->stall.since_us || (root->tree && log_tree_is_listing(root->tree))))
            return true;
    }
    return false;
}

LogOwners *log_owners_new(uv_loop_t *loop, GStrv only_under, const LogOwnerHooks *hooks) {
    LogOwners *owners = g_new(LogOwners, 1);
    *owners = (LogOwners){
        .hooks = *hooks,
        .unowned = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, unowned_free),
        .roots = log_roots_new(loop, only_under, on_file, owners),
        .by_pid = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref),
    };
    return owners;
}

void log_owners_free(LogOwners *owners) {
    g_hash_table_unref(owners->by_pid);
    log_roots_free(owners->roots);
    g_hash_table_unref(owners->unowned);
    g_free(owners);
}
