#include "fdctl/offline/server_folders.h"

#include <fnmatch.h>

#include "common/each.h"
#include "common/error.h"
#include "common/language.h"
#include "fdctl/offline/input_tree.h"

enum { ALIKE_NAME_BYTES = 3 };

static bool is_named_like_a_server(const InputFolder *folder, const InputFolder *parent) {
    if (worker_is_usual_name(folder->name))
        return true;
    EACH (const InputFolder, other, parent->folders)
        if (other != folder && input_folder_has_logs(other) &&
            strncmp(other->name, folder->name, ALIKE_NAME_BYTES) == 0 &&
            strcspn(other->name, "0123456789-_.") == strcspn(folder->name, "0123456789-_."))
            return true;
    return false;
}

static bool has_named_servers(const InputFolder *folder) {
    unsigned named = 0;
    EACH (const InputFolder, child, folder->folders)
        named += input_folder_has_logs(child) && worker_is_usual_name(child->name);
    return named > 1;
}

// A server too may have several folders of logs, one for each job or container. So the names must speak for servers,
// unless no logs of ranks lie anywhere else.
static bool holds_servers(const InputFolder *folder, bool has_all_ranks) {
    if ((worker_is_usual_name(folder->name) && !has_named_servers(folder)) ||
        (input_folder_is_server_part(folder) && folder->content != HOLDS_RANKS))
        return false;
    has_all_ranks &= !input_folder_is_server_part(folder);
    unsigned servers = 0;
    bool has_rich_server = false;
    EACH (const InputFolder, child, folder->folders) {
        bool has_ranks = child->content == HOLDS_RANKS, is_rich = child->content == folder->content;
        bool is_server =
            worker_is_usual_name(child->name) || (has_ranks && child->is_archive) ||
            (has_all_ranks && (has_ranks || (input_folder_has_logs(child) && is_named_like_a_server(child, folder))));
        is_server &= !input_folder_is_server_part(child);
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
        const InputFolder *namesake = input_folder_is_server_part(child) || !input_folder_has_logs(child)
                                          ? NULL
                                          : input_folder_child(parent, child->name);
        if (namesake && namesake != folder && input_folder_has_logs(namesake))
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
        has_server_parts |= input_folder_is_server_part(child) && input_folder_has_logs(child);
    const InputFolder *richest = sole_richest(folder);
    unsigned servers = 0;
    EACH (const InputFolder, child, folder->folders) {
        if (child->content == folder->content && !worker_is_usual_name(folder->name) &&
            holds_servers(child, child == richest))
            return false;
        if (has_server_parts)
            servers += !input_folder_is_server_part(child) && child->content == HOLDS_RANKS;
        else
            servers += input_folder_has_logs(child) || is_named_like_a_server(child, folder);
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
    for (const InputFolder *folder = top; folder; folder = input_folder_wrapped(folder)) {
        const InputFolder *inner = is_settled ? NULL : input_folder_wrapped(folder);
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
        else if (input_folder_has_logs(child) || is_named_like_a_server(child, folder))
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
    InputFolder *root = input_tree_new(pool, files, path);
    input_folder_sort_consoles(pool, input_folder_unwrapped(root));
    if (is_one_server(root))
        add_server(workers, root, false);
    else
        add_servers(workers, root);
}

bool server_folders_are_named(const GPtrArray *files, const char *path) {
    g_autoptr(Pool) pool = pool_new();
    const InputFolder *folder = input_folder_unwrapped(input_tree_new(pool, files, path));
    return has_named_servers(folder) && !is_one_server(folder);
}

bool server_folders_find_super_pod(GPtrArray *workers, const GPtrArray *files, const char *path, GError **error) {
    static const struct {
        const char *folder, *prefix;
    } roles[] = {[WORKER_HOST] = {"host", ""}, [WORKER_BMC] = {"bmc", "BMC:"}, [WORKER_SWITCH] = {"lcne", "LCNE:"}};
    g_autoptr(Pool) pool = pool_new();
    g_autoptr(GPtrArray) wrappers = g_ptr_array_new();
    for (const InputFolder *root = input_tree_new(pool, files, path); root && !workers->len;
         root = input_folder_wrapped(root)) {
        g_ptr_array_add(wrappers, (void *)root);
        for (WorkerRole role = WORKER_HOST; role < G_N_ELEMENTS(roles); role++) {
            InputFolder *group = input_folder_child(root, roles[role].folder);
            if (!group)
                continue;
            if (role == WORKER_HOST) {
                input_folder_sort_consoles(pool, group);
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
