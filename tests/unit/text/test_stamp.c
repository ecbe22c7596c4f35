#include <criterion/criterion.h>

#include "agent/parse/text/stamp.h"
#include "common/walltime.h"

static WallText fault_line_in(const char *line) {
    return walltime_format(stamp_wall_us(stamp_find(span_of(line)), walltime_from_fields(2025, 3, 1, 0, 0, 0)), ' ');
}

Test(stamp, reads_the_time_of_every_source) {
    static const char *const lines[][2] = {
        {"[EVENT] KERNEL(51,sklogd):2024-06-11-13:16:14.096.793 [klogd.c:1] x", "2024-06-11 13:16:14.096793"},
        {"[EVENT] IMP(-2,IMP): 2024-12-05-08:21:54.994.714 70 x", "2024-12-05 08:21:54.994714"},
        {"[2024-07-14-16:20:44.081811] system exception", "2024-07-14 16:20:44.081811"},
        {"Feb  3 08:38:31 gale-04 kernel: x", "2025-02-03 08:38:31.000000"},
        {"Dec 30 08:38:31 gale-04 kernel: x", "2024-12-30 08:38:31.000000"},
        {"2024-08-31T17:01:48.358351+08:00|info|sysmonitor[1]: x", "2024-08-31 17:01:48.358351"},
        {"[Sat Aug 31 16:42:49 2024] x", "2024-08-31 16:42:49.000000"},
        {"[2025-01-30 20:36:02,906+0800] [1] [2] x", "2025-01-30 20:36:02.906000"},
        {"[WARN]     2024/01/12 03:28:38.643290 17 x", "2024-01-12 03:28:38.643290"},
        {"E0112 03:29:15.991928       1 plugin.go:5] x", "2025-01-12 03:29:15.991928"},
        {"[E402 03:14:09.301100210 x.cpp:1] x", "2025-04-02 03:14:09.301100"},
        {"INFO 02-26 15:16:42 [x.py:7] x", "2025-02-26 15:16:42.000000"},
        {"Jul 30 2024 18:36:19+08:00 leaf %%01DEVM/1/x", "2024-07-30 18:36:19.000000"},
    };
    for (size_t i = 0; i < sizeof lines / sizeof *lines; i++) {
        WallText found = fault_line_in(lines[i][0]);
        cr_expect_str_eq(found.text, lines[i][1], "%s gave %s", lines[i][0], found.text);
    }
}

Test(stamp, keeps_the_offset_apart) {
    Stamp stamp = stamp_find(span_of("2024-08-31T17:01:48-03:30 x"));
    cr_expect(stamp.has_offset);
    cr_expect_eq(stamp.offset_us, -12600 * US_PER_S);
}

Test(stamp, is_not_found_in_durations_or_impossible_dates) {
    cr_expect_eq(stamp_find(span_of("11/900 [03:40<4:56:20, 20.0s/it]")).wall_us, 0);
    cr_expect_eq(stamp_find(span_of("2024-13-40 10:00:00 x")).wall_us, 0);
}

Test(stamp, follows_a_custom_format) {
    Stamp stamp = stamp_find_custom(span_of("<loader> 05.02.2025 10h20m30.5 x"), "%d.%m.%Y %Hh%Mm%S.%f");
    cr_expect_eq(stamp.wall_us, walltime_from_fields(2025, 2, 5, 10, 20, 30));
}
