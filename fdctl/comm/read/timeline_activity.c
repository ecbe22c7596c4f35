// What a rank did before an operator, for the bottleneck analysis.
#include "fdctl/comm/read/timeline_read.h"
#include "fdctl/comm/read/timeline_source.h"
#include "fdctl/comm/statistics.h"

enum { API_TYPE_NODE = 10000 }; // of a launch

static void on_task(sqlite3_stmt *row, void *context) {
    Source *source = context;
    Task task = task_at(row, string_at(source, row, 0));
    g_array_append_val(source->rows, task);
}

static void on_named_task(sqlite3_stmt *row, void *context) {
    Task task = task_at(row, row_name(row, 0));
    g_array_append_val(((Source *)context)->rows, task);
}

static int latest_first(const void *a, const void *b) {
    return ORDER(((const Task *)b)->start_ns, ((const Task *)a)->start_ns);
}

#define STRINGS_LIKE "IN (SELECT id FROM STRING_IDS WHERE value LIKE %Q)"

GArray *timeline_read_activity(Profile *profile, Rank *rank, Activity activity, int64_t from_ns, int64_t to_ns) {
    g_auto(Source) source = timeline_source_open(profile, rank);
    GArray *tasks = ARRAY_OF(Task);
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
    sample_add(((Source *)context)->rows, row_number(row, 0));
}

GArray *timeline_read_queueing(Profile *profile, Rank *rank, int64_t after_ns, int64_t before_ns) {
    g_auto(Source) source = timeline_source_open(profile, rank);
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
