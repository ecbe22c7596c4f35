#include <criterion/criterion.h>

#include "aggregator/diagnose/faults/faults.h"
#include "aggregator/report/render.h"
#include "common/each.h"
#include "common/event.h"
#include "common/walltime.h"

#define START_US walltime_from_fields(2025, 5, 1, 10, 0, 0)
#define HOST_MEMORY "Comp_OS_Kernel_Mem_08"
#define PORT_DOWN "Comp_Network_Custom_01"
#define RETRANSMISSIONS "AISW_CANN_HCCL_029"
#define WAIT "AISW_CANN_HCCL_027"
#define AI_CORE "AISW_CANN_Runtime_032"

typedef struct {
    const char *code;
    int64_t at_s; // after the job's start
    int device;
    const char *node, *program;
    bool from_job, cleared, year_guessed, incidental;
} Line;

static Catalog *catalog;
static GPtrArray *events;
static GArray *hits;
static Report *report;
static FaultScope scope;

static void set_up(void) {
    catalog = catalog_load(NULL, NULL);
    events = event_array_new();
    hits = g_array_new(false, false, sizeof(FaultHit));
    report = report_new();
    scope = (FaultScope){.start_us = START_US, .end_us = START_US + 3600 * US_PER_S};
}

TestSuite(faults, .init = set_up);

static Place place_on(const char *node, int device) {
    g_autofree char *name = g_strdup_printf("%s device-%d", node, device);
    return place_of(report_keep(report, name), node, device);
}

static void add(Line line) {
    Fd__Variable program = FD__VARIABLE__INIT;
    program.name = EVENT_STRING("program");
    program.value = EVENT_STRING(line.program);
    Fd__Fault fault = FD__FAULT__INIT;
    fault.code = EVENT_STRING(line.code);
    fault.cleared = line.cleared;
    fault.year_guessed = line.year_guessed;
    fault.incidental = line.incidental;
    fault.attributes = (Fd__Variable *[]){&program};
    fault.n_attributes = line.program != NULL;
    Fd__Event event = FD__EVENT__INIT;
    event.node = EVENT_STRING(line.node ?: "a");
    event.pid = line.program ? 812 : -1;
    event.time_us = event.wall_us = START_US + line.at_s * US_PER_S;
    event.fact_case = FD__EVENT__FACT_FAULT;
    event.fault = &fault;
    Fd__Event *copy = event_copy(&event);
    g_ptr_array_add(events, copy);
    FaultHit hit = {copy, catalog_find(catalog, line.code), place_on(copy->node, line.device), .time_us = copy->time_us,
                    .from_job = line.from_job};
    g_array_append_val(hits, hit);
}

static void expect_order(const char *expected) {
    fault_hits_select(hits, &scope);
    g_ptr_array_set_size(report->faults, 0);
    report->propagation = NULL;
    fault_events_rank(report, catalog, hits);
    g_autoptr(GString) codes = g_string_new(NULL);
    EACH (const RankedFault, fault, report->faults)
        g_string_append_printf(codes, "%s%s", codes->len ? " " : "", fault->code);
    cr_expect_str_eq(codes->str, expected, "got %s", codes->str);
}

Test(faults, outside_the_job_do_not_count) {
    add((Line){HOST_MEMORY, -7200});
    add((Line){PORT_DOWN, 7200});
    expect_order("");
}

Test(faults, all_count_where_only_the_node_logged) {
    scope = (FaultScope){0};
    add((Line){HOST_MEMORY, -7200, .program = "java"});
    expect_order(HOST_MEMORY);
}

Test(faults, without_a_year_take_the_jobs) {
    add((Line){HOST_MEMORY, 365 * 86400 + 60, .year_guessed = true});
    expect_order(HOST_MEMORY);
    const RankedFault *fault = report->faults->pdata[0];
    cr_expect_eq(g_array_index(fault->occurrences, FaultOccurrence, 0).wall_us, START_US + 60 * US_PER_S);
}

Test(faults, that_killed_another_program_do_not_count) {
    add((Line){HOST_MEMORY, 60, .program = "java"});
    expect_order("");
}

Test(faults, that_killed_another_jobs_python_do_not_count_when_pids_are_known) {
    scope.host_pids_known = true;
    add((Line){HOST_MEMORY, 60, .program = "python3"});
    expect_order("");
}

Test(faults, count_again_when_raised_after_being_cleared) {
    add((Line){PORT_DOWN, 10});
    add((Line){PORT_DOWN, 20, .cleared = true});
    add((Line){AI_CORE, 30, .device = 1});
    add((Line){AI_CORE, 40, .device = 1, .cleared = true});
    add((Line){AI_CORE, 50, .device = 1});
    expect_order(AI_CORE);
}

Test(faults, printed_as_warnings_need_a_failure) {
    add((Line){AI_CORE, 10, .from_job = true, .incidental = true});
    expect_order("");
}

Test(faults, that_only_warn_are_not_listed_for_a_job_that_did_not_fail) {
    add((Line){"Comp_OS_Custom_03", 10});
    expect_order("");
}

Test(faults, that_only_warn_are_listed_where_only_the_node_logged) {
    scope = (FaultScope){0};
    add((Line){"Comp_OS_Custom_03", 10});
    expect_order("Comp_OS_Custom_03");
}

Test(faults, put_the_cause_before_an_earlier_symptom) {
    add((Line){WAIT, 10, .from_job = true});
    add((Line){RETRANSMISSIONS, 20, .from_job = true});
    add((Line){PORT_DOWN, 30});
    expect_order(PORT_DOWN " " RETRANSMISSIONS " " WAIT);
    g_autoptr(cJSON) json = fault_events_to_json(report, false);
    cr_expect(g_pattern_match_simple(PORT_DOWN "(*)-> " RETRANSMISSIONS "(*)-> " WAIT "(*)",
                                     json_string(json, "key_fault_propagation", "")));
    cr_expect_str_eq(json_string(json_get(json, "fault")->child, "action", ""), "check-network");
}

Test(faults, behind_a_finding_come_first) {
    Finding finding = {.code = RETRANSMISSIONS};
    g_ptr_array_add(report->findings, &finding);
    add((Line){HOST_MEMORY, 10, .node = "b"});
    add((Line){RETRANSMISSIONS, 20, .from_job = true});
    expect_order(RETRANSMISSIONS " " HOST_MEMORY);
}

Test(faults, on_unrelated_servers_form_no_chain) {
    add((Line){PORT_DOWN, 10});
    add((Line){WAIT, 20, .node = "b", .from_job = true});
    expect_order(PORT_DOWN " " WAIT);
    cr_expect_null(report->propagation);
}

Test(faults, chain_across_servers_along_a_long_waiting_graph) {
    enum { DEVICES = 32768 };
    for (unsigned i = 0; i < DEVICES; i++) {
        WaitVertex vertex = {place_on(i ? "b" : "a", (int)i), .is_culprit = i == 0};
        WaitEdge edge = {.from = i, .to = i - 1};
        g_array_append_val(report->vertices, vertex);
        g_array_append_vals(report->edges, &edge, i > 0);
    }
    add((Line){AI_CORE, 10, .from_job = true});
    add((Line){WAIT, 1900, DEVICES - 1, "b", .from_job = true});
    expect_order(AI_CORE " " WAIT);
    cr_assert_not_null(report->propagation);
    cr_expect_eq(report->propagation->chain->len, 2);
}
