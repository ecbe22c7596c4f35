#include <string.h>

#include "common/each.h"
#include "common/json.h"
#include "fdctl/comm/write/nested.h"
#include "fdctl/comm/write/tables.h"

static const char *const group_kinds[] = {"collective", "p2p"};

static bool is_of_kind(const Group *group, size_t kind) {
    return kind ? group->p2p : group->collective;
}

static void write_group_table(TableExport *export, const Profile *profile) {
    static const Column columns[] = {COLUMN("type", TEXT),     COLUMN("rank_set", TEXT), COLUMN("group_name", TEXT),
                                     COLUMN("group_id", TEXT), COLUMN("pg_name", TEXT),  {0}};
    export_begin_table(export, "CommunicationGroupMapping", NULL, columns);
    for (size_t kind = 0; kind < G_N_ELEMENTS(group_kinds); kind++) {
        EACH (const Group, group, profile->groups) {
            if (is_of_kind(group, kind))
                export_row(export, (Value[]){TEXT(group_kinds[kind]), TEXT(rank_tuple(group->captured, false)),
                                             TEXT(group->key), TEXT(group->id), TEXT(group->role)});
        }
    }
}

static cJSON *rank_array(const Group *group) {
    return cJSON_CreateIntArray((const int *)(void *)group->captured->data, group->captured->len);
}

static void write_group_file(TableExport *export, const Profile *profile) {
    g_autoptr(cJSON) root = cJSON_CreateObject();
    cJSON *details = cJSON_AddArrayToObject(root, "comm_group_parallel_info");
    for (size_t kind = 0; kind < G_N_ELEMENTS(group_kinds); kind++) {
        cJSON *sets = cJSON_AddArrayToObject(root, group_kinds[kind]);
        EACH (const Group, group, profile->groups) {
            if (!is_of_kind(group, kind))
                continue;
            cJSON_AddItemToArray(sets, rank_array(group));
            cJSON *detail = json_append_object(details);
            cJSON_AddStringToObject(detail, "type", group_kinds[kind]);
            cJSON_AddItemToObject(detail, "rank_set", rank_array(group));
            cJSON_AddStringToObject(detail, "group_name", group->key);
            cJSON_AddStringToObject(detail, "group_id", group->id);
            cJSON_AddStringToObject(detail, "pg_name", group->role);
        }
    }
    g_autofree char *text = cJSON_PrintUnformatted(root);
    FILE *file = export_begin_file(export, "communication_group.json");
    if (file)
        fprintf(file, "%s\n", text);
}

enum { FIRST_FIGURE = 3, FIRST_INDEX = FIRST_FIGURE + STEP_FIGURES, STEP_COLUMNS = FIRST_INDEX + 3 };

// `rank` is NULL for a stage.
static void add_step_row(TableExport *export, const StepTimes *times, Value index, const ProfileRank *rank) {
    Value values[STEP_COLUMNS] = {TEXT(step_name(times->step) + strlen("step")), TEXT(rank ? "rank" : "stage"), index};
    for (StepFigure figure = 0; figure < STEP_FIGURES; figure++)
        values[FIRST_FIGURE + figure] = REAL(times->us[figure]);
    values[FIRST_INDEX] = rank ? INTEGER(rank->dp_index) : TEXT("NA");
    values[FIRST_INDEX + 1] = rank ? INTEGER(rank->stage) : TEXT("NA");
    values[FIRST_INDEX + 2] = rank ? INTEGER(rank->tp_index) : TEXT("NA");
    export_row(export, values);
}

typedef struct {
    const ProfileRank *rank;
    const StepTimes *times;
} RankStep;

static int compare_stages(const void *a, const void *b) {
    const RankStep *x = a, *y = b;
    return ORDER(x->times->step, y->times->step) ?: ORDER(x->rank->stage, y->rank->stage);
}

static void add_stage_row(void *first, guint count, void *export) {
    StepTimes most = *((RankStep *)first)->times;
    g_autoptr(GArray) ranks = ARRAY_OF(int);
    for (const RankStep *member = first; member < (RankStep *)first + count; member++) {
        g_array_append_val(ranks, member->rank->id);
        for (StepFigure figure = 0; figure < STEP_FIGURES; figure++)
            most.us[figure] = MAX(most.us[figure], member->times->us[figure]);
    }
    add_step_row(export, &most, TEXT(rank_tuple(ranks, true)), NULL);
}

// As in msprof-analyze, only the CSV file has rows for stages, and only it leaves out indexes that are not known.
static void write_step_times(TableExport *export, const Profile *profile) {
    bool to_file = export_format(export) != EXPORT_DB, pipelined = false;
    Column columns[STEP_COLUMNS + 1] = {{"step", "TEXT", "Step"},
                                        {"type", "TEXT", "Type"},
                                        {"index", "TEXT", "Index"},
                                        [FIRST_INDEX] = {"dp_index", "INTEGER", "DP Index"},
                                        {"pp_index", "INTEGER", "PP Index"},
                                        {"tp_index", "INTEGER", "TP Index"}};
    for (StepFigure figure = 0; figure < STEP_FIGURES; figure++)
        columns[FIRST_FIGURE + figure] =
            (Column){step_figure_names[figure].column, "REAL", step_figure_names[figure].heading};
    if (to_file && !profile->layout.data)
        columns[FIRST_INDEX].name = NULL;
    export_begin_table(export, "ClusterStepTraceTime", "cluster_step_trace_time.csv", columns);
    g_autoptr(GArray) rows = ARRAY_OF(RankStep);
    EACH (const ProfileRank, rank, profile->ranks) {
        pipelined |= rank->stage > 0;
        EACH_IN_ARRAY (const StepTimes, times, rank->steps) {
            add_step_row(export, times, INTEGER(rank->id), rank);
            g_array_append_vals(rows, &(RankStep){rank, times}, 1);
        }
    }
    if (to_file && pipelined)
        array_each_run(rows, compare_stages, add_stage_row, export);
}

static void write_placement(TableExport *export, const Profile *profile) {
    static const Column hosts[] = {COLUMN("hostUid", TEXT), COLUMN("hostName", TEXT), {0}};
    static const Column devices[] = {COLUMN("rankId", INTEGER),
                                     COLUMN("deviceId", INTEGER),
                                     COLUMN("hostUid", TEXT),
                                     COLUMN("profilePath", TEXT),
                                     {0}};
    static const Column facts[] = {COLUMN("key", TEXT), COLUMN("value", TEXT), {0}};
    g_autoptr(GHashTable) listed = g_hash_table_new(NULL, NULL);
    export_begin_table(export, "HostInfo", NULL, hosts);
    EACH (const ProfileRank, rank, profile->ranks) {
        if (*rank->host_uid && g_hash_table_add(listed, (char *)rank->host_uid))
            export_row(export, (Value[]){TEXT(rank->host_uid), TEXT(rank->host)});
    }
    export_begin_table(export, "RankDeviceMap", NULL, devices);
    EACH (const ProfileRank, rank, profile->ranks)
        export_row(export, (Value[]){INTEGER(rank->id), rank->device == NO_RANK ? NONE : INTEGER(rank->device),
                                     TEXT(rank->host_uid), TEXT(rank->folder)});
    export_begin_table(export, "ClusterBaseInfo", NULL, facts);
    if (profile->layout.arguments)
        export_row(export, (Value[]){TEXT("distributed_args"), TEXT(profile->layout.arguments)});
}

void write_cluster(TableExport *export, const Profile *profile) {
    write_step_times(export, profile);
    if (export_format(export) != EXPORT_DB) {
        write_group_file(export, profile);
        return;
    }
    write_group_table(export, profile);
    write_placement(export, profile);
}
