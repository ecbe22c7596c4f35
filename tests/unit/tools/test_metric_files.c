#include <criterion/criterion.h>

#include "agent/parse/collected/metric_files.h"
#include "agent/parse/tools/hccl_test.h"
#include "common/walltime.h"
#include "tests/unit/tools/summary.h"

static GPtrArray *read_file(const char *name, const char *text) {
    GPtrArray *events = event_array_new();
    LogOrigin origin = LOG_ORIGIN_INIT;
    origin.file = name;
    metric_file_read(span_of(text), &origin, event_array_sink(events));
    return events;
}

static void expect_file(const char *name, const char *text, const char *expected) {
    g_autoptr(GPtrArray) events = read_file(name, text);
    expect_events(events, expected);
}

Test(metric_files, each_kind_is_read_by_column_name_and_put_in_order) {
    expect_file("env/npu_smi_2_details.csv",
                "time,dev_id,rated_freq,freq,temp\r\n1772445615, 2, 1800, 900, 61\r\n1772445600,2,1800,1800,60\r\n",
                "clock 2 1800/1800 60C; clock 2 900/1800 61C");
    expect_file(
        "npu_3_details.csv",
        "timestamp,statistics,mac_rx_total_pkt_num,mac_rx_pfc_pkt_num\n1772445600,,1E+06,5\n1772445615,,1500000,55\n",
        "traffic 3 50/500000 tx -1");
    expect_file("nic_clean.csv", "device_id;mac_rx_pfc_pkt_num\ndevice-4;0,025\n", "share 4 0.025");
    expect_file("nad_clean.csv", "time;dev_id;freq;temp\n1.772.445.600;1;1.800;60,0\n", "clock 1 1800/-1 60C");
    expect_file("process_96.csv", "cpu,pid,time\n310.5,77,2026-03-02 10:00:00\n", "cpu 77 310.5");
    expect_file("host_metrics_96.json", "{\"node_rss_7\": [[1, 2]], \"ma_node_cpu_7\": [[1772445600, \"99.5\"]]}",
                "cpu 7 99.5");
}

Test(metric_files, dates_are_read_as_spreadsheets_spell_them) {
    const char *spellings[] = {"2026/3/14 15:09", "14.03.2026 15:09:00",  "3/14/26 3:09 PM", "14/03/2026 15:09",
                               "14-Mar-26 15:09", "Mar 14 2026 15:09:00", "1773500940000"};
    for (size_t i = 0; i < G_N_ELEMENTS(spellings); i++) {
        g_autofree char *text = g_strdup_printf("time,pid,cpu\n%s,7,100\n", spellings[i]);
        g_autoptr(GPtrArray) events = read_file("process_8.csv", text);
        cr_expect_eq(((Fd__Event *)events->pdata[0])->wall_us, walltime_from_fields(2026, 3, 14, 15, 9, 0), "%s", text);
    }
}

Test(metric_files, rows_of_one_minute_stay_apart_and_duplicates_do_not) {
    expect_file("process_8.csv", "time,pid,cpu\n2026/3/2 10:00,7,1\n2026/3/2 10:00,7,2\n", "cpu 7 1; cpu 7 2");
    expect_file("process_8.csv", "time,pid,cpu\n2026/3/2 10:00:05,7,1\n2026/3/2 10:00:05,7,1\n", "cpu 7 1");
}

Test(metric_files, what_cannot_be_used_is_named_and_spoils_nothing_else) {
    expect_file("process_8.csv", "time,pid,cpu\r\n03/02/2026 10:00,7,1\r\n1772445600,7,2\r\n",
                "cpu 7 2; gap -1 has samples that cannot be used (1); in row 2 the day cannot be told from the month; "
                "format the column as YYYY-MM-DD hh:mm:ss");
    expect_file("nad_clean.csv", "time,dev_id\n", "gap -1 cannot be used: the header has no column \"freq\"");
}

Test(hccl_test, the_peak_is_worked_out_from_size_and_time) {
    HcclTestResult result;
    cr_assert(hccl_test_read(span_of("$ mpirun -host n1:8,n2:8 -n 16 ./bin/all_reduce_test\r\n"
                                     "data_size(Bytes): | aveg_time(us): | alg_bandwidth(GB/s): | check_result:\r\n"
                                     "[1,0]<stdout>:1000000000 | 20000.00 | 46.56613 | success\r\n"
                                     "2000000000 | 50000.00 | 37.25290 | NULL\r\n"),
                             &result, NULL));
    g_auto(GStrv) servers = result.servers;
    cr_assert_float_eq(result.peak_gb_per_s, 50, 1e-9);
    cr_assert_eq(result.largest_bytes, 2000000000);
    cr_assert(g_strv_equal((const char *const *)servers, (const char *[]){"n1", "n2", NULL}));
    cr_assert_not(hccl_test_read(span_of("This is an error in init_hcclComm.\n"), &result, NULL));
}

Test(hccl_test, only_its_own_programs_have_a_size) {
    cr_assert_str_eq(hccl_test_largest_size((const char *[]){"./bin/all_reduce_test", "-e", "64M", NULL}), "64M");
    cr_assert_str_eq(hccl_test_largest_size((const char *[]){"alltoallv_test", NULL}), "default");
    cr_assert_null(hccl_test_largest_size((const char *[]){"python3", "-e", "1", NULL}));
}
