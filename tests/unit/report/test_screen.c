// The report on one screen, and the wrapping of its text.
#include <criterion/criterion.h>
#include <string.h>

#include "aggregator/report/finding_text.h"
#include "aggregator/report/render.h"
#include "aggregator/report/screen.h"
#include "common/wrap.h"

enum { COLUMNS = 80 };

// Takes JSON with ' for ".
G_GNUC_PRINTF(1, 2) static char *screen_of(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *json = g_strdelimit(g_strdup_vprintf(format, arguments), "'", '"');
    va_end(arguments);
    g_autoptr(cJSON) report = cJSON_Parse(json);
    cr_assert(report, "%s", json);
    return report_to_text(report, (TableStyle){TABLE_SCREEN, .columns = COLUMNS});
}

// As a terminal shows it.
static int rows_of(const char *text) {
    int rows = 0;
    for (const char *end; (end = strchr(text, '\n')); text = end + 1)
        rows += MAX(1, (wrap_width((Span){text, (size_t)(end - text)}) + COLUMNS - 1) / COLUMNS);
    return rows;
}

static char *random_text(GRand *random, int most_pieces) {
    static const char *const pieces[] = {"word ",        "设备", "。",        "（",       "`",
                                         "/a/long/path", "\\n",  " device-3", "`ls -l` ", "x"};
    GString *text = g_string_new(NULL);
    int kinds = g_rand_int_range(random, 1, 1 << G_N_ELEMENTS(pieces));
    for (int left = g_rand_int_range(random, 0, most_pieces); left > 0; left--) {
        int kind = g_rand_int_range(random, 0, G_N_ELEMENTS(pieces));
        g_string_append(text, kinds & 1 << kind ? pieces[kind] : "");
    }
    return g_string_free(text, FALSE);
}

Test(screen, one_fault_fits_whatever_the_texts_are) {
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int trial = 0; trial < 600; trial++) {
        language_set(trial % 2 ? LANGUAGE_CHINESE : LANGUAGE_ENGLISH);
        g_autofree char *a = random_text(random, 900), *b = random_text(random, 300), *c = random_text(random, 90);
        g_autofree char *screen = screen_of(
            "{'Node_Anomaly':{'note':'%s'},'Verdict':{'state':'confirmed','summary':'%s','job':'%s','notes':['%s'],"
            "'findings':[{'devices':['%s'],'blame':'node','code':'%s','action':'drain-node','advice':'%s',"
            "'evidence':[{'device':'%s','text':'%s','file':'%s'}],'history':[{'name':'%s','earlier_jobs':2}]}],"
            "'impact':{'waiting_ranks':9,'idle_npus':10,'idle_s':99,'waiting_devices':['%s']},'attempt':2,"
            "'attempts':[{'attempt':1,'devices':['%s']}],'gaps':[{'reason':'%s'},{}],'unheard_nodes':['%s'],"
            "'input':{'files':2,'left_out':[{'file':'%s'}]}}}",
            a, a, b, a, c, c, b, c, a, b, c, b, b, a, c, b);
        cr_assert_leq(rows_of(screen), SCREEN_ROWS, "%s", screen);
        cr_assert(g_utf8_validate(screen, -1, NULL) && strstr(screen, translate_word(language_get(), "drain-node")),
                  "%s", screen);
    }
}

Test(screen, a_command_and_a_path_stay_whole_at_any_length_and_place) {
    for (int length = 1; length < 150; length += 3) {
        for (int before = 1; before < 70; before += 7) {
            g_autofree char *word = g_strnfill((gsize)length, 'w'), *lead = g_strnfill((gsize)before, 'a');
            g_autofree char *command = g_strdup_printf("`ls -l %s`", word), *path = g_strdup_printf("/日志 1/%s", word);
            g_autofree char *screen =
                screen_of("{'Verdict':{'findings':[{'advice':'%s %s, then wait.','evidence':[{'file':'%s'}]}]}}", lead,
                          command, path);
            cr_assert(strstr(screen, command) && strstr(screen, path), "%s", screen);
        }
    }
}

Test(screen, further_findings_are_capped) {
    g_autoptr(GString) findings = g_string_new("{}");
    for (int i = 1; i < 50; i++)
        g_string_append_printf(findings, ",{'summary':'Fault %d.','devices':['n%d'],'action':'drain-node'}", i, i);
    g_autofree char *screen = screen_of("{'Verdict':{'findings':[%s]}}", findings->str);
    cr_expect(strstr(screen, "Fault 3.") && !strstr(screen, "Fault 4.") && strstr(screen, "46 more"), "%s", screen);
}

Test(screen, a_report_of_the_first_release_names_its_devices_in_ranges) {
    g_autofree char *screen =
        screen_of("{'Verdict':{'state':'confirmed','summary':'Bad memory.','findings':[{'action':'drain-node',"
                  "'advice':'Drain it.','devices':['n device-10','n device-2','n device-1','n device-3']}]}}");
    cr_expect(g_str_has_prefix(
                  screen,
                  "CONFIRMED: Bad memory.\n\n  Where       n device-[1-3,10]\n  Action      [drain-node] Drain it.\n"),
              "%s", screen);
}

Test(screen, tells_what_was_read_and_what_was_left_out) {
    g_autofree char *screen =
        screen_of("{'Verdict':{'state':'healthy','summary':'Fine.','input':{'files':12,'bytes':3400000,"
                  "'servers':4,'left_out':[{'file':'a.pdf','reason':'no log'}],'left_out_count':7}}}");
    cr_expect(strstr(screen, "12 files (3.4 MB) of 4 servers; left out 7, such as a.pdf: no log"), "%s", screen);
}

Test(wrap, chinese_breaks_between_characters_but_not_around_its_punctuation) {
    const char *text = "设备（故障），请检查。";
    static const char *const first_lines[] = {[4] = "设备",
                                              [6] = "设备",
                                              [8] = "设备（故",
                                              [12] = "设备（故",
                                              [14] = "设备（故障），",
                                              [20] = "设备（故障），请检"};
    for (int width = 0; width < (int)G_N_ELEMENTS(first_lines); width++)
        if (first_lines[width])
            cr_expect_eq(wrap_line_end(text, width, width, 0, false), text + strlen(first_lines[width]), "%d", width);
}

Test(finding_text, the_decisive_line_is_the_exception_or_what_the_summary_quotes) {
    static const char *const rows[][3] = {
        {"Traceback:\n  File \"a.py\", line 4, in f\n    g()\nValueError: bad\nmore", "", "ValueError: bad"},
        {"Inner Error!\nno stream is left on the device\nsetup failed", "It logged: no stream is left on the device.",
         "no stream is left on the device"},
        {"Health   : Alarm\n\nCode : 7", "", "Health : Alarm | Code : 7"},
        {"[ERROR] HCCL(21,python3):2026-03-09-09:40:57.537.509 [task.cc:903] [23][Timeout]Task failed", "",
         "[Timeout]Task failed"},
        {"[rank3]: f(x): 12 [a:b] c", "", "[rank3]: f(x): 12 [a:b] c"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
        g_autofree char *line = decisive_line(rows[i][0], rows[i][1]);
        cr_expect_str_eq(line, rows[i][2]);
    }
}

Test(screen, a_path_in_a_quoted_line_stays_whole) {
    const char *word = "npuSynchronizeDevice:build/CMakeFiles/torch_npu.dir/compiler_depend.ts:508";
    g_autofree char *screen = screen_of("{'Verdict':{'findings':[{'evidence':[{'text':'Error: %s failed'}]}]}}", word);
    cr_expect(strstr(screen, word), "%s", screen);
}

Test(screen, what_a_tool_printed_is_quoted_from_its_first_bad_news) {
    g_autofree char *line =
        decisive_line("/usr/bin/hccn_tool -i 0 -link_stat -g\nlink down count : 2\n14:44 LINK DOWN\n"
                      "14:43 LINK UP",
                      "It lost its link.");
    cr_expect_str_eq(line, "14:44 LINK DOWN | 14:43 LINK UP");
}

Test(screen, slowness_shows_in_the_opening_and_checks_that_did_not_run_find_nothing) {
    g_autofree char *slow = screen_of("{'Verdict':{'state':'healthy','summary':'No fault.'},"
                                      "'Node_Anomaly':{'fault':[{'fault_details':[{'summary':'n1 is hot.'}]}]}}");
    cr_expect(strstr(slow, "No fault. But something slows the job.") && strstr(slow, "n1 is hot."), "%s", slow);
    g_autofree char *unchecked = screen_of("{'Verdict':{},'Node_Anomaly':{'note':'No data.'}}");
    cr_expect(strstr(unchecked, "No data.") && !strstr(unchecked, "found"), "%s", unchecked);
}
