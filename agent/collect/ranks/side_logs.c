#include "agent/collect/ranks/side_logs.h"

#include <fnmatch.h>

#include "agent/collect/storage/files.h"
#include "common/source.h"

enum { MAX_ENTRIES = 2000 };

// In place of a size: the file is followed already, so under a new name it is read from its end.
#define FOLLOWED G_MAXUINT64

typedef struct {
    const char *folder, *pattern, *source;
} SideLogKind;

static const SideLogKind kinds[] = {
    {"ttp_log", "ttp_log.log*", SOURCE_MINDIO},
    {"amct_log", "amct_*.log", SOURCE_AMCT},
};

struct SideLogs {
    Consoles *consoles;
    GHashTable *searched;              // job, rootfs and folder, in this round
    GHashTable *sizes, *earlier_sizes; // device and inode -> size, in this round and the last
};

static GHashTable *table_new(void) {
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
}

// A file of an earlier job is left alone until it grows.
static void check_file(SideLogs *logs, HostProcess *process, const LogOrigin *rank, LogReaderSpec spec) {
    struct stat file;
    if (!storage_stat(spec.folder_fd, spec.name, &file) || !file_is_regular_of(&file, process->uid))
        return;
    char *key = g_strdup_printf("%ju:%ju", (uintmax_t)file.st_dev, (uintmax_t)file.st_ino);
    const uint64_t *earlier = g_hash_table_lookup(logs->sizes, key) ?: g_hash_table_lookup(logs->earlier_sizes, key);
    uint64_t size = file.st_size;
    if (process_started_before(process, file_changed_us(&file))) {
        g_autofree char *own_path = g_build_filename(fd_path(spec.folder_fd).text, spec.name, NULL);
        spec.first_offset = earlier ? *earlier : process_first_offset(process, own_path);
        consoles_attach_shared(logs->consoles, process, rank, spec);
        size = FOLLOWED;
    }
    g_hash_table_replace(logs->sizes, key, g_memdup2(&size, sizeof size));
}

static void search_in(SideLogs *logs, HostProcess *process, const LogOrigin *rank, const char *parent) {
    if (!g_hash_table_insert(logs->searched, g_strdup_printf("%s %p %s", rank->job, (void *)process->rootfs, parent),
                             NULL))
        return;
    for (const SideLogKind *kind = kinds; kind < kinds + G_N_ELEMENTS(kinds); kind++) {
        g_autofree char *folder = g_build_filename(parent, kind->folder, NULL);
        g_auto(Fd) path_fd = rootfs_resolve(process->rootfs, folder, NULL);
        g_auto(FolderListing) listing = folder_listing_open(path_fd, MAX_ENTRIES);
        for (const struct dirent64 *entry; (entry = folder_listing_next(&listing));) {
            if (fnmatch(kind->pattern, entry->d_name, 0) != 0)
                continue;
            g_autofree char *path = g_build_filename(folder, entry->d_name, NULL);
            check_file(logs, process, rank,
                       (LogReaderSpec){listing.fd, entry->d_name, process->uid, .origin = {kind->source, path}});
        }
    }
}

char *side_logs_search(SideLogs *logs, HostProcess *process, const LogOrigin *rank) {
    g_autofree char *beside = process->paths[PATH_STDOUT] ? g_path_get_dirname(process->paths[PATH_STDOUT]) : NULL;
    const char *parents[] = {process->paths[PATH_CWD], beside}, *stuck = NULL;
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
