#include <criterion/criterion.h>

#include "aggregator/diagnose/slow/slow.h"
#include "aggregator/report/render.h"
#include "common/each.h"
#include "common/settings.h"
#include "common/walltime.h"

#define STEP_US (15 * US_PER_S)
#define START_US (INT64_C(1772445600) * US_PER_S)

static SlowState *state;
static SlowFindings *result;
static SlowScope scope = {.nodes = 2};
static SlowThresholds thresholds = SLOW_THRESHOLDS_DEFAULT;

static void set_up(void) {
    state = slow_state_new();
}

static void tear_down(void) {
    slow_state_free(state);
    slow_findings_free(result);
}

TestSuite(slow, .init = set_up, .fini = tear_down);

static int64_t at(int step) {
    return START_US + step * STEP_US;
}

// Every sample comes twice, as after a lost acknowledgement.
static void add_steps(int from, int to, int id, Fd__Metrics metrics) {
    metrics.interval_us = STEP_US;
    Fd__Event event = FD__EVENT__INIT;
    event.node = EVENT_STRING("n1");
    *(metrics.cpu ? &event.pid : &event.device) = id;
    event.fact_case = FD__EVENT__FACT_METRICS;
    event.metrics = &metrics;
    for (int step = from; step < to; step++) {
        event.time_us = event.wall_us = at(step);
        slow_state_add(state, &event);
        slow_state_add(state, &event);
    }
}

static void add_clock(int from, int to, int device, int mhz, int load, int celsius) {
    Fd__NpuReading npu = {.clock_mhz = mhz, .rated_mhz = 1800, .load_percent = load, .temperature_c = celsius};
    add_steps(from, to, device, (Fd__Metrics){.npu = &npu});
}

static void add_traffic(int from, int to, int device, int64_t frames, int64_t pauses) {
    add_steps(from, to, device,
              (Fd__Metrics){.traffic = &(Fd__PortTraffic){.rx_frames = frames, .rx_pfc_frames = pauses}});
}

static void add_cpu(int from, int to, int pid, float used, float waiting, float throttled) {
    Fd__CpuUse cpu = {
        .used_percent = used, .waiting_percent = waiting, .throttled_percent = throttled, .taker_pid = -1};
    add_steps(from, to, pid, (Fd__Metrics){.cpu = &cpu});
}

// Each finding as "code device-or-pids first-last ...", with periods in steps and a "+" while it lasts.
static void expect_findings(const char *expected) {
    slow_findings_free(result);
    result = slow_diagnose(state, &scope, &thresholds);
    g_autoptr(GString) text = g_string_new(NULL);
    EACH (const SlowFinding, finding, result->findings) {
        g_autofree char *who =
            finding->pids->len ? slow_pid_list(finding->pids) : g_strdup_printf("%d", finding->device);
        g_string_append_printf(text, "%s%s [%s]", text->len ? "; " : "", slow_kind_info(finding->kind)->code, who);
        EACH_IN_ARRAY (const SlowPeriod, period, finding->periods)
            g_string_append_printf(text, " %d-%d", (int)((period->start_wall_us - START_US) / STEP_US),
                                   (int)((period->end_wall_us - START_US) / STEP_US));
        g_string_append(text, finding->lasting ? "+" : "");
    }
    cr_expect_str_eq(text->str, expected, "got: %s", text->str);
}

static const SlowFinding *first_finding(void) {
    return g_ptr_array_index(result->findings, 0);
}

Test(slow, a_clock_is_lowered_only_on_a_busy_card_and_for_a_while) {
    add_clock(0, 20, 0, 800, 0, 40);
    add_clock(0, 20, 1, 0, 90, 0);
    add_clock(0, 3, 2, 1200, 90, 60);
    add_clock(3, 20, 2, 1800, 90, 60);
    add_clock(0, 5, 3, 1800, 90, 110);
    add_clock(5, 9, 3, 1200, 90, 60);
    add_clock(5, 9, 4, 1200, 90, 105);
    expect_findings("NODE_RES_ABNORMAL_02 [4] 5-8; NODE_RES_ABNORMAL_01 [3] 5-8");
    thresholds.clock_samples = 5;
    expect_findings("");
}

Test(slow, a_finding_lasts_until_it_ends_or_its_samples_stop) {
    add_clock(0, 6, 0, 1200, 90, 60);
    scope.now_us = at(6);
    expect_findings("NODE_RES_ABNORMAL_01 [0] 0-5+");
    scope.now_us = at(60);
    expect_findings("NODE_RES_ABNORMAL_01 [0] 0-5");
    add_clock(6, 7, 0, 1800, 90, 60);
    scope.now_us = at(7);
    expect_findings("NODE_RES_ABNORMAL_01 [0] 0-5");
}

static bool uses_device_zero(const char *node, int device, void *user) {
    return device == 0;
}

Test(slow, only_the_attempts_time_and_devices_count) {
    add_clock(0, 40, 0, 1200, 90, 60);
    add_clock(0, 40, 1, 1200, 90, 60);
    scope = (SlowScope){.start_us = at(30), .uses = uses_device_zero};
    expect_findings("NODE_RES_ABNORMAL_01 [0] 30-39");
    scope.start_us = at(38);
    expect_findings("");
}

Test(slow, two_minutes_stand_out_from_a_month_of_noise) {
    g_autoptr(GRand) random = g_rand_new_with_seed(6);
    for (int step = 0; step < 30 * 24 * 240; step++) {
        bool episode = step >= 5000 && step < 5008;
        add_clock(step, step + 1, 0, episode || step % 97 == 0 ? 900 : 1800, 90, 60);
        add_traffic(step, step + 1, 1, 1000000, episode ? 40000 : g_rand_int_range(random, 0, 3000));
    }
    expect_findings("NODE_RES_ABNORMAL_01 [0] 5000-5007; NET_CONGESTION_ABNORMAL_01 [1] 5000-5007");
    cr_assert_leq(first_finding()->series->len, 64);
}

Test(slow, a_rank_that_waits_for_its_peer_is_not_starved) {
    for (int pid = 1; pid <= 3; pid++)
        add_cpu(0, 10, pid, 300, 5, 0);
    add_cpu(10, 20, 1, 100, 200, 0);
    add_cpu(10, 20, 2, 20, 1, 0);
    add_cpu(10, 20, 3, 20, 1, 0);
    expect_findings("NODE_RES_ABNORMAL_04 [1] 10-19");
}

Test(slow, only_ranks_without_a_later_sample_are_forgotten) {
    add_cpu(0, 5, 1, 100, 0, 60);
    add_cpu(0, 20, 2, 100, 0, 60);
    add_cpu(0, 20, 3, 100, 0, 60);
    slow_state_forget_ranks(state, at(10));
    expect_findings("NODE_RES_ABNORMAL_03 [2, 3] 0-19");
}

Test(slow, a_cgroups_limit_is_named) {
    add_cpu(0, 5, 1, 100, 0, 60);
    add_cpu(0, 5, 2, 100, 0, 60);
    expect_findings("NODE_RES_ABNORMAL_03 [1, 2] 0-4");
    cr_assert_str_eq(first_finding()->competitor, "the CPU limit of its cgroup");
}

Test(slow, without_waiting_times_a_fall_in_use_tells_one_some_and_all) {
    for (int pid = 1; pid <= 3; pid++) {
        add_cpu(0, 5, pid, 0, -1, -1);
        for (int round = 0; round < 3; round++) {
            int from = 5 + round * 60;
            add_cpu(from, from + 40, pid, 1000, -1, -1);
            add_cpu(from + 40, from + 60, pid, pid <= round + 1 ? 300 : 650, -1, -1);
        }
    }
    expect_findings("NODE_RES_ABNORMAL_03 [1, 2, 3] 165-184; NODE_RES_ABNORMAL_04 [1] 45-64; "
                    "NODE_RES_ABNORMAL_05 [1, 2] 105-124");
}

Test(slow, healthy_idle_and_lone_ports_are_not_congested) {
    add_traffic(0, 20, 0, 1000000, 1800);
    add_traffic(0, 20, 1, 50, 40);
    add_traffic(0, 20, 2, 1000000, -1);
    add_traffic(0, 20, 3, 1000000, 30000);
    expect_findings("NET_CONGESTION_ABNORMAL_01 [3] 0-19");
    cr_assert_float_eq(first_finding()->value, 0.03, 1e-6);
    scope.nodes = 1;
    expect_findings("");
}

static void expect_json(const cJSON *item, const char *expected) {
    g_autofree char *text = cJSON_PrintUnformatted(item);
    cr_expect_str_eq(text, expected, "got: %s", text);
}

static const cJSON *detail_of(const cJSON *report, const char *section, int fault) {
    return json_get(cJSON_GetArrayItem(json_get(json_get(report, section), "fault"), fault), "fault_details")->child;
}

Test(slow, the_json_has_ascend_fds_keys_and_groups_ports_by_switch) {
    add_clock(0, 4, 2, 900, 90, 60);
    add_cpu(0, 4, 41, 50, 50, 0);
    for (int device = 0; device < 2; device++) {
        add_traffic(0, 4, device, 1000000, 30000);
        Fd__Setting setting = {.name = EVENT_STRING(SETTING_SWITCH), .value = EVENT_STRING("leaf-7")};
        slow_state_add(state, &(Fd__Event){.node = EVENT_STRING("n1"),
                                           .device = device,
                                           .fact_case = FD__EVENT__FACT_SETTING,
                                           .setting = &setting});
    }
    result = slow_diagnose(state, &scope, &thresholds);
    g_autoptr(cJSON) report = cJSON_CreateObject();
    slow_json_add(report, result);
    expect_json(json_get(detail_of(report, "Node_Anomaly", 0), "device"), "[\"n1\",2]");
    expect_json(json_get(detail_of(report, "Node_Anomaly", 1), "process_id"), "\"[41]\"");
    expect_json(json_get(detail_of(report, "Node_Anomaly", 1), "fault_period_probability"),
                "[[[\"2026-03-02 10:00:00\",\"2026-03-02 10:00:45\"],\"Fault Probability : 0.941\"]]");
    expect_json(json_get(detail_of(report, "Net_Congestion", 0), "device_list"), "[\"device-0\",\"device-1\"]");
    expect_json(json_get(json_get(report, "Net_Congestion"), "switches"),
                "[{\"switch\":\"leaf-7\",\"devices\":[\"n1 device-0\",\"n1 device-1\"]}]");
}

Test(slow, a_threshold_that_makes_no_sense_is_refused_by_name) {
    cr_assert(slow_thresholds_check(&thresholds, NULL));
    thresholds.pfc_share = 8;
    g_autoptr(GError) error = NULL;
    cr_assert_not(slow_thresholds_check(&thresholds, &error));
    cr_assert(g_str_has_prefix(error->message, "--slow-pfc-share"));
}
