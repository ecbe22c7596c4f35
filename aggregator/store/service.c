#include "aggregator/store/service.h"

const char *service_name(Service service) {
    static const char *const names[SERVICE_STATES] = {"in-service", "suspect", "out-of-service", "maintenance"};
    return names[service];
}

void device_record_free(DeviceRecord *record) {
    g_free(record->serial);
    g_free(record->reason);
    g_free(record->reason_zh);
    g_free(record);
}

void store_save_device_record(Store *store, const char *node, const DeviceRecord *record) {
    store_run(store, "INSERT OR REPLACE INTO device_records VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
              SQL_VALUES(SQL_TEXT(node), SQL_INT(record->device), SQL_INT(record->since_us),
                         SQL_INT(record->retired_us), SQL_TEXT(record->serial), SQL_INT(record->released_us),
                         SQL_INT(record->service), SQL_INT(record->service_since_us), SQL_INT(record->recheck_us),
                         SQL_INT(record->fault_us), SQL_INT(record->evidence_us), SQL_TEXT(blame_name(record->blame)),
                         SQL_TEXT(record->reason), SQL_TEXT(record->reason_zh), SQL_INT(record->is_repeat_offender)));
}

GPtrArray *store_load_device_records(Store *store, const char *node, bool with_retired) {
    GPtrArray *records = g_ptr_array_new_with_free_func((GDestroyNotify)device_record_free);
    g_auto(Rows) rows = store_query(
        store, "SELECT * FROM device_records WHERE node = ? AND (? OR NOT retired_us) ORDER BY device, since_us DESC",
        SQL_VALUES(SQL_TEXT(node), SQL_INT(with_retired)));
    while (store_next(store, &rows)) {
        DeviceRecord record = {(int)rows_int(&rows, 1),
                               rows_int(&rows, 2),
                               rows_int(&rows, 3),
                               g_strdup(rows_text(&rows, 4)),
                               rows_int(&rows, 5),
                               (Service)CLAMP(rows_int(&rows, 6), SERVICE_IN, SERVICE_OUT),
                               rows_int(&rows, 7),
                               rows_int(&rows, 8),
                               rows_int(&rows, 9),
                               rows_int(&rows, 10),
                               blame_from_name(rows_text(&rows, 11)),
                               g_strdup(rows_text(&rows, 12)),
                               g_strdup(rows_text(&rows, 13)),
                               rows_int(&rows, 14)};
        g_ptr_array_add(records, g_memdup2(&record, sizeof record));
    }
    return records;
}

void store_begin_period(Store *store, const ServicePeriod *period) {
    store_run(store, "INSERT INTO service_periods VALUES (?, ?, ?, ?, ?, ?, ?, '')",
              SQL_VALUES(SQL_TEXT(period->node), SQL_INT(period->device), SQL_INT(period->service),
                         SQL_INT(period->from_us), SQL_INT(period->until_us), SQL_TEXT(period->reason),
                         SQL_TEXT(period->reason_zh)));
}

void store_end_period(Store *store, const ServicePeriod *period) {
    store_run(store,
              "UPDATE service_periods SET until_us = max(?4, from_us), ended_by = ?5 "
              "WHERE node = ?1 AND device = ?2 AND service = ?3 AND (until_us = 0 OR until_us > ?4)",
              SQL_VALUES(SQL_TEXT(period->node), SQL_INT(period->device), SQL_INT(period->service),
                         SQL_INT(period->until_us), SQL_TEXT(period->ended_by)));
}

void store_move_maintenance(Store *store, const ServicePeriod *period) {
    store_run(store,
              "UPDATE service_periods SET until_us = ?4, reason = ?5, reason_zh = ?5 "
              "WHERE node = ?1 AND service = ?2 AND from_us = ?3",
              SQL_VALUES(SQL_TEXT(period->node), SQL_INT(SERVICE_MAINTENANCE), SQL_INT(period->from_us),
                         SQL_INT(period->until_us), SQL_TEXT(period->reason)));
}

static void list(Store *store, const char *sql, const SqlValue *values, ServicePeriodFn visit, void *user) {
    g_auto(Rows) rows = store_query(store, sql, values);
    while (store_next(store, &rows))
        visit(&(ServicePeriod){rows_text(&rows, 0), (int)rows_int(&rows, 1),
                               (Service)CLAMP(rows_int(&rows, 2), SERVICE_IN, SERVICE_MAINTENANCE), rows_int(&rows, 3),
                               rows_int(&rows, 4), rows_text(&rows, 5), rows_text(&rows, 6), rows_text(&rows, 7)},
              user);
}

void store_list_periods_of_node(Store *store, const char *node, int limit, ServicePeriodFn visit, void *user) {
    list(store, "SELECT * FROM service_periods WHERE node = ? ORDER BY rowid DESC LIMIT ?",
         SQL_VALUES(SQL_TEXT(node), SQL_INT(limit)), visit, user);
}

void store_last_maintenance(Store *store, const char *node, ServicePeriodFn visit, void *user) {
    list(store, "SELECT * FROM service_periods WHERE node = ? AND service = ? ORDER BY until_us DESC LIMIT 1",
         SQL_VALUES(SQL_TEXT(node), SQL_INT(SERVICE_MAINTENANCE)), visit, user);
}

void store_list_periods(Store *store, Service service, int64_t from_us, int64_t until_us, ServicePeriodFn visit,
                        void *user) {
    list(store,
         "SELECT * FROM service_periods WHERE service = ? AND (until_us = 0 OR until_us > ?) AND from_us < ? "
         "ORDER BY node, from_us",
         SQL_VALUES(SQL_INT(service), SQL_INT(from_us), SQL_INT(until_us)), visit, user);
}
