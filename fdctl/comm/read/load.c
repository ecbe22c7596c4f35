#include "fdctl/comm/read/load.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "common/each.h"
#include "common/error.h"
#include "common/limits.h"
#include "common/text.h"
#include "fdctl/comm/format.h"
#include "fdctl/comm/matrix.h"
#include "fdctl/comm/progress.h"
#include "fdctl/comm/read/metadata.h"
#include "fdctl/comm/read/summary.h"
#include "fdctl/comm/read/timeline_read.h"
#include "fdctl/comm/statistics.h"

#define FRAMEWORK_OUTPUT "ASCEND_PROFILER_OUTPUT"
enum { DEEPEST_LEVEL = 5, TIMESTAMP_DIGITS = 14 };

// Paths of the entries of folder/subfolder that match a pattern and pass a test, in natural order.
static GPtrArray *list(const char *folder, const char *subfolder, const char *pattern, GFileTest test) {
    GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);
    g_autofree char *parent = g_build_filename(folder, subfolder, NULL);
    g_autoptr(GDir) dir = g_dir_open(parent, 0, NULL);
    for (const char *name; dir && (name = g_dir_read_name(dir));) {
        g_autofree char *path = g_build_filename(parent, name, NULL);
        if (fnmatch(pattern, name, FNM_PERIOD) == 0 && g_file_test(path, test))
            g_ptr_array_add(paths, g_steal_pointer(&path));
    }
    text_sort_natural(paths);
    return paths;
}

// The last such file, which is the newest where names hold a time, or NULL.
static const char *find(Pool *pool, const char *folder, const char *subfolder, const char *pattern) {
    g_autoptr(GPtrArray) paths = list(folder, subfolder, pattern, G_FILE_TEST_IS_REGULAR);
    return paths->len ? pool_string(pool, paths->pdata[paths->len - 1]) : NULL;
}

// Adds the newest export: one file, or all slices of it.
static void add_export(Pool *pool, GPtrArray *files, const char *folder, const char *subfolder, const char *pattern) {
    g_autoptr(GPtrArray) paths = list(folder, subfolder, pattern, G_FILE_TEST_IS_REGULAR);
    g_autoptr(GHashTable) slices = g_hash_table_new(NULL, NULL);
    for (guint i = paths->len; i-- > 0;) {
        const char *path = paths->pdata[i];
        int64_t slice = span_int(span_after(span_of(strrchr(path, '/')), "_slice_"), -1);
        if ((slice >= 0 || !files->len) && g_hash_table_add(slices, GSIZE_TO_POINTER(slice)))
            g_ptr_array_add(files, (char *)pool_string(pool, path));
        if (slice < 0 && files->len == 1)
            break;
    }
}

// The number that follows `marker` in a file's name, or NO_RANK.
static int number_in_name(const char *path, const char *marker) {
    int64_t number = path ? span_int(span_after(span_of(strrchr(path, '/')), marker), NO_RANK) : NO_RANK;
    return number >= 0 && number <= LIMIT_JOB_RANKS ? (int)number : NO_RANK;
}

static void find_summaries(Pool *pool, ProfileRank *rank, const char *subfolder) {
    RankFiles *files = &rank->files;
    files->summary_db = find(pool, rank->folder, subfolder, "analysis.db")
                            ?: find(pool, rank->folder, subfolder, "communication_analyzer.db");
    files->times_json = find(pool, rank->folder, subfolder, "communication.json");
    files->matrix_json = find(pool, rank->folder, subfolder, "communication_matrix.json");
    files->steps_csv = find(pool, rank->folder, subfolder, "step_trace_time.csv");
}

static ProfileRank *framework_rank(Profile *profile, const char *folder) {
    Pool *pool = profile->pool;
    ProfileRank *rank = profile_rank_new(profile, folder);
    find_summaries(pool, rank, FRAMEWORK_OUTPUT);
    rank->files.timeline_db = find(pool, folder, FRAMEWORK_OUTPUT, "ascend_*_profiler*.db");
    add_export(pool, rank->files.kernel_csvs, folder, FRAMEWORK_OUTPUT, "kernel_details.csv");
    add_export(pool, rank->files.traces, folder, FRAMEWORK_OUTPUT, "trace_view.json");
    const char *info = find(pool, folder, "", "profiler_info*.json"),
               *metadata = find(pool, folder, "", "profiler_metadata.json");
    rank->id = number_in_name(info, "profiler_info_");
    if (rank->id == NO_RANK)
        rank->id = number_in_name(rank->files.timeline_db, "_profiler_");
    if (info)
        metadata_read_settings(profile, rank, info);
    if (metadata)
        metadata_read_groups(profile, metadata);
    return rank;
}

static ProfileRank *msprof_rank(Profile *profile, const char *folder) {
    Pool *pool = profile->pool;
    ProfileRank *rank = profile_rank_new(profile, folder);
    find_summaries(pool, rank, "analyze");
    rank->files.timeline_db = find(pool, folder, "", "msprof_[0-9]*.db");
    add_export(pool, rank->files.kernel_csvs, folder, "mindstudio_profiler_output", "op_summary_*.csv");
    add_export(pool, rank->files.traces, folder, "mindstudio_profiler_output", "msprof_[0-9s]*.json");
    g_autoptr(GPtrArray) devices = list(folder, "", "device_*", G_FILE_TEST_IS_DIR);
    const char *info = devices->len ? find(pool, devices->pdata[0], "", "info.json.*[0-9]") : NULL;
    rank->device = number_in_name(info, "info.json.");
    if (info)
        metadata_read_device(profile, rank, info);
    return rank;
}

static bool has(const char *folder, const char *pattern) {
    g_autoptr(GPtrArray) paths = list(folder, "", pattern, G_FILE_TEST_EXISTS);
    return paths->len;
}

static bool is_msprof_folder(const char *folder) {
    g_autofree char *name = g_path_get_basename(folder);
    return has(folder, "msprof_[0-9]*.db") ||
           (g_str_has_prefix(name, "PROF_") && (has(folder, "analyze") || has(folder, "device_*")));
}

static void search(Profile *profile, const char *folder, int level, GHashTable *visited, GPtrArray *ranks) {
    char *real = realpath(folder, NULL);
    if (!real || !g_hash_table_add(visited, real))
        return;
    if (has(folder, FRAMEWORK_OUTPUT)) {
        g_ptr_array_add(ranks, framework_rank(profile, folder));
    } else if (has(folder, "profiler_info*.json")) {
        profile_note(profile, N_("Skipped %s: it has no %s; let the profiler analyse it first."), folder,
                     FRAMEWORK_OUTPUT);
    } else if (is_msprof_folder(real)) {
        g_ptr_array_add(ranks, msprof_rank(profile, folder));
    } else if (level < DEEPEST_LEVEL) {
        g_autoptr(GPtrArray) children = list(folder, "", "*", G_FILE_TEST_IS_DIR);
        EACH (const char, child, children)
            search(profile, child, level + 1, visited, ranks);
    }
}

// The last run of digits in the folder's name that is long enough to be a time.
static Span timestamp_of(const ProfileRank *rank) {
    Span rest = span_of(strrchr(rank->folder, '/') ?: rank->folder), field, timestamp = span_of("");
    while (span_split(&rest, '_', &field)) {
        if (field.len >= TIMESTAMP_DIGITS && strspn(field.at, "0123456789") == field.len)
            timestamp = field;
    }
    return timestamp;
}

static int compare_devices(const void *a, const void *b) {
    const ProfileRank *x = *(ProfileRank *const *)a, *y = *(ProfileRank *const *)b;
    return text_compare_natural(x->host_uid, y->host_uid) ?: ORDER(x->device, y->device);
}

static int compare_ids_latest_first(const void *a, const void *b) {
    const ProfileRank *x = *(ProfileRank *const *)a, *y = *(ProfileRank *const *)b;
    return ORDER(x->id, y->id) ?: strcmp(timestamp_of(y).at, timestamp_of(x).at);
}

static void number_by_device(Profile *profile, GPtrArray *ranks) {
    g_ptr_array_sort(ranks, compare_devices);
    int id = -1;
    for (guint i = 0; i < ranks->len; i++) {
        ProfileRank *rank = ranks->pdata[i];
        id += !i || rank->device == NO_RANK || compare_devices(&ranks->pdata[i - 1], &ranks->pdata[i]) != 0;
        rank->id = id;
    }
    profile_note(profile, N_("The capture gives no rank ids; ranks are numbered by host and device."));
}

// The ProfileRanks in or below `folder`, by id, with their files named but not read. Of two captures of a rank the
// later one is kept.
static GPtrArray *discover_ranks(Profile *profile, const char *folder) {
    g_autoptr(GPtrArray) found = g_ptr_array_new();
    g_autoptr(GHashTable) visited = g_hash_table_new_full(g_str_hash, g_str_equal, free, NULL);
    search(profile, folder, 0, visited, found);
    bool any_id = false;
    EACH (const ProfileRank, rank, found)
        any_id |= rank->id != NO_RANK;
    if (found->len && !any_id)
        number_by_device(profile, found);
    g_ptr_array_sort(found, compare_ids_latest_first);

    GPtrArray *ranks = g_ptr_array_new();
    int last_id = NO_RANK;
    EACH (ProfileRank, rank, found) {
        if (rank->id != last_id)
            g_ptr_array_add(ranks, rank);
        else
            profile_note(profile,
                         rank->id == NO_RANK ? N_("Skipped %s: it gives no rank id.")
                                             : N_("Skipped %s: there is a later capture of its rank."),
                         rank->folder);
        last_id = rank->id;
    }
    return ranks;
}

typedef bool (*SummaryReader)(Summary *summary, const char *path, GError **error);

// Reads one file, if the rank has it. Nothing is kept of a damaged one.
static void try_file(Summary *summary, const char **path, SummaryReader read) {
    ProfileRank *rank = summary->rank;
    guint records = rank->records->len, cells = rank->cells->len, steps = rank->steps->len;
    g_autoptr(GArray) operator_cells = summary->operator_cells = ARRAY_OF(Cell);
    g_autoptr(GError) error = NULL;
    g_auto(SavedLanguage) saved = language_use_english();
    if (!*path || read(summary, *path, &error)) {
        cells_pick(operator_cells, rank->cells);
        return;
    }
    rank_forget_file(summary->profile, path, error);
    if (!records)
        rank_drop_records(rank);
    g_array_set_size(rank->cells, cells);
    g_array_set_size(rank->steps, steps);
}

// Works out records and cells as the profiler would have. At level 0 that gives the elapse time alone.
static void derive_from_timeline(Summary *summary) {
    ProfileRank *rank = summary->rank;
    g_autoptr(Timeline) timeline = timeline_read(summary->profile, rank, TIMELINE_STEPS | TIMELINE_SUBTASKS);
    g_autoptr(GArray) cells = ARRAY_OF(Cell);
    EACH_IN_ARRAY (const CommOp, op, timeline->ops) {
        OpRecord *record = summary_record(summary, step_name(op->task.step), op->task.name, op->group_key);
        if (!record)
            continue;
        if (!*record->op->group->id)
            record->op->group->id = op->group_id;
        record->start_us = op->task.start_ns / 1e3;
        g_auto(OpDetail) detail = timeline_detail(timeline, op);
        op_detail_add_traffic(&detail, op, &record->traffic);
        op_detail_add_cells(&detail, record->op, cells);
    }
    rank->has_detail = timeline->subtasks->len;
    if (!rank->cells->len)
        cells_pick(cells, rank->cells);
}

static void read_summaries(Profile *profile, ProfileRank *rank, int step) {
    Summary summary = {.profile = profile, .rank = rank, .only_step = step};
    try_file(&summary, &rank->files.summary_db, summary_read_db);
    if (!rank->records->len)
        try_file(&summary, &rank->files.times_json, summary_read_times_json);
    if (!rank->cells->len)
        try_file(&summary, &rank->files.matrix_json, summary_read_matrix_json);
    if (!rank->steps->len)
        try_file(&summary, &rank->files.steps_csv, summary_read_steps_csv);
    rank->has_detail = rank->records->len;
    if (!rank->records->len)
        derive_from_timeline(&summary);
    g_clear_pointer(&summary.step_by_name, g_hash_table_unref);
}

static void note_gaps(Profile *profile, const LoadRequest *request) {
    g_autoptr(GArray) empty = ARRAY_OF(int);
    g_autoptr(GArray) coarse = ARRAY_OF(int);
    EACH (const ProfileRank, rank, profile->ranks) {
        if (!rank->has_detail && !(request->timeline_only && rank->files.timeline_db))
            g_array_append_val(rank->records->len ? coarse : empty, rank->id);
    }
    if (empty->len)
        profile_note(profile, N_("No communication operator was found for %s."), ranks_phrase(profile->pool, empty));
    if (coarse->len)
        profile_note(profile,
                     N_("Only elapse times are known for %s. Transit and wait times, bandwidths and the matrix "
                        "need a capture at profiler level Level1 or higher."),
                     ranks_phrase(profile->pool, coarse));
    bool partial = false;
    EACH (const Group, group, profile->groups)
        partial |= group->partial && group->captured->len;
    if (profile->world_size > (int)profile->ranks->len)
        profile_note(profile,
                     profile->ranks->len == 1
                         ? N_("Only %u of at least %d ranks was captured; the rest cannot be judged.")
                         : N_("Only %u of at least %d ranks were captured; the rest cannot be judged."),
                     profile->ranks->len, profile->world_size);
    else if (partial && !request->timeline_only)
        profile_note(profile, N_("Some ranks of the job were not captured, and cannot be judged."));
}

static bool has_data(Profile *profile, int step) {
    EACH (ProfileRank, rank, profile->ranks) {
        if (rank->records->len || rank->cells->len || rank->steps->len)
            return true;
        g_autoptr(GArray) ops = timeline_read_operators(profile, rank, step, NULL);
        if (ops->len)
            return true;
    }
    return false;
}

// The first note may tell why nothing was read.
static void append_first_note(const Profile *profile, GError **error) {
    if (!profile->notes->len || !error)
        return;
    g_autoptr(GError) cause = g_steal_pointer(error);
    g_set_error(error, cause->domain, cause->code, _("%s. %s"), cause->message,
                phrase_for_error(profile->pool, profile->notes->pdata[0]));
}

Profile *profile_load(const LoadRequest *request, GError **error) {
    if (!g_file_test(request->folder, G_FILE_TEST_IS_DIR)) {
        error_set(error,
                  "%s is not a folder; unpack an archive first, and give the folder that holds one for each rank",
                  request->folder);
        return NULL;
    }
    g_autoptr(Profile) profile = profile_new();
    g_autoptr(GPtrArray) found = discover_ranks(profile, request->folder);
    EACH (ProfileRank, rank, found) {
        if (!request->ranks || g_hash_table_contains(request->ranks, GINT_TO_POINTER(rank->id)))
            profile_add_rank(profile, rank);
    }
    if (!profile->ranks->len) {
        if (found->len)
            error_set(error, "%s holds no profile of the ranks in --rank_list", request->folder);
        else
            error_set(error, "%s holds no profile: expected *_ascend_pt, *_ascend_ms or PROF_* folders",
                      request->folder);
        append_first_note(profile, error);
        return NULL;
    }
    for (guint i = 0; i < profile->ranks->len; i++) {
        ProfileRank *rank = profile->ranks->pdata[i];
        progress_show(N_("Reading ranks"), i, profile->ranks->len);
        timeline_read_identity(profile, rank);
        if (!request->timeline_only || !rank->files.timeline_db)
            read_summaries(profile, rank, request->step);
    }
    profile_finish(profile);
    if (!has_data(profile, request->step)) {
        if (request->step == EVERY_STEP)
            error_set(error, "%s holds no readable profile data", request->folder);
        else
            error_set(error, "%s holds no readable profile data of step %d", request->folder, request->step);
        append_first_note(profile, error);
        return NULL;
    }
    note_gaps(profile, request);
    return g_steal_pointer(&profile);
}

bool profile_has_databases(const Profile *profile) {
    EACH (const ProfileRank, rank, profile->ranks) {
        if (rank->files.summary_db || rank->files.timeline_db)
            return true;
    }
    return false;
}
