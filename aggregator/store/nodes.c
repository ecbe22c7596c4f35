#include "aggregator/store/nodes.h"

#include <math.h>

#include "aggregator/diagnose/slow/slow.h"
#include "aggregator/store/events.h"
#include "common/walltime.h"

#define PFC_PERIOD_US (PFC_PERIOD_S * US_PER_S)
#define PPM 1e6

void store_save_node(Store *store, const NodeRecord *node) {
    store_run(store, "INSERT OR REPLACE INTO nodes VALUES (?, ?, ?, ?, ?, ?)",
              SQL_VALUES(SQL_INT(node->key), SQL_TEXT(node->name), SQL_TEXT(node->agent_version),
                         SQL_INT(node->heard_us), SQL_INT(node->clock_offset_us), SQL_INT(node->silent)));
}

void store_delete_node(Store *store, int64_t key) {
    store_run(store, "DELETE FROM nodes WHERE key = ?", SQL_VALUES(SQL_INT(key)));
    store_run(store, "DELETE FROM link_changes WHERE node = ?", SQL_VALUES(SQL_INT(key)));
    store_run(store, "DELETE FROM pfc_periods WHERE node = ?", SQL_VALUES(SQL_INT(key)));
    while (store_delete_some_events(store, key))
        continue;
}

void store_each_node(Store *store, void (*visit)(const NodeRecord *node, void *user), void *user) {
    g_auto(Rows) rows = store_query(store, "SELECT * FROM nodes ORDER BY key", NULL);
    while (store_next(store, &rows))
        visit(&(NodeRecord){rows_int(&rows, 0), (char *)rows_text(&rows, 1), (char *)rows_text(&rows, 2),
                            rows_int(&rows, 3), rows_int(&rows, 4), rows_int(&rows, 5)},
              user);
}

static void note_change(Store *store, PortId port, int64_t time_us, bool up) {
    // An agent that restarts reports the latest changes again.
    store_run(store,
              "INSERT INTO link_changes SELECT ?1, ?2, ?3, ?4, ?5 WHERE NOT EXISTS (SELECT 1 FROM link_changes "
              "WHERE node = ?1 AND device = ?2 AND time_us = ?4 AND up = ?5)",
              SQL_VALUES(SQL_INT(port.node), SQL_INT(port.device), SQL_INT(store_next_number(store)), SQL_INT(time_us),
                         SQL_INT(up)));
    store_run(store,
              "DELETE FROM link_changes WHERE node = ?1 AND device = ?2 AND serial <= (SELECT serial FROM link_changes "
              "WHERE node = ?1 AND device = ?2 ORDER BY serial DESC LIMIT 1 OFFSET ?3)",
              SQL_VALUES(SQL_INT(port.node), SQL_INT(port.device), SQL_INT(LINK_CHANGES_KEPT)));
}

// Periods take turns in a ring of slots, so nothing has to be pruned.
static void note_share(Store *store, PortId port, int64_t time_us, double share) {
    int64_t period = time_us / PFC_PERIOD_US;
    store_run(store,
              "INSERT INTO pfc_periods VALUES (?1, ?2, ?3, ?4, 1, ?5, ?5) ON CONFLICT (node, slot, device) DO UPDATE "
              "SET period = ?4, samples = samples * (period = ?4) + 1, sum_ppm = sum_ppm * (period = ?4) + ?5, "
              "peak_ppm = max(peak_ppm * (period = ?4), ?5) WHERE period <= ?4",
              SQL_VALUES(SQL_INT(port.node), SQL_INT(period % PFC_PERIODS_KEPT), SQL_INT(port.device), SQL_INT(period),
                         SQL_INT(llround(MIN(share, 1) * PPM))));
}

void store_note_port(Store *store, int64_t node, const Fd__Event *event) {
    bool is_change = event->fact_case == FD__EVENT__FACT_PORT;
    bool is_sample = event->fact_case == FD__EVENT__FACT_METRICS && event->metrics->traffic;
    if (!event->time_us || event->device < 0 || event->device >= MOST_NODE_DEVICES)
        return;
    PortId port = {node, event->device};
    double share = is_sample ? slow_pfc_share(event->metrics) : -1;
    if (is_change)
        note_change(store, port, event->time_us, event->port->up);
    else if (share >= 0)
        note_share(store, port, event->time_us, share);
}

void store_list_link_changes(Store *store, PortId port, int64_t before, int64_t limit,
                             void (*visit)(const LinkChange *change, void *user), void *user) {
    g_auto(Rows) rows =
        store_query(store,
                    "SELECT serial, time_us, up FROM link_changes WHERE node = ? AND device = ? AND serial < ? "
                    "ORDER BY serial DESC LIMIT ?",
                    SQL_VALUES(SQL_INT(port.node), SQL_INT(port.device), SQL_INT(before), SQL_INT(limit)));
    while (store_next(store, &rows))
        visit(&(LinkChange){rows_int(&rows, 0), rows_int(&rows, 1), rows_int(&rows, 2)}, user);
}

void store_list_pfc_periods(Store *store, PortId port, void (*visit)(const PfcPeriod *period, void *user), void *user) {
    g_auto(Rows) rows = store_query(
        store,
        "SELECT period, samples, sum_ppm / samples, peak_ppm FROM pfc_periods WHERE node = ?1 AND device = ?2 AND "
        "period > (SELECT max(period) FROM pfc_periods WHERE node = ?1 AND device = ?2) - ?3 ORDER BY period",
        SQL_VALUES(SQL_INT(port.node), SQL_INT(port.device), SQL_INT(PFC_PERIODS_KEPT)));
    while (store_next(store, &rows))
        visit(&(PfcPeriod){rows_int(&rows, 0) * PFC_PERIOD_US, rows_int(&rows, 1), (double)rows_int(&rows, 2) / PPM,
                           (double)rows_int(&rows, 3) / PPM},
              user);
}
