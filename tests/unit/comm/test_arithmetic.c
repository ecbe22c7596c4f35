#include <criterion/criterion.h>

#include "fdctl/comm/analyse/arrivals.h"
#include "fdctl/comm/format.h"
#include "fdctl/comm/read/timeline_text.h"
#include "fdctl/comm/traffic.h"

#define ARRAY_WITH(type, ...)                                                                                          \
    g_array_append_vals(ARRAY_OF(type), (type[]){__VA_ARGS__}, sizeof((type[]){__VA_ARGS__}) / sizeof(type))

Test(number, keeps_the_digits_that_matter) {
    cr_assert_str_eq(format_number(0).text, "0.0");
    cr_assert_str_eq(format_number(4e-06).text, "0.000004");
    cr_assert_str_eq(format_number(-2.9999999999).text, "-3.0");
    cr_assert_str_eq(format_number(1771000000000205.25).text, "1771000000000205.25");
    cr_assert_str_eq(format_us(1771000000123456789).text, "1771000000123456.789");
    cr_assert_str_eq(format_us(-19300).text, "-19.3");
    cr_assert_eq(microseconds_as_ns("1771000000123456.789"), 1771000000123456789);
    cr_assert_lt(microseconds_as_ns("N/A"), 0);
}

Test(number, reads_back_as_what_was_written) {
    g_autoptr(GRand) random = g_rand_new_with_seed(3);
    for (int i = 0; i < 2000; i++) {
        double value = g_rand_double_range(random, -1000, 1000);
        cr_assert_float_eq(g_ascii_strtod(format_number(value).text, NULL), value, 1e-9);
    }
}

Test(statistics, quartiles_are_interpolated) {
    g_autoptr(GArray) sample = ARRAY_WITH(double, 9, 1, 5, 3);
    Statistics found = sample_statistics(sample);
    cr_assert(found.q1 == 2.5 && found.median == 4 && found.q3 == 6 && found.mean == 4.5);
    cr_assert_float_eq(found.sample_deviation, 3.41565, 1e-5);
    cr_assert_eq(sample_median_without(sample, 1), 5);
    cr_assert_eq(sample_median_without(sample, 9), 3);
}

Test(statistics, a_constant_correlates_with_nothing) {
    g_autoptr(GArray) rising = ARRAY_WITH(double, 1, 2, 4);
    g_autoptr(GArray) falling = ARRAY_WITH(double, 8, 6, 2);
    g_autoptr(GArray) flat = ARRAY_WITH(double, 5, 5, 5);
    cr_assert_float_eq(sample_correlation(rising, falling), -1, 1e-12);
    cr_assert_eq(sample_correlation(rising, flat), 0);
}

Test(dixon, needs_a_wide_gap_and_four_distinct_values) {
    g_autoptr(GArray) wide = ARRAY_WITH(double, 0, 93, 96, 100);
    g_autoptr(GArray) narrow = ARRAY_WITH(double, 0, 91, 96, 100);
    g_autoptr(GArray) repeated = ARRAY_WITH(double, 0, 99, 100, 100, 100);
    cr_assert(dixon_rejects_smallest(wide));
    cr_assert_not(dixon_rejects_smallest(narrow));
    cr_assert_not(dixon_rejects_smallest(repeated));
}

Test(traffic, totals_count_packets_instead_of_averaging_ratios) {
    g_auto(Traffic) one = {.wait_ms = 3, .transit_ms = 1}, other = {.transit_ms = 6}, total = {0};
    traffic_add_packets(&one, LINK_HCCS, (Packets){40, 1, 2});
    traffic_add_packets(&other, LINK_HCCS, (Packets){32, 6, 9});
    traffic_add_packets(&other, LINK_HCCS, (Packets){40, 1, 2});
    traffic_add(&total, &one);
    traffic_add(&total, &other);
    traffic_merge_packets(&total);
    cr_assert_eq(total.flows[LINK_HCCS]->size_count, 2);
    cr_assert_eq(traffic_large_ratio(&total, LINK_HCCS), 0.25);
    cr_assert_eq(traffic_wait_ratio(&total), 0.3);
    cr_assert_eq(traffic_bandwidth(&total, LINK_RDMA), 0);
}

Test(reference, follows_the_chip_and_refuses_nonsense) {
    Reference reference = reference_for_chip("Ascend910B3");
    cr_assert_eq(reference_utilization(&reference, LINK_HCCS, 14), 0.5);
    cr_assert_eq(reference_utilization(&reference, LINK_PCIE, 14), 0);
    cr_assert(reference_set(&reference, "pcie = 28", NULL));
    cr_assert_eq(reference_utilization(&reference, LINK_PCIE, 14), 0.5);
    const char *wrong[] = {"SDMA=3", "HCCS=0", "HCCS=2x", "HCCS=nan", "HCCS=1,"};
    for (size_t i = 0; i < G_N_ELEMENTS(wrong); i++)
        cr_assert_not(reference_set(&reference, wrong[i], NULL), "%s", wrong[i]);
}

Test(names, group_keys_steps_and_kinds) {
    cr_assert_str_eq(group_key_of("group_name_0"), "5862276093215481612");
    cr_assert_eq(step_from_name("step13"), 13);
    cr_assert_eq(step_from_name("step"), NO_STEP);
    cr_assert(name_is_p2p("hcom_BatchSendRecv__1_2_1"));
    cr_assert_not(name_is_p2p("hcom_reduceScatter__1_2_1"));
}

Test(names, ranks_fold_into_ranges) {
    g_autoptr(GArray) ranks = ARRAY_WITH(int, 0, 1, 2, 3, 7, 9, 10);
    g_autoptr(Pool) pool = pool_new();
    cr_assert_str_eq(ranks_phrase(pool, ranks), "ranks 0-3, 7, 9, 10");
    cr_assert_str_eq(phrase_chinese(pool, ranks_phrase(pool, ranks)), "Rank 0-3, 7, 9, 10");
}

Test(names, no_figure_rounds_to_nothing) {
    cr_assert_str_eq(duration_text(0.0002).text, "<1 us");
    cr_assert_str_eq(duration_text(0.004).text, "4 us");
    cr_assert_str_eq(duration_text(0.25).text, "0.25 ms");
    cr_assert_str_eq(duration_text(750000).text, "12.5 min");
    cr_assert_str_eq(size_text(0.000512).text, "512 B");
    cr_assert_str_eq(size_text(0.004096).text, "4.1 kB");
    cr_assert_str_eq(bandwidth_text(0.0042).text, "0.0042 GB/s");
    cr_assert_str_eq(percent_text(0.001).text, "<1%");
}
