#include "fdctl/offline/job_folders.h"

#include <fnmatch.h>

#include "common/each.h"
#include "fdctl/offline/copies.h"

char *job_folder_of(const Worker *worker) {
    return g_path_get_dirname(worker->folder ?: "");
}

static bool is_in_folder_of_a_kind(const Worker *worker) {
    g_autofree char *folder = job_folder_of(worker), *name = g_path_get_basename(folder);
    return fnmatch("?(@(p|s|sys|process|train|training|host|device|dl|ascend|cann|os|pod|app|npu|mindie|env*|console|"
                   "std@(out|err)|dmesg|messages)?(s)?([-_]))?(log?(s)|check|out?(put)?(s)|*日志)",
                   name, FNM_EXTMATCH | FNM_CASEFOLD) == 0;
}

static void add_sources(GHashTable *sources, const Worker *worker) {
    EACH (const InputFile, file, worker->files)
        if (file->type)
            g_hash_table_add(sources, (void *)file->type->source);
}

static bool complement_each_other(const Worker *first, const Worker *second) {
    g_autoptr(GHashTable) sources = g_hash_table_new(g_str_hash, g_str_equal);
    add_sources(sources, first);
    EACH (const InputFile, file, second->files)
        if (file->type && g_hash_table_contains(sources, file->type->source))
            return false;
    return is_in_folder_of_a_kind(first) || is_in_folder_of_a_kind(second);
}

static void merge_kinds(GPtrArray *workers) {
    g_autoptr(GHashTable) by_name = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (unsigned i = 0; i < workers->len; i++) {
        Worker *worker = workers->pdata[i], *earlier = g_hash_table_lookup(by_name, worker->own_name);
        if (earlier && complement_each_other(earlier, worker)) {
            worker_merge(earlier, worker);
            g_ptr_array_remove_index(workers, i--);
        } else {
            g_hash_table_insert(by_name, g_strdup(worker->own_name), worker);
        }
    }
}

void job_folders_tidy(GPtrArray *workers) {
    merge_kinds(workers);
    workers_drop_copies(workers);
    workers_make_names_unique(workers);
}

static bool holds_several_jobs(const GPtrArray *workers) {
    g_autoptr(GHashTable) by_name = g_hash_table_new(g_str_hash, g_str_equal);
    EACH (Worker, worker, workers) {
        const Worker *namesake = g_hash_table_lookup(by_name, worker->own_name);
        g_hash_table_insert(by_name, worker->own_name, worker);
        if (!namesake)
            continue;
        g_autofree char *folder = job_folder_of(worker), *other_folder = job_folder_of(namesake);
        if (g_str_equal(folder, other_folder))
            continue;
        if (!worker->job_size || worker->job_size != namesake->job_size)
            return true;
        EACH_KEY (void, rank, worker->ranks)
            if (g_hash_table_contains(namesake->ranks, rank))
                return true;
    }
    return false;
}

GPtrArray *job_folders_split(const GPtrArray *workers) {
    GPtrArray *jobs = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    g_autoptr(GHashTable) by_folder = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    bool are_several = holds_several_jobs(workers);
    EACH (Worker, worker, workers) {
        g_autofree char *folder = are_several ? job_folder_of(worker) : g_strdup("");
        GPtrArray *job = g_hash_table_lookup(by_folder, folder);
        if (!job) {
            g_hash_table_insert(by_folder, g_steal_pointer(&folder), job = g_ptr_array_new());
            g_ptr_array_add(jobs, job);
        }
        g_ptr_array_add(job, worker);
    }
    return jobs;
}
