#include "agent/collect/logs/log_tree.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <string.h>

#include "agent/collect/storage/deadline.h"
#include "agent/collect/storage/files.h"
#include "common/each.h"
#include "common/handle.h"
#include "common/source.h"
#include "common/span.h"

enum {
    MAX_DEPTH = 2,
    MAX_FOLDERS = 256,
    MAX_POSTPONED = 4096,
    // The pause after listing a folder is about a hundred times as long as the listing took.
    PAUSE_US_PER_ENTRY = 50,
    // Some file systems keep times to the second, so a change within one may not show.
    TIME_GRAIN_US = G_USEC_PER_SEC,
};

static const char *const folder_patterns[] = {"run", "debug", "log", "plog", "device-[0-9]*"};

static const struct {
    const char *pattern;
    char before_pid;
    const char *source;
} file_kinds[] = {
    {"plog-[0-9]*_*.log", '-', SOURCE_PLOG},
    {"device-[0-9]*_*.log", '-', SOURCE_DEVICE_PLOG},
    {"mindie-*_[0-9]*_*.log", '_', SOURCE_MINDIE},
};

typedef struct {
    LogTree *tree;
    char *path; // below the root
    int depth;
    int fd;
    struct stat identity;
    uv_fs_event_t *watch;
    GHashTable *postponed;   // names whose change events came while the file system did not answer
    int64_t changed_us;      // as of the last listing
    int64_t next_listing_us; // monotonic
    size_t listed;
    bool stale, listing;
    bool racy; // listed so soon after a change that another may have gone unseen
} WatchedFolder;

struct LogTree {
    LogFileFn found;
    void *user;
    GPtrArray *folders;
    uv_idle_t *lister;
};

static void add_folder(LogTree *tree, const WatchedFolder *parent, int parent_fd, const char *name);

// Names end in <pid>_<stamp>.log.
static int pid_in_name(const char *name, char before_pid) {
    const char *start = memrchr(name, before_pid, strrchr(name, '_') - name);
    return start ? span_id(span_of(start + 1)) : -1;
}

static void take_entry(WatchedFolder *folder, const char *name, bool reported) {
    for (size_t i = 0; i < G_N_ELEMENTS(file_kinds); i++) {
        if (fnmatch(file_kinds[i].pattern, name, 0) != 0)
            continue;
        LogFile file = {
            .folder_fd = folder->fd,
            .folder = folder->path,
            .name = name,
            .source = file_kinds[i].source,
            .pid = pid_in_name(name, file_kinds[i].before_pid),
            .written_here = reported,
        };
        folder->tree->found(&file, folder->tree->user);
        return;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(folder_patterns) && folder->depth < MAX_DEPTH; i++)
        if (fnmatch(folder_patterns[i], name, 0) == 0)
            add_folder(folder->tree, folder, folder->fd, name);
}

static void list_some(WatchedFolder *folder) {
    unsigned misses = deadline_misses();
    g_autoptr(GPtrArray) entries = storage_list(folder->fd);
    EACH (const struct dirent64, entry, entries)
        take_entry(folder, entry->d_name, false);
    folder->stale |= deadline_misses() != misses;
    folder->listed += entries->len;
    folder->listing = entries->len > 0;
    if (!folder->listing)
        folder->next_listing_us = g_get_monotonic_time() + (int64_t)folder->listed * PAUSE_US_PER_ENTRY;
}

// Returns whether the entry is dealt with.
static gboolean take_reported(void *name, void *same G_GNUC_UNUSED, void *folder) {
    unsigned misses = deadline_misses();
    take_entry(folder, name, true);
    return deadline_misses() == misses;
}

static void on_turn(uv_idle_t *lister) {
    LogTree *tree = lister->data;
    bool more = false;
    for (unsigned i = 0; i < tree->folders->len; i++) { // listing adds folders
        WatchedFolder *folder = tree->folders->pdata[i];
        if (folder->listing)
            list_some(folder);
        more |= folder->listing;
    }
    if (!more)
        uv_idle_stop(lister);
}

// False if the folder was deleted.
static bool poll_folder(WatchedFolder *folder) {
    struct stat status;
    if (!storage_stat(folder->fd, "", &status))
        return errno == ETIMEDOUT;
    if (status.st_nlink == 0)
        return false;
    int64_t changed_us = file_changed_us(&status);
    bool recent = ABS(g_get_real_time() - changed_us) < TIME_GRAIN_US;
    folder->stale |= changed_us != folder->changed_us || (folder->racy && !recent);
    if (!folder->stale || folder->listing || g_get_monotonic_time() < folder->next_listing_us ||
        storage_seek(folder->fd, 0, SEEK_SET) != 0)
        return true;
    folder->changed_us = changed_us;
    folder->racy = recent;
    folder->stale = false;
    folder->listing = true;
    folder->listed = 0;
    uv_idle_start(folder->tree->lister, on_turn);
    return true;
}

static void on_change(uv_fs_event_t *watch, const char *name, int events G_GNUC_UNUSED, int status) {
    WatchedFolder *folder = watch->data;
    if (status == 0 && name && !take_reported((void *)name, NULL, folder) &&
        g_hash_table_size(folder->postponed) < MAX_POSTPONED)
        g_hash_table_add(folder->postponed, g_strdup(name));
}

static bool has_folder(const LogTree *tree, const struct stat *wanted) {
    EACH (WatchedFolder, folder, tree->folders) {
        if (file_is_same(&folder->identity, wanted))
            return true;
    }
    return false;
}

static void add_folder(LogTree *tree, const WatchedFolder *parent, int parent_fd, const char *name) {
    if (tree->folders->len >= MAX_FOLDERS)
        return;
    struct stat identity;
    g_auto(Fd) fd = storage_open(parent_fd, name, O_DIRECTORY | O_NOFOLLOW, &identity);
    if (fd < 0 || has_folder(tree, &identity))
        return;
    WatchedFolder *folder = g_new(WatchedFolder, 1);
    *folder = (WatchedFolder){
        .tree = tree,
        .path = parent ? g_build_filename(parent->path, name, NULL) : g_strdup(""),
        .depth = parent ? parent->depth + 1 : 0,
        .fd = g_steal_fd(&fd),
        .identity = identity,
        .postponed = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .stale = true,
    };
    folder->watch = folder_watch_new(tree->lister->loop, folder->fd, on_change, folder);
    g_ptr_array_add(tree->folders, folder);
    poll_folder(folder);
}

static void folder_free(void *data) {
    WatchedFolder *folder = data;
    handle_close(folder->watch);
    fd_clear(&folder->fd);
    g_hash_table_unref(folder->postponed);
    g_free(folder->path);
    g_free(folder);
}

LogTree *log_tree_new(uv_loop_t *loop, int root_fd, LogFileFn found, void *user) {
    LogTree *tree = g_new(LogTree, 1);
    *tree = (LogTree){found, user, g_ptr_array_new_with_free_func(folder_free), idle_new(loop, tree)};
    add_folder(tree, NULL, root_fd, ".");
    return tree;
}

void log_tree_free(LogTree *tree) {
    g_ptr_array_unref(tree->folders);
    handle_close(tree->lister);
    g_free(tree);
}

void log_tree_poll(LogTree *tree) {
    EACH (WatchedFolder, folder, tree->folders)
        storage_queue_stat(folder->fd, "");
    storage_prefetch_stats();
    for (unsigned i = tree->folders->len; i-- > 0;)
        if (!poll_folder(tree->folders->pdata[i]))
            g_ptr_array_remove_index(tree->folders, i);
    for (unsigned i = 0; i < tree->folders->len; i++) { // taking an entry may add a folder
        WatchedFolder *folder = tree->folders->pdata[i];
        g_hash_table_foreach_remove(folder->postponed, take_reported, folder);
    }
}

void log_tree_relist(LogTree *tree, int64_t since_us) {
    EACH (WatchedFolder, folder, tree->folders) {
        folder->stale |= folder->changed_us + TIME_GRAIN_US >= since_us;
    }
}

bool log_tree_is_listing(const LogTree *tree) {
    EACH (WatchedFolder, folder, tree->folders) {
        if (folder->listing || folder->stale)
            return true;
    }
    return false;
}

bool log_tree_is_watched(const LogTree *tree) {
    EACH (WatchedFolder, folder, tree->folders) {
        if (folder->stale || folder->racy || !uv_is_active((uv_handle_t *)folder->watch) ||
            g_hash_table_size(folder->postponed) > 0)
            return false;
    }
    return tree->folders->len > 0;
}
