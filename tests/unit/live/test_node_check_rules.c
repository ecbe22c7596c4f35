#include <criterion/criterion.h>

#include "aggregator/live/node_check_rules.h"
#include "common/walltime.h"
#include "tests/unit/built_in_catalog.h"

enum { DEVICES = 3, TOPICS = 6, SETTLE_S = 30, JOB_ENDED_S = 100 };
#define OUTCOME(name) FD__CHECK_READING__OUTCOME__##name

// A healthy node, which each test changes.
static Fd__CheckReading readings[DEVICES][TOPICS], *reading_list[DEVICES][TOPICS];
static Fd__CheckedDevice devices[DEVICES], *device_list[DEVICES];
static Fd__CheckedFault fault, *fault_list[] = {&fault};
static Fd__DeviceHolder holder, *holder_list[] = {&holder};
static uint32_t configured[] = {0, 1, 2};
static Fd__NodeCheck answer;
static uint64_t once_listed;
static char summary[512];

static void set_up(void) {
    for (int device = 0; device < DEVICES; device++) {
        fd__checked_device__init(device_list[device] = &devices[device]);
        devices[device].device = device;
        devices[device].link = FD__CHECKED_DEVICE__LINK__UP;
        devices[device].address = FD__CHECKED_DEVICE__ADDRESS__SET;
        devices[device].readings = reading_list[device];
        devices[device].n_readings = TOPICS;
        for (int topic = 0; topic < TOPICS; topic++) {
            fd__check_reading__init(reading_list[device][topic] = &readings[device][topic]);
            readings[device][topic].topic = TOPIC(HEALTH) + topic;
            readings[device][topic].outcome = OUTCOME(READ);
        }
    }
    fd__checked_fault__init(&fault);
    fd__device_holder__init(&holder);
    answer = (Fd__NodeCheck){.n_devices = DEVICES,
                             .devices = device_list,
                             .faults = fault_list,
                             .holders = holder_list,
                             .n_configured = DEVICES,
                             .configured = configured,
                             .obstacle = (char *)""};
}

TestSuite(node_check_rules, .init = set_up);

static int64_t job_ended_ago_us(const char *job, G_GNUC_UNUSED void *user) {
    return g_str_equal(job, "ended") ? JOB_ENDED_S * US_PER_S : -1;
}

// The result, and then each topic that is not ok.
static const char *judged(void) {
    static char text[256];
    g_autoptr(cJSON) result = node_check_judge(
        &(CheckQuestion){"n", &answer, built_in_catalog(), SETTLE_S * US_PER_S, once_listed, job_ended_ago_us, NULL});
    g_strlcpy(text, json_string(result, "result", ""), sizeof text);
    g_strlcpy(summary, json_string(result, "summary", ""), sizeof summary);
    const cJSON *checks = json_get(result, "checks"), *check;
    cJSON_ArrayForEach (check, checks)
        if (!g_str_equal(json_string(check, "status", ""), "ok"))
            g_snprintf(text + strlen(text), sizeof text - strlen(text), " %s=%s", json_string(check, "topic", ""),
                       json_string(check, "status", ""));
    return text;
}

static const char *with_fault(int device, const char *code, const char *severity) {
    answer.n_faults = 1;
    fault.device = device;
    fault.code = (char *)code;
    fault.severity = (char *)severity;
    return judged();
}

Test(node_check_rules, codes_are_weighed_by_the_catalogue) {
    cr_expect_str_eq(judged(), "passed");
    cr_expect_str_eq(with_fault(1, "0x80E01801", ""), "fault ecc=fault");
    cr_expect_str_eq(with_fault(1, "0x12345678", "major"), "fault health=fault");
    cr_expect_str_eq(with_fault(1, "0x12345678", "minor"), "passed health=warning");
    cr_expect_str_eq(with_fault(1, "0x80CB8009", "major"), "passed health=warning", "a job's own kernel raises it");
    cr_expect_str_eq(with_fault(1, "0x8C2FA009", "minor"), "passed");
    cr_expect_str_eq(with_fault(1, "0x8107800D", "major"), "fault links=fault");
    cr_expect_str_eq(with_fault(1, "Comp_Network_Custom_02", ""), "passed settings=warning");
    cr_expect_str_eq(with_fault(-1, "Comp_Network_Custom_06", ""), "fault health=fault");
    cr_expect_str_eq(with_fault(9999, "of a newer agent", ""), "passed health=warning");
}

Test(node_check_rules, an_alarm_without_a_code_is_a_fault_and_old_ecc_errors_are_not) {
    devices[0].double_bit_errors = 1;
    cr_expect_str_eq(judged(), "passed ecc=warning");
    devices[0].health = 2;
    cr_expect_str_eq(judged(), "fault health=fault ecc=warning");
}

Test(node_check_rules, a_port_counts_if_it_is_used_and_has_stayed_down) {
    cr_expect_str_eq(with_fault(2, "0x81078603", "major"), "passed", "it is up again");
    cr_expect_str_eq(with_fault(2, "Comp_Network_Custom_09", ""), "passed optics=warning");
    cr_expect_str_eq(with_fault(2, "Comp_Network_Custom_05", ""), "passed", "a copper cable");
    devices[2].link = FD__CHECKED_DEVICE__LINK__DOWN;
    devices[2].down_us = US_PER_S;
    cr_expect_str_eq(judged(), "passed links=warning optics=warning");
    devices[2].down_us = SETTLE_S * US_PER_S;
    cr_expect_str_eq(judged(), "fault links=fault optics=fault");
    devices[2].address = FD__CHECKED_DEVICE__ADDRESS__NONE;
    answer.n_configured = 2;
    cr_expect_str_eq(judged(), "passed");
}

Test(node_check_rules, the_odd_setting_is_named) {
    devices[0].link_speed = (char *)"100000";
    devices[1].link_speed = (char *)"200000";
    cr_expect_str_eq(judged(), "passed settings=warning");
    devices[0].tls = devices[2].tls = (char *)"1";
    devices[1].tls = (char *)"0";
    cr_expect_str_eq(judged(), "fault settings=fault");
    cr_expect_str_eq(summary, "device-1: its TLS switch is 0, unlike that of other devices");
}

Test(node_check_rules, a_pass_needs_evidence_and_a_fault_needs_no_more) {
    readings[0][TOPIC(OPTICS) - 1].outcome = OUTCOME(FAILED);
    readings[0][TOPIC(LINKS) - 1].outcome = OUTCOME(NOT_OFFERED);
    cr_expect_str_eq(judged(), "passed links=not-read optics=not-read");
    readings[0][TOPIC(OPTICS) - 1].outcome = OUTCOME(TIMED_OUT);
    cr_expect(g_str_has_prefix(judged(), "unchecked"));
    set_up();
    readings[2][TOPIC(HEALTH) - 1].outcome = OUTCOME(NOT_OFFERED);
    readings[2][TOPIC(HEALTH) - 1].reason = (char *)"two\nlines\033[0m";
    cr_expect_str_eq(judged(), "unchecked health=not-read");
    cr_expect_null(strpbrk(summary, "\n\033"));
    cr_expect_str_eq(with_fault(1, "0x80E01801", ""), "fault health=not-read ecc=fault");
    set_up();
    devices[1].n_readings = 0;
    cr_expect(g_str_has_prefix(judged(), "unchecked"));
}

Test(node_check_rules, a_card_that_did_not_come_back_fails_until_its_settings_are_removed) {
    answer.n_devices = 2;
    cr_expect_str_eq(judged(), "passed", "the file may be another server's");
    once_listed = 7;
    cr_expect_str_eq(judged(), "fault health=fault");
    answer.n_configured = 2;
    cr_expect_str_eq(judged(), "passed health=warning");
}

static const char *with_holder(Fd__DeviceHolder__State state, int state_s, const char *job, int age_s) {
    answer.n_holders = 1;
    holder.device = 0;
    holder.host_pid = 4242;
    holder.state = state;
    holder.state_us = state_s * US_PER_S;
    holder.job = (char *)job;
    holder.age_us = age_s * US_PER_S;
    return judged();
}

Test(node_check_rules, a_process_is_left_over_once_it_has_had_time_to_end) {
    for (Fd__DeviceHolder__State state = FD__DEVICE_HOLDER__STATE__ORPHANED; state <= FD__DEVICE_HOLDER__STATE__GONE;
         state++) {
        cr_expect_str_eq(with_holder(state, SETTLE_S - 1, "", 500), "passed processes=warning");
        cr_expect_str_eq(with_holder(state, SETTLE_S, "", 500), "fault processes=fault");
    }
    cr_expect_str_eq(with_holder(FD__DEVICE_HOLDER__STATE__RUNNING, 0, "running", 500), "passed");
    cr_expect_str_eq(with_holder(FD__DEVICE_HOLDER__STATE__RUNNING, 0, "ended", 500), "fault processes=fault");
    cr_expect_str_eq(with_holder(FD__DEVICE_HOLDER__STATE__RUNNING, 0, "ended", JOB_ENDED_S - 1), "passed", "requeued");
}
