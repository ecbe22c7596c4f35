#include <criterion/criterion.h>

#include "agent/parse/text/console.h"

static GArray *lines_of(const char *text) {
    GArray *lines = text_lines_new();
    Span rest = span_of(text), line;
    while (span_split(&rest, '\n', &line))
        text_lines_add(lines, line, (uint64_t)(line.at - text));
    return lines;
}

#define LINE(lines, index) g_array_index(lines, TextLine, index)

Test(line, loses_its_prefixes_and_keeps_its_indentation) {
    static const struct {
        const char *raw;
        int pid, rank;
    } cases[] = {
        {"\xef\xbb\xbf  boom\r", -1, -1},
        {"[rank12]:   boom", -1, 12},
        {"[rank12]:" NO_BREAK_SPACE NO_BREAK_SPACE " boom", -1, 12},
        {"[default3]:[rank3]:   boom", -1, 3},
        {"[1,7]<stderr>:  boom", -1, 7},
        {" 9:   boom", -1, 9},
        {"\033[36m(Actor pid=40, ip=10.8.0.1)\033[0m   boom\033[32m [repeated 3x across cluster]\033[0m", 40, -1},
        {"(Worker_TP1 pid=41) ERROR 03-09 04:12:40 [executor.py:135]   boom", 41, -1},
        {"[pod/trainer-0/main] 2025-01-02T03:04:05.000000006Z [rank1]:   boom", -1, 1},
        {"2025-01-02T03:04:05.000000006+08:00 stderr F   boom", -1, -1},
        {"logs/node_1.log:120:[rank2]:   boom", -1, 2},
        {"logs/node_1.log-121-  boom", -1, -1},
        {"gale-04:   boom", -1, -1},
        {"{\"log\":\"[rank4]:   boom\\n\",\"stream\":\"stderr\",\"time\":\"2025-01-02T03:04:05Z\"}", -1, 4},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GArray) lines = lines_of(cases[i].raw);
        cr_assert_eq(lines->len, 1, "%s", cases[i].raw);
        cr_expect_str_eq(LINE(lines, 0).text, "  boom", "%s", cases[i].raw);
        cr_expect_eq(LINE(lines, 0).pid, cases[i].pid, "%s", cases[i].raw);
        cr_expect_eq(LINE(lines, 0).rank, cases[i].rank, "%s", cases[i].raw);
    }
}

Test(line, is_split_at_carriage_returns_and_escaped_newlines) {
    g_autoptr(GArray) lines = lines_of(" 1%|#\r 2%|##\r[rank1]: boom\n[rank2]: got \"a\\nb\"\\");
    cr_assert_eq(lines->len, 5);
    cr_expect_str_eq(LINE(lines, 2).text, "boom");
    cr_expect_eq(LINE(lines, 2).rank, 1);
    cr_expect_str_eq(LINE(lines, 4).text, "b\"");
    cr_expect_eq(LINE(lines, 4).rank, 2);
}

Test(line, wrapped_at_blanks_is_joined_again) {
    g_autoptr(GArray) lines = lines_of("RuntimeError: the allocator gave up on this step and says NPU out of\n"
                                       "memory. Tried to allocate a block that is larger than what is left in\n"
                                       "total.\n"
                                       "done");
    console_unwrap(lines);
    cr_assert_eq(lines->len, 2);
    cr_expect(strstr(LINE(lines, 0).text, "NPU out of memory. Tried"));
}

Test(line, of_equal_length_with_its_neighbours_is_left_alone) {
    g_autoptr(GArray) lines = lines_of("step 1001 of 9000 took 1.20 s, and the loss over all ranks was 2.1040\n"
                                       "step 1002 of 9000 took 1.21 s, and the loss over all ranks was 2.1031\n"
                                       "step 1003 of 9000 took 1.19 s, and the loss over all ranks was 2.1029");
    console_unwrap(lines);
    cr_expect_eq(lines->len, 3);
}

Test(line, is_split_where_an_indented_member_quotes_several) {
    g_autoptr(GArray) lines = lines_of("    \"error\": \"first\\n\\n  second\",");
    cr_assert_eq(lines->len, 3);
    cr_expect_str_eq(LINE(lines, 2).text, "  second\",");
}

Test(line, keeps_the_escapes_of_a_source_line_and_of_a_value) {
    const char *const whole[] = {"    out.write(row + \"\\n\" + rest)", "ValueError: not a number: '12a\\n\\n'"};
    for (size_t i = 0; i < G_N_ELEMENTS(whole); i++) {
        g_autofree char *raw = g_strconcat("[rank1]: ", whole[i], NULL);
        g_autoptr(GArray) lines = lines_of(raw);
        cr_assert_eq(lines->len, 1, "%s", raw);
        cr_expect_str_eq(LINE(lines, 0).text, whole[i]);
    }
}
