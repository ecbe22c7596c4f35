#include <criterion/criterion.h>
#include <string.h>

#include "aggregator/report/render.h"

// Takes JSON with ' for ".
static cJSON *report_of(const char *text) {
    g_autofree char *json = g_strdelimit(g_strdup(text), "'", '"');
    cJSON *report = cJSON_Parse(json);
    cr_assert(report);
    return report;
}

static char *table_of(const char *text) {
    g_autoptr(cJSON) report = report_of(text);
    char *table = report_to_table(report, 80);
    g_auto(GStrv) lines = g_strsplit(table, "\n", -1);
    for (char **line = lines; *line; line++)
        cr_expect_leq(g_utf8_strlen(*line, -1), 80, "%s", *line);
    return table;
}

static char *devices(int count, const char *separator) {
    GString *text = g_string_new(NULL);
    for (int i = 0; i < count; i++)
        g_string_append_printf(text, "%snode-%d device-0", i ? separator : "", i);
    return g_string_free(text, FALSE);
}

Test(table, starts_with_the_verdict_and_tells_each_finding_once) {
    g_autofree char *table =
        table_of("{'Verdict':{'state':'confirmed','summary':'A port went down.','findings':["
                 "{'summary':'A port went down.','devices':['n1 device-2'],'action':'check-network','advice':'Look.'},"
                 "{'state':'suspected','summary':'A card failed.','action':'drain-node'}]}}");
    cr_expect(g_str_has_prefix(table, "CONFIRMED: A port went down.\n"), "%s", table);
    cr_expect_eq(strstr(table, "A port"), g_strrstr(table, "A port"));
    cr_expect(strstr(table, "[check-network] Look."));
    cr_expect(strstr(table, "SUSPECTED: A card failed."));
}

Test(table, folds_lists_cuts_chains_and_keeps_device_names_whole) {
    g_autofree char *list = devices(40, "','");
    g_autofree char *chain = devices(100, " -> ");
    g_autofree char *json =
        g_strdup_printf("{'Root_Cluster':{'root_cause_device':['%s'],'remote_link':'%s'}}", list, chain);
    g_autofree char *table = table_of(json);
    for (int i = 0; i < 100; i++) {
        g_autofree char *name = g_strdup_printf("node-%d device-0", i);
        cr_expect_eq(strstr(table, name) != NULL, i < 8 || i >= 92, "%s", name);
    }
    cr_expect(strstr(table, "node-[0-39] device-0"), "%s", table);
    cr_expect(strstr(table, "(84"), "%s", table);
}

Test(table, log_text_cannot_steer_the_terminal) {
    g_autofree char *word = g_strnfill(500, 'x');
    g_autofree char *json = g_strdup_printf(
        "{'Knowledge_Graph':{'fault':[{'event_attr':{'n':[{'key_info':'a\\u001b[2Jb\\r\\u202ec %s'}]}}]}}", word);
    g_autofree char *table = table_of(json);
    cr_expect(strstr(table, "a?[2Jb??c"), "%s", table);
}

Test(table, error_lines_are_shown_only_without_a_culprit) {
    g_autofree char *unknown = table_of("{'Root_Cluster':{'root_cause_device':['Unknown Device'],'show_device_info':"
                                        "{'device_type':'first_error_device','error_log':'boom'}}}");
    g_autofree char *known = table_of("{'Root_Cluster':{'root_cause_device':['n1 device-0'],'show_device_info':"
                                      "{'device_type':'first_error_device','error_log':'boom'}}}");
    cr_expect(strstr(unknown, "boom"));
    cr_expect_null(strstr(known, "boom"));
}

Test(table, draws_slow_jobs_and_bears_with_wrong_types) {
    g_autofree char *table = table_of("{'Verdict':[],'Root_Cluster':7,'Knowledge_Graph':{'fault':[1,null]},"
                                      "'Node_Anomaly':{'fault':[{'fault_details':[{'summary':'n1 ran hot.'}]}]},"
                                      "'Net_Congestion':{'err_msgs':'No counters.'}}");
    cr_expect(strstr(table, "n1 ran hot."));
    cr_expect(strstr(table, "No counters."));
}

Test(report, shows_a_fault_unless_the_job_is_healthy_or_cancelled) {
    static const struct {
        const char *json;
        bool is_fault;
    } rows[] = {
        {"{'Verdict':{'state':'suspected'}}", true},
        {"{'Verdict':{'state':'cancelled'},'Root_Cluster':{'first_error_device':'n'}}", false},
        {"{'Verdict':{'state':'undetermined'},'Knowledge_Graph':{'fault':[{'fault_source':[]}]}}", true},
        {"{'Verdict':{'state':'undetermined'},'Knowledge_Graph':{'fault':[{'fault_source':['n']}]}}", true},
        {"{'Verdict':{'state':'undetermined'},'Root_Cluster':{'first_error_device':'n'}}", true},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
        g_autoptr(cJSON) report = report_of(rows[i].json);
        cr_expect_eq(report_shows_fault(report), rows[i].is_fault, "%s", rows[i].json);
    }
}
