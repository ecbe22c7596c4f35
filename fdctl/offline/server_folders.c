#include "fdctl/offline/server_folders.h"

#include <fnmatch.h>

#include "common/each.h"
#include "common/error.h"
#include "common/language.h"
#include "common/pool.h"
#include "common/source.h"

enum { ALIKE_NAME_BYTES = 3 };

// In rising order of how surely it belongs to one server.
typedef enum { HOLDS_NOTHING, HOLDS_TEXT, HOLDS_CONSOLE, HOLDS_SERVER_FILE, HOLDS_RANKS } FolderContent;

typedef struct {
    const char *name, *path;
    size_t length; // of its path below the input, with the slash
    GPtrArray *folders, *files;
    FolderContent loose, content; // of its own files, and of all below it
    bool is_archive, has_loss;
} InputFolder;

static FolderContent content_of(const InputFile *file) {
    if (!file->type || file->type->format == FORMAT_RANK_TABLE)
        return HOLDS_NOTHING;
    if (input_file_has_ranks(file))
        return HOLDS_RANKS;
    if (file->is_doubtful)
        return HOLDS_TEXT;
    bool is_console = file->type->format == FORMAT_ARCHIVE || g_str_equal(file->type->source, SOURCE_CONSOLE);
    return is_console ? HOLDS_CONSOLE : HOLDS_SERVER_FILE;
}

static InputFolder *folder_new(Pool *pool, const char *name, const char *path, size_t length) {
    InputFolder *folder = POOL_NEW(pool, InputFolder);
    *folder = (InputFolder){name, path, length, pool_list(pool), .files = pool_list(pool)};
    return folder;
}

static void add_to_tree(Pool *pool, GHashTable *by_path, InputFolder *folder, InputFile *file) {
    const char *path = file->file.path, *relative = file->file.relative;
    FolderContent content = content_of(file);
    for (const char *name = relative;;) {
        folder->content = MAX(folder->content, content);
        folder->has_loss |= input_file_is_loss(file);
        const char *end = strchrnul(name, '/');
        if (!*name || (!*end && (!file->file.is_folder || file->is_archive_loss || file->file.was_named)))
            break;
        g_autofree char *key = g_strndup(path, (size_t)(end - path));
        InputFolder *child = g_hash_table_lookup(by_path, key);
        if (!child) {
            const char *kept = pool_string(pool, key);
            child = folder_new(pool, kept + (name - path), kept, (size_t)(end - relative) + 1);
            g_hash_table_insert(by_path, (void *)kept, child);
            g_ptr_array_add(folder->folders, child);
        }
        child->is_archive |= file->archive_length == (size_t)(end - path);
        folder = child;
        name = end + (*end != '\0');
    }
    folder->loose = MAX(folder->loose, content);
    g_ptr_array_add(folder->files, file);
}

static InputFolder *tree_new(Pool *pool, const GPtrArray *files, const char *path) {
    bool is_folder = g_file_test(path, G_FILE_TEST_IS_DIR);
    g_autofree char *place = is_folder ? g_strdup(path) : g_path_get_dirname(path);
    g_autofree char *absolute = g_canonicalize_filename(place, NULL), *name = g_path_get_basename(absolute);
    bool is_on_disk = is_folder || g_file_test(path, G_FILE_TEST_IS_REGULAR);
    InputFolder *root =
        folder_new(pool, is_on_disk ? pool_string(pool, name) : "worker-local", pool_string(pool, place), 0);
    g_autoptr(GHashTable) by_path = g_hash_table_new(g_str_hash, g_str_equal);
    EACH (InputFile, file, files)
        add_to_tree(pool, by_path, root, file);
    return !is_folder && root->folders->len ? root->folders->pdata[0] : root;
}

static bool is_server_part(const InputFolder *folder) {
    return layout_is_server_subfolder(folder->name);
}

static bool has_logs(const InputFolder *folder) {
    return *folder->name != '.' && (folder->content >= HOLDS_CONSOLE || folder->has_loss);
}

// The one subfolder that has all the logs, unless it is a part of a server.
static InputFolder *wrapped_folder(const InputFolder *folder) {
    InputFolder *only = NULL;
    FolderContent least = folder->content == HOLDS_TEXT ? HOLDS_TEXT : HOLDS_CONSOLE;
    EACH (InputFolder, child, folder->folders) {
        if (child->content < least && !child->has_loss)
            continue;
        if (only)
            return NULL;
        only = child;
    }
    return only && !is_server_part(only) && folder->loose < least ? only : NULL;
}

static InputFolder *child_named(const InputFolder *folder, const char *name) {
    EACH (InputFolder, child, folder->folders)
        if (g_ascii_strcasecmp(child->name, name) == 0)
            return child;
    return NULL;
}

// What lies inside the folders that only wrap it. A server's own folder is no wrapper.
static InputFolder *unwrapped(InputFolder *folder) {
    for (InputFolder *inner; !worker_is_usual_name(folder->name) && (inner = wrapped_folder(folder));)
        folder = inner;
    return folder;
}

// The name of a console such as node-3.log, or NULL. msrun's worker_3.log is of a rank, not of a server.
static const char *server_of_console(Pool *pool, const InputFile *file) {
    g_autofree char *name = layout_unpacked_path(input_file_name(file));
    char *dot = strrchr(name, '.');
    if (content_of(file) < HOLDS_TEXT || content_of(file) > HOLDS_CONSOLE || !dot)
        return NULL;
    *dot = '\0';
    bool is_of_rank = fnmatch("*worker?(_)+([0-9])", name, FNM_EXTMATCH | FNM_CASEFOLD) == 0;
    return worker_is_usual_name(name) && !is_of_rank ? pool_string(pool, name) : NULL;
}

// Consoles that lie side by side and are named after servers count as lying in those servers' folders.
static void file_named_consoles(Pool *pool, InputFolder *folder) {
    unsigned named = 0;
    EACH (const InputFolder, child, folder->folders) {
        if (is_server_part(child) && has_logs(child))
            return;
        named += worker_is_usual_name(child->name);
    }
    EACH (const InputFile, file, folder->files)
        named += server_of_console(pool, file) != NULL;
    if (named < 2 || worker_is_usual_name(folder->name) || folder->loose > HOLDS_CONSOLE)
        return;
    const GPtrArray *files = folder->files;
    folder->files = pool_list(pool);
    folder->loose = HOLDS_NOTHING;
    EACH (InputFile, file, files) {
        const char *name = server_of_console(pool, file);
        InputFolder *owner = name ? child_named(folder, name) : folder;
        if (!owner) {
            owner = folder_new(pool, name, pool_printf(pool, "%s/%s", folder->path, name), folder->length);
            g_ptr_array_add(folder->folders, owner);
        }
        owner->loose = MAX(owner->loose, name ? HOLDS_CONSOLE : content_of(file));
        owner->content = MAX(owner->content, owner->loose);
        g_ptr_array_add(owner->files, file);
    }
}

static bool is_named_like_a_server(const InputFolder *folder, const InputFolder *parent) {
    if (worker_is_usual_name(folder->name))
        return true;
    EACH (const InputFolder, other, parent->folders)
        if (other != folder && has_logs(other) && strncmp(other->name, folder->name, ALIKE_NAME_BYTES) == 0 &&
            strcspn(other->name, "0123456789-_.") == strcspn(folder->name, "0123456789-_."))
            return true;
    return false;
}

static bool has_named_servers(const InputFolder *folder) {
    unsigned named = 0;
    EACH (const InputFolder, child, folder->folders)
        named += has_logs(child) && worker_is_usual_name(child->name);
    return named > 1;
}

// A server too may have several folders of logs, one for each job or container. So the names must speak for servers,
// unless no logs of ranks lie anywhere else.
static bool holds_servers(const InputFolder *folder, bool has_all_ranks) {
    if ((worker_is_usual_name(folder->name) && !has_named_servers(folder)) ||
        (is_server_part(folder) && folder->content != HOLDS_RANKS))
        return false;
    has_all_ranks &= !is_server_part(folder);
    unsigned servers = 0;
    bool has_rich_server = false;
    EACH (const InputFolder, child, folder->folders) {
        bool has_ranks = child->content == HOLDS_RANKS, is_rich = child->content == folder->content;
        bool is_server = worker_is_usual_name(child->name) || (has_ranks && child->is_archive) ||
                         (has_all_ranks && (has_ranks || (has_logs(child) && is_named_like_a_server(child, folder))));
        is_server &= !is_server_part(child);
        servers += is_server;
        has_rich_server |= is_server && is_rich;
        if (is_rich && holds_servers(child, has_all_ranks))
            return true;
    }
    return servers > 1 && has_rich_server;
}

// Such as backup/a and backup/b beside a and b.
static bool repeats_neighbours(const InputFolder *folder, const InputFolder *parent) {
    EACH (const InputFolder, child, folder->folders) {
        const InputFolder *namesake =
            is_server_part(child) || !has_logs(child) ? NULL : child_named(parent, child->name);
        if (namesake && namesake != folder && has_logs(namesake))
            return !worker_is_usual_name(folder->name);
    }
    return false;
}

static const InputFolder *sole_richest(const InputFolder *folder) {
    const InputFolder *richest = NULL;
    EACH (const InputFolder, child, folder->folders) {
        if (child->content == folder->content && richest)
            return NULL;
        richest = child->content == folder->content ? child : richest;
    }
    return folder->loose == HOLDS_RANKS ? NULL : richest;
}

// Logs beside the subfolders, or a subfolder such as process_log, speak for one server. Two subfolders that look like
// servers themselves outweigh that, since merging servers would mix up their devices.
static bool is_one_server(const InputFolder *folder) {
    bool has_server_parts = folder->loose >= HOLDS_SERVER_FILE;
    EACH (const InputFolder, child, folder->folders)
        has_server_parts |= is_server_part(child) && has_logs(child);
    const InputFolder *richest = sole_richest(folder);
    unsigned servers = 0;
    EACH (const InputFolder, child, folder->folders) {
        if (child->content == folder->content && !worker_is_usual_name(folder->name) &&
            holds_servers(child, child == richest))
            return false;
        if (has_server_parts)
            servers += !is_server_part(child) && child->content == HOLDS_RANKS;
        else
            servers += has_logs(child) || is_named_like_a_server(child, folder);
    }
    return servers <= 1;
}

static bool is_general_name(const char *name) {
    return fnmatch("@(*log?(s)|log?(s)[-_.]*|job*|out?(put)?(s)|root|home|tmp|mnt|data|*日志*)", name,
                   FNM_EXTMATCH | FNM_CASEFOLD) == 0;
}

// Of the folders that wrap one server's logs, the one that is named after the server.
static const InputFolder *naming_folder(const InputFolder *top, bool has_siblings) {
    const InputFolder *named = top;
    bool is_settled = has_siblings && !top->is_archive;
    for (const InputFolder *folder = top; folder; folder = wrapped_folder(folder)) {
        const InputFolder *inner = is_settled ? NULL : wrapped_folder(folder);
        if (worker_is_usual_name(folder->name) && !(inner && worker_is_usual_name(inner->name)))
            return folder;
        if (!is_settled && (!is_general_name(folder->name) || (named == top && !has_siblings)))
            named = folder;
    }
    return named;
}

static void give_file(Worker *worker, InputFile *file, size_t root_length) {
    bool is_below = !file->is_archive_loss && strlen(file->file.relative) > root_length &&
                    (!root_length || file->file.relative[root_length - 1] == '/');
    file->file.relative = is_below ? file->file.relative + root_length : input_file_name(file);
    g_ptr_array_add(worker->files, file);
}

static void give_folder(Worker *worker, const InputFolder *folder, const InputFolder *root, size_t root_length) {
    root_length = folder == root ? root->length : root_length;
    EACH (InputFile, file, folder->files)
        give_file(worker, file, root_length);
    EACH (const InputFolder, child, folder->folders)
        give_folder(worker, child, root, root_length);
}

static void add_server(GPtrArray *workers, const InputFolder *top, bool has_siblings) {
    const InputFolder *root = naming_folder(top, has_siblings);
    give_folder(worker_add(workers, root->name, top->path), top, root, top->length);
}

// A rank table counts wherever it lies. A text that says nothing and belongs to no server does not.
static void give_rank_tables(Worker *worker, const InputFolder *folder, size_t root_length) {
    EACH (InputFile, file, folder->files) {
        if (file->type && file->type->format == FORMAT_RANK_TABLE)
            give_file(worker, file, root_length);
        else if (file->is_doubtful)
            file->left_out = N_("is text that tells nothing of the job");
    }
}

static void give_rank_tables_below(Worker *worker, const InputFolder *folder, size_t root_length) {
    give_rank_tables(worker, folder, root_length);
    EACH (const InputFolder, child, folder->folders)
        give_rank_tables_below(worker, child, root_length);
}

// What a damaged archive has lost may be of any server in it.
static void share_losses(const GPtrArray *workers, unsigned first, const InputFolder *folder) {
    EACH (InputFile, file, folder->files)
        for (unsigned i = first; input_file_is_loss(file) && i < workers->len; i++)
            give_file(workers->pdata[i], file, strlen(file->file.relative));
}

static void add_servers(GPtrArray *workers, const InputFolder *folder) {
    unsigned first = workers->len;
    const InputFolder *richest = sole_richest(folder);
    g_autoptr(GPtrArray) others = g_ptr_array_new();
    EACH (InputFolder, child, folder->folders) {
        if (*child->name != '.' && (holds_servers(child, child == richest) || repeats_neighbours(child, folder)))
            add_servers(workers, child);
        else if (has_logs(child) || is_named_like_a_server(child, folder))
            add_server(workers, child, true);
        else
            g_ptr_array_add(others, child);
    }
    if (folder->loose >= HOLDS_CONSOLE || workers->len == first) {
        Worker *own = worker_add(workers, folder->name, folder->path);
        EACH (InputFile, file, folder->files)
            if (!input_file_is_loss(file))
                give_file(own, file, folder->length);
    } else {
        give_rank_tables(workers->pdata[first], folder, folder->length);
    }
    EACH (const InputFolder, other, others)
        give_rank_tables_below(workers->pdata[first], other, folder->length);
    share_losses(workers, first, folder);
}

void server_folders_find(GPtrArray *workers, const GPtrArray *files, const char *path) {
    g_autoptr(Pool) pool = pool_new();
    InputFolder *root = tree_new(pool, files, path);
    file_named_consoles(pool, unwrapped(root));
    if (is_one_server(root))
        add_server(workers, root, false);
    else
        add_servers(workers, root);
}

bool server_folders_are_named(const GPtrArray *files, const char *path) {
    g_autoptr(Pool) pool = pool_new();
    const InputFolder *folder = unwrapped(tree_new(pool, files, path));
    return has_named_servers(folder) && !is_one_server(folder);
}

bool server_folders_find_super_pod(GPtrArray *workers, const GPtrArray *files, const char *path, GError **error) {
    static const struct {
        const char *folder, *prefix;
    } roles[] = {[WORKER_HOST] = {"host", ""}, [WORKER_BMC] = {"bmc", "BMC:"}, [WORKER_SWITCH] = {"lcne", "LCNE:"}};
    g_autoptr(Pool) pool = pool_new();
    g_autoptr(GPtrArray) wrappers = g_ptr_array_new();
    for (const InputFolder *root = tree_new(pool, files, path); root && !workers->len; root = wrapped_folder(root)) {
        g_ptr_array_add(wrappers, (void *)root);
        for (WorkerRole role = WORKER_HOST; role < G_N_ELEMENTS(roles); role++) {
            InputFolder *group = child_named(root, roles[role].folder);
            if (!group)
                continue;
            if (role == WORKER_HOST) {
                file_named_consoles(pool, group);
                add_servers(workers, group);
                continue;
            }
            unsigned first = workers->len;
            EACH (const InputFolder, member, group->folders) {
                Worker *worker =
                    worker_add(workers, pool_printf(pool, "%s%s", roles[role].prefix, member->name), member->path);
                worker->role = role;
                give_folder(worker, member, member, 0);
            }
            share_losses(workers, first, group);
        }
    }
    EACH (const InputFolder, wrapper, wrappers)
        share_losses(workers, 0, wrapper);
    return workers->len ||
           error_set(error, "%s has no host/NAME, bmc/NAME or lcne/NAME folder, as -s super_pod needs", path);
}
