#include "agent/collect/process/mounts.h"

#include <string.h>

#include "common/each.h"
#include "common/span.h"

enum { FIELD_DEVICE = 2, FIELD_ROOT, FIELD_POINT, FIELD_REST };

typedef struct {
    char *device;
    char *root;  // the folder of the file system that is mounted
    char *point; // where
    char *type;
} Mount;

const char *path_below(const char *path, const char *folder) {
    size_t length = g_str_equal(folder, "/") ? 0 : strlen(folder);
    return strncmp(path, folder, length) == 0 && (!path[length] || path[length] == '/') ? path + length : NULL;
}

static void mount_clear(void *data) {
    Mount *mount = data;
    g_free(mount->device);
    g_free(mount->root);
    g_free(mount->point);
    g_free(mount->type);
}

static GArray *read_mounts(FILE *table) {
    GArray *mounts = g_array_new(FALSE, FALSE, sizeof(Mount));
    g_array_set_clear_func(mounts, mount_clear);
    g_autofree char *line = NULL;
    for (size_t size = 0; getline(&line, &size, table) > 0;) {
        g_auto(GStrv) fields = g_strsplit(line, " ", FIELD_REST + 1);
        if (g_strv_length(fields) <= FIELD_REST)
            continue;
        Span type = span_until(span_after(span_of(fields[FIELD_REST]), "- "), " ");
        Mount mount = {g_strdup(fields[FIELD_DEVICE]), g_strcompress(fields[FIELD_ROOT]),
                       g_strcompress(fields[FIELD_POINT]), g_strndup(type.at ?: "", type.len)};
        g_array_append_val(mounts, mount);
    }
    return mounts;
}

// The deepest mount above the path; of several on one point, the last.
static const Mount *find_mount(const GArray *mounts, const char *path) {
    const Mount *best = NULL;
    EACH_IN_ARRAY (Mount, mount, mounts) {
        if (path_below(path, mount->point) && (!best || strlen(mount->point) >= strlen(best->point)))
            best = mount;
    }
    return best;
}

GStrv mounts_translate(const char *path, FILE *from, FILE *to) {
    g_autoptr(GStrvBuilder) paths = g_strv_builder_new();
    g_autoptr(GArray) sources = read_mounts(from);
    g_autoptr(GArray) targets = read_mounts(to);
    const Mount *source = find_mount(sources, path);
    if (!source)
        return g_strv_builder_end(paths);
    g_autofree char *on_device = g_build_filename(source->root, path_below(path, source->point), NULL);
    EACH_IN_ARRAY (Mount, target, targets) {
        const char *rest = path_below(on_device, target->root);
        if (!rest || !g_str_equal(target->device, source->device))
            continue;
        g_autofree char *translated = g_build_filename(target->point, rest, NULL);
        g_strv_builder_add(paths, translated);
    }
    return g_strv_builder_end(paths);
}

static bool is_remote(const Mount *mount) {
    static const char *const types[] = {"nfs",  "nfs4", "lustre", "gpfs", "ceph",
                                        "cifs", "smb3", "beegfs", "fuse", NULL};
    return g_strv_contains(types, mount->type) ||
           (g_str_has_prefix(mount->type, "fuse.") && !g_str_equal(mount->type, "fuse.lxcfs"));
}

char *mounts_describe(const char *path, FILE *table) {
    g_autoptr(GArray) mounts = read_mounts(table);
    const Mount *found = path ? find_mount(mounts, path) : NULL;
    EACH_IN_ARRAY (const Mount, mount, path ? NULL : mounts) {
        if (is_remote(mount) && found && !g_str_equal(found->device, mount->device))
            return NULL;
        found = is_remote(mount) && !found ? mount : found;
    }
    return found ? g_strdup_printf("%s (%s)", found->point, found->type) : NULL;
}
