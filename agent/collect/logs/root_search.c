#include "agent/collect/logs/root_search.h"

#include <limits.h>
#include <string.h>

#include "agent/collect/process/environment.h"
#include "agent/collect/storage/files.h"
#include "common/each.h"

enum {
    MAX_HINTS = 32, // paths that one process's root may lie under
    MAX_DESCRIPTORS = 1024,
    // Below one hint.
    MAX_DEPTH = 6,
    MAX_FOLDERS = 400,
    MAX_ENTRIES = 2000, // of one folder
    // The search may use one part in this many of the time, and what it leaves unused is kept for the next launch.
    TIME_SHARE = 1000,
    MOST_BUDGET_US = 3 * G_USEC_PER_SEC,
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
} SearchState;

// The search below one hint.
typedef struct {
    Rootfs *rootfs;
    GHashTable *waiting; // HostProcess, not owned; the scan ends with the last of them
    GQueue folders;      // paths, the shallowest first
    unsigned added;
    unsigned depth_of_hint;
    int64_t since_us; // the earliest start of a process that waits for it
    bool for_new_process;
} FolderScan;

struct RootSearch {
    LogOwners *owners;
    GStrv folders;
    NotFoundFn not_found;
    void *user;
    GHashTable *states; // HostProcess -> SearchState
    GHashTable *scans;  // rootfs and hint -> FolderScan
    int64_t budget_us, refilled_at_us;
    int64_t turn_ends_us;
};

static bool has_room(GHashTable *hints) {
    return g_hash_table_size(hints) < MAX_HINTS;
}

static void add_hint(GHashTable *hints, const char *path, const char *work) {
    if (has_room(hints) && (work || g_path_is_absolute(path)))
        g_hash_table_add(hints, g_canonicalize_filename(path, work));
}

// Each word with a slash, also in `--flag=PATH` and in the text of `python -c`.
static void add_paths_in(GHashTable *hints, const char *text, const char *work) {
    static const char separators[] = " \t\n=,;'\"()";
    for (size_t length; *text && has_room(hints); text += length + strspn(text + length, separators)) {
        length = strcspn(text, separators);
        if (length < 2 || length >= PATH_MAX || !memchr(text, '/', length) || memchr(text, ':', length))
            continue;
        g_autofree char *word = g_strndup(text, length);
        add_hint(hints, word, work);
    }
}

static GPtrArray *open_files(const HostProcess *process) {
    GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);
    g_autofree char *folder = g_strdup_printf("/proc/%d/fd", process->host_pid);
    g_autoptr(GArray) descriptors = process_list_numbers(folder, MAX_DESCRIPTORS);
    EACH_IN_ARRAY (const int, fd, descriptors) {
        g_autofree char *link = g_strdup_printf("%s/%d", folder, *fd), *target = g_file_read_link(link, NULL);
        if (target && g_path_is_absolute(target))
            g_ptr_array_add(paths, g_steal_pointer(&target));
    }
    return paths;
}

// Adds absolute paths that the root may lie under, from the process's arguments, variables and open files.
static void add_hints(const HostProcess *process, GHashTable *hints) {
    if (!has_room(hints))
        return;
    g_autofree char *link = process_read_link(process->host_pid, "cwd");
    const char *work = link && g_path_is_absolute(link) ? link : NULL;
    add_hint(hints, ".", work);
    add_hint(hints, "/tmp", work);

    gsize size = 0;
    g_autofree char *arguments = process_read_entry(process->host_pid, "cmdline", &size);
    Span rest = {arguments, size}, field;
    for (span_split(&rest, '\0', &field); span_split(&rest, '\0', &field);)
        add_paths_in(hints, field.at, work);

    g_autofree char *variables = process_read_entry(process->host_pid, "environ", &size);
    for (rest = (Span){variables, variables ? size : 0}; span_split(&rest, '\0', &field);) {
        Span name = span_before(field, "=");
        if (span_has(name, "LOG") || span_has(name, "OUT") || span_has(name, "ROOT"))
            add_paths_in(hints, field.at, work);
    }

    g_autoptr(GPtrArray) files = open_files(process);
    EACH (const char, file, files) {
        g_autofree char *folder = g_path_get_dirname(file);
        add_hint(hints, folder, work);
    }
}

// Whether it has opened an NPU through CANN, and not merely through the driver as monitors do.
static bool uses_npu(const HostProcess *process) {
    bool has_device = false;
    g_autoptr(GPtrArray) files = open_files(process);
    EACH (const char, file, files)
        has_device |= g_str_has_prefix(file, "/dev/davinci");
    g_autofree char *maps = has_device ? process_read_entry(process->host_pid, "maps", NULL) : NULL;
    return maps && strstr(maps, "/libascendcl.so");
}

static unsigned depth_of(const char *path) {
    unsigned depth = 0;
    for (; *path; path++)
        depth += *path == '/';
    return depth;
}

static void scan_free(void *data) {
    FolderScan *scan = data;
    rootfs_unref(scan->rootfs);
    g_hash_table_unref(scan->waiting);
    g_queue_clear_full(&scan->folders, g_free);
    g_free(scan);
}

static void begin_scan(RootSearch *search, const HostProcess *process, const char *hint, bool is_new) {
    g_autofree char *key = g_strjoin(" ", rootfs_key(process->rootfs), hint, NULL);
    FolderScan *scan = g_hash_table_lookup(search->scans, key);
    if (scan) {
        g_hash_table_add(scan->waiting, (void *)process);
        scan->since_us = MIN(scan->since_us, process->start_us);
        scan->for_new_process |= is_new;
        return;
    }
    if (g_regex_match_simple("^/(proc|sys|dev)(/|$)", hint, G_REGEX_RAW, 0) ||
        g_hash_table_size(search->scans) >= MAX_FOLDERS)
        return;
    scan = g_new(FolderScan, 1);
    *scan = (FolderScan){rootfs_ref(process->rootfs), g_hash_table_new(NULL, NULL), .depth_of_hint = depth_of(hint),
                         .since_us = process->start_us, .for_new_process = is_new};
    g_hash_table_add(scan->waiting, (void *)process);
    g_queue_push_tail(&scan->folders, g_strdup(hint));
    g_hash_table_insert(search->scans, g_steal_pointer(&key), scan);
}

static void queue_subfolder(FolderScan *scan, const char *path, const struct dirent64 *entry) {
    if ((entry->d_type != DT_DIR && entry->d_type != DT_UNKNOWN) || *entry->d_name == '.' ||
        g_strv_contains(skipped_names, entry->d_name))
        return;
    // A root's own folders are worth a look however many others there are.
    if (g_strv_contains((const char *[]){"plog", "run", "debug", NULL}, entry->d_name))
        g_queue_push_head(&scan->folders, g_build_filename(path, entry->d_name, NULL));
    else if (scan->added++ < MAX_FOLDERS)
        g_queue_push_tail(&scan->folders, g_build_filename(path, entry->d_name, NULL));
}

static void try_root_of(const RootSearch *search, const FolderScan *scan, const char *plog_folder) {
    g_autofree char *above = g_path_get_dirname(plog_folder);
    bool has_kind = g_str_has_suffix(above, "/run") || g_str_has_suffix(above, "/debug");
    g_autofree char *root = has_kind ? g_path_get_dirname(above) : g_steal_pointer(&above);
    log_roots_try(log_owners_roots(search->owners), scan->rootfs, root, scan->for_new_process);
}

static void scan_folder(const RootSearch *search, FolderScan *scan, const char *path) {
    struct stat status;
    g_auto(Fd) path_fd = rootfs_resolve(scan->rootfs, path, &status);
    if (path_fd < 0)
        return;
    unsigned depth = depth_of(path) - MIN(scan->depth_of_hint, depth_of(path));
    if (!S_ISDIR(status.st_mode) && scan->added++ == 0) // the hint is a script or a settings file
        g_queue_push_tail(&scan->folders, g_path_get_dirname(path));
    if (g_str_has_suffix(path, "/plog") && file_changed_us(&status) + G_USEC_PER_SEC >= scan->since_us)
        try_root_of(search, scan, path);
    g_auto(FolderListing) listing =
        folder_listing_open(S_ISDIR(status.st_mode) && depth < MAX_DEPTH ? path_fd : -1, MAX_ENTRIES);
    for (const struct dirent64 *entry; (entry = folder_listing_next(&listing));)
        queue_subfolder(scan, path, entry);
}

// Returns whether the scan is over. One that meets a hung mount gives up.
static gboolean step(void *key G_GNUC_UNUSED, void *value, void *search) {
    FolderScan *scan = value;
    unsigned misses = deadline_misses();
    g_autofree char *path = g_queue_pop_head(&scan->folders);
    scan_folder(search, scan, path);
    return g_queue_is_empty(&scan->folders) || deadline_misses() != misses;
}

static bool is_python(const HostProcess *process) {
    return g_str_has_prefix(process_program_name(process), "python");
}

static bool is_in_a_job(HostProcess *process) {
    g_autofree char *job = environment_job(process->environment, "");
    return process_worker(process) == process ||
           (is_python(process) && (*job || environment_get(process->environment, "RAY_RAYLET_PID")));
}

static bool forked_from_log_owner(const RootSearch *search, const HostProcess *process) {
    for (; process->stat.forked && process->parent; process = process->parent)
        if (log_owners_have_files(search->owners, process->parent))
            return true;
    return false;
}

static void begin_scans(RootSearch *search, const HostProcess *process, const SearchState *state) {
    for (char **folder = search->folders; folder && *folder; folder++) {
        g_autofree char *path = g_canonicalize_filename(*folder, NULL);
        begin_scan(search, process, path, !state->searched);
    }
    EACH_KEY (const char, hint, state->hints)
        begin_scan(search, process, hint, !state->searched);
}

// Returns whether no process waits for the scan any more.
static gboolean stop_waiting(void *key G_GNUC_UNUSED, void *value, void *process) {
    const FolderScan *scan = value;
    return g_hash_table_remove(scan->waiting, process) && g_hash_table_size(scan->waiting) == 0;
}

static bool given_root_exists(const HostProcess *process) {
    g_autofree char *given_root = environment_plog_root(process->environment, NULL);
    const char *path = given_root ? process->paths[PATH_PLOG] : NULL;
    g_auto(Fd) fd = path ? rootfs_resolve(process->rootfs, path, NULL) : -1;
    return fd >= 0;
}

// Returns whether the search for this process is over.
static gboolean search_for_process(void *key, void *value, void *user) {
    HostProcess *process = key;
    SearchState *state = value;
    RootSearch *search = user;
    int64_t now_us = g_get_monotonic_time();
    if (process->exit_us ? state->searched_at_exit : now_us < state->due_us)
        return FALSE;
    if (log_owners_have_files(search->owners, process) || forked_from_log_owner(search, process)) {
        g_hash_table_foreach_remove(search->scans, stop_waiting, process);
        return TRUE;
    }
    if (!process->exit_us && now_us >= search->turn_ends_us)
        return FALSE;
    state->searched_at_exit = process->exit_us;
    state->due_us = now_us + CLAMP((g_get_real_time() - process->start_us) / 2, SHORTEST_PAUSE_US, LONGEST_PAUSE_US);
    if (!state->uses_npu_us && !process->exit_us && uses_npu(process)) {
        state->uses_npu_us = now_us;
        state->due_us = now_us + FIRST_LINE_US;
    } else if (state->uses_npu_us > 0 && now_us - state->uses_npu_us >= FIRST_LINE_US) {
        state->uses_npu_us = -1;
        search->not_found(process, search->user);
    }
    // With a given root it most likely has not logged yet. Its hints are read once, for the search at its exit.
    bool may_wait = !process->exit_us && !state->uses_npu_us;
    if (may_wait && state->has_given_root)
        return FALSE;
    if (!process->exit_us && (state->uses_npu_us || is_in_a_job(process)))
        add_hints(process, state->hints);
    state->has_given_root = may_wait && given_root_exists(process);
    if (state->has_given_root)
        return FALSE;
    if (g_hash_table_size(state->hints) > 0 || is_python(process))
        begin_scans(search, process, state);
    state->searched = true;
    return FALSE;
}

void root_search_poll(RootSearch *search) {
    int64_t began_us = g_get_monotonic_time();
    search->budget_us = MIN(search->budget_us + (began_us - search->refilled_at_us) / TIME_SHARE, MOST_BUDGET_US);
    search->refilled_at_us = began_us;
    search->turn_ends_us = began_us + MIN(search->budget_us, TURN_US);
    g_hash_table_foreach_remove(search->states, search_for_process, search);
    while (g_hash_table_size(search->scans) > 0 && g_get_monotonic_time() < search->turn_ends_us)
        g_hash_table_foreach_remove(search->scans, step, search);
    search->budget_us -= g_get_monotonic_time() - began_us;
}

bool root_search_is_pending(const RootSearch *search, const HostProcess *process) {
    const SearchState *state = g_hash_table_lookup(search->states, process);
    return state && !log_owners_have_files(search->owners, process) &&
           (!state->searched_at_exit || (g_hash_table_size(search->scans) > 0 && search->budget_us > 0) ||
            log_roots_candidates_are_listing(log_owners_roots(search->owners)));
}

static void state_free(void *state) {
    g_hash_table_unref(((SearchState *)state)->hints);
    g_free(state);
}

void root_search_add(RootSearch *search, HostProcess *process) {
    bool in_a_job = is_in_a_job(process);
    // CANN's set_env.sh sets the variable.
    bool may_use_cann = in_a_job || is_python(process) || environment_get(process->environment, "ASCEND_HOME_PATH");
    if (!may_use_cann || !process->stat.start_ticks || environment_logs_to_stdout(process->environment))
        return;
    SearchState *state = g_new(SearchState, 1);
    *state = (SearchState){g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                           .due_us = g_get_monotonic_time() + SHORTEST_PAUSE_US};
    // Its hints are read now, since it may be gone before its first search.
    g_autofree char *given_root = environment_plog_root(process->environment, NULL);
    if (in_a_job && !process->stat.forked && !given_root && search->budget_us > 0) {
        int64_t began_us = g_get_monotonic_time();
        add_hints(process, state->hints);
        search->budget_us -= g_get_monotonic_time() - began_us;
    }
    g_hash_table_replace(search->states, process, state);
}

void root_search_remove(RootSearch *search, const HostProcess *process) {
    if (g_hash_table_remove(search->states, process))
        g_hash_table_foreach_remove(search->scans, stop_waiting, (void *)process);
}

RootSearch *root_search_new(LogOwners *owners, GStrv folders, NotFoundFn not_found, void *user) {
    RootSearch *search = g_new(RootSearch, 1);
    *search = (RootSearch){
        .owners = owners,
        .folders = folders,
        .not_found = not_found,
        .user = user,
        .states = g_hash_table_new_full(NULL, NULL, NULL, state_free),
        .scans = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, scan_free),
        .budget_us = MOST_BUDGET_US,
        .refilled_at_us = g_get_monotonic_time(),
    };
    return search;
}

void root_search_free(RootSearch *search) {
    g_hash_table_unref(search->states);
    g_hash_table_unref(search->scans);
    g_free(search);
}
