#include "agent/collect/ranks/side_logs.h"

#include <fcntl.h>
#include <fnmatch.h>

#include "agent/collect/storage/files.h"
#include "common/source.h"

enum { MAX_ENTRIES = 2000 };

// In place of a size: under whatever name it turns up, the file has been read.
#define FOLLOWED G_MAXUINT64

typedef struct {
    const char *folder, *pattern, *source;
} Kind;

static const Kind kinds[] = {
    {"ttp_log", "ttp_log.log*", SOURCE_MINDIO},
    {"amct_log", "amct_*.log", SOURCE_AMCT},
};

struct SideLogs {
    Consoles *consoles;
    GHashTable *searched;              // job, view and folder, in this round
    GHashTable *sizes, *earlier_sizes; // device and inode -> size, in this round and the last
};

typedef struct {
    SideLogs *logs;
    Process *process;
    const LogOrigin *rank;
    const Kind *kind;
    const char *folder;
    int folder_fd;
} Search;

static GHashTable *table_new(void) {
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
}

// A file of an earlier job is left alone until it grows.
static void take_entry(const struct dirent64 *entry, void *user) {
    const Search *search = user;
    SideLogs *logs = search->logs;
    struct stat file;
    if (fnmatch(search->kind->pattern, entry->d_name, 0) != 0 ||
        !storage_stat(search->folder_fd, entry->d_name, &file) || !file_is_regular_of(&file, search->process->uid))
        return;
    char *key = g_strdup_printf("%ju:%ju", (uintmax_t)file.st_dev, (uintmax_t)file.st_ino);
    const uint64_t *earlier = g_hash_table_lookup(logs->sizes, key) ?: g_hash_table_lookup(logs->earlier_sizes, key);
    uint64_t size = file.st_size;
    if (process_started_before(search->process, file_changed_us(&file))) {
        g_autofree char *path = g_build_filename(search->folder, entry->d_name, NULL);
        g_autofree char *own_path = g_build_filename(fd_path(search->folder_fd).text, entry->d_name, NULL);
        LogReaderSpec spec = {search->folder_fd, .owner = search->process->uid, .origin = {search->kind->source, path},
                              .first_offset = earlier ? *earlier : process_first_offset(search->process, own_path)};
        consoles_attach_shared(logs->consoles, search->process, search->rank, spec);
        size = FOLLOWED;
    }
    g_hash_table_replace(logs->sizes, key, g_memdup2(&size, sizeof size));
}

static void search_in(SideLogs *logs, Process *process, const LogOrigin *rank, const char *parent) {
    if (!g_hash_table_insert(logs->searched, g_strdup_printf("%s %p %s", rank->job, (void *)process->view, parent),
                             NULL))
        return;
    for (const Kind *kind = kinds; kind < kinds + G_N_ELEMENTS(kinds); kind++) {
        g_autofree char *folder = g_build_filename(parent, kind->folder, NULL);
        g_auto(Fd) path_fd = view_resolve(process->view, folder, NULL);
        g_auto(Fd) folder_fd = path_fd >= 0 ? storage_reopen(path_fd, O_DIRECTORY) : -1;
        Search search = {logs, process, rank, kind, folder, folder_fd};
        for (int seen = 0, count = 1; folder_fd >= 0 && count > 0 && seen < MAX_ENTRIES; seen += count)
            count = storage_list(folder_fd, take_entry, &search);
    }
}

char *side_logs_search(SideLogs *logs, Process *process, const LogOrigin *rank) {
    g_autofree char *beside = process->paths[PLACE_STDOUT] ? g_path_get_dirname(process->paths[PLACE_STDOUT]) : NULL;
    const char *parents[] = {process->paths[PLACE_WORK], beside}, *stuck = NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(parents); i++) {
        unsigned misses = deadline_misses();
        if (parents[i])
            search_in(logs, process, rank, parents[i]);
        stuck = deadline_misses() == misses ? stuck : parents[i];
    }
    return g_strdup(stuck);
}

void side_logs_end_round(SideLogs *logs) {
    g_hash_table_remove_all(logs->searched);
    g_hash_table_unref(logs->earlier_sizes);
    logs->earlier_sizes = logs->sizes;
    logs->sizes = table_new();
}

SideLogs *side_logs_new(Consoles *consoles) {
    SideLogs *logs = g_new(SideLogs, 1);
    *logs = (SideLogs){consoles, table_new(), table_new(), table_new()};
    return logs;
}

void side_logs_free(SideLogs *logs) {
    g_hash_table_unref(logs->searched);
    g_hash_table_unref(logs->sizes);
    g_hash_table_unref(logs->earlier_sizes);
    g_free(logs);
}
