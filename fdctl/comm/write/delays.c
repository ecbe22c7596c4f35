// The tables of communication_bottleneck, slow_rank and slow_link.
#include <inttypes.h>

#include "common/each.h"
#include "fdctl/comm/format.h"
#include "fdctl/comm/write/tables.h"

void write_bottlenecks(TableExport *export, const GArray *bottlenecks) {
    static const Column columns[] = {
        {"startTime(us)", "TEXT", "Start Time(us)"},
        {"endTime(us)", "TEXT", "End Time(us)"},
        {"duration(us)", "REAL", "Duration(us)"},
        {"communicationOp", "TEXT", "Communication Op"},
        {"slowRankId", "INTEGER", "Slow Rank ID"},
        {"fastRankId", "INTEGER", "Fast Rank ID"},
        {"reason", "TEXT", "Reason"},
        {0},
    };
    // The folder's name is misspelt in msprof-analyze too.
    export_begin_table(export, "CommunicationBottleneck", "CommunicatonBottleneckAnalysis/communication_bottleneck.csv",
                       columns);
    EACH_IN_ARRAY (const Bottleneck, row, bottlenecks) {
        g_autofree char *reason = bottleneck_reason(row);
        bool level = row->bound == BOUND_NONE;
        NumberText start = format_us(row->target.start_ns), end = format_us(row->target.end_ns);
        export_row(export, (Value[]){TEXT(start.text), TEXT(end.text), REAL(task_duration_ns(&row->target) / 1e3),
                                     TEXT(row->target.name), level ? NONE : INTEGER(row->slow.rank->id),
                                     level ? NONE : INTEGER(row->fast.rank->id), TEXT(reason)});
    }
}

#define STATISTICS_COLUMNS                                                                                             \
    COLUMN("Count", INTEGER), {"MeanNs", "REAL", "Mean(Us)"}, {"StdNs", "REAL", "Std(Us)"},                            \
        {"MinNs", "REAL", "Min(Us)"}, {"Q1Ns", "REAL", "Q1(Us)"}, {"MedianNs", "REAL", "Median(Us)"},                  \
        {"Q3Ns", "REAL", "Q3(Us)"}, {"MaxNs", "REAL", "Max(Us)"}, {                                                    \
        "SumNs", "REAL", "Sum(Us)"                                                                                     \
    }

// Fills in the values of STATISTICS_COLUMNS, in the unit that their names give.
static void set_statistics(Value *values, const TableExport *export, const Statistics *ns) {
    const double figures[] = {ns->mean, ns->sample_deviation, ns->min, ns->q1, ns->median, ns->q3, ns->max, ns->sum};
    values[0] = INTEGER(ns->count);
    for (size_t i = 0; i < G_N_ELEMENTS(figures); i++)
        values[1 + i] = REAL(figures[i] / (export_format(export) == EXPORT_DB ? 1 : 1e3));
}

void write_slow_ranks(TableExport *export, const Profile *profile, const GArray *slow_ops, GHashTable *votes) {
    static const Column rank_columns[] = {COLUMN("rankId", INTEGER), COLUMN("slowAffectCount", INTEGER), {0}};
    static const Column op_columns[] = {COLUMN("SlowRank", INTEGER),  COLUMN("OpName", TEXT), COLUMN("GroupName", TEXT),
                                        COLUMN("Timestamp", INTEGER), STATISTICS_COLUMNS,     {0}};
    export_begin_table(export, "SlowRank", "SlowRankAnalysis/rank_stats.csv", rank_columns);
    EACH (const ProfileRank, rank, profile->ranks) {
        if (g_hash_table_contains(votes, rank))
            export_row(export,
                       (Value[]){INTEGER(rank->id), INTEGER(GPOINTER_TO_UINT(g_hash_table_lookup(votes, rank)))});
    }
    export_begin_table(export, "SlowOpStats", "SlowRankAnalysis/slow_op_stats.csv", op_columns);
    EACH_IN_ARRAY (const SlowOp, slow, slow_ops) {
        const CommOp *op = &slow->late->op;
        Value values[G_N_ELEMENTS(op_columns)] = {INTEGER(slow->late->rank->id), TEXT(op->task.name),
                                                  TEXT(op->group_id), INTEGER(op->task.start_ns)};
        set_statistics(values + 4, export, &slow->duration_ns);
        export_row(export, values);
    }
}

static void add_bucket_operators(TableExport *export, const SlowBucket *bucket) {
    EACH (const GArray, arrivals, bucket->operators) {
        int64_t transmit_ns = arrival_duration_ns(arrivals_shortest(arrivals));
        EACH_IN_ARRAY (const Arrival, arrival, arrivals) {
            const CommOp *op = &arrival->op;
            export_row(export,
                       (Value[]){INTEGER(arrival->rank->id), TEXT(op->group_id), INTEGER(arrival_duration_ns(arrival)),
                                 TEXT(op->task.name), TEXT(op->type), TEXT(op->data_type), INTEGER(op->bytes),
                                 INTEGER(transmit_ns), INTEGER(arrivals->len)});
        }
    }
}

// The spelling of opTypeRelatedRanksDataSize is unconfirmed on a real file of msprof-analyze.
void write_slow_links(TableExport *export, const GArray *buckets) {
    static const Column sum_columns[] = {COLUMN("opTypeRelatedRanksDataSize", TEXT),
                                         STATISTICS_COLUMNS,
                                         COLUMN("offsetRatio", REAL),
                                         COLUMN("maxRank", INTEGER),
                                         COLUMN("minRank", INTEGER),
                                         {0}};
    static const Column op_columns[] = {COLUMN("rankId", INTEGER),
                                        COLUMN("groupName", TEXT),
                                        COLUMN("communicationTime", INTEGER),
                                        COLUMN("opName", TEXT),
                                        COLUMN("opType", TEXT),
                                        COLUMN("dataType", TEXT),
                                        COLUMN("dataSize", INTEGER),
                                        COLUMN("transmitTime", INTEGER),
                                        COLUMN("relatedRanks", INTEGER),
                                        {0}};
    export_begin_table(export, "SlowLinkSum", "SlowLink/slow_link_sum.csv", sum_columns);
    EACH_IN_ARRAY (const SlowBucket, bucket, buckets) {
        const GArray *arrivals = bucket->operators->pdata[0];
        g_autofree char *kind =
            g_strdup_printf("%s%u_%" PRId64, bucket->longest->op.type, arrivals->len, bucket->longest->op.bytes);
        Value values[] = {TEXT(kind), [10] = REAL(bucket->offset_ratio), INTEGER(bucket->longest->rank->id),
                          INTEGER(bucket->shortest->rank->id)};
        set_statistics(values + 1, export, &bucket->transmit_ns);
        export_row(export, values);
    }
    export_begin_table(export, "SlowLinkOps", "SlowLink/slow_link_ops.csv", op_columns);
    EACH_IN_ARRAY (const SlowBucket, bucket, buckets)
        add_bucket_operators(export, bucket);
}
