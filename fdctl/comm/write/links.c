#include "common/each.h"
#include "fdctl/comm/matrix.h"
#include "fdctl/comm/write/nested.h"
#include "fdctl/comm/write/tables.h"

static const Column columns[] = {
    COLUMN("step", TEXT),
    COLUMN("hccl_op_name", TEXT),
    COLUMN("group_name", TEXT),
    COLUMN("src_rank", REAL),
    COLUMN("dst_rank", REAL),
    COLUMN("transport_type", TEXT),
    COLUMN("op_name", TEXT),
    COLUMN("transit_size", REAL),
    COLUMN("transit_time", REAL),
    COLUMN("bandwidth", REAL),
    {0},
};

static void put_cell(FILE *file, const void *item) {
    const Cell *cell = item;
    MatrixEdge edge = edge_of(cell, NULL);
    fprintf(file, "\"%d-%d\":{\"Transport Type\":\"%s\"", edge.src, edge.dst, link_name(edge.link));
    put_json_number(file, ",\"Transit Time(ms)\":", edge.time_ms);
    put_json_number(file, ",\"Transit Size(MB)\":", edge.size_mb);
    put_json_string(file, ",\"Op Name\":", cell->op_name);
    put_json_number(file, ",\"Bandwidth(GB/s)\":", ratio(edge.size_mb, edge.time_ms));
    fputc('}', file);
}

static void add_row(TableExport *export, const Cell *cell) {
    MatrixEdge edge = edge_of(cell, NULL);
    export_row(export, (Value[]){TEXT(step_name(cell->step)), TEXT(cell->name), TEXT(cell->group->key), REAL(edge.src),
                                 REAL(edge.dst), TEXT(link_name(edge.link)), TEXT(cell->op_name), REAL(edge.size_mb),
                                 REAL(edge.time_ms), REAL(edge_bandwidth(&edge))});
}

static void add_entries(GArray *entries, const GArray *cells) {
    EACH_IN_ARRAY (const Cell, cell, cells) {
        if (!edge_of(cell, NULL).local)
            g_array_append_vals(
                entries, &(NestedEntry){.group = cell->group, .step = cell->step, .name = cell->name, .item = cell}, 1);
    }
}

void write_matrix(TableExport *export, const Profile *profile) {
    g_autoptr(GArray) entries = ARRAY_OF(NestedEntry);
    g_autoptr(GArray) sums = ARRAY_OF(Cell);
    g_autoptr(GArray) totals = ARRAY_OF(Cell);
    EACH (const ProfileRank, rank, profile->ranks) {
        add_entries(entries, rank->cells);
        EACH_IN_ARRAY (const Cell, cell, rank->cells) {
            if (cell_is_sum(cell))
                g_array_append_vals(sums, cell, 1);
        }
    }
    cells_sum(sums, TOTAL_NAME, totals);
    add_entries(entries, totals);
    if (export_format(export) == EXPORT_JSON) {
        nested_write(export, "cluster_communication_matrix.json", entries, put_cell);
        return;
    }
    export_begin_table(export, "ClusterCommunicationMatrix", "CommMatrixSum/cluster_communication_matrix.csv", columns);
    EACH_IN_ARRAY (const NestedEntry, entry, entries)
        add_row(export, entry->item);
}
