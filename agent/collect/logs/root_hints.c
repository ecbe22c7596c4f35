#include "agent/collect/logs/root_hints.h"

#include <limits.h>
#include <string.h>

#include "common/each.h"
#include "common/span.h"

enum { MAX_HINTS = 32, MAX_DESCRIPTORS = 1024 };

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

void root_hints_add(const HostProcess *process, GHashTable *hints) {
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

bool root_hints_uses_npu(const HostProcess *process) {
    bool has_device = false;
    g_autoptr(GPtrArray) files = open_files(process);
    EACH (const char, file, files)
        has_device |= g_str_has_prefix(file, "/dev/davinci");
    g_autofree char *maps = has_device ? process_read_entry(process->host_pid, "maps", NULL) : NULL;
    return maps && strstr(maps, "/libascendcl.so");
}
