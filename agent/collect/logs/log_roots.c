#include "agent/collect/logs/log_roots.h"

#include <fcntl.h>

#include "agent/collect/logs/shared_storage.h"
#include "agent/collect/process/mounts.h"
#include "agent/collect/storage/files.h"
#include "agent/parse/plog/header.h"
#include "common/each.h"
#include "common/source.h"

enum {
    // How long a process may take to become known after it has written.
    CLAIM_POLLS = 6,
    MAX_UNCLAIMED = 1024,
    TRIAL_POLLS = 20,
    MAX_TRIALS = 64,
    HEADER_BYTES = 256,
    FRESH_US = 60 * G_USEC_PER_SEC,
};

enum { ROOT_PLACES = PLACE_MINDIE + 1 };

// A path in a view. Several may lead to one folder.
typedef struct {
    LogRoots *roots;
    char *key;
    View *view;
    char *path;
    Place place;
    unsigned members;
    int fd; // -1 while the folder is missing
    struct stat status;
    bool wanted;           // by the filter
    LogTree *tree;         // NULL while it is missing or of no interest
    SharedStorage *shared; // NULL on a local disk
    Stall stall;
} Root;

typedef struct {
    Process *process;
    Root *roots[ROOT_PLACES];
    unsigned joins;
    Process *parent; // which it has joined, being a fork; or NULL
    bool has_files, has_forked;
} Member;

// A file that this node wrote before its process was known.
typedef struct {
    char *path; // NULL if it holds no errors
    unsigned polls;
} Unclaimed;

struct LogRoots {
    uv_loop_t *loop;
    GStrv only_under;
    RootHooks hooks;
    GHashTable *roots;     // key -> Root
    GHashTable *unclaimed; // device and inode -> Unclaimed
    GHashTable *trials;    // Root -> polls left, or -1 for ever; each counts as a member
    GHashTable *members;   // pid in its own namespace -> GPtrArray of Member
};

static GPtrArray *namesakes(const LogRoots *roots, int pid) {
    return g_hash_table_lookup(roots->members, GINT_TO_POINTER(pid));
}

static Member *find_member(const LogRoots *roots, const Process *process) {
    GPtrArray *members = namesakes(roots, process->pid);
    EACH (Member, member, members) {
        if (member->process == process)
            return member;
    }
    return NULL;
}

static bool is_under_filter(const LogRoots *roots, const char *path) {
    for (char **folder = roots->only_under; folder && path && *folder; folder++) {
        g_autofree char *as_written = g_canonicalize_filename(*folder, NULL);
        if (path_below(path, as_written))
            return true;
        g_autofree char *resolved = storage_real_path(*folder);
        if (resolved && path_below(path, resolved))
            return true;
    }
    return !roots->only_under;
}

static bool is_wanted(const Root *root) {
    if (is_under_filter(root->roots, root->path))
        return true;
    g_autofree char *host_path = root->fd >= 0 ? view_host_path(root->view, root->fd) : NULL;
    return is_under_filter(root->roots, host_path);
}

static bool is_taken(const Member *member) {
    for (int place = 0; place < ROOT_PLACES; place++)
        if (member->roots[place] && member->roots[place]->wanted)
            return true;
    return false;
}

static void poll_root(Root *root);

static bool may_own(const Process *process, const struct stat *file) {
    return !process->replaced && process->uid == file->st_uid && process_started_before(process, file_changed_us(file));
}

static bool could_have_written(const Member *member, const Root *root, const struct stat *file) {
    Root *own = member->roots[root->place];
    if (!own || !may_own(member->process, file))
        return false;
    if (own->fd < 0)
        poll_root(own);
    return own->fd >= 0 && file_is_same(&own->status, &root->status) && is_taken(member);
}

// Returns how many running processes could have written the file.
static unsigned find_owner(const Root *root, const struct stat *status, OwnedFile *owned) {
    GPtrArray *candidates = namesakes(root->roots, owned->file->pid);
    unsigned running = 0;
    EACH (Member, member, candidates) {
        if (!could_have_written(member, root, status))
            continue;
        running += !member->process->exit_us;
        // A pid comes round again when a container restarts, so the latest starter is the writer.
        if (!owned->process || member->process->start_us >= owned->process->start_us)
            owned->process = member->process;
    }
    return running;
}

Process *log_roots_find_fork(const LogRoots *roots, const Process *process, int pid) {
    Process *latest = NULL;
    GPtrArray *candidates = namesakes(roots, pid);
    EACH (Member, member, candidates) {
        Process *fork = member->process;
        if (fork->uid == process->uid && !fork->replaced && process_is_fork_of(fork, process) &&
            (!latest || fork->start_us >= latest->start_us))
            latest = fork;
    }
    return latest;
}

static bool begins_with_line_of(const LogRoots *roots, const LogFile *file, const Process *process) {
    struct stat status;
    g_auto(Fd) path_fd = storage_open(file->folder_fd, file->name, O_PATH | O_NOFOLLOW, &status);
    g_auto(Fd) fd = path_fd >= 0 && file_is_regular_of(&status, process->uid) ? file_reopen(path_fd) : -1;
    char bytes[HEADER_BYTES];
    ssize_t size = fd >= 0 ? storage_read(fd, bytes, sizeof bytes, 0) : -1;
    PlogHeader header;
    return size > 0 && plog_header_find((Span){bytes, size}, &header) &&
           (header.pid == process->pid || log_roots_find_fork(roots, process, header.pid));
}

static bool is_written_here(const Root *root, const Process *process, const LogFile *file, const struct stat *status) {
    if (!root->shared)
        return true;
    Writer writer = shared_storage_judge(root->shared, process, file, status);
    shared_storage_forget(root->shared, process);
    return writer == WRITER_LOCAL || writer == WRITER_PROVED_LOCAL;
}

// Returns whether it has made this the root of the process that wrote the file.
static bool move_writer_here(const Root *root, const LogFile *file, const struct stat *status) {
    GPtrArray *candidates = g_str_equal(file->source, SOURCE_PLOG) ? namesakes(root->roots, file->pid) : NULL;
    EACH (Member, member, candidates) {
        Process *process = member->process;
        if (member->has_files || member->roots[PLACE_PLOG] == root || process->view != root->view ||
            !may_own(process, status) || !begins_with_line_of(root->roots, file, process) ||
            !is_written_here(root, process, file, status))
            continue;
        g_free(process->paths[PLACE_PLOG]);
        process->paths[PLACE_PLOG] = g_strdup(root->path);
        log_roots_update(root->roots, process);
        return true;
    }
    return false;
}

static void unclaimed_free(void *unclaimed) {
    g_free(((Unclaimed *)unclaimed)->path);
    g_free(unclaimed);
}

// Every forked child of a rank writes a run log, and few of them matter.
static void note_unclaimed(const Root *root, const LogFile *file, const struct stat *status, const char *key) {
    GHashTable *unclaimed = root->roots->unclaimed;
    if (g_hash_table_size(unclaimed) >= MAX_UNCLAIMED || g_hash_table_contains(unclaimed, key))
        return;
    bool matters = root->place == PLACE_PLOG && !path_below(file->folder, "run") &&
                   g_get_real_time() - file_changed_us(status) < FRESH_US;
    Unclaimed entry = {.path = matters ? g_build_filename(root->path, file->folder, file->name, NULL) : NULL};
    g_hash_table_insert(unclaimed, g_strdup(key), g_memdup2(&entry, sizeof entry));
}

static void on_file(const LogFile *seen, void *user) {
    Root *root = user;
    LogFile file = *seen;
    struct stat status;
    if (!(file.written_here || namesakes(root->roots, file.pid)) ||
        g_str_equal(file.source, SOURCE_MINDIE) != (root->place == PLACE_MINDIE) ||
        !storage_stat(file.folder_fd, file.name, &status) || !S_ISREG(status.st_mode))
        return;
    g_autofree char *key = g_strdup_printf("%ju:%ju", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino);
    OwnedFile owned = {.file = &file, .place = root->place};
    unsigned running = find_owner(root, &status, &owned);
    if (!owned.process && move_writer_here(root, &file, &status))
        running = find_owner(root, &status, &owned);
    if (!owned.process) {
        if (file.written_here)
            note_unclaimed(root, &file, &status, key);
        return;
    }
    file.written_here |= g_hash_table_remove(root->roots->unclaimed, key);
    Writer writer = root->shared ? shared_storage_judge(root->shared, owned.process, &file, &status) : WRITER_LOCAL;
    if (writer == WRITER_PROVED_LOCAL)
        log_tree_review(root->tree, owned.process->start_us);
    if (writer == WRITER_UNCERTAIN || running > 1)
        owned.doubt = "has the pid of several processes that share its folder; give each container its own log folder";
    if (writer == WRITER_REMOTE)
        return;
    find_member(root->roots, owned.process)->has_files = true;
    root->roots->hooks.found(&owned, root->roots->hooks.user);
}

static void close_root(Root *root) {
    g_clear_pointer(&root->tree, log_tree_free);
    g_clear_pointer(&root->shared, shared_storage_free);
    fd_clear(&root->fd);
}

static void open_root(Root *root, int fd, const struct stat *status) {
    close_root(root);
    unsigned misses = deadline_misses();
    root->fd = fd;
    root->status = *status;
    root->wanted = is_wanted(root);
    root->shared = file_system_is_shared(root->fd) ? shared_storage_new() : NULL;
    if (root->wanted || root->place == PLACE_MINDIE)
        root->tree = log_tree_new(root->roots->loop, root->fd, on_file, root);
    // A folder of the filter that hangs must not cost the roots under its other folders.
    if (deadline_misses() != misses && !(root->tree && log_tree_is_listing(root->tree)))
        close_root(root);
}

static void poll_root(Root *root) {
    unsigned misses = deadline_misses();
    struct stat status;
    g_auto(Fd) fd = view_resolve(root->view, root->path, &status);
    if (fd < 0 && deadline_misses() == misses)
        close_root(root);
    else if (fd >= 0 && (root->fd < 0 || !file_is_same(&status, &root->status)))
        open_root(root, g_steal_fd(&fd), &status);
    else if (root->tree)
        log_tree_poll(root->tree);
    stall_note(&root->stall, misses);
}

static void poll_looked_up(Root *root, const Lookup *lookup) {
    bool unchanged = root->fd < 0 ? lookup->outcome == LOOKUP_MISSING
                                  : lookup->outcome == LOOKUP_FOUND && file_is_same(&lookup->status, &root->status);
    unsigned misses = deadline_misses();
    if (!unchanged)
        poll_root(root);
    else if (root->tree)
        log_tree_poll(root->tree);
    stall_note(&root->stall, misses);
}

// A new one has no members yet.
static Root *find_root(LogRoots *roots, View *view, Place place, const char *path) {
    g_autofree char *key = g_strdup_printf("%p %d %s", (void *)view, place, path);
    Root *root = g_hash_table_lookup(roots->roots, key);
    if (root)
        return root;
    root = g_new(Root, 1);
    *root = (Root){roots, g_steal_pointer(&key), view_ref(view), g_strdup(path), place, .fd = -1};
    root->wanted = is_wanted(root);
    g_hash_table_insert(roots->roots, root->key, root);
    return root;
}

static Root *acquire_root(LogRoots *roots, const Process *process, Place place) {
    if (!process->paths[place])
        return NULL;
    Root *root = find_root(roots, process->view, place, process->paths[place]);
    root->members++;
    if (root->tree)
        log_tree_review(root->tree, process->start_us);
    return root;
}

static void root_free(void *data) {
    Root *root = data;
    close_root(root);
    view_unref(root->view);
    g_free(root->path);
    g_free(root->key);
    g_free(root);
}

static void release_root(Root *root, const Process *process) {
    if (root && root->shared)
        shared_storage_forget(root->shared, process);
    if (root && --root->members == 0)
        g_hash_table_remove(root->roots->roots, root->key);
}

static void member_free(void *data) {
    Member *member = data;
    for (int place = 0; place < ROOT_PLACES; place++)
        release_root(member->roots[place], member->process);
    process_unref(member->process);
    g_free(member);
}

static void join_parent(LogRoots *roots, Member *member) {
    Process *former = member->parent;
    member->parent = member->process->stat.forked ? member->process->parent : NULL;
    if (member->parent) {
        log_roots_join(roots, member->parent);
        find_member(roots, member->parent)->has_forked = true;
    }
    if (former)
        log_roots_leave(roots, former);
}

void log_roots_join(LogRoots *roots, Process *process) {
    Member *member = find_member(roots, process);
    if (member) {
        member->joins++;
        return;
    }
    member = g_new(Member, 1);
    *member = (Member){.process = process_ref(process), .joins = 1};
    for (int place = 0; place < ROOT_PLACES; place++)
        member->roots[place] = acquire_root(roots, process, place);
    if (!namesakes(roots, process->pid))
        g_hash_table_insert(roots->members, GINT_TO_POINTER(process->pid), g_ptr_array_new_with_free_func(member_free));
    g_ptr_array_add(namesakes(roots, process->pid), member);
    join_parent(roots, member);
}

unsigned log_roots_count_joins(const LogRoots *roots, const Process *process) {
    return find_member(roots, process)->joins;
}

void log_roots_update(LogRoots *roots, const Process *process) {
    Member *member = find_member(roots, process);
    for (int place = 0; place < ROOT_PLACES; place++) {
        Root *former = member->roots[place];
        member->roots[place] = acquire_root(roots, process, place);
        if (former && former == member->roots[place]) // and what is known of its files there stays
            former->members--;
        else
            release_root(former, process);
    }
    join_parent(roots, member);
}

void log_roots_leave(LogRoots *roots, const Process *process) {
    int pid = process->pid;
    Member *member = find_member(roots, process);
    if (--member->joins > 0)
        return;
    const Process *parent = member->parent;
    g_ptr_array_remove(namesakes(roots, pid), member);
    if (namesakes(roots, pid)->len == 0)
        g_hash_table_remove(roots->members, GINT_TO_POINTER(pid));
    if (parent)
        log_roots_leave(roots, parent);
}

static void try_for(LogRoots *roots, View *view, const char *path, bool is_new, int polls) {
    Root *root = find_root(roots, view, PLACE_PLOG, path);
    int left = GPOINTER_TO_INT(g_hash_table_lookup(roots->trials, root));
    root->members += !left;
    g_hash_table_insert(roots->trials, root, GINT_TO_POINTER(left < 0 ? left : polls));
    if (root->tree && (!left || is_new))
        log_tree_review(root->tree, 0);
    poll_root(root);
}

void log_roots_try(LogRoots *roots, View *view, const char *path, bool is_new) {
    if (g_hash_table_size(roots->trials) < MAX_TRIALS)
        try_for(roots, view, path, is_new, TRIAL_POLLS);
}

static void end_trials(LogRoots *roots) {
    GHashTableIter each;
    g_hash_table_iter_init(&each, roots->trials);
    for (void *root, *polls; g_hash_table_iter_next(&each, &root, &polls);) {
        int left = GPOINTER_TO_INT(polls);
        if (left > 1)
            g_hash_table_iter_replace(&each, GINT_TO_POINTER(left - 1));
        if (left == 1) {
            g_hash_table_iter_remove(&each);
            release_root(root, NULL);
        }
    }
}

static gboolean is_listing(void *root, void *polls G_GNUC_UNUSED, void *unused G_GNUC_UNUSED) {
    return ((Root *)root)->tree && log_tree_is_listing(((Root *)root)->tree);
}

bool log_roots_trials_are_listing(const LogRoots *roots) {
    return g_hash_table_find(roots->trials, is_listing, NULL) != NULL;
}

bool log_roots_have_files(const LogRoots *roots, const Process *process) {
    const Member *member = find_member(roots, process);
    return member && member->has_files;
}

void log_roots_review(LogRoots *roots, const Process *process) {
    const Root *root = find_member(roots, process)->roots[PLACE_PLOG];
    if (root && root->tree)
        log_tree_review(root->tree, process->start_us);
}

bool log_roots_has_forked(const LogRoots *roots, const Process *process) {
    return find_member(roots, process)->has_forked;
}

static gboolean has_running_fork_of(void *pid G_GNUC_UNUSED, void *namesakes, void *process) {
    EACH (const Member, member, (GPtrArray *)namesakes)
        if (!member->process->exit_us && !member->process->replaced && process_is_fork_of(member->process, process))
            return TRUE;
    return FALSE;
}

bool log_roots_has_running_fork(const LogRoots *roots, const Process *process) {
    return log_roots_has_forked(roots, process) &&
           g_hash_table_find(roots->members, has_running_fork_of, (void *)process);
}

bool log_roots_take(const LogRoots *roots, const Process *process) {
    return is_taken(find_member(roots, process));
}

static gboolean give_up_on(void *key G_GNUC_UNUSED, void *value, void *user) {
    Unclaimed *unclaimed = value;
    const LogRoots *roots = user;
    if (++unclaimed->polls < CLAIM_POLLS)
        return FALSE;
    if (unclaimed->path)
        roots->hooks.unclaimed(unclaimed->path, roots->hooks.user);
    return TRUE;
}

void log_roots_poll(LogRoots *roots) {
    end_trials(roots);
    g_hash_table_foreach_remove(roots->unclaimed, give_up_on, roots);
    g_autoptr(GList) all = g_hash_table_get_values(roots->roots);
    // A file that is found may take the last member from another root.
    for (const GList *each = all; each; each = each->next)
        ((Root *)each->data)->members++;
    g_autoptr(GPtrArray) answering = g_ptr_array_new();
    g_autoptr(GArray) lookups = g_array_new(FALSE, FALSE, sizeof(Lookup));
    for (const GList *each = all; each; each = each->next) {
        Root *root = each->data;
        if (root->stall.since_us) {
            poll_root(root);
            continue;
        }
        Lookup lookup = view_lookup(root->view, root->path);
        g_array_append_val(lookups, lookup);
        g_ptr_array_add(answering, root);
    }
    storage_look_up_all(lookups);
    for (unsigned i = 0; i < answering->len; i++)
        poll_looked_up(answering->pdata[i], &g_array_index(lookups, Lookup, i));
    for (const GList *each = all; each; each = each->next)
        release_root(each->data, NULL);
}

void log_roots_poll_process(LogRoots *roots, const Process *process) {
    const Member *member = find_member(roots, process);
    for (int place = 0; place < ROOT_PLACES; place++)
        if (member->roots[place])
            poll_root(member->roots[place]);
}

const Stall *log_roots_stall(const LogRoots *roots, const Process *process, Place *place) {
    const Member *member = find_member(roots, process);
    const Stall *longest = NULL;
    for (int each = 0; each < ROOT_PLACES; each++) {
        const Root *root = member->roots[each];
        if (root && root->stall.since_us && (!longest || root->stall.since_us < longest->since_us)) {
            longest = &root->stall;
            *place = each;
        }
    }
    return longest;
}

static gboolean is_stalled(void *key G_GNUC_UNUSED, void *root, void *unused G_GNUC_UNUSED) {
    return stall_is_lasting(&((const Root *)root)->stall);
}

GPtrArray *log_roots_list_stalled(const LogRoots *roots) {
    GPtrArray *stalled = g_ptr_array_new();
    if (!g_hash_table_find(roots->roots, is_stalled, NULL))
        return stalled;
    GHashTableIter each;
    g_hash_table_iter_init(&each, roots->members);
    for (GPtrArray *members; g_hash_table_iter_next(&each, NULL, (void **)&members);) {
        EACH (Member, member, members) {
            Place place;
            const Stall *stall = log_roots_stall(roots, member->process, &place);
            if (stall && stall_is_lasting(stall) && is_taken(member))
                g_ptr_array_add(stalled, member->process);
        }
    }
    return stalled;
}

bool log_roots_are_listing(const LogRoots *roots, const Process *process) {
    const Member *member = find_member(roots, process);
    for (int place = 0; place < ROOT_PLACES; place++) {
        const Root *root = member->roots[place];
        if (root && (root->stall.since_us || (root->tree && log_tree_is_listing(root->tree))))
            return true;
    }
    return false;
}

LogRoots *log_roots_new(uv_loop_t *loop, GStrv only_under, const RootHooks *hooks) {
    LogRoots *roots = g_new(LogRoots, 1);
    *roots = (LogRoots){
        .loop = loop,
        .only_under = only_under,
        .hooks = *hooks,
        .unclaimed = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, unclaimed_free),
        .roots = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, root_free),
        .trials = g_hash_table_new(NULL, NULL),
        .members = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref),
    };
    g_autoptr(View) own_view = view_of_process(getpid());
    for (char **folder = only_under; own_view && folder && *folder; folder++) {
        g_autofree char *path = g_canonicalize_filename(*folder, NULL);
        try_for(roots, own_view, path, false, -1);
    }
    return roots;
}

void log_roots_free(LogRoots *roots) {
    g_hash_table_unref(roots->members);
    g_hash_table_unref(roots->trials);
    g_hash_table_unref(roots->roots);
    g_hash_table_unref(roots->unclaimed);
    g_free(roots);
}
