#include "agent/collect/logs/root_search.h"

#include <fcntl.h>

#include "agent/collect/logs/root_hints.h"
#include "agent/collect/process/ancestry.h"
#include "agent/collect/process/environment.h"
#include "agent/collect/storage/files.h"

enum {
    // Below one hint.
    MAX_DEPTH = 6,
    MAX_FOLDERS = 400,
    MAX_ENTRIES = 2000, // of one folder
    // The search may use one part in this many of the time, and save up for a launch.
    TIME_SHARE = 1000,
    SAVINGS_US = 3 * G_USEC_PER_SEC,
    TURN_US = 30 * 1000,
    // The pause between two searches for a process is half its age, within these limits.
    SHORTEST_PAUSE_US = 400 * 1000,
    LONGEST_PAUSE_US = 60 * G_USEC_PER_SEC,
    // CANN logs its first lines when it opens a device.
    FIRST_LINE_US = 2 * G_USEC_PER_SEC,
};

static const char *const skipped_names[] = {"proc",          "sys",          "dev",         "site-packages",
                                            "dist-packages", "node_modules", "__pycache__", NULL};

typedef struct {
    GHashTable *hints;   // paths
    int64_t due_us;      // monotonic, as is the next
    int64_t uses_npu_us; // when that was first seen; 0 before, and -1 once `not_found` was called
    bool searched, searched_at_exit;
    bool has_given_root; // by its environment, and that folder exists
} Seeker;

// The search below one hint.
typedef struct {
    View *view;
    GHashTable *waiting; // Process, not owned; the walk ends with the last of them
    GQueue folders;      // paths, the shallowest first
    unsigned added;
    unsigned depth_of_hint;
    int64_t since_us; // the earliest start of a process that waits for it
    bool for_new_process;
} Walk;

struct RootSearch {
    LogRoots *roots;
    GStrv folders;
    NotFoundFn not_found;
    void *user;
    GHashTable *seekers; // Process -> Seeker
    GHashTable *walks;   // view and hint -> Walk
    int64_t savings_us, saved_at_us;
    int64_t turn_ends_us;
};

static unsigned depth_of(const char *path) {
    unsigned depth = 0;
    for (; *path; path++)
        depth += *path == '/';
    return depth;
}

static void walk_free(void *data) {
    Walk *walk = data;
    view_unref(walk->view);
    g_hash_table_unref(walk->waiting);
    g_queue_clear_full(&walk->folders, g_free);
    g_free(walk);
}

static void begin_walk(RootSearch *search, const Process *process, const char *hint, bool is_new) {
    g_autofree char *key = g_strjoin(" ", view_key(process->view), hint, NULL);
    Walk *walk = g_hash_table_lookup(search->walks, key);
    if (walk) {
        g_hash_table_add(walk->waiting, (void *)process);
        walk->since_us = MIN(walk->since_us, process->start_us);
        walk->for_new_process |= is_new;
        return;
    }
    if (g_regex_match_simple("^/(proc|sys|dev)(/|$)", hint, G_REGEX_RAW, 0) ||
        g_hash_table_size(search->walks) >= MAX_FOLDERS)
        return;
    walk = g_new(Walk, 1);
    *walk = (Walk){view_ref(process->view), g_hash_table_new(NULL, NULL), .depth_of_hint = depth_of(hint),
                   .since_us = process->start_us, .for_new_process = is_new};
    g_hash_table_add(walk->waiting, (void *)process);
    g_queue_push_tail(&walk->folders, g_strdup(hint));
    g_hash_table_insert(search->walks, g_steal_pointer(&key), walk);
}

typedef struct {
    Walk *walk;
    const char *path;
} Visit;

static void take_entry(const struct dirent64 *entry, void *user) {
    const Visit *visit = user;
    Walk *walk = visit->walk;
    if ((entry->d_type != DT_DIR && entry->d_type != DT_UNKNOWN) || *entry->d_name == '.' ||
        g_strv_contains(skipped_names, entry->d_name))
        return;
    // A root's own folders are worth a look however many others there are.
    if (g_strv_contains((const char *[]){"plog", "run", "debug", NULL}, entry->d_name))
        g_queue_push_head(&walk->folders, g_build_filename(visit->path, entry->d_name, NULL));
    else if (walk->added++ < MAX_FOLDERS)
        g_queue_push_tail(&walk->folders, g_build_filename(visit->path, entry->d_name, NULL));
}

static void try_root_of(const RootSearch *search, const Walk *walk, const char *plog_folder) {
    g_autofree char *above = g_path_get_dirname(plog_folder);
    bool has_kind = g_str_has_suffix(above, "/run") || g_str_has_suffix(above, "/debug");
    g_autofree char *root = has_kind ? g_path_get_dirname(above) : g_steal_pointer(&above);
    log_roots_try(search->roots, walk->view, root, walk->for_new_process);
}

static void visit(const RootSearch *search, Walk *walk, const char *path) {
    struct stat status;
    g_auto(Fd) path_fd = view_resolve(walk->view, path, &status);
    if (path_fd < 0)
        return;
    unsigned depth = depth_of(path) - MIN(walk->depth_of_hint, depth_of(path));
    if (!S_ISDIR(status.st_mode) && walk->added++ == 0) // the hint is a script or a settings file
        g_queue_push_tail(&walk->folders, g_path_get_dirname(path));
    if (g_str_has_suffix(path, "/plog") && file_changed_us(&status) + G_USEC_PER_SEC >= walk->since_us)
        try_root_of(search, walk, path);
    g_auto(Fd) fd = S_ISDIR(status.st_mode) && depth < MAX_DEPTH ? storage_reopen(path_fd, O_DIRECTORY) : -1;
    for (int seen = 0, count = 1; fd >= 0 && count > 0 && seen < MAX_ENTRIES; seen += count)
        count = storage_list(fd, take_entry, &(Visit){walk, path});
}

// Returns whether the walk is over. One that meets a hung mount gives up.
static gboolean step(void *key G_GNUC_UNUSED, void *value, void *search) {
    Walk *walk = value;
    unsigned misses = deadline_misses();
    g_autofree char *path = g_queue_pop_head(&walk->folders);
    visit(search, walk, path);
    return g_queue_is_empty(&walk->folders) || deadline_misses() != misses;
}

static bool is_python(const Process *process) {
    return g_str_has_prefix(process_program_name(process), "python");
}

static bool is_in_a_job(Process *process) {
    g_autofree char *job = environment_job(process->environment, "");
    return lineage_worker(process) == process ||
           (is_python(process) && (*job || environment_get(process->environment, "RAY_RAYLET_PID")));
}

static bool forked_from_logger(const RootSearch *search, const Process *process) {
    for (; process->stat.forked && process->parent; process = process->parent)
        if (log_roots_have_files(search->roots, process->parent))
            return true;
    return false;
}

static void begin_walks(RootSearch *search, const Process *process, const Seeker *seeker) {
    for (char **folder = search->folders; folder && *folder; folder++) {
        g_autofree char *path = g_canonicalize_filename(*folder, NULL);
        begin_walk(search, process, path, !seeker->searched);
    }
    GHashTableIter each;
    g_hash_table_iter_init(&each, seeker->hints);
    for (void *hint; g_hash_table_iter_next(&each, &hint, NULL);)
        begin_walk(search, process, hint, !seeker->searched);
}

// Returns whether no process waits for the walk any more.
static gboolean stop_waiting(void *key G_GNUC_UNUSED, void *value, void *process) {
    const Walk *walk = value;
    return g_hash_table_remove(walk->waiting, process) && g_hash_table_size(walk->waiting) == 0;
}

static bool given_root_exists(const Process *process) {
    g_autofree char *given_root = environment_plog_root(process->environment, NULL);
    const char *path = given_root ? process->paths[PLACE_PLOG] : NULL;
    g_auto(Fd) fd = path ? view_resolve(process->view, path, NULL) : -1;
    return fd >= 0;
}

// Returns whether the search for this process is over.
static gboolean seek(void *key, void *value, void *user) {
    Process *process = key;
    Seeker *seeker = value;
    RootSearch *search = user;
    int64_t now_us = g_get_monotonic_time();
    if (process->exit_us ? seeker->searched_at_exit : now_us < seeker->due_us)
        return FALSE;
    if (log_roots_have_files(search->roots, process) || forked_from_logger(search, process)) {
        g_hash_table_foreach_remove(search->walks, stop_waiting, process);
        return TRUE;
    }
    if (!process->exit_us && now_us >= search->turn_ends_us)
        return FALSE;
    seeker->searched_at_exit = process->exit_us;
    seeker->due_us = now_us + CLAMP((g_get_real_time() - process->start_us) / 2, SHORTEST_PAUSE_US, LONGEST_PAUSE_US);
    if (!seeker->uses_npu_us && !process->exit_us && root_hints_uses_npu(process)) {
        seeker->uses_npu_us = now_us;
        seeker->due_us = now_us + FIRST_LINE_US;
    } else if (seeker->uses_npu_us > 0 && now_us - seeker->uses_npu_us >= FIRST_LINE_US) {
        seeker->uses_npu_us = -1;
        search->not_found(process, search->user);
    }
    // With a given root it most likely has not logged yet. Its hints are read once, for the search at its exit.
    bool may_wait = !process->exit_us && !seeker->uses_npu_us;
    if (may_wait && seeker->has_given_root)
        return FALSE;
    if (!process->exit_us && (seeker->uses_npu_us || is_in_a_job(process)))
        root_hints_add(process, seeker->hints);
    seeker->has_given_root = may_wait && given_root_exists(process);
    if (seeker->has_given_root)
        return FALSE;
    if (g_hash_table_size(seeker->hints) > 0 || is_python(process))
        begin_walks(search, process, seeker);
    seeker->searched = true;
    return FALSE;
}

void root_search_poll(RootSearch *search) {
    int64_t began_us = g_get_monotonic_time();
    search->savings_us = MIN(search->savings_us + (began_us - search->saved_at_us) / TIME_SHARE, SAVINGS_US);
    search->saved_at_us = began_us;
    search->turn_ends_us = began_us + MIN(search->savings_us, TURN_US);
    g_hash_table_foreach_remove(search->seekers, seek, search);
    while (g_hash_table_size(search->walks) > 0 && g_get_monotonic_time() < search->turn_ends_us)
        g_hash_table_foreach_remove(search->walks, step, search);
    search->savings_us -= g_get_monotonic_time() - began_us;
}

bool root_search_is_pending(const RootSearch *search, const Process *process) {
    const Seeker *seeker = g_hash_table_lookup(search->seekers, process);
    return seeker && !log_roots_have_files(search->roots, process) &&
           (!seeker->searched_at_exit || (g_hash_table_size(search->walks) > 0 && search->savings_us > 0) ||
            log_roots_trials_are_listing(search->roots));
}

static void seeker_free(void *seeker) {
    g_hash_table_unref(((Seeker *)seeker)->hints);
    g_free(seeker);
}

void root_search_add(RootSearch *search, Process *process) {
    bool in_a_job = is_in_a_job(process);
    // CANN's set_env.sh sets the variable.
    bool may_use_cann = in_a_job || is_python(process) || environment_get(process->environment, "ASCEND_HOME_PATH");
    if (!may_use_cann || !process->stat.start_ticks || environment_logs_to_stdout(process->environment))
        return;
    Seeker *seeker = g_new(Seeker, 1);
    *seeker = (Seeker){g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                       .due_us = g_get_monotonic_time() + SHORTEST_PAUSE_US};
    // It may be gone before its first turn.
    g_autofree char *given_root = environment_plog_root(process->environment, NULL);
    if (in_a_job && !process->stat.forked && !given_root && search->savings_us > 0) {
        int64_t began_us = g_get_monotonic_time();
        root_hints_add(process, seeker->hints);
        search->savings_us -= g_get_monotonic_time() - began_us;
    }
    g_hash_table_replace(search->seekers, process, seeker);
}

void root_search_remove(RootSearch *search, const Process *process) {
    if (g_hash_table_remove(search->seekers, process))
        g_hash_table_foreach_remove(search->walks, stop_waiting, (void *)process);
}

RootSearch *root_search_new(LogRoots *roots, GStrv folders, NotFoundFn not_found, void *user) {
    RootSearch *search = g_new(RootSearch, 1);
    *search = (RootSearch){
        .roots = roots,
        .folders = folders,
        .not_found = not_found,
        .user = user,
        .seekers = g_hash_table_new_full(NULL, NULL, NULL, seeker_free),
        .walks = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, walk_free),
        .savings_us = SAVINGS_US,
        .saved_at_us = g_get_monotonic_time(),
    };
    return search;
}

void root_search_free(RootSearch *search) {
    g_hash_table_unref(search->seekers);
    g_hash_table_unref(search->walks);
    g_free(search);
}
