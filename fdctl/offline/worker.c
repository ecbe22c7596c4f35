#include "fdctl/offline/worker.h"

#include <fnmatch.h>

#include "common/each.h"
#include "common/error.h"
#include "common/language.h"

static void worker_free(void *data) {
    Worker *worker = data;
    g_free(worker->name);
    g_free(worker->own_name);
    g_free(worker->folder);
    g_hash_table_unref(worker->ranks);
    g_hash_table_unref(worker->mixed_consoles);
    g_ptr_array_unref(worker->files);
    collected_free(worker->collected);
    g_hash_table_unref(worker->settings);
    g_free(worker);
}

GPtrArray *worker_array_new(void) {
    return g_ptr_array_new_with_free_func(worker_free);
}

Worker *worker_add(GPtrArray *workers, const char *name, const char *folder) {
    Worker *worker = g_new0(Worker, 1);
    worker->own_name = input_path_shown(name);
    worker->name = g_strdup(worker->own_name);
    worker->ranks = g_hash_table_new(NULL, NULL);
    worker->mixed_consoles = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    worker->folder = folder ? input_path_shown(folder) : NULL;
    worker->files = g_ptr_array_new();
    worker->settings = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_ptr_array_add(workers, worker);
    return worker;
}

void worker_collect(Worker *worker, const CollectedOptions *options) {
    collected_free(worker->collected);
    worker->collected = collected_new(options);
    worker->log_count = 0;
    for (unsigned next = 0; next < worker->files->len;) {
        InputFile **files = (InputFile **)worker->files->pdata;
        const char *kind = files[next]->kind;
        g_autoptr(GPtrArray) of_kind = g_ptr_array_new();
        for (; next < worker->files->len && files[next]->kind == kind; next++)
            g_ptr_array_add(of_kind, &files[next]->file);
        worker->log_count += collected_add(worker->collected, of_kind, kind);
    }
}

bool worker_is_usual_name(const char *name) {
    return g_hostname_is_ip_address(name) ||
           fnmatch("?(*[-_.])@(@(worker|node|host|server|master|slave)?([-_])+([0-9])|master|slave|chief|launcher)",
                   name, FNM_EXTMATCH | FNM_CASEFOLD) == 0;
}

static char *name_by_folder(const Worker *worker) {
    g_autofree char *name = g_path_get_basename(worker->folder);
    if (!g_str_equal(name, worker->own_name))
        return g_steal_pointer(&name);
    g_autofree char *parent = g_path_get_dirname(worker->folder), *above = g_path_get_basename(parent);
    return g_strconcat(above, "/", name, NULL);
}

void workers_make_names_unique(const GPtrArray *workers) {
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) shared = g_hash_table_new(g_str_hash, g_str_equal);
    EACH (const Worker, worker, workers)
        if (!g_hash_table_add(seen, worker->own_name))
            g_hash_table_add(shared, worker->own_name);
    g_autoptr(GHashTable) taken = g_hash_table_new(g_str_hash, g_str_equal);
    EACH (Worker, worker, workers) {
        bool needs_folder = worker->folder && g_hash_table_contains(shared, worker->own_name);
        g_autofree char *name = needs_folder ? name_by_folder(worker) : g_strdup(worker->own_name);
        g_free(worker->name);
        worker->name = g_strdup(name);
        for (unsigned number = 2; g_hash_table_contains(taken, worker->name); number++) {
            g_free(worker->name);
            worker->name = g_strdup_printf("%s~%u", name, number);
        }
        g_hash_table_add(taken, worker->name);
    }
}

static const InputFile *first_loss(const GPtrArray *workers) {
    EACH (const Worker, worker, workers)
        EACH (const InputFile, file, worker->files)
            if (file->is_archive_loss)
                return file;
    return NULL;
}

bool workers_collect(const GPtrArray *workers, const CollectedOptions *options, const char *place, GError **error) {
    size_t logs = 0, parts = 0;
    EACH (Worker, worker, workers) {
        worker_collect(worker, options);
        logs += worker->log_count;
        parts += collected_part_count(worker->collected);
    }
    const InputFile *loss = logs ? NULL : first_loss(workers);
    if (loss)
        return error_set(error, "no logs could be read: %s %s", input_file_name(loss), _(loss->file.problem));
    if (!logs && !parts)
        g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_NOENT,
                    _("no logs found in %s; looked for plog-<pid>_<time>.log (process_log), consoles, messages, dmesg, "
                      "npu_info_*.txt, device_log, dl_log and MindIE logs, and the output of 'parse'. Check the path"),
                    place);
    return logs || parts;
}
