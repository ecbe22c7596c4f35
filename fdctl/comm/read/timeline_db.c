#include "common/each.h"
#include "common/json.h"
#include "fdctl/comm/matrix.h"
#include "fdctl/comm/read/metadata.h"
#include "fdctl/comm/read/timeline_read.h"
#include "fdctl/comm/read/timeline_source.h"
#include "fdctl/comm/statistics.h"

// Values of the ENUM_ tables, which are the same in every file.
enum { TRANSPORT_RDMA = 1, RDMA_SEND_PAYLOAD = 1 };
static const Link link_types[] = {LINK_LOCAL, LINK_HCCS, LINK_PCIE, LINK_RDMA, LINK_SIO, LINK_HCCS, LINK_RDMA};
static const struct {
    const char *name;
    int bytes;
} data_types[] = {{"INT8", 1},  {"INT16", 2},  {"INT32", 4},  {"FP16", 2}, {"FP32", 4},  {"INT64", 8},  {"UINT64", 8},
                  {"UINT8", 1}, {"UINT16", 2}, {"UINT32", 4}, {"FP64", 8}, {"BFP16", 2}, {"INT128", 16}};

// An expression for the step in which the row `t` was launched. The device may run it much later.
static const char *step_expression(const Source *source, bool wanted) {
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
    Source *source = context;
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
    Source *source = context;
    Task task = task_at(row, string_at(source, row, 0));
    task.step = MAX(sqlite3_column_int(row, 3), NO_STEP);
    task.stream = sqlite3_column_int(row, 4);
    g_array_append_val(source->rows, task);
}

static void read_kernels(Source *source, bool with_steps, GArray *tasks) {
    SOURCE_READ(
        source, "COMPUTE_TASK_INFO", on_kernel, tasks,
        "SELECT c.name, t.startNs, t.endNs, %s, t.streamId FROM TASK t JOIN COMPUTE_TASK_INFO c USING (globalTaskId)",
        step_expression(source, with_steps));
}

static void on_subtask(sqlite3_stmt *row, void *context) {
    Source *source = context;
    Task task = task_at(row, string_at(source, row, 0));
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

static bool read_database(Profile *profile, Rank *rank, TimelineParts parts, Timeline *timeline) {
    g_auto(Source) source = timeline_source_open(profile, rank);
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

Timeline *timeline_read(Profile *profile, Rank *rank, TimelineParts parts) {
    Timeline *timeline = timeline_new();
    if (!read_database(profile, rank, parts, timeline)) {
        timeline_free(timeline);
        timeline = timeline_new();
        timeline_read_text(profile, rank, parts, timeline);
    }
    timeline_sort(timeline);
    return timeline;
}

static void add_recorded_operators(const Rank *rank, GArray *ops) {
    EACH (const Record, record, rank->records) {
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

GArray *timeline_read_operators(Profile *profile, Rank *rank, int step, const char *names) {
    g_auto(Source) source = timeline_source_open(profile, rank);
    GArray *ops = ARRAY_OF(CommOp);
    SOURCE_READ(&source, "COMMUNICATION_OP", on_operator, ops,
                "SELECT * FROM (" OPERATORS "WHERE %d OR t.opName IN (SELECT id FROM STRING_IDS WHERE value IN "
                "(SELECT value FROM json_each(%Q)))) WHERE %d OR step = %d ORDER BY startNs",
                step_expression(&source, step != EVERY_STEP), !names, names ?: "[]", step == EVERY_STEP, step);
    if (!source.db || source.error)
        add_recorded_operators(rank, g_array_set_size(ops, 0));
    return ops;
}

GArray *timeline_read_since_group_met(Profile *profile, Rank *rank, const CommOp *op) {
    g_auto(Source) source = timeline_source_open(profile, rank);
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
    ((Source *)context)->profile->chip = row_name(row, 0);
}

static void on_host(sqlite3_stmt *row, void *context) {
    Rank *rank = ((Source *)context)->rank;
    rank->host_uid = row_name(row, 0);
    rank->host = row_name(row, 1);
}

static void on_device(sqlite3_stmt *row, void *context) {
    ((Source *)context)->rank->device = sqlite3_column_int(row, 0);
}

static void on_metadata(sqlite3_stmt *row, void *context) {
    Source *source = context;
    g_autoptr(cJSON) value = json_parse(span_of(row_text(row, 1)), NULL);
    metadata_apply(source->profile, row_text(row, 0), value);
}

void timeline_read_identity(Profile *profile, Rank *rank) {
    g_auto(Source) source = timeline_source_open(profile, rank);
    SOURCE_READ(&source, "NPU_INFO", on_chip, NULL, "SELECT name FROM NPU_INFO LIMIT 1");
    SOURCE_READ(&source, "HOST_INFO", on_host, NULL, "SELECT hostUid, hostName FROM HOST_INFO LIMIT 1");
    SOURCE_READ(&source, "RANK_DEVICE_MAP", on_device, NULL, "SELECT deviceId FROM RANK_DEVICE_MAP LIMIT 1");
    SOURCE_READ(&source, "META_DATA", on_metadata, NULL, "SELECT name, value FROM META_DATA");
}
