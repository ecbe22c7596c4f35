#include "common/folder.h"

#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "common/error.h"
#include "common/language.h"
#include "common/text.h"
#include "common/walltime.h"

enum {
    MAX_DEPTH = 256,
    MIN_PIECE_BYTES = 4096,
    // Few system calls, and a piece is still in the cache when it is scanned.
    MAX_PIECE_BYTES = 256 * 1024,
};

static void file_free(void *data) {
    FolderFile *file = data;
    g_free(file->path);
    g_free(file->problem);
    g_free(file);
}

static FolderFile *add_file(GPtrArray *files, const FTSENT *entry, size_t root_length, const char *problem) {
    FolderFile *file = g_new0(FolderFile, 1);
    file->path = g_strdup(entry->fts_path);
    file->relative = file->path + (entry->fts_level ? root_length : (size_t)entry->fts_pathlen - entry->fts_namelen);
    file->relative += strspn(file->relative, "/");
    file->was_named = entry->fts_level == 0;
    file->problem = problem ? g_strconcat(N_("cannot be read"), ": ", problem, NULL) : NULL;
    g_ptr_array_add(files, file);
    return file;
}

static void set_size_and_time(FolderFile *file, const struct stat *status) {
    struct tm local = {0};
    localtime_r(&status->st_mtime, &local);
    file->size = (uint64_t)status->st_size;
    file->changed_wall_us = (status->st_mtime + local.tm_gmtoff) * US_PER_S;
}

static bool is_first_visit(GHashTable *visited, const struct stat *status) {
    return g_hash_table_add(visited, g_strdup_printf("%ju:%ju", (uintmax_t)status->st_dev, (uintmax_t)status->st_ino));
}

// Such as `latest`, which must not take the place of the folder that it stands for.
static bool is_link_to_sibling(const FTSENT *entry) {
    g_autofree char *target = entry->fts_level ? g_file_read_link(entry->fts_path, NULL) : NULL;
    if (!target)
        return false;
    g_autofree char *link = g_canonicalize_filename(entry->fts_path, NULL), *folder = g_path_get_dirname(link);
    g_autofree char *absolute = g_canonicalize_filename(target, folder), *target_folder = g_path_get_dirname(absolute);
    return g_str_equal(folder, target_folder);
}

static int compare_entries(const FTSENT **a, const FTSENT **b) {
    return text_compare_natural((*a)->fts_name, (*b)->fts_name);
}

static void walk_tree(FTS *walk, size_t root_length, GPtrArray *files) {
    g_autoptr(GHashTable) visited = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (FTSENT *entry; (entry = fts_read(walk));) {
        switch (entry->fts_info) {
        case FTS_F:
            set_size_and_time(add_file(files, entry, root_length, NULL), entry->fts_statp);
            break;
        case FTS_D:
            if (entry->fts_level > MAX_DEPTH)
                add_file(files, entry, root_length, N_("it is too many folders down"))->is_folder = true;
            if (entry->fts_level > MAX_DEPTH || is_link_to_sibling(entry) || !is_first_visit(visited, entry->fts_statp))
                fts_set(walk, entry, FTS_SKIP);
            else
                entry->fts_number = (long)files->len + 1;
            break;
        case FTS_DP:
            if (entry->fts_level && entry->fts_number == (long)files->len + 1)
                add_file(files, entry, root_length, NULL)->is_folder = true;
            break;
        case FTS_DNR:
        case FTS_ERR:
        case FTS_NS:
            add_file(files, entry, root_length, g_strerror(entry->fts_errno))->is_folder = entry->fts_info != FTS_NS;
            break;
        case FTS_SLNONE:
            add_file(files, entry, root_length, N_("it is a link to nothing"));
            break;
        case FTS_DEFAULT:
            add_file(files, entry, root_length, N_("it is not a regular file"));
            break;
        default:
            break;
        }
    }
}

GPtrArray *folder_list(const char *path, GError **error) {
    g_autofree char *root = g_strdup(path);
    FTS *walk =
        access(path, F_OK) ? NULL : fts_open((char *[]){root, NULL}, FTS_LOGICAL | FTS_NOCHDIR, compare_entries);
    if (!walk) {
        int cause = errno;
        g_set_error(error, G_FILE_ERROR, g_file_error_from_errno(cause), _("cannot read %s: %s"), path,
                    _(g_strerror(cause)));
        return NULL;
    }
    GPtrArray *files = g_ptr_array_new_with_free_func(file_free);
    walk_tree(walk, strlen(root), files);
    fts_close(walk);
    return files;
}

bool folder_read(const FolderFile *file, void (*take)(Span bytes, void *user), void *user, GError **error) {
    if (file->problem)
        return error_set(error, "%s", file->problem);
    int descriptor = open(file->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0)
        return error_set(error, "cannot be read: %s", g_strerror(errno));
    size_t capacity = CLAMP(file->size, MIN_PIECE_BYTES, MAX_PIECE_BYTES);
    g_autofree char *piece = g_malloc(capacity);
    ssize_t length;
    while ((length = TEMP_FAILURE_RETRY(read(descriptor, piece, capacity))) > 0)
        take((Span){piece, (size_t)length}, user);
    int cause = errno;
    close(descriptor);
    return length == 0 || error_set(error, "cannot be read: %s", g_strerror(cause));
}
