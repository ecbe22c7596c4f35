#include <criterion/criterion.h>

#include "agent/parse/tools/dcmi.h"
#include "agent/parse/tools/tool_answer.h"
#include "common/source.h"
#include "common/walltime.h"
#include "tests/unit/tools/summary.h"

enum { DEVICE = 5 };
#define HBM_ERROR 0x80E01801U

static GPtrArray *events;
static ToolTracker *tracker;
static LogOrigin origin = LOG_ORIGIN_INIT;

static void set_up(void) {
    events = event_array_new();
    tracker = tool_tracker_new(event_array_sink(events));
    origin.near_wall_us = walltime_from_fields(2026, 3, 2, 10, 0, 0);
}

static void tear_down(void) {
    tool_tracker_free(tracker);
    g_ptr_array_unref(events);
}

TestSuite(dcmi, .init = set_up, .fini = tear_down);

// A second later.
static bool answer(DcmiTopic topic, DcmiAnswer given, const char *expected) {
    g_ptr_array_set_size(events, 0);
    origin.near_wall_us += US_PER_S;
    given.question = (DcmiQuestion){topic, DEVICE, DEVICE, 0};
    bool usable = tool_tracker_add_dcmi(tracker, &origin, &given);
    expect_events(events, expected);
    return usable;
}

static void push(int assertion, const char *expected) {
    answer(DCMI_EVENT, (DcmiAnswer){.event = {HBM_ERROR, assertion, 3}}, expected);
}

static void poll_codes(int count, const char *expected) {
    answer(DCMI_HEALTH, (DcmiAnswer){.health = {2, count, {HBM_ERROR}}}, expected);
}

static void run_tool(const char *command, const char *output, const char *expected) {
    g_ptr_array_set_size(events, 0);
    tool_tracker_add(tracker,
                     &(ToolAnswer){ANSWER_POLLED, &origin, origin.near_wall_us, span_of(command), span_of(output)});
    expect_events(events, expected);
}

Test(dcmi, a_code_is_one_fault_whoever_tells_it) {
    push(ASSERTION_RAISED, "fault 5 0x80E01801");
    poll_codes(1, "");
    run_tool("npu-smi info -t health -i 5 -c 0", "\tError Code : 80E01801\n", "");
    push(ASSERTION_ONE_OFF, "");
    poll_codes(0, "cleared 5 0x80E01801");
    push(ASSERTION_RECOVERED, "");
}

Test(dcmi, a_list_that_has_not_caught_up_ends_no_pushed_fault_for_a_minute) {
    push(ASSERTION_RAISED, "fault 5 0x80E01801");
    poll_codes(0, "");
    origin.near_wall_us += 60 * US_PER_S;
    poll_codes(0, "cleared 5 0x80E01801");
}

Test(dcmi, after_a_restart_the_list_decides_at_once) {
    push(ASSERTION_RAISED, "fault 5 0x80E01801");
    answer(DCMI_DEVICES, (DcmiAnswer){0}, "");
    poll_codes(0, "cleared 5 0x80E01801");
}

Test(dcmi, a_one_off_event_is_never_active_and_its_repeats_are_rate_limited) {
    push(ASSERTION_ONE_OFF, "fault 5 0x80E01801");
    cr_expect_str_eq(((Fd__Event *)events->pdata[0])->source, SOURCE_NPU_OS);
    push(ASSERTION_ONE_OFF, "");
    poll_codes(0, "");
    origin.near_wall_us += 10 * US_PER_S;
    push(ASSERTION_ONE_OFF, "fault 5 0x80E01801");
    push(200, "");
}

Test(dcmi, a_failed_poll_neither_raises_nor_ends_a_fault) {
    poll_codes(1, "fault 5 0x80E01801");
    for (int i = 0; i < 5; i++)
        cr_expect_not(answer(DCMI_HEALTH, (DcmiAnswer){.status = i % 2 ? -8020 : -8005}, ""));
}

Test(dcmi, a_device_is_lost_when_it_is_gone_or_stays_unready) {
    answer(DCMI_HEALTH, (DcmiAnswer){.status = DCMI_NO_DEVICE}, "fault 5 Comp_NPU_DRV_Custom_02");
    answer(DCMI_HEALTH, (DcmiAnswer){.status = -8020}, "");
    poll_codes(0, "cleared 5 Comp_NPU_DRV_Custom_02");
    answer(DCMI_HEALTH, (DcmiAnswer){.status = DCMI_NOT_READY}, "");
    answer(DCMI_HEALTH, (DcmiAnswer){.status = DCMI_NOT_READY}, "");
    answer(DCMI_HEALTH, (DcmiAnswer){.status = DCMI_NOT_READY}, "fault 5 Comp_NPU_DRV_Custom_02");
}

#define TOOL_COUNTERS "mac_rx_pfc_pkt_num:1\nmac_rx_total_pkt_num:100\nroce_tx_all_pkt_num:90\n"

Test(dcmi, counters_that_agree_with_hccn_tool_are_used) {
    run_tool("hccn_tool -i 5 -stat -g", TOOL_COUNTERS, "");
    cr_expect(answer(DCMI_PORT_COUNTERS, (DcmiAnswer){.counters = {110, 1, 100, 95}}, ""));
    cr_expect(answer(DCMI_PORT_COUNTERS, (DcmiAnswer){.counters = {150, 3, 130, 125}}, "traffic 5 2/40 tx 30"));
}

Test(dcmi, counters_in_another_layout_are_left_to_hccn_tool) {
    run_tool("hccn_tool -i 5 -stat -g", TOOL_COUNTERS, "");
    cr_expect_not(answer(DCMI_PORT_COUNTERS, (DcmiAnswer){.counters = {110, 1, 100, 0}}, ""));
    cr_expect_not(answer(DCMI_PORT_COUNTERS, (DcmiAnswer){.counters = {150, 3, 130, 0}}, ""));
}

Test(dcmi, an_hccs_counter_that_fell_is_not_known) {
    answer(DCMI_HCCS, (DcmiAnswer){.hccs = {{{0, 10, 20}, {0}, {0, 9}}}}, "");
    answer(DCMI_HCCS, (DcmiAnswer){.hccs = {{{0, 15, 27}, {0}, {0, 2}}}}, "hccs 5 tx 12 crc -1");
}

Test(dcmi, the_bus_address_places_a_card_that_leaves_lspci) {
    answer(DCMI_BOARD, (DcmiAnswer){.board = {0x51, "C1:00.0"}}, "");
    run_tool("lspci -d 19e5:", "81:00.0 Processing accelerators: x\nc1:00.0 Processing accelerators: x\n", "");
    run_tool("lspci -d 19e5:", "81:00.0 Processing accelerators: x\n", "fault 5 Comp_NPU_DRV_Custom_01");
}

Test(dcmi, the_library_ends_the_fault_of_a_broken_driver) {
    run_tool("npu-smi info", "", "fault -1 Comp_Network_Custom_06");
    answer(DCMI_DEVICES, (DcmiAnswer){0}, "cleared -1 Comp_Network_Custom_06");
}
