#include "aggregator/store/actions.h"

const char *decision_kind_name(DecisionKind kind) {
    return kind == TAKE_OUT ? "take-out" : "bring-back";
}

const char *decision_outcome_name(DecisionOutcome outcome) {
    static const char *const names[OUTCOMES] = {"would-have", "held", "refused", "pending",
                                                "failing",    "done", "left",    "cancelled"};
    return names[outcome];
}

Decision *decision_copy(const Decision *decision) {
    Decision *copy = g_memdup2(decision, sizeof *decision);
    char **texts[] = {&copy->scheduler, &copy->node,   &copy->mark,     &copy->reason,
                      &copy->reason_zh, &copy->detail, &copy->detail_zh};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        *texts[i] = g_strdup(*texts[i] ?: "");
    return copy;
}

void decision_free(Decision *decision) {
    g_free(decision->scheduler);
    g_free(decision->node);
    g_free(decision->mark);
    g_free(decision->reason);
    g_free(decision->reason_zh);
    g_free(decision->detail);
    g_free(decision->detail_zh);
    g_free(decision);
}

void store_save_decision(Store *store, const Decision *decision) {
    store_run(store, "INSERT OR REPLACE INTO actions VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
              SQL_VALUES(SQL_INT(decision->serial), SQL_INT(decision->is_open), SQL_INT(decision->time_us),
                         SQL_INT(decision->updated_us), SQL_TEXT(decision->scheduler), SQL_TEXT(decision->node),
                         SQL_INT(decision->device), SQL_INT(decision->devices), SQL_INT(decision->is_whole_node),
                         SQL_INT(decision->kind), SQL_INT(decision->outcome), SQL_INT(decision->tries),
                         SQL_TEXT(decision->mark), SQL_INT(decision->fault_us), SQL_TEXT(decision->reason),
                         SQL_TEXT(decision->reason_zh), SQL_TEXT(decision->detail), SQL_TEXT(decision->detail_zh)));
}

static GPtrArray *list(Store *store, const char *sql, const SqlValue *values) {
    GPtrArray *decisions = g_ptr_array_new_with_free_func((GDestroyNotify)decision_free);
    g_auto(Rows) rows = store_query(store, sql, values);
    while (store_next(store, &rows))
        g_ptr_array_add(decisions, decision_copy(&(Decision){
                                       .serial = rows_int(&rows, 0),
                                       .is_open = rows_int(&rows, 1),
                                       .time_us = rows_int(&rows, 2),
                                       .updated_us = rows_int(&rows, 3),
                                       .scheduler = (char *)rows_text(&rows, 4),
                                       .node = (char *)rows_text(&rows, 5),
                                       .device = (int)rows_int(&rows, 6),
                                       .devices = (uint64_t)rows_int(&rows, 7),
                                       .is_whole_node = rows_int(&rows, 8),
                                       .kind = rows_int(&rows, 9) ? BRING_BACK : TAKE_OUT,
                                       .outcome = (DecisionOutcome)CLAMP(rows_int(&rows, 10), 0, OUTCOMES - 1),
                                       .tries = (int)rows_int(&rows, 11),
                                       .mark = (char *)rows_text(&rows, 12),
                                       .fault_us = rows_int(&rows, 13),
                                       .reason = (char *)rows_text(&rows, 14),
                                       .reason_zh = (char *)rows_text(&rows, 15),
                                       .detail = (char *)rows_text(&rows, 16),
                                       .detail_zh = (char *)rows_text(&rows, 17),
                                   }));
    return decisions;
}

GPtrArray *store_open_decisions(Store *store) {
    return list(store, "SELECT * FROM actions WHERE is_open", NULL);
}

GPtrArray *store_list_decisions(Store *store, int64_t before, int64_t limit) {
    return list(store, "SELECT * FROM actions WHERE serial < ? ORDER BY serial DESC LIMIT ?",
                SQL_VALUES(SQL_INT(before), SQL_INT(limit)));
}

void breaker_clear(Breaker *breaker) {
    g_clear_pointer(&breaker->reason, g_free);
    g_clear_pointer(&breaker->reason_zh, g_free);
}

Breaker store_load_breaker(Store *store) {
    g_auto(Rows) rows = store_query(store, "SELECT * FROM breaker", NULL);
    if (!store_next(store, &rows))
        return (Breaker){0};
    return (Breaker){rows_int(&rows, 0), rows_int(&rows, 1), g_strdup(rows_text(&rows, 2)),
                     g_strdup(rows_text(&rows, 3)), rows_int(&rows, 4)};
}

void store_save_breaker(Store *store, const Breaker *breaker) {
    store_run(
        store,
        "UPDATE breaker SET tripped_us = ?, reset_us = ?, reason = ?, reason_zh = ?, unauthenticated_until_us = ?",
        SQL_VALUES(SQL_INT(breaker->tripped_us), SQL_INT(breaker->reset_us), SQL_TEXT(breaker->reason ?: ""),
                   SQL_TEXT(breaker->reason_zh ?: ""), SQL_INT(breaker->unauthenticated_until_us)));
}
