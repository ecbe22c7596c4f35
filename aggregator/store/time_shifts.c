#include "aggregator/store/time_shifts.h"

#include "common/each.h"

typedef struct {
    int64_t before_serial, shift_us;
} TimeShift;

struct TimeShifts {
    GHashTable *of_node; // name -> GArray of TimeShift
    StoredEventFn visit;
    void *user;
};

void store_shift_events(Store *store, int64_t job, const char *node, int64_t shift_us) {
    store_run(store, "INSERT INTO time_shifts VALUES (?, ?, ?, ?)",
              SQL_VALUES(SQL_INT(job), SQL_TEXT(node), SQL_INT(store_next_number(store)), SQL_INT(shift_us)));
}

// Where both jobs were on a node, each has that node's shifts already.
void store_move_time_shifts(Store *store, int64_t from, int64_t into) {
    store_run(
        store,
        "UPDATE time_shifts SET job = ?2 WHERE job = ?1 AND node NOT IN (SELECT node FROM time_shifts WHERE job = ?2)",
        SQL_VALUES(SQL_INT(from), SQL_INT(into)));
}

void store_delete_time_shifts(Store *store, int64_t job) {
    store_run(store, "DELETE FROM time_shifts WHERE job = ?", SQL_VALUES(SQL_INT(job)));
}

TimeShifts *time_shifts_load(Store *store, int64_t job, StoredEventFn visit, void *user) {
    g_auto(Rows) rows =
        store_query(store, "SELECT node, serial, shift_us FROM time_shifts WHERE job = ?", SQL_VALUES(SQL_INT(job)));
    if (!store_next(store, &rows))
        return NULL;
    TimeShifts *shifts = g_new(TimeShifts, 1);
    *shifts = (TimeShifts){g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_array_unref), visit,
                           user};
    do {
        GArray *list = g_hash_table_lookup(shifts->of_node, rows_text(&rows, 0));
        if (!list)
            g_hash_table_insert(shifts->of_node, g_strdup(rows_text(&rows, 0)),
                                list = g_array_new(FALSE, FALSE, sizeof(TimeShift)));
        g_array_append_vals(list, &(TimeShift){rows_int(&rows, 1), rows_int(&rows, 2)}, 1);
    } while (store_next(store, &rows));
    return shifts;
}

void time_shifts_apply(StoredEvent stored, void *user) {
    const TimeShifts *shifts = user;
    const GArray *list = g_hash_table_lookup(shifts->of_node, stored.event->node);
    Fd__Event moved = *stored.event;
    EACH_IN_ARRAY (const TimeShift, shift, list) {
        int64_t shift_us = stored.serial < shift->before_serial ? shift->shift_us : 0;
        moved.time_us += moved.time_us ? shift_us : 0;
        moved.last_us += moved.last_us ? shift_us : 0;
    }
    shifts->visit((StoredEvent){stored.serial, &moved}, shifts->user);
}

void time_shifts_free(TimeShifts *shifts) {
    g_hash_table_unref(shifts->of_node);
    g_free(shifts);
}
