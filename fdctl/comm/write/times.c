#include <string.h>

#include "common/each.h"
#include "fdctl/comm/progress.h"
#include "fdctl/comm/write/nested.h"
#include "fdctl/comm/write/tables.h"

#define KEY_COLUMNS                                                                                                    \
    COLUMN("step", TEXT), COLUMN("rank_id", INTEGER), COLUMN("hccl_op_name", TEXT), COLUMN("group_name", TEXT)
#define KEY_VALUES(step, record)                                                                                       \
    TEXT(step), INTEGER((record)->rank->id), TEXT((record)->op->name), TEXT((record)->op->group->key)

static const Column time_columns[] = {
    KEY_COLUMNS,
    COLUMN("start_timestamp", REAL),
    COLUMN("elapsed_time", REAL),
    COLUMN("transit_time", REAL),
    COLUMN("wait_time", REAL),
    COLUMN("synchronization_time", REAL),
    COLUMN("idle_time", REAL),
    COLUMN("synchronization_time_ratio", REAL),
    COLUMN("wait_time_ratio", REAL),
    {0},
};
static const Column bandwidth_columns[] = {
    KEY_COLUMNS,
    COLUMN("band_type", TEXT),
    COLUMN("transit_size", REAL),
    COLUMN("transit_time", REAL),
    COLUMN("bandwidth", REAL),
    COLUMN("large_packet_ratio", REAL),
    COLUMN("package_size", REAL),
    COLUMN("count", INTEGER),
    COLUMN("total_duration", REAL),
    {0},
};

static int compare_steps_and_groups(const void *a, const void *b) {
    const Operator *x = (*(OpRecord *const *)a)->op, *y = (*(OpRecord *const *)b)->op;
    return ORDER(x->step, y->step) ?: strcmp(x->group->key, y->group->key);
}

// A rank's sum over a step and a group. It is written like a record, of an operator of its own.
typedef struct {
    Operator op;
    OpRecord record;
} TotalRecord;

static void free_total(void *data) {
    TotalRecord *total = data;
    traffic_clear(&total->record.traffic);
    g_ptr_array_unref(total->op.records);
    g_free(total);
}

static void add_total(void *first, guint count, void *totals) {
    OpRecord **records = first;
    TotalRecord *total = g_new(TotalRecord, 1);
    *total = (TotalRecord){{.step = (*records)->op->step,
                            .name = TOTAL_NAME,
                            .group = (*records)->op->group,
                            .records = g_ptr_array_new()},
                           {.op = &total->op, .rank = (*records)->rank}};
    g_ptr_array_add(total->op.records, &total->record);
    for (guint i = 0; i < count; i++)
        traffic_add(&total->record.traffic, &records[i]->traffic);
    traffic_merge_packets(&total->record.traffic);
    g_ptr_array_add(totals, total);
}

static GPtrArray *sum_up(const Profile *profile) {
    GPtrArray *totals = g_ptr_array_new_with_free_func(free_total);
    EACH (const ProfileRank, rank, profile->ranks) {
        g_autoptr(GArray) records = ARRAY_OF(OpRecord *);
        EACH (const OpRecord, record, rank->records) {
            if (rank->has_detail && !record->op->left_out)
                g_array_append_val(records, record);
        }
        array_each_run(records, compare_steps_and_groups, add_total, totals);
    }
    return totals;
}

static void add_time_row(TableExport *export, const char *step, const OpRecord *record) {
    const Traffic *traffic = &record->traffic;
    export_row(export,
               (Value[]){KEY_VALUES(step, record), REAL(record->start_us), REAL(traffic->elapse_ms),
                         REAL(traffic->transit_ms), REAL(traffic->wait_ms), REAL(traffic->sync_ms),
                         REAL(traffic->idle_ms), REAL(traffic_sync_ratio(traffic)), REAL(traffic_wait_ratio(traffic))});
}

static void add_bandwidth_rows(TableExport *export, const char *step, const OpRecord *record) {
    const Traffic *traffic = &record->traffic;
    for (LinkType link = 0; link < FLOW_LINKS; link++) {
        const Flow *flow = traffic->flows[link];
        if (!flow)
            continue;
        double bandwidth = traffic_bandwidth(traffic, link), large_ratio = traffic_large_ratio(traffic, link);
        for (guint i = 0; i < MAX(flow->size_count, 1); i++) {
            Packets packets = flow->size_count ? flow->sizes[i] : (Packets){0};
            export_row(export, (Value[]){KEY_VALUES(step, record), TEXT(link_name(link)), REAL(flow->size_mb),
                                         REAL(flow->time_ms), REAL(bandwidth), REAL(large_ratio), REAL(packets.size_mb),
                                         INTEGER(packets.count), REAL(packets.time_ms)});
        }
    }
}

static void add_rows(TableExport *export, const GArray *entries,
                     void (*add)(TableExport *, const char *, const OpRecord *)) {
    for (guint i = 0; i < entries->len; i++) {
        const Operator *op = g_array_index(entries, NestedEntry, i).item;
        const char *step = step_name(op->step);
        progress_show(N_("Writing operators"), i, entries->len);
        EACH (const OpRecord, record, op->records) {
            if (record->rank->has_detail)
                add(export, step, record);
        }
    }
}

static void put_flow(FILE *file, const Traffic *traffic, LinkType link) {
    const Flow *flow = traffic->flows[link];
    if (!flow) {
        fputs_unlocked("{\"Transit Size(MB)\":0,\"Transit Time(ms)\":0,\"Bandwidth(GB/s)\":0,\"Large Packet "
                       "Ratio\":0,\"Size Distribution\":{}}",
                       file);
        return;
    }
    put_json_number(file, "{\"Transit Size(MB)\":", flow->size_mb);
    put_json_number(file, ",\"Transit Time(ms)\":", flow->time_ms);
    put_json_number(file, ",\"Bandwidth(GB/s)\":", traffic_bandwidth(traffic, link));
    put_json_number(file, ",\"Large Packet Ratio\":", traffic_large_ratio(traffic, link));
    fputs_unlocked(",\"Size Distribution\":{", file);
    for (guint i = 0; i < flow->size_count; i++) {
        put_json_number(file, i ? ",\"" : "\"", flow->sizes[i].size_mb);
        fprintf(file, "\":[%lld", (long long)flow->sizes[i].count);
        put_json_number(file, ",", flow->sizes[i].time_ms);
        fputc_unlocked(']', file);
    }
    fputs_unlocked("}}", file);
}

static void put_record(FILE *file, const OpRecord *record) {
    const Traffic *traffic = &record->traffic;
    fprintf(file, "\"%d\":{\"Communication Time Info\":", record->rank->id);
    put_json_number(file, "{\"Elapse Time(ms)\":", traffic->elapse_ms);
    if (!g_str_equal(record->op->name, TOTAL_NAME))
        put_json_number(file, ",\"Start Timestamp(us)\":", record->start_us);
    put_json_number(file, ",\"Transit Time(ms)\":", traffic->transit_ms);
    put_json_number(file, ",\"Wait Time(ms)\":", traffic->wait_ms);
    put_json_number(file, ",\"Synchronization Time(ms)\":", traffic->sync_ms);
    put_json_number(file, ",\"Idle Time(ms)\":", traffic->idle_ms);
    put_json_number(file, ",\"Wait Time Ratio\":", traffic_wait_ratio(traffic));
    put_json_number(file, ",\"Synchronization Time Ratio\":", traffic_sync_ratio(traffic));
    fputs_unlocked("},\"Communication Bandwidth Info\":", file);
    for (LinkType link = 0; link < FLOW_LINKS; link++) {
        fputs_unlocked(link ? ",\"" : "{\"", file);
        fputs_unlocked(link_name(link), file);
        fputs_unlocked("\":", file);
        put_flow(file, traffic, link);
    }
    fputs_unlocked("}}", file);
}

static void put_operator(FILE *file, const void *item) {
    const Operator *op = item;
    const char *separator = "";
    EACH (const OpRecord, record, op->records) {
        if (!record->rank->has_detail)
            continue;
        fputs_unlocked(separator, file);
        put_record(file, record);
        separator = ",";
    }
}

static void add_entry(GArray *entries, const Operator *op) {
    NestedEntry entry = {.group = op->group, .step = op->step, .name = op->name, .item = op};
    g_array_append_val(entries, entry);
}

void write_times(TableExport *export, const Profile *profile) {
    g_autoptr(GArray) entries = ARRAY_OF(NestedEntry);
    EACH (const Operator, op, profile->operators) {
        if (!op->left_out)
            add_entry(entries, op);
    }
    g_autoptr(GPtrArray) totals = sum_up(profile);
    EACH (const TotalRecord, total, totals)
        add_entry(entries, &total->op);
    if (export_format(export) == EXPORT_JSON) {
        nested_write(export, "cluster_communication.json", entries, put_operator);
        return;
    }
    export_begin_table(export, "ClusterCommunicationTime", "CommunicationTimeSum/cluster_communication_time.csv",
                       time_columns);
    add_rows(export, entries, add_time_row);
    export_begin_table(export, "ClusterCommunicationBandwidth",
                       "CommunicationTimeSum/cluster_communication_bandwidth.csv", bandwidth_columns);
    add_rows(export, entries, add_bandwidth_rows);
}
