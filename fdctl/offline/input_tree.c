#include "fdctl/offline/input_tree.h"

#include <fnmatch.h>

#include "common/each.h"
#include "common/source.h"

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

InputFolder *input_tree_new(Pool *pool, const GPtrArray *files, const char *path) {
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

bool input_folder_is_server_part(const InputFolder *folder) {
    return layout_is_server_subfolder(folder->name);
}

bool input_folder_has_logs(const InputFolder *folder) {
    return *folder->name != '.' && (folder->content >= HOLDS_CONSOLE || folder->has_loss);
}

InputFolder *input_folder_wrapped(const InputFolder *folder) {
    InputFolder *only = NULL;
    FolderContent least = folder->content == HOLDS_TEXT ? HOLDS_TEXT : HOLDS_CONSOLE;
    EACH (InputFolder, child, folder->folders) {
        if (child->content < least && !child->has_loss)
            continue;
        if (only)
            return NULL;
        only = child;
    }
    return only && !input_folder_is_server_part(only) && folder->loose < least ? only : NULL;
}

InputFolder *input_folder_child(const InputFolder *folder, const char *name) {
    EACH (InputFolder, child, folder->folders)
        if (g_ascii_strcasecmp(child->name, name) == 0)
            return child;
    return NULL;
}

InputFolder *input_folder_unwrapped(InputFolder *folder) {
    for (InputFolder *inner; !worker_is_usual_name(folder->name) && (inner = input_folder_wrapped(folder));)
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

void input_folder_sort_consoles(Pool *pool, InputFolder *folder) {
    unsigned named = 0;
    EACH (const InputFolder, child, folder->folders) {
        if (input_folder_is_server_part(child) && input_folder_has_logs(child))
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
        InputFolder *owner = name ? input_folder_child(folder, name) : folder;
        if (!owner) {
            owner = folder_new(pool, name, pool_printf(pool, "%s/%s", folder->path, name), folder->length);
            g_ptr_array_add(folder->folders, owner);
        }
        owner->loose = MAX(owner->loose, name ? HOLDS_CONSOLE : content_of(file));
        owner->content = MAX(owner->content, owner->loose);
        g_ptr_array_add(owner->files, file);
    }
}
