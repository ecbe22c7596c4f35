#include "fdctl/comm/read/timeline_read.h"

#include "common/each.h"
#include "common/json.h"
#include "fdctl/comm/matrix.h"
#include "fdctl/comm/read/metadata.h"
#include "fdctl/comm/read/query.h"
#include "fdctl/comm/read/timeline_text.h"
#include "fdctl/comm/statistics.h"

// A rank's open timeline database, and where the rows of the running query go.
// The first failure sticks: later queries do nothing, and closing makes the rank forget the file.
typedef struct {
    Profile *profile;
    ProfileRank *rank;
    sqlite3 *db; // NULL if there is none to read
    GError *error;
    GArray *rows;
    GHashTable *names, *group_keys; // by string id; by group id
} TimelineDb;

// Runs a query if the database has the table that it is about. The handler's context is the TimelineDb.
#define SOURCE_READ(source, table, handler, into, ...)                                                                 \
    do {                                                                                                               \
        (source)->rows = (into);                                                                                       \
        if ((source)->db && !(source)->error && query_has((source)->db, table, NULL))                                  \
            query_each((source)->db, handler, source, &(source)->error, __VA_ARGS__);                                  \
    } while (0)

static TimelineDb timeline_db_open(Profile *profile, ProfileRank *rank) {
    TimelineDb source = {profile, rank, .names = g_hash_table_new(NULL, NULL),
                         .group_keys = g_hash_table_new(NULL, NULL)};
    if (rank->files.timeline_db)
        source.db = query_open(rank->files.timeline_db, &source.error);
    return source;
}

static void timeline_db_close(TimelineDb *source) {
    if (source->error)
        rank_forget_file(source->profile, &source->rank->files.timeline_db, source->error);
    g_clear_error(&source->error);
    sqlite3_close(source->db);
    g_hash_table_unref(source->names);
    g_hash_table_unref(source->group_keys);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(TimelineDb, timeline_db_close)

static void on_name(sqlite3_stmt *row, void *name) {
    *(const char **)name = row_name(row, 0);
}

// The text of a column that holds an id into STRING_IDS. Where few ids are used many times this beats a join.
static const char *string_at(TimelineDb *source, sqlite3_stmt *row, int column) {
    int64_t id = sqlite3_column_int64(row, column);
    const char *name = g_hash_table_lookup(source->names, GSIZE_TO_POINTER(id));
    if (!name) {
        name = "";
        query_each(source->db, on_name, &name, NULL, "SELECT value FROM STRING_IDS WHERE id = %lld", (long long)id);
        g_hash_table_insert(source->names, GSIZE_TO_POINTER(id), (char *)name);
    }
    return name;
}

// A TimedTask from a row whose columns 1 and 2 are its start and end.
static TimedTask task_at(sqlite3_stmt *row, const char *name) {
    int64_t start_ns = row_time_ns(row, 1), end_ns = row_time_ns(row, 2);
    return (TimedTask){.name = name, .start_ns = start_ns, .end_ns = MAX(start_ns, end_ns), .step = NO_STEP};
}

// Values of the ENUM_ tables, which are the same in every file.
enum { TRANSPORT_RDMA = 1, RDMA_SEND_PAYLOAD = 1 };
static const LinkType link_types[] = {LINK_LOCAL, LINK_HCCS, LINK_PCIE, LINK_RDMA, LINK_SIO, LINK_HCCS, LINK_RDMA};
static const struct {
    const char *name;
    int bytes;
} data_types[] = {{"INT8", 1},  {"INT16", 2},  {"INT32", 4},  {"FP16", 2}, {"FP32", 4},  {"INT64", 8},  {"UINT64", 8},
                  {"UINT8", 1}, {"UINT16", 2}, {"UINT32", 4}, {"FP64", 8}, {"BFP16", 2}, {"INT128", 16}};

// An expression for the step in which the row `t` was launched. The device may run it much later.
static const char *step_expression(const TimelineDb *source, bool wanted) {
    if (!wanted || !source->db || !query_has(source->db, "STEP_TIME", NULL) || !query_has(source->db, "CANN_API", NULL))
        return "-1";
    return "coalesce((SELECT max(id) FROM STEP_TIME WHERE startNs <= coalesce("
           "(SELECT startNs FROM CANN_API WHERE connectionId = t.connectionId), t.startNs)), "
           "(SELECT min(id) FROM STEP_TIME), -1)";
}

static int64_t bytes_at(sqlite3_stmt *row, int column) {
    int64_t bytes = sqlite3_column_int64(row, column);
    return CLAMP(bytes, 0, MOST_BYTES);
}

static void on_operator(sqlite3_stmt *row, void *context) {
    TimelineDb *source = context;
    CommOp op = {.task = task_at(row, row_name(row, 0)),
                 .id = sqlite3_column_int64(row, 4),
                 .group_id = string_at(source, row, 5),
                 .type = string_at(source, row, 6),
                 .data_type = ""};
    op.task.step = MAX(sqlite3_column_int(row, 3), NO_STEP);
    if (!(op.group_key = g_hash_table_lookup(source->group_keys, op.group_id)))
        g_hash_table_insert(source->group_keys, (char *)op.group_id,
                            (char *)(op.group_key = group_key_of(op.group_id)));
    guint data_type = sqlite3_column_int(row, 7);
    if (data_type < G_N_ELEMENTS(data_types)) {
        op.data_type = data_types[data_type].name;
        op.bytes = bytes_at(row, 8) * data_types[data_type].bytes;
    }
    g_array_append_val(source->rows, op);
}

#define OPERATORS                                                                                                      \
    "SELECT s.value, t.startNs, t.endNs, %s AS step, t.opId, t.groupName, t.opType, t.dataType, t.count "              \
    "FROM COMMUNICATION_OP t CROSS JOIN STRING_IDS s ON s.id = t.opName "

static void on_kernel(sqlite3_stmt *row, void *context) {
    TimelineDb *source = context;
    TimedTask task = task_at(row, string_at(source, row, 0));
    task.step = MAX(sqlite3_column_int(row, 3), NO_STEP);
    task.stream = sqlite3_column_int(row, 4);
    g_array_append_val(source->rows, task);
}

static void read_kernels(TimelineDb *source, bool with_steps, GArray *tasks) {
    SOURCE_READ(
        source, "COMPUTE_TASK_INFO", on_kernel, tasks,
        "SELECT c.name, t.startNs, t.endNs, %s, t.streamId FROM TASK t JOIN COMPUTE_TASK_INFO c USING (globalTaskId)",
        step_expression(source, with_steps));
}

static void on_subtask(sqlite3_stmt *row, void *context) {
    TimelineDb *source = context;
    TimedTask task = task_at(row, string_at(source, row, 0));
    guint link_type = sqlite3_column_int(row, 8);
    Subtask subtask = {.start_ns = task.start_ns,
                       .end_ns = task.end_ns,
                       .op_id = sqlite3_column_int64(row, 3),
                       .plane = sqlite3_column_int(row, 4),
                       .src = sqlite3_column_int(row, 5),
                       .dst = sqlite3_column_int(row, 6), // 4294967295, for the rank itself, reads as -1
                       .bytes = bytes_at(row, 7),
                       .link = link_type < G_N_ELEMENTS(link_types) ? link_types[link_type] : LINK_UNKNOWN,
                       .kind = subtask_kind(task.name, sqlite3_column_int(row, 9)),
                       .master = sqlite3_column_int(row, 10) == 1};
    subtask.dst = subtask.dst < 0 ? subtask.src : subtask.dst;
    if (subtask.src >= 0) // else it is a placeholder of level 0
        g_array_append_val(source->rows, subtask);
}

static bool read_database(Profile *profile, ProfileRank *rank, TimelineParts parts, Timeline *timeline) {
    g_auto(TimelineDb) source = timeline_db_open(profile, rank);
    SOURCE_READ(&source, "COMMUNICATION_OP", on_operator, timeline->ops, OPERATORS,
                step_expression(&source, parts & TIMELINE_STEPS));
    if (parts & TIMELINE_KERNELS)
        read_kernels(&source, parts & TIMELINE_STEPS, timeline->kernels);
    if (parts & TIMELINE_SUBTASKS)
        SOURCE_READ(
            &source, "COMMUNICATION_TASK_INFO", on_subtask, timeline->subtasks,
            "SELECT c.taskType, t.startNs, t.endNs, opId, planeId, srcRank, dstRank, size, linkType, "
            "transportType = %d AND rdmaType = %d, %s FROM TASK t JOIN COMMUNICATION_TASK_INFO c USING (globalTaskId)",
            TRANSPORT_RDMA, RDMA_SEND_PAYLOAD, query_column_or(source.db, "COMMUNICATION_TASK_INFO", "isMaster", "0"));
    return source.db && !source.error;
}

Timeline *timeline_read(Profile *profile, ProfileRank *rank, TimelineParts parts) {
    Timeline *timeline = timeline_new();
    if (!read_database(profile, rank, parts, timeline)) {
        timeline_free(timeline);
        timeline = timeline_new();
        timeline_read_text(profile, rank, parts & TIMELINE_SUBTASKS, timeline);
    }
    timeline_sort(timeline);
    return timeline;
}

static void add_recorded_operators(const ProfileRank *rank, GArray *ops) {
    EACH (const OpRecord, record, rank->records) {
        double start_ns = CLAMP(record->start_us * 1e3, 0, LATEST_NS),
               elapse_ns = record->traffic.elapse_ms * NS_PER_MS;
        CommOp op = {
            .task = {record->op->name, (int64_t)start_ns, (int64_t)start_ns + (int64_t)CLAMP(elapse_ns, 0, LATEST_NS)},
            .id = ops->len,
            .group_id = *record->op->group->id ? record->op->group->id : record->op->group->key,
            .group_key = record->op->group->key,
            .type = "",
            .data_type = ""};
        g_array_append_val(ops, op);
    }
}

GArray *timeline_read_operators(Profile *profile, ProfileRank *rank, int step, const char *names) {
    g_auto(TimelineDb) source = timeline_db_open(profile, rank);
    GArray *ops = ARRAY_OF(CommOp);
    SOURCE_READ(&source, "COMMUNICATION_OP", on_operator, ops,
                "SELECT * FROM (" OPERATORS "WHERE %d OR t.opName IN (SELECT id FROM STRING_IDS WHERE value IN "
                "(SELECT value FROM json_each(%Q)))) WHERE %d OR step = %d ORDER BY startNs",
                step_expression(&source, step != EVERY_STEP), !names, names ?: "[]", step == EVERY_STEP, step);
    if (!source.db || source.error)
        add_recorded_operators(rank, g_array_set_size(ops, 0));
    return ops;
}

GArray *timeline_read_since_previous(Profile *profile, ProfileRank *rank, const CommOp *op) {
    g_auto(TimelineDb) source = timeline_db_open(profile, rank);
    GArray *ops = ARRAY_OF(CommOp);
    long long start_ns = op->task.start_ns;
    SOURCE_READ(&source, "COMMUNICATION_OP", on_operator, ops,
                OPERATORS
                "WHERE t.startNs < %lld AND t.startNs > (SELECT coalesce(max(startNs), 0) FROM COMMUNICATION_OP "
                "WHERE startNs < %lld AND groupName = (SELECT groupName FROM COMMUNICATION_OP WHERE opId = %lld)) "
                "ORDER BY t.startNs",
                step_expression(&source, false), start_ns, start_ns, (long long)op->id);
    if (source.db && !source.error)
        return ops;
    add_recorded_operators(rank, g_array_set_size(ops, 0));
    g_array_set_size(ops, MIN(op->id, ops->len));
    guint first = ops->len;
    while (first > 0 && g_array_index(ops, CommOp, first - 1).group_key != op->group_key)
        first--;
    return g_array_remove_range(ops, 0, first);
}

static void on_chip(sqlite3_stmt *row, void *context) {
    ((TimelineDb *)context)->profile->chip = row_name(row, 0);
}

static void on_host(sqlite3_stmt *row, void *context) {
    ProfileRank *rank = ((TimelineDb *)context)->rank;
    rank->host_uid = row_name(row, 0);
    rank->host = row_name(row, 1);
}

static void on_device(sqlite3_stmt *row, void *context) {
    ((TimelineDb *)context)->rank->device = sqlite3_column_int(row, 0);
}

static void on_metadata(sqlite3_stmt *row, void *context) {
    TimelineDb *source = context;
    g_autoptr(cJSON) value = json_parse(span_of(row_text(row, 1)), NULL);
    metadata_apply(source->profile, row_text(row, 0), value);
}

void timeline_read_identity(Profile *profile, ProfileRank *rank) {
    g_auto(TimelineDb) source = timeline_db_open(profile, rank);
    SOURCE_READ(&source, "NPU_INFO", on_chip, NULL, "SELECT name FROM NPU_INFO LIMIT 1");
    SOURCE_READ(&source, "HOST_INFO", on_host, NULL, "SELECT hostUid, hostName FROM HOST_INFO LIMIT 1");
    SOURCE_READ(&source, "RANK_DEVICE_MAP", on_device, NULL, "SELECT deviceId FROM RANK_DEVICE_MAP LIMIT 1");
    SOURCE_READ(&source, "META_DATA", on_metadata, NULL, "SELECT name, value FROM META_DATA");
}

enum { API_TYPE_NODE = 10000 }; // of a launch

static void on_task(sqlite3_stmt *row, void *context) {
    TimelineDb *source = context;
    TimedTask task = task_at(row, string_at(source, row, 0));
    g_array_append_val(source->rows, task);
}

static void on_named_task(sqlite3_stmt *row, void *context) {
    TimedTask task = task_at(row, row_name(row, 0));
    g_array_append_val(((TimelineDb *)context)->rows, task);
}

static int latest_first(const void *a, const void *b) {
    return ORDER(((const TimedTask *)b)->start_ns, ((const TimedTask *)a)->start_ns);
}

#define STRINGS_LIKE "IN (SELECT id FROM STRING_IDS WHERE value LIKE %Q)"

GArray *timeline_read_activity(Profile *profile, ProfileRank *rank, Activity activity, int64_t from_ns, int64_t to_ns) {
    g_auto(TimelineDb) source = timeline_db_open(profile, rank);
    GArray *tasks = ARRAY_OF(TimedTask);
    g_autofree char *within = g_strdup_printf("CAST(startNs AS INTEGER) >= %lld AND CAST(endNs AS INTEGER) <= %lld",
                                              (long long)from_ns, (long long)to_ns);
    if (activity == ACTIVITY_PYTORCH) {
        SOURCE_READ(&source, "PYTORCH_API", on_task, tasks,
                    "SELECT name, startNs, endNs FROM PYTORCH_API WHERE %s AND name " STRINGS_LIKE, within, "%::%");
    } else if (activity == ACTIVITY_CANN) {
        SOURCE_READ(
            &source, "CANN_API", on_named_task, tasks,
            "SELECT e.name || '@' || s.value, startNs, endNs FROM CANN_API a CROSS JOIN STRING_IDS s ON s.id = a.name "
            "CROSS JOIN ENUM_API_TYPE e ON e.id = a.type WHERE %s",
            within);
    } else {
        SOURCE_READ(&source, "COMPUTE_TASK_INFO", on_task, tasks,
                    "SELECT name, startNs, endNs FROM TASK CROSS JOIN COMPUTE_TASK_INFO USING (globalTaskId) WHERE %s",
                    within);
        SOURCE_READ(&source, "COMMUNICATION_OP", on_named_task, tasks,
                    "SELECT value, startNs, endNs FROM COMMUNICATION_OP CROSS JOIN STRING_IDS ON id = opName WHERE %s",
                    within);
        SOURCE_READ(&source, "TASK", on_task, tasks,
                    "SELECT taskType, startNs, endNs FROM TASK WHERE %s AND taskType " STRINGS_LIKE, within,
                    "%memcpy%");
    }
    g_array_sort(tasks, latest_first);
    return tasks;
}

static void on_number(sqlite3_stmt *row, void *context) {
    sample_add(((TimelineDb *)context)->rows, row_number(row, 0));
}

GArray *timeline_read_queueing(Profile *profile, ProfileRank *rank, int64_t after_ns, int64_t before_ns) {
    g_auto(TimelineDb) source = timeline_db_open(profile, rank);
    GArray *queueing = ARRAY_OF(double);
    // Two of the tables have no index. The subqueries scan each once and keep the few rows that matter.
    SOURCE_READ(
        &source, "PYTORCH_API", on_number, queueing,
        "WITH tasks AS (SELECT startNs, connectionId FROM TASK WHERE startNs > %lld AND startNs < %lld AND endNs < "
        "%lld), "
        "links AS (SELECT id, connectionId FROM CONNECTION_IDS WHERE connectionId IN (SELECT connectionId FROM tasks) "
        "LIMIT -1), "
        "calls AS (SELECT endNs, connectionId FROM PYTORCH_API WHERE connectionId IN (SELECT id FROM links) LIMIT -1) "
        "SELECT (t.startNs - a.endNs) - (a.startNs - CAST(p.endNs AS INTEGER)) FROM tasks t "
        "JOIN CANN_API a ON a.connectionId = t.connectionId AND a.type = %d "
        "JOIN links c ON c.connectionId = t.connectionId JOIN calls p ON p.connectionId = c.id",
        (long long)after_ns, (long long)before_ns, (long long)before_ns, API_TYPE_NODE);
    return queueing;
}
