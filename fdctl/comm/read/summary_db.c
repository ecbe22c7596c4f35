#include "fdctl/comm/read/query.h"
#include "fdctl/comm/read/summary.h"

// Every query of the three tables starts with the step, the name and the group.
static const char *step_of(sqlite3_stmt *row) {
    return (const char *)sqlite3_column_text(row, 0);
}

static OpRecord *record_of(sqlite3_stmt *row, Summary *summary) {
    return summary_record(summary, step_of(row), row_text(row, 1), row_text(row, 2));
}

static void on_time(sqlite3_stmt *row, void *summary) {
    OpRecord *record = record_of(row, summary);
    if (!record)
        return;
    record->start_us = row_number(row, 3);
    record->traffic.elapse_ms = row_number(row, 4);
    record->traffic.transit_ms = row_number(row, 5);
    record->traffic.wait_ms = row_number(row, 6);
    record->traffic.sync_ms = row_number(row, 7);
    record->traffic.idle_ms = row_number(row, 8);
}

// There is a row for each packet size, and each repeats the operator's size and time.
static void on_bandwidth(sqlite3_stmt *row, void *summary) {
    OpRecord *record = record_of(row, summary);
    LinkType link = link_from_name(row_text(row, 3));
    if (!record || link >= FLOW_LINKS)
        return;
    Flow *flow = traffic_flow(&record->traffic, link);
    flow->size_mb = row_number(row, 4);
    flow->time_ms = row_number(row, 5);
    Packets packets = {row_number(row, 6), row_number(row, 7), row_number(row, 8)};
    if (packets.count > 0)
        traffic_add_packets(&record->traffic, link, packets);
}

static void on_cell(sqlite3_stmt *row, void *context) {
    Summary *summary = context;
    summary_add_cell(summary, step_of(row),
                     (Cell){.name = row_name(row, 1),
                            .group = profile_group(summary->profile, row_text(row, 2)),
                            .src = sqlite3_column_int(row, 3),
                            .dst = sqlite3_column_int(row, 4),
                            .link = link_from_name(row_text(row, 5)),
                            .size_mb = row_number(row, 6),
                            .time_ms = row_number(row, 7),
                            .op_name = row_name(row, 8)});
}

static void on_step(sqlite3_stmt *row, void *summary) {
    StepTimes times = {.step = step_from_name(row_text(row, 0))};
    for (StepFigure figure = 0; figure < STEP_FIGURES; figure++)
        times.us[figure] = row_number(row, 1 + figure);
    summary_add_step(summary, &times);
}

static bool read_table(sqlite3 *db, const char *table, const char *columns, RowHandler handler, Summary *summary,
                       GError **error) {
    return !query_has(db, table, NULL) ||
           query_each(db, handler, summary, error, "SELECT %s, hccl_op_name, group_name, %s FROM %s",
                      query_column_or(db, table, "step", "NULL"), columns, table);
}

static bool read_steps(sqlite3 *db, Summary *summary, GError **error) {
    g_autoptr(GString) columns = g_string_new("step");
    for (StepFigure figure = 0; figure < STEP_FIGURES; figure++)
        g_string_append_printf(columns, ", %s",
                               query_column_or(db, "StepTraceTime", step_figure_names[figure].column, "0"));
    return !query_has(db, "StepTraceTime", NULL) ||
           query_each(db, on_step, summary, error, "SELECT %s FROM StepTraceTime", columns->str);
}

bool summary_read_db(Summary *summary, const char *path, GError **error) {
    g_autoptr(sqlite3) db = query_open(path, error);
    if (!db)
        return false;
    g_autofree char *cell_columns = g_strconcat("src_rank, dst_rank, transport_type, transit_size, transit_time, ",
                                                query_column_or(db, "CommAnalyzerMatrix", "op_name", "''"), NULL);
    return read_table(db, "CommAnalyzerTime",
                      "start_timestamp, elapse_time, transit_time, wait_time, synchronization_time, idle_time", on_time,
                      summary, error) &&
           read_table(db, "CommAnalyzerBandwidth",
                      "transport_type, transit_size, transit_time, package_size, count, total_duration", on_bandwidth,
                      summary, error) &&
           read_table(db, "CommAnalyzerMatrix", cell_columns, on_cell, summary, error) &&
           read_steps(db, summary, error);
}
