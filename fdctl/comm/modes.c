#include "fdctl/comm/modes.h"

#include "common/each.h"
#include "fdctl/comm/analyse/advice.h"
#include "fdctl/comm/format.h"
#include "fdctl/comm/verdict/verdict.h"
#include "fdctl/comm/write/tables.h"

static cJSON *add_item(cJSON *list, Pool *pool, const char *text) {
    cJSON *item = json_append_object(list);
    json_add_phrase(item, "text", pool, text);
    return item;
}

static void add_step_item(cJSON *list, Pool *pool, int step, const char *text) {
    cJSON_AddStringToObject(add_item(list, pool, text), "step", step_name(step));
}

static void analyse_times(Analysis *analysis) {
    Pool *pool = analysis->profile->pool;
    cJSON *list = cJSON_AddArrayToObject(analysis->result, "communication_time");
    EACH_IN_ARRAY (const int, step, analysis->profile->steps) {
        g_autoptr(GArray) rows = traffic_of_step(analysis->profile, *step);
        add_step_item(list, pool, *step, advise_on_waiting(pool, rows, NULL));
    }
    write_times(analysis->export, analysis->profile);
}

static void run_matrix(Analysis *analysis) {
    Pool *pool = analysis->profile->pool;
    cJSON *list = cJSON_AddArrayToObject(analysis->result, "communication_matrix");
    EACH_IN_ARRAY (const int, step, analysis->profile->steps) {
        g_autoptr(GArray) edges = matrix_of_step(analysis->profile, *step);
        g_autoptr(GPtrArray) advice = advise_on_matrix(pool, edges, &analysis->reference, NULL);
        EACH (const char, text, advice)
            add_step_item(list, pool, *step, text);
    }
    write_matrix(analysis->export, analysis->profile);
    write_cluster(analysis->export, analysis->profile);
}

static void run_time(Analysis *analysis) {
    analyse_times(analysis);
    write_cluster(analysis->export, analysis->profile);
}

static void run_all(Analysis *analysis) {
    analyse_times(analysis);
    run_matrix(analysis);
}

static const char *explain_bottleneck(Pool *pool, const Bottleneck *row, double delay_ms) {
    NumberText delay = duration_text(delay_ms);
    if (row->held_in)
        return phrase(pool, "A wait of %s is carried over from %s; no rank is at fault here.", delay.text,
                      row->held_in);
    if (row->bound == BOUND_NONE)
        return N_("No captured rank came late.");
    Bound cause = bottleneck_cause(row);
    const char *text = phrase(pool,
                              cause == BOUND_HOST     ? N_("Rank %d came %s after rank %d, and is host-bound.")
                              : cause == BOUND_DEVICE ? N_("Rank %d came %s after rank %d, and is device-bound.")
                                                      : N_("Rank %d came %s after rank %d."),
                              row->slow.rank->id, delay.text, row->fast.rank->id);
    const ActivityLag *culprit = bottleneck_culprit(row);
    if (!culprit)
        return text;
    return sentences_join(
        pool, text,
        phrase(pool, "Its %s took %s longer.", culprit->extra_name, duration_text(culprit->extra_ns / NS_PER_MS).text));
}

static void describe_bottleneck(cJSON *list, Pool *pool, const Bottleneck *row) {
    double duration_ms = task_duration_ns(&row->target) / NS_PER_MS;
    double delay_ms = (arrival_duration_ns(&row->fast) - arrival_duration_ns(&row->slow)) / NS_PER_MS;
    bool blamed = row->bound != BOUND_NONE && !row->held_in;
    const ActivityLag *culprit = blamed ? bottleneck_culprit(row) : NULL;
    const char *took = phrase(pool, "%s took %s.", row->target.name, duration_text(duration_ms).text);
    cJSON *item = add_item(list, pool, sentences_join(pool, took, explain_bottleneck(pool, row, delay_ms)));
    cJSON_AddStringToObject(item, "operator", row->target.name);
    cJSON_AddNumberToObject(item, "duration_ms", duration_ms);
    cJSON_AddNumberToObject(item, "delay_ms", delay_ms);
    if (row->held_in)
        cJSON_AddStringToObject(item, "carried_over_from", row->held_in);
    if (blamed) {
        cJSON_AddNumberToObject(item, "slow_rank", row->slow.rank->id);
        cJSON_AddNumberToObject(item, "fast_rank", row->fast.rank->id);
        cJSON_AddStringToObject(item, "bound", bound_name(bottleneck_cause(row)) ?: "unknown");
    }
    if (culprit) {
        cJSON_AddStringToObject(item, "operation", culprit->extra_name);
        cJSON_AddNumberToObject(item, "operation_delay_ms", culprit->extra_ns / NS_PER_MS);
    }
}

// NULL if every rank has a timeline database.
static const char *ranks_without_database(const Profile *profile) {
    g_autoptr(GArray) lacking = ARRAY_OF(int);
    EACH (const ProfileRank, rank, profile->ranks) {
        if (!rank->files.timeline_db)
            g_array_append_val(lacking, rank->id);
    }
    return lacking->len ? ranks_phrase(profile->pool, lacking) : NULL;
}

static void run_bottleneck(Analysis *analysis) {
    g_autoptr(GArray) rows =
        bottleneck_find(analysis->profile, analysis->rank, analysis->step, analysis->top, &analysis->thresholds);
    cJSON *list = cJSON_AddArrayToObject(analysis->result, "communication_bottleneck");
    EACH_IN_ARRAY (const Bottleneck, row, rows)
        describe_bottleneck(list, analysis->profile->pool, row);
    const char *who = ranks_without_database(analysis->profile);
    if (who)
        profile_note(analysis->profile,
                     N_("There is no timeline database for %s, so host and device cannot be told apart there. Profile "
                        "with the export type db."),
                     who);
    write_bottlenecks(analysis->export, rows);
}

static int most_votes_first(const void *a, const void *b, void *votes) {
    return ORDER(GPOINTER_TO_UINT(g_hash_table_lookup(votes, *(ProfileRank *const *)b)),
                 GPOINTER_TO_UINT(g_hash_table_lookup(votes, *(ProfileRank *const *)a)));
}

static void run_slow_rank(Analysis *analysis) {
    Pool *pool = analysis->profile->pool;
    g_autoptr(GPtrArray) operators = arrivals_read(analysis->profile, analysis->step, NULL);
    g_autoptr(GArray) slow_ops = outliers_slow_ops(operators);
    g_autoptr(GHashTable) votes = g_hash_table_new(NULL, NULL);
    EACH_IN_ARRAY (const SlowOp, slow, slow_ops)
        g_hash_table_insert(votes, slow->late->rank,
                            GUINT_TO_POINTER(GPOINTER_TO_UINT(g_hash_table_lookup(votes, slow->late->rank)) + 1));
    g_autoptr(GPtrArray) ranks = g_ptr_array_new();
    g_ptr_array_extend(ranks, analysis->profile->ranks, NULL, NULL);
    g_ptr_array_sort_with_data(ranks, most_votes_first, votes);
    cJSON *list = cJSON_AddArrayToObject(analysis->result, "slow_rank");
    EACH (const ProfileRank, rank, ranks) {
        guint count = GPOINTER_TO_UINT(g_hash_table_lookup(votes, rank));
        if (!count)
            break;
        cJSON *item = json_append_object(list);
        json_add_sentence(item, "text", pool,
                          phrase(pool, "%s came late to %s.", rank_phrase(pool, rank),
                                 operators_phrase(pool, count, operators->len)));
        cJSON_AddNumberToObject(item, "rank", rank->id);
        cJSON_AddNumberToObject(item, "operator_count", count);
    }
    write_slow_ranks(analysis->export, analysis->profile, slow_ops, votes);
}

static void run_slow_link(Analysis *analysis) {
    Pool *pool = analysis->profile->pool;
    g_autoptr(GPtrArray) operators = arrivals_read(analysis->profile, analysis->step, NULL);
    g_autoptr(GArray) buckets = outliers_slow_buckets(operators, analysis->top);
    cJSON *list = cJSON_AddArrayToObject(analysis->result, "slow_link");
    EACH_IN_ARRAY (const SlowBucket, bucket, buckets) {
        const Statistics *ns = &bucket->transmit_ns;
        cJSON *item = add_item(
            list, pool,
            phrase(pool, "%s of %lld bytes usually takes %s, but ranges from %s to %s.", bucket->longest->op.type,
                   (long long)bucket->longest->op.bytes, duration_text(ns->median / NS_PER_MS).text,
                   duration_text(ns->min / NS_PER_MS).text, duration_text(ns->max / NS_PER_MS).text));
        cJSON_AddNumberToObject(item, "offset_ratio", ratio(bucket->offset_ratio, 1));
    }
    // A link that is always slow makes no outlier, but shows in the matrix.
    if (!json_get(analysis->result, "findings"))
        comm_verdict_add_links(analysis->result, analysis->profile, &analysis->reference);
    const char *who = ranks_without_database(analysis->profile);
    if (who)
        profile_note(analysis->profile,
                     N_("There is no timeline database for %s, so operator sizes are not known there. Profile with the "
                        "export type db."),
                     who);
    write_slow_links(analysis->export, buckets);
}

static const Mode modes[] = {
    {"all", run_all, .takes_critical_path = true},
    {"communication_time", run_time, .takes_critical_path = true},
    {"communication_matrix", run_matrix, .takes_critical_path = true},
    {"communication_bottleneck", run_bottleneck, .timeline_only = true, .default_top = 10},
    {"slow_rank", run_slow_rank, .timeline_only = true},
    {"slow_link", run_slow_link, .default_top = 15},
};

const Mode *mode_find(const char *name) {
    for (size_t i = 0; i < G_N_ELEMENTS(modes); i++) {
        if (g_str_equal(name, modes[i].name))
            return &modes[i];
    }
    return NULL;
}

char *mode_names(void) {
    GString *names = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(modes); i++)
        g_string_append_printf(names, "%s%s", i ? ", " : "", modes[i].name);
    return g_string_free(names, FALSE);
}
