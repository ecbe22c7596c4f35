// fdctl fleet
#include <math.h>

#include "aggregator/report/fleet_csv.h"
#include "fdctl/api/listing.h"

enum { ROWS_OF_A_TABLE = 10, MOST_ROWS = 1000 };

static double figure(const cJSON *object, const char *key) {
    return cJSON_GetNumberValue(json_get(object, key));
}

static char *cell_figure(const cJSON *object, const char *key) {
    double value = figure(object, key);
    return isnan(value) ? g_strdup("-") : g_strdup_printf(value > 0 && value < 1 ? "%.2f" : "%.1f", value);
}

static char *cell_cause(const cJSON *row, const char *key) {
    const char *title = json_string(row, "title", NULL);
    return title ? g_strdup_printf("%s (%s)", title, json_string(row, key, "")) : cell_text(row, key);
}

static char *duration_text(double seconds) {
    if (seconds < 120)
        return g_strdup_printf(_("%.1f s"), seconds);
    return seconds < 7200 ? g_strdup_printf(_("%.1f min"), seconds / 60) : g_strdup_printf(_("%.1f h"), seconds / 3600);
}

static void print_durations(const char *label, const cJSON *durations) {
    if (json_id(durations, "count") <= 0)
        return;
    g_autofree char *median = duration_text(figure(durations, "median")),
                    *p90 = duration_text(figure(durations, "p90"));
    g_autofree char *longest = duration_text(figure(durations, "max"));
    command_print_line(_("%s: median %s, 9 in 10 within %s, longest %s (failures: %d)"), label, median, p90, longest,
                       json_id(durations, "count"));
}

static void print_totals(const cJSON *fleet) {
    g_autofree char *from = cell_time(fleet, "from"), *until = cell_time(fleet, "until");
    command_print_line(_("From %s to %s"), from, until);
    command_print_line(_("Jobs: %d; attempts: %d; node-days: %.1f; NPU-hours: %.1f"), json_id(fleet, "jobs"),
                       json_id(fleet, "attempts"), figure(fleet, "node_days"), figure(fleet, "npu_hours"));
    command_print_line(_("Failures: %d, of which %d by hardware"), json_id(fleet, "failures"),
                       json_id(fleet, "hardware_failures"));
    if (figure(fleet, "node_days") >= 1)
        command_print_line(_("Failures for 1,000 node-days: %.1f, of which %.1f by hardware"),
                           figure(fleet, "failures_per_1000_node_days"),
                           figure(fleet, "hardware_failures_per_1000_node_days"));
    command_print_line(_("NPU-hours lost: %.1f from fault to restart, and an estimated %.1f of work done again"),
                       figure(fleet, "npu_hours_lost"), figure(fleet, "npu_hours_redone_estimate"));
    print_durations(_("Time to detect"), json_get(fleet, "time_to_detect_s"));
    print_durations(_("Time to restart"), json_get(fleet, "time_to_restart_s"));
    command_print_line(_("Node-hours out of service: %.1f, and %.1f in maintenance"),
                       figure(fleet, "node_hours_out_of_service"), figure(fleet, "node_hours_in_maintenance"));
}

static void print_fleet(const cJSON *fleet) {
    static const struct {
        const char *key;
        ListingColumn name;
        bool is_hardware;
    } tables[] = {
        {"by_blame", {NC_("word", "BLAME"), cell_word, "name"}, false},
        {"by_cause", {NC_("word", "CAUSE"), cell_cause, "name"}, false},
        {"worst_devices", {NC_("word", "DEVICE"), cell_text, "name"}, true},
        {"worst_nodes", {NC_("word", "NODE"), cell_text, "name"}, true},
        {"worst_users", {NC_("word", "USER"), cell_text, "name"}, false},
    };
    print_totals(fleet);
    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++) {
        const ListingColumn columns[] = {
            tables[i].name,
            {NC_("word", "FAILURES"), cell_number, "failures"},
            {NC_("word", "NPU-HOURS LOST"), cell_figure, "npu_hours_lost"},
            {NC_("word", "REDONE (ESTIMATE)"), cell_figure, "npu_hours_redone_estimate"},
            {tables[i].is_hardware ? NC_("word", "HOURS OUT") : NULL, cell_figure, "hours_out_of_service"},
            {0},
        };
        listing_print_items(columns, json_get(fleet, tables[i].key));
    }
}

static void print_csv(const cJSON *fleet) {
    fleet_csv_write(stdout, fleet);
}

static int run_fleet(int argc, char **argv) {
    gboolean json = FALSE, csv = FALSE;
    g_autofree char *since = NULL, *until = NULL;
    int limit = 0;
    const GOptionEntry options[] = {
        {"since", 0, 0, G_OPTION_ARG_FILENAME, &since, N_("The start of the period (default: 30d)"), "TIME"},
        {"until", 0, 0, G_OPTION_ARG_FILENAME, &until, N_("The end of the period (default: now)"), "TIME"},
        {"limit", 'n', 0, G_OPTION_ARG_INT, &limit,
         N_("How many rows each list has, 1 to 1000 (default: 10; 1000 with --csv or --json)"), "N"},
        {"csv", 0, 0, G_OPTION_ARG_NONE, &csv, N_("Print CSV"), NULL},
        CLIENT_JSON_FLAG(&json),
        {0},
    };
    g_autoptr(GString) path = g_string_new("/api/v1/fleet");
    if (!client_parse(&argc, &argv, "", 0,
                      N_("Show what failed in a period, what that cost, and the worst devices, nodes and users. CSV "
                         "and JSON also have a series by day or by hour.\n\n"
                         "A TIME is an age such as 12h, 7d or 4w, or a local time such as 2026-03-01 or '2026-03-01 "
                         "10:30'. A date means the start of that day."),
                      options) ||
        !client_add_moment(path, "since", since) || !client_add_moment(path, "until", until))
        return EXIT_USAGE;
    if (json && csv)
        return command_usage_error("give --csv or --json, not both");
    if (limit < 0 || limit > MOST_ROWS)
        return command_usage_error("--limit takes 1 to %d", MOST_ROWS);
    g_autofree char *rows = g_strdup_printf("%d", limit ?: json || csv ? MOST_ROWS : ROWS_OF_A_TABLE);
    client_add_parameter(path, "limit", rows);
    return listing_print_answer("GET", path->str, json, csv ? print_csv : print_fleet);
}

FDCTL_COMMAND("fleet", COMMAND_LIVE, N_("Show the fleet's failures and their cost in a period"), run_fleet,
              "fdctl fleet --since 7d\n"
              "fdctl fleet --since 2026-03-01 --until 2026-04-01 --csv")
