#include "agent/collect/logs/log_roots.h"

#include "agent/collect/storage/files.h"
#include "common/each.h"

enum { CANDIDATE_POLLS = 20, MAX_CANDIDATES = 64 };

struct LogRoots {
    uv_loop_t *loop;
    GStrv only_under;
    RootFileFn found;
    void *user;
    GHashTable *roots;      // key -> LogRoot
    GHashTable *candidates; // LogRoot -> polls left, or -1 for ever; each counts as a user
    unsigned polls;
};

static void on_file(const LogFile *file, void *user) {
    const LogRoot *root = user;
    root->roots->found(root, file, root->roots->user);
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

static bool is_wanted(const LogRoot *root) {
    if (is_under_filter(root->roots, root->path))
        return true;
    g_autofree char *host_path = root->fd >= 0 ? rootfs_host_path(root->rootfs, root->fd) : NULL;
    return is_under_filter(root->roots, host_path);
}

static void close_root(LogRoot *root) {
    g_clear_pointer(&root->tree, log_tree_free);
    g_clear_pointer(&root->shared, shared_storage_free);
    fd_clear(&root->fd);
}

static void open_root(LogRoot *root, int fd, const struct stat *status) {
    close_root(root);
    unsigned misses = deadline_misses();
    root->fd = fd;
    root->status = *status;
    root->wanted = is_wanted(root);
    root->shared = file_system_is_shared(root->fd) ? shared_storage_new() : NULL;
    if (root->wanted || root->kind == PATH_MINDIE)
        root->tree = log_tree_new(root->roots->loop, root->fd, on_file, root);
    // A folder of the filter that hangs must not cost the roots under its other folders.
    if (deadline_misses() != misses && !(root->tree && log_tree_is_listing(root->tree)))
        close_root(root);
}

void log_root_poll(LogRoot *root) {
    unsigned misses = deadline_misses();
    struct stat status;
    g_auto(Fd) fd = rootfs_resolve(root->rootfs, root->path, &status);
    if (fd < 0 && deadline_misses() == misses)
        close_root(root);
    else if (fd >= 0 && (root->fd < 0 || !file_is_same(&status, &root->status)))
        open_root(root, g_steal_fd(&fd), &status);
    else if (root->tree)
        log_tree_poll(root->tree);
    stall_note(&root->stall, misses);
}

static void poll_looked_up(LogRoot *root, const PathLookup *lookup) {
    bool unchanged = root->fd < 0 ? lookup->outcome == LOOKUP_MISSING
                                  : lookup->outcome == LOOKUP_FOUND && file_is_same(&lookup->status, &root->status);
    unsigned misses = deadline_misses();
    if (!unchanged)
        log_root_poll(root);
    else if (root->tree)
        log_tree_poll(root->tree);
    stall_note(&root->stall, misses);
}

// A new one has no users yet.
static LogRoot *find_root(LogRoots *roots, Rootfs *rootfs, PathKind kind, const char *path) {
    g_autofree char *key = g_strdup_printf("%p %d %s", (void *)rootfs, kind, path);
    LogRoot *root = g_hash_table_lookup(roots->roots, key);
    if (root)
        return root;
    root = g_new(LogRoot, 1);
    *root = (LogRoot){roots, g_steal_pointer(&key), rootfs_ref(rootfs), g_strdup(path), kind, .fd = -1};
    root->wanted = is_wanted(root);
    g_hash_table_insert(roots->roots, root->key, root);
    return root;
}

LogRoot *log_roots_acquire(LogRoots *roots, const HostProcess *process, PathKind kind) {
    if (!process->paths[kind])
        return NULL;
    LogRoot *root = find_root(roots, process->rootfs, kind, process->paths[kind]);
    root->users++;
    if (root->tree)
        log_tree_relist(root->tree, process->start_us);
    return root;
}

static void root_free(void *data) {
    LogRoot *root = data;
    close_root(root);
    rootfs_unref(root->rootfs);
    g_free(root->path);
    g_free(root->key);
    g_free(root);
}

void log_root_release(LogRoot *root, const HostProcess *process) {
    if (root && root->shared)
        shared_storage_forget(root->shared, process);
    if (root && --root->users == 0)
        g_hash_table_remove(root->roots->roots, root->key);
}

static void try_for(LogRoots *roots, Rootfs *rootfs, const char *path, bool is_new, int polls) {
    LogRoot *root = find_root(roots, rootfs, PATH_PLOG, path);
    int left = GPOINTER_TO_INT(g_hash_table_lookup(roots->candidates, root));
    root->users += !left;
    g_hash_table_insert(roots->candidates, root, GINT_TO_POINTER(left < 0 ? left : polls));
    if (root->tree && (!left || is_new))
        log_tree_relist(root->tree, 0);
    log_root_poll(root);
}

void log_roots_try(LogRoots *roots, Rootfs *rootfs, const char *path, bool is_new) {
    if (g_hash_table_size(roots->candidates) < MAX_CANDIDATES)
        try_for(roots, rootfs, path, is_new, CANDIDATE_POLLS);
}

static void expire_candidates(LogRoots *roots) {
    GHashTableIter each;
    g_hash_table_iter_init(&each, roots->candidates);
    for (void *root, *polls; g_hash_table_iter_next(&each, &root, &polls);) {
        int left = GPOINTER_TO_INT(polls);
        if (left > 1)
            g_hash_table_iter_replace(&each, GINT_TO_POINTER(left - 1));
        if (left == 1) {
            g_hash_table_iter_remove(&each);
            log_root_release(root, NULL);
        }
    }
}

bool log_roots_candidates_are_listing(const LogRoots *roots) {
    EACH_KEY (const LogRoot, root, roots->candidates)
        if (root->tree && log_tree_is_listing(root->tree))
            return true;
    return false;
}

void log_roots_poll(LogRoots *roots) {
    expire_candidates(roots);
    bool looks_at_all = ++roots->polls % POLLS_PER_WATCHED_LOOK == 0;
    g_autoptr(GList) all = g_hash_table_get_values(roots->roots);
    // A file that is found may take the last user from another root.
    for (const GList *each = all; each; each = each->next)
        ((LogRoot *)each->data)->users++;
    g_autoptr(GPtrArray) answering = g_ptr_array_new();
    g_autoptr(GArray) lookups = g_array_new(FALSE, FALSE, sizeof(PathLookup));
    for (const GList *each = all; each; each = each->next) {
        LogRoot *root = each->data;
        if (root->stall.since_us) {
            log_root_poll(root);
            continue;
        }
        if (!looks_at_all && root->tree && !root->shared && log_tree_is_watched(root->tree))
            continue;
        PathLookup lookup = rootfs_lookup(root->rootfs, root->path);
        g_array_append_val(lookups, lookup);
        g_ptr_array_add(answering, root);
    }
    storage_look_up_all(lookups);
    for (unsigned i = 0; i < answering->len; i++)
        poll_looked_up(answering->pdata[i], &g_array_index(lookups, PathLookup, i));
    for (const GList *each = all; each; each = each->next)
        log_root_release(each->data, NULL);
}

bool log_roots_any_stalled(const LogRoots *roots) {
    EACH_VALUE (const LogRoot, root, roots->roots)
        if (stall_is_lasting(&root->stall))
            return true;
    return false;
}

LogRoots *log_roots_new(uv_loop_t *loop, GStrv only_under, RootFileFn found, void *user) {
    LogRoots *roots = g_new(LogRoots, 1);
    *roots = (LogRoots){loop,
                        only_under,
                        found,
                        user,
                        .roots = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, root_free),
                        .candidates = g_hash_table_new(NULL, NULL)};
    g_autoptr(Rootfs) own_rootfs = rootfs_of_process(getpid());
    for (char **folder = only_under; own_rootfs && folder && *folder; folder++) {
        g_autofree char *path = g_canonicalize_filename(*folder, NULL);
        try_for(roots, own_rootfs, path, false, -1);
    }
    return roots;
}

void log_roots_free(LogRoots *roots) {
    g_hash_table_unref(roots->candidates);
    g_hash_table_unref(roots->roots);
    g_free(roots);
}
