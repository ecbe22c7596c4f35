#include "fdctl/offline/worker.h"

#include <fnmatch.h>

#include "common/each.h"
#include "common/error.h"
#include "common/language.h"

static void worker_free(void *data) {
    Worker *worker = data;
    g_free(worker->name);
    g_free(worker->folder);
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
    worker->name = g_utf8_make_valid(name, -1);
    worker->folder = folder ? g_utf8_make_valid(folder, -1) : NULL;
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
    return fnmatch("@(worker|node|host|server)?([-_])+([0-9])", name, FNM_EXTMATCH | FNM_CASEFOLD) == 0;
}

void workers_make_names_unique(const GPtrArray *workers) {
    g_autoptr(GHashTable) counts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    EACH (const Worker, worker, workers)
        g_hash_table_insert(counts, g_strdup(worker->name),
                            GUINT_TO_POINTER(GPOINTER_TO_UINT(g_hash_table_lookup(counts, worker->name)) + 1));
    g_autoptr(GHashTable) taken = g_hash_table_new(g_str_hash, g_str_equal);
    EACH (Worker, worker, workers) {
        bool is_shared = GPOINTER_TO_UINT(g_hash_table_lookup(counts, worker->name)) > 1;
        g_autofree char *base = g_steal_pointer(&worker->name);
        g_autofree char *folder = is_shared && worker->folder ? g_path_get_basename(worker->folder) : NULL;
        const char *name = folder ?: base;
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
