#include "fdctl/comm/read/load.h"

#include "common/each.h"
#include "common/error.h"
#include "fdctl/comm/format.h"
#include "fdctl/comm/matrix.h"
#include "fdctl/comm/progress.h"
#include "fdctl/comm/read/discover.h"
#include "fdctl/comm/read/metadata.h"
#include "fdctl/comm/read/summary.h"
#include "fdctl/comm/read/timeline_read.h"
#include "fdctl/comm/statistics.h"

typedef bool (*SummaryReader)(Summary *summary, const char *path, GError **error);

// Reads one file, if the rank has it. Nothing is kept of a damaged one.
static void try_file(Summary *summary, char **path, SummaryReader read) {
    ProfileRank *rank = summary->rank;
    guint records = rank->records->len, cells = rank->cells->len, steps = rank->steps->len;
    g_autoptr(GArray) operator_cells = summary->operator_cells = ARRAY_OF(Cell);
    g_autoptr(GError) error = NULL;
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
    g_autofree char *empty_ranks = ranks_phrase(empty), *coarse_ranks = ranks_phrase(coarse);
    if (empty->len)
        profile_note(profile, "No communication operator was found for %s.", empty_ranks);
    if (coarse->len)
        profile_note(profile,
                     "Only elapse times are known for %s. Transit and wait times, bandwidths and the matrix "
                     "need a capture at profiler level Level1 or higher.",
                     coarse_ranks);
    bool partial = false;
    EACH (const Group, group, profile->groups)
        partial |= group->partial && group->captured->len;
    if (profile->world_size > (int)profile->ranks->len)
        profile_note(profile, "Only %u of at least %d ranks were captured; the others cannot be judged.",
                     profile->ranks->len, profile->world_size);
    else if (partial && !request->timeline_only)
        profile_note(profile, "Some ranks of the job were not captured, and cannot be judged.");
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

static const char *first_note(const Profile *profile) {
    return profile->notes->len ? profile->notes->pdata[0] : "";
}

Profile *profile_load(const LoadRequest *request, GError **error) {
    if (!g_file_test(request->folder, G_FILE_TEST_IS_DIR)) {
        error_set(error, "%s is not a folder; give the one that holds a profile folder for each rank", request->folder);
        return NULL;
    }
    g_autoptr(Profile) profile = profile_new();
    g_autoptr(GPtrArray) found = discover_ranks(profile, request->folder);
    EACH (ProfileRank, rank, found) {
        if (!request->ranks || g_hash_table_contains(request->ranks, GINT_TO_POINTER(rank->id)))
            profile_add_rank(profile, rank);
        else
            profile_rank_free(rank);
    }
    if (!profile->ranks->len) {
        error_set(error, "%s holds no profile%s: expected *_ascend_pt, *_ascend_ms or PROF_* folders%s%s",
                  request->folder, found->len ? " of the listed ranks" : "", profile->notes->len ? ". " : "",
                  first_note(profile));
        return NULL;
    }
    for (guint i = 0; i < profile->ranks->len; i++) {
        ProfileRank *rank = profile->ranks->pdata[i];
        progress_show("Reading ranks", i, profile->ranks->len);
        timeline_read_identity(profile, rank);
        if (!request->timeline_only || !rank->files.timeline_db)
            read_summaries(profile, rank, request->step);
    }
    profile_finish(profile);
    if (!has_data(profile, request->step)) {
        g_autofree char *step =
            request->step == EVERY_STEP ? g_strdup("") : g_strdup_printf(" of step %d", request->step);
        error_set(error, "%s holds no readable profile data%s%s%s", request->folder, step,
                  profile->notes->len ? ". " : "", first_note(profile));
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
