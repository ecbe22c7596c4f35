#include "fdctl/offline/copies.h"

#include "common/each.h"
#include "common/language.h"
#include "common/plog_path.h"
#include "common/pool.h"

// Two servers may well have parsed files that are as good as empty.
enum { LEAST_TELLING_BYTES = 64 };
// A shorter number after a name makes another server's name.
enum { SHORTEST_DATE = 5 };

// Equal for a file and its copy. A plog's name holds its pid and the time of its first line.
static const char *key_of(Pool *pool, const InputFile *file) {
    const char *name = input_file_name(file);
    if (input_file_is_process_log(file))
        return pool_printf(pool, "%.*s", (int)strspn(name, G_CSET_a_2_z G_CSET_DIGITS "_-"), name);
    g_autofree char *unpacked = file->content ? layout_unpacked_path(name) : NULL;
    return pool_printf(pool, "%s %" G_GUINT64_FORMAT, unpacked ?: name, file->file.size);
}

static void index_add(Pool *pool, GHashTable *index, const char *key, void *item) {
    GPtrArray *items = g_hash_table_lookup(index, key);
    if (!items)
        g_hash_table_insert(index, (void *)key, items = pool_list(pool));
    g_ptr_array_add(items, item);
}

static bool is_comparable(const InputFile *file) {
    return file->type && file->file.size && !file->file.problem;
}

// A plog may have grown since it was copied.
static bool is_copy_of(InputFile *copy, InputFile *original) {
    if (input_file_is_process_log(copy) &&
        plog_path_is_run_log(copy->file.path) != plog_path_is_run_log(original->file.path))
        return false;
    if (copy->file.size == original->file.size)
        return input_file_hash(copy) == input_file_hash(original);
    return copy->file.size < original->file.size && input_file_start_hash(copy) == input_file_start_hash(original);
}

static bool ends_with_folder(const InputFile *file, const InputFile *other) {
    g_autofree char *folder = g_path_get_dirname(file->file.relative), *end = g_path_get_dirname(other->file.relative);
    return g_str_equal(end, ".") || g_str_has_suffix(folder, end);
}

// Two ranks can print the same, each into its own folder.
static bool may_be_copies(const InputFile *a, const InputFile *b) {
    return a->kind == b->kind && (input_file_is_process_log(a) || ends_with_folder(a, b) || ends_with_folder(b, a));
}

static void leave_out(InputFile *copy) {
    copy->type = NULL;
    copy->left_out = N_("is a copy of a file that was read");
}

void worker_drop_copies(Worker *worker) {
    g_autoptr(Pool) pool = pool_new();
    GHashTable *index = pool_table(pool);
    EACH (InputFile, file, worker->files) {
        if (!is_comparable(file))
            continue;
        const char *key = key_of(pool, file);
        const GPtrArray *earlier = g_hash_table_lookup(index, key);
        EACH (InputFile, other, earlier) {
            if (!file->type || !other->type || !may_be_copies(file, other))
                continue;
            if (is_copy_of(file, other)) {
                leave_out(file);
            } else if (is_copy_of(other, file)) {
                leave_out(other);
            }
        }
        if (file->type)
            index_add(pool, index, key, file);
    }
}

typedef struct {
    Worker *worker;
    GHashTable *files;  // key -> InputFile
    GPtrArray *telling; // InputFile: those of ranks, or all if there are none
    bool has_ranks, is_merged;
} WorkerPrint;

static WorkerPrint *print_of(Pool *pool, Worker *worker) {
    WorkerPrint *print = POOL_NEW(pool, WorkerPrint);
    *print = (WorkerPrint){worker, pool_table(pool), .telling = pool_list(pool)};
    EACH (const InputFile, file, worker->files)
        print->has_ranks |= input_file_has_ranks(file) && file->file.size > LEAST_TELLING_BYTES;
    EACH (InputFile, file, worker->files) {
        if (!is_comparable(file) || (print->has_ranks && !input_file_has_ranks(file)))
            continue;
        g_ptr_array_add(print->telling, file);
        index_add(pool, print->files, key_of(pool, file), file);
    }
    return print;
}

// Such as worker-1 and "worker-1 (2)", but not worker-10 or worker-1-0.
static bool is_named_after(const Worker *copy, const Worker *original) {
    const char *at = strstr(copy->own_name, original->own_name), *end = at ? at + strlen(original->own_name) : NULL;
    return at && (at == copy->own_name || !g_ascii_isalnum(at[-1])) && !g_ascii_isalnum(*end) &&
           !(*end && strchr("-_.", *end) && g_ascii_isdigit(end[1]) && strlen(end) < SHORTEST_DATE);
}

static bool is_copy_of_worker(Pool *pool, const WorkerPrint *copy, const WorkerPrint *original) {
    if (!copy->has_ranks && !is_named_after(copy->worker, original->worker))
        return false;
    bool has_equal = false;
    EACH (InputFile, file, copy->telling) {
        const GPtrArray *twins = g_hash_table_lookup(original->files, key_of(pool, file));
        const InputFile *found = NULL;
        EACH (InputFile, twin, twins)
            found = !found && is_copy_of(file, twin) ? twin : found;
        if (!found)
            return false;
        has_equal |= found->file.size == file->file.size;
    }
    return has_equal || is_named_after(copy->worker, original->worker);
}

static bool is_parsed(const Worker *worker) {
    EACH (const InputFile, file, worker->files)
        if (file->type && (file->type->format == FORMAT_EVENTS || file->type->format == FORMAT_CLEANED_FAULTS))
            return true;
    return false;
}

static bool has_better_name(const Worker *worker, const Worker *other) {
    bool is_original = is_named_after(other, worker), is_copy = is_named_after(worker, other);
    int better = is_original - is_copy
                     ?: worker_is_usual_name(worker->own_name) - worker_is_usual_name(other->own_name)
                     ?: is_parsed(other) - is_parsed(worker);
    if (better || !worker->files->len || !other->files->len)
        return better > 0;
    return strlen(((InputFile *)worker->files->pdata[0])->file.path) <
           strlen(((InputFile *)other->files->pdata[0])->file.path);
}

void worker_merge(Worker *kept, const Worker *other) {
    if (has_better_name(other, kept)) {
        g_free(kept->own_name);
        g_free(kept->folder);
        kept->own_name = g_strdup(other->own_name);
        kept->folder = g_strdup(other->folder);
    }
    g_ptr_array_extend(kept->files, other->files, NULL, NULL);
}

// Leaves out the copy's logs that have since grown, and returns whether any starts as the original's does.
static bool drop_earlier_logs(const Worker *copy, const Worker *original) {
    bool has_any = false;
    EACH (InputFile, file, copy->files) {
        EACH (const InputFile, other, original->files) {
            if (!is_comparable(file) || !is_comparable(other) ||
                !g_str_equal(file->file.relative, other->file.relative) ||
                input_file_start_hash(file) != input_file_start_hash(other))
                continue;
            has_any = true;
            if (file->file.size < other->file.size && file->type->format == FORMAT_LOG)
                leave_out(file);
        }
    }
    return has_any;
}

static bool has_process_logs(const Worker *worker) {
    EACH (const InputFile, file, worker->files)
        if (input_file_is_process_log(file))
            return true;
    return false;
}

// Where no rank says who it is, only the name shows that a folder is an earlier or a parsed copy.
static void merge_named_copies(GPtrArray *workers) {
    for (unsigned i = workers->len; i-- > 0;) {
        const Worker *copy = workers->pdata[i];
        if (has_process_logs(copy) || worker_is_usual_name(copy->own_name))
            continue;
        EACH (Worker, original, workers) {
            if (!g_str_equal(copy->own_name, original->own_name) && is_named_after(copy, original) &&
                (is_parsed(copy) != is_parsed(original) || drop_earlier_logs(copy, original))) {
                worker_merge(original, copy);
                g_ptr_array_remove_index(workers, i);
                break;
            }
        }
    }
}

void workers_drop_copies(GPtrArray *workers) {
    g_autoptr(Pool) pool = pool_new();
    GPtrArray *prints = pool_list(pool);
    GHashTable *holders = pool_table(pool);
    EACH (Worker, worker, workers) {
        WorkerPrint *print = print_of(pool, worker);
        g_ptr_array_add(prints, print);
        EACH_KEY (const char, key, print->files)
            index_add(pool, holders, key, print);
    }
    for (unsigned i = prints->len; i-- > 0;) {
        WorkerPrint *copy = prints->pdata[i];
        const GPtrArray *others =
            copy->telling->len ? g_hash_table_lookup(holders, key_of(pool, copy->telling->pdata[0])) : NULL;
        EACH (const WorkerPrint, other, others) {
            copy->is_merged = other != copy && !other->is_merged && is_copy_of_worker(pool, copy, other);
            if (copy->is_merged) {
                worker_merge(other->worker, copy->worker);
                g_ptr_array_remove_index(workers, i);
                break;
            }
        }
    }
    merge_named_copies(workers);
    EACH (Worker, worker, workers)
        worker_drop_copies(worker);
}
