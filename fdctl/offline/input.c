#include "fdctl/offline/input.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/parse/collected/content.h"
#include "common/each.h"
#include "common/phrase.h"
#include "common/source.h"
#include "common/text.h"
#include "common/walltime.h"

enum { MOST_LEFT_OUT = 100 };

typedef struct {
    InputFile *file;
    bool is_pipe, is_standard_input;
    GPtrArray *held; // InputFile: what takes the file's place; NULL if it stays
} InputTask;

Input input_new(Catalog *catalog, bool performance, const char *output) {
    return (Input){
        {.options = input_file_options(catalog, performance)}, output, input_file_array_new(), worker_array_new()};
}

void input_clear(Input *input) {
    g_clear_pointer(&input->workers, g_ptr_array_unref);
    g_clear_pointer(&input->files, g_ptr_array_unref);
}

static void open_file(InputTask *task, const InputRules *rules) {
    FolderFile *file = &task->file->file;
    int descriptor = task->is_standard_input
                         ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                         : open(file->path, O_RDONLY | O_CLOEXEC | (task->is_pipe ? 0 : O_NONBLOCK));
    if (descriptor < 0) {
        file->problem = g_strconcat(N_("cannot be read"), ": ", g_strerror(errno), NULL);
        task->file->type = task->file->type ?: &layout_console;
        return;
    }
    task->held = input_file_array_new();
    unpacking_read(task->file, descriptor, rules, task->held);
    close(descriptor);
}

static void run_task(void *data, void *rules) {
    InputTask *task = data;
    InputFile *file = task->file;
    if (file->file.is_folder || g_strcmp0(file->kind, "custom_log") == 0)
        return;
    bool is_open = unpacking_classify(file, rules);
    if ((is_open || task->is_pipe) && !file->file.problem) {
        open_file(task, rules);
    } else if (file->type && g_str_equal(file->type->source, SOURCE_CONSOLE)) {
        char start[CONTENT_SAMPLE_BYTES];
        file->left_out = content_against_named_console(input_file_peek(file, start, sizeof start));
        file->type = file->left_out ? NULL : file->type;
    }
}

// The path of the output folder below the listed one, with a slash at its end; NULL if it lies elsewhere.
static char *output_below(const Input *input, const char *path) {
    if (!input->output)
        return NULL;
    g_autofree char *absolute = g_canonicalize_filename(path, NULL), *root = g_strconcat(absolute, "/", NULL);
    g_autofree char *output = g_canonicalize_filename(input->output, NULL);
    return g_str_has_prefix(output, root) ? g_strconcat(output + strlen(root), "/", NULL) : NULL;
}

static bool list_disk(const Input *input, const char *path, const char *kind, GPtrArray *files, GError **error) {
    g_autoptr(GPtrArray) listed = folder_list(path, error);
    g_autofree char *output = output_below(input, path);
    EACH (FolderFile, found, listed) {
        if (layout_is_clutter(found->relative) || (output && g_str_has_prefix(found->relative, output)))
            continue;
        InputFile *file = input_file_add(files, "", 0, kind);
        g_free(file->file.path);
        file->file = *found;
        found->path = found->problem = NULL;
    }
    return listed;
}

static void list_pipe(const char *path, const char *kind, GPtrArray *files) {
    InputFile *file = input_file_add(files, path, (size_t)(span_basename(span_of(path)).at - path), kind);
    g_autoptr(GDateTime) now = g_date_time_new_now_local();
    file->file.changed_wall_us = g_date_time_to_unix(now) * US_PER_S + g_date_time_get_utc_offset(now);
    file->file.was_named = true;
}

static int compare_paths(const void *a, const void *b) {
    return text_compare_natural((*(InputFile *const *)a)->file.path, (*(InputFile *const *)b)->file.path);
}

GPtrArray *input_list(Input *input, const char *path, const char *kind, GError **error) {
    struct stat status;
    bool is_standard_input = g_str_equal(path, "-") || g_str_equal(path, "/dev/stdin");
    bool is_pipe = is_standard_input || (stat(path, &status) == 0 && S_ISFIFO(status.st_mode));
    g_autoptr(GPtrArray) listed = input_file_array_new();
    if (is_pipe)
        list_pipe(is_standard_input ? "stdin" : path, kind, listed);
    else if (!list_disk(input, path, kind, listed, error))
        return NULL;

    g_autofree InputTask *tasks = g_new0(InputTask, listed->len);
    GThreadPool *pool = g_thread_pool_new(run_task, &input->rules, (int)g_get_num_processors(), TRUE, NULL);
    for (unsigned i = 0; i < listed->len; i++) {
        tasks[i] = (InputTask){listed->pdata[i], is_pipe, is_standard_input, NULL};
        g_thread_pool_push(pool, &tasks[i], NULL);
    }
    g_thread_pool_free(pool, FALSE, TRUE);

    unsigned first = input->files->len;
    for (unsigned i = listed->len; i-- > 0;) {
        if (tasks[i].held)
            g_ptr_array_extend_and_steal(input->files, tasks[i].held);
        else
            g_ptr_array_add(input->files, g_ptr_array_steal_index_fast(listed, i));
    }
    GPtrArray *files = g_ptr_array_sized_new(input->files->len - first);
    for (unsigned i = input->files->len; i-- > first;)
        g_ptr_array_add(files, input->files->pdata[i]);
    g_ptr_array_sort(files, compare_paths);
    return files;
}

static const char *why_left_out(const Input *input, const InputFile *file) {
    if (file->left_out)
        return file->left_out;
    if (file->type && file->type->format == FORMAT_METRICS && !input->rules.options.performance)
        return N_("holds metrics, which only -p reads");
    return file->type ? N_("is not needed beside the other files") : N_("is not a log, by its name");
}

// Files that were turned down for their names say least, and so come last.
static int compare_left_out(const void *a, const void *b) {
    return !(*(InputFile *const *)a)->type - !(*(InputFile *const *)b)->type ?: compare_paths(a, b);
}

cJSON *input_to_json(const Input *input) {
    g_autoptr(GHashTable) read = g_hash_table_new(NULL, NULL);
    unsigned servers = 0;
    EACH (const Worker, worker, input->workers) {
        servers += worker->role == WORKER_HOST && worker->log_count;
        for (size_t part = 0; part < collected_part_count(worker->collected); part++)
            collected_part_files(worker->collected, part, read);
    }
    g_autoptr(GPtrArray) left_out = g_ptr_array_new();
    uint64_t count = 0, bytes = 0;
    EACH (InputFile, file, input->files) {
        bool was_taken = g_hash_table_contains(read, file);
        count += was_taken && !file->file.problem;
        bytes += was_taken && !file->file.problem ? file->file.size : 0;
        if (!was_taken && !file->file.is_folder)
            g_ptr_array_add(left_out, file);
    }
    g_ptr_array_sort(left_out, compare_left_out);
    cJSON *json = cJSON_CreateObject();
    cJSON_AddNumberToObject(json, "files", (double)count);
    cJSON_AddNumberToObject(json, "bytes", (double)bytes);
    cJSON_AddNumberToObject(json, "servers", servers);
    cJSON *list = cJSON_AddArrayToObject(json, "left_out");
    for (unsigned i = 0; i < MIN(left_out->len, MOST_LEFT_OUT); i++) {
        const InputFile *file = left_out->pdata[i];
        g_autofree char *path = input_path_shown(file->file.path);
        cJSON *entry = json_append_object(list);
        cJSON_AddStringToObject(entry, "file", path);
        json_add_phrase(entry, "reason", NULL, why_left_out(input, file));
    }
    cJSON_AddNumberToObject(json, "left_out_count", left_out->len);
    return json;
}
