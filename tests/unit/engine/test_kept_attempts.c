// What a running job does again for a verdict, and what it keeps in memory. Every verdict here is also held against
// that of a new job. Rank r runs on node n<r / 2>, device r % 2, and attempt a begins at hour a.
#include <criterion/criterion.h>

#include "common/source.h"
#include "common/walltime.h"
#include "tests/unit/kept_job.h"

enum { RANKS = 6, HOUR = 3600, LEFT = 1800 };
#define EPOCH_US (INT64_C(1772600000) * US_PER_S)
#define AI_CORE_FAULT "AISW_CANN_Runtime_032"

static Catalog *catalog;
static KeptJob kept;
static int first_node, last_node_ahead_s;

static void begin(void) {
    catalog = catalog_load(NULL, NULL);
    kept = kept_job_new(catalog);
}

static void end(void) {
    kept_job_clear(&kept);
    catalog_unref(catalog);
}

TestSuite(kept_attempts, .init = begin, .fini = end);

// `attempt` names the rank's process; it is 0 for a fact about the rank's node.
static void add_event(Fd__Event event, int attempt, int rank, int second, Fd__Event__FactCase kind, void *fact) {
    g_autofree char *node = event.node = g_strdup_printf("n%d", first_node + rank / 2);
    g_autofree char *process = event.process = attempt ? g_strdup_printf("%d@%d", rank, attempt) : g_strdup("");
    event.device = rank % 2;
    event.time_us = event.wall_us = EPOCH_US + (second + (rank / 2 == 2) * last_node_ahead_s) * US_PER_S;
    event.fact_case = kind;
    event.start = fact;
    kept_job_add(&kept, &event);
}

static void add(int attempt, int rank, int second, Fd__Event__FactCase kind, void *fact) {
    add_event((Fd__Event)FD__EVENT__INIT, attempt, rank, second, kind, fact);
}

static void start(int attempt, int rank, int second) {
    Fd__ProcessStart fact = FD__PROCESS_START__INIT;
    fact.world_rank = rank;
    add(attempt, rank, second, FD__EVENT__FACT_START, &fact);
}

static void launch(int attempt) {
    g_autofree char *id = g_strdup_printf("id%d", attempt);
    for (int rank = 0; rank < RANKS; rank++) {
        start(attempt, rank, attempt * HOUR);
        Fd__Identity identity = FD__IDENTITY__INIT;
        identity.step = FD__IDENTITY__STEP__READY;
        identity.comm = "world";
        identity.generated_id = id;
        identity.rank = rank;
        identity.size = RANKS;
        add(attempt, rank, attempt * HOUR + 10, FD__EVENT__FACT_IDENTITY, &identity);
    }
}

static void give_up(int attempt, int rank, int second) {
    Fd__Wait wait = FD__WAIT__INIT;
    wait.kind = FD__WAIT__KIND__TASK;
    wait.tag = "AllReduce_world";
    add(attempt, rank, second, FD__EVENT__FACT_WAIT, &wait);
}

static void mark(int attempt, int rank, int second, Fd__Mark__Kind kind) {
    Fd__Mark fact = FD__MARK__INIT;
    fact.kind = kind;
    add(attempt, rank, second, FD__EVENT__FACT_MARK, &fact);
}

static void crash_kernel(int attempt, int rank, int second) {
    Fd__Fault fault = FD__FAULT__INIT;
    fault.code = AI_CORE_FAULT;
    add(attempt, rank, second, FD__EVENT__FACT_FAULT, &fault);
}

static void set_port(int rank, int second, bool up) {
    Fd__Port port = FD__PORT__INIT;
    port.up = up;
    add(0, rank, second, FD__EVENT__FACT_PORT, &port);
}

static void print_error(int rank, int second, unsigned count, int last_second) {
    Fd__Fault fault = FD__FAULT__INIT;
    fault.code = AI_CORE_FAULT;
    fault.during_job = true;
    Fd__Event event = FD__EVENT__INIT;
    event.source = SOURCE_CONSOLE;
    event.count = count;
    event.last_us = count > 1 ? EPOCH_US + last_second * US_PER_S : 0;
    add_event(event, 0, rank, second, FD__EVENT__FACT_FAULT, &fault);
}

// All ranks give up on rank 1, and exit.
static void hang(int attempt) {
    Fd__ProcessExit exit = FD__PROCESS_EXIT__INIT;
    exit.status = 1;
    for (int rank = 0; rank < RANKS; rank++) {
        if (rank != 1)
            give_up(attempt, rank, attempt * HOUR + 3500);
        add(attempt, rank, attempt * HOUR + 3520, FD__EVENT__FACT_EXIT, &exit);
    }
}

static const Report *diagnose(int second) {
    return kept_job_diagnose(&kept, EPOCH_US + second * US_PER_S, "");
}

static void restart_once(void) {
    launch(1);
    hang(1);
    launch(2);
}

// Of replaced attempts, for one verdict.
static uint64_t diagnoses_at(int second) {
    uint64_t before = job_counters(kept.job).diagnoses;
    diagnose(second);
    return job_counters(kept.job).diagnoses - before - 1;
}

static bool is_in_memory(int number) {
    g_autoptr(Report) report = job_ended_attempt(kept.job, number);
    return report != NULL;
}

static const char *culprit_of(int number) {
    const GPtrArray *devices = g_array_index(kept.report->attempts, AttemptSummary, number - 1).devices;
    return devices->len ? devices->pdata[0] : "";
}

Test(kept_attempts, a_wait_is_read_for_its_own_rank_and_leaves_the_topology) {
    restart_once();
    diagnose(2 * HOUR + 20);
    JobCounters before = job_counters(kept.job);
    for (int rank = 1; rank < RANKS; rank++) {
        give_up(2, rank, 2 * HOUR + 900);
        diagnose(2 * HOUR + 910);
        cr_expect_eq(job_counters(kept.job).wait_readings, before.wait_readings + rank);
    }
    cr_expect_eq(job_counters(kept.job).layouts, before.layouts);
    cr_expect_str_eq(culprit_of(2), "n0 device-0");
}

Test(kept_attempts, a_wait_that_is_taken_back_leaves_the_graph) {
    launch(1);
    give_up(1, 2, HOUR + 900);
    cr_assert_gt(diagnose(HOUR + 910)->edges->len, 0);
    mark(1, 2, HOUR + 920, FD__MARK__KIND__RETRY_SUCCEEDED);
    cr_expect_eq(diagnose(HOUR + 930)->edges->len, 0);
    cr_expect_eq(job_counters(kept.job).layouts, 1);
}

Test(kept_attempts, a_replaced_attempt_is_diagnosed_once) {
    restart_once();
    cr_assert_eq(diagnoses_at(2 * HOUR + 20), 1);
    g_autoptr(Report) first = job_ended_attempt(kept.job, 1);
    cr_expect_str_eq(first->root_cause_devices->pdata[0], "n0 device-1");
    give_up(2, 0, 2 * HOUR + 800);
    set_port(3, 2 * HOUR + 800, false);
    start(3, 5, 2 * HOUR + 800);
    hang(1);
    cr_expect_eq(diagnoses_at(2 * HOUR + 900), 0);
    g_autoptr(Report) again = job_ended_attempt(kept.job, 1);
    cr_expect_eq(again, first);
    cr_expect(!is_in_memory(0) && !is_in_memory(2));
}

Test(kept_attempts, a_replaced_attempt_is_diagnosed_again_for_what_bears_on_it) {
    restart_once();
    diagnose(2 * HOUR + 20);
    crash_kernel(1, 4, HOUR + 1670);
    cr_expect_eq(diagnoses_at(2 * HOUR + 21), 1);
    set_port(3, HOUR + 1600, false);
    cr_expect_eq(diagnoses_at(2 * HOUR + 22), 1);
    print_error(2, HOUR + 1650, 1, 0);
    cr_expect_eq(diagnoses_at(2 * HOUR + 23), 1);
    print_error(2, HOUR + 1650, 2, HOUR + 1660);
    cr_expect_eq(diagnoses_at(2 * HOUR + 24), 1);
    g_autoptr(Catalog) other = catalog_load(NULL, NULL);
    kept.catalog = other;
    cr_expect_eq(diagnoses_at(2 * HOUR + 25), 1);
    cr_expect_eq(diagnoses_at(2 * HOUR + 26), 0);
}

Test(kept_attempts, a_job_that_keeps_restarting_levels_off) {
    unsigned events = 0;
    for (int attempt = 1; attempt <= 8; attempt++) {
        launch(attempt);
        diagnose(attempt * HOUR + 20);
        cr_expect_eq(is_in_memory(attempt - 1), attempt > 1);
        cr_assert_eq(diagnose(attempt * HOUR + LEFT)->attempt, attempt);
        cr_expect_not(is_in_memory(attempt - 1));
        events = events ?: job_counters(kept.job).events;
        cr_expect_eq(job_counters(kept.job).events, events);
        print_error(1, attempt * HOUR + 1660, 1, 0);
        hang(attempt);
    }
    cr_expect_eq(kept.reloads, 0);
    cr_expect_str_eq(culprit_of(1), "n0 device-1");
    cr_expect_eq(job_counters(kept.job).diagnoses, 2 * 8 + 7);
}

Test(kept_attempts, later_attempts_inherit_ports_and_clocks_from_one_that_has_left) {
    last_node_ahead_s = 40;
    set_port(3, HOUR + 3510, false);
    restart_once();
    diagnose(2 * HOUR + LEFT);
    cr_assert_not(is_in_memory(1));
    // The offset found in the first attempt goes on to date these.
    last_node_ahead_s = 30;
    give_up(2, 4, 2 * HOUR + 3000);
    give_up(2, 0, 2 * HOUR + 3000);
    launch(3);
    diagnose(3 * HOUR + LEFT);
    cr_expect_not(is_in_memory(2));
    cr_expect_eq(kept.reloads, 0);
}

Test(kept_attempts, a_return_to_the_servers_of_one_that_has_left_is_another_attempt) {
    for (int attempt = 1; attempt <= 3; attempt++) {
        first_node = attempt == 2 ? RANKS : 0;
        launch(attempt);
        cr_expect_eq(diagnose(attempt * HOUR + LEFT)->attempt, attempt);
        hang(attempt);
    }
}

Test(kept_attempts, ranks_that_recover_in_place_keep_their_communicators) {
    launch(1);
    for (int attempt = 2; attempt <= 4; attempt++) {
        crash_kernel(1, attempt, attempt * HOUR - 100);
        for (int rank = 0; rank < RANKS; rank++)
            mark(1, rank, attempt * HOUR, FD__MARK__KIND__RESUME);
        cr_assert_eq(diagnose(attempt * HOUR + LEFT)->attempt, attempt);
        cr_expect_not(is_in_memory(attempt - 1));
    }
    for (int rank = 1; rank < RANKS; rank++)
        give_up(1, rank, 4 * HOUR + 3000);
    diagnose(4 * HOUR + 3100);
    cr_expect_str_eq(culprit_of(4), "n0 device-0");
    cr_expect_eq(kept.reloads, 0);
    crash_kernel(1, 5, 2 * HOUR - 200);
    diagnose(4 * HOUR + 3200);
    cr_expect_eq(kept.reloads, 1);
}

Test(kept_attempts, a_late_event_brings_an_attempt_back_once) {
    restart_once();
    diagnose(2 * HOUR + LEFT);
    for (int hour = 3; hour < 6; hour++) {
        crash_kernel(1, 4, HOUR + 1670);
        print_error(4, HOUR + 1675, 1, 0);
        diagnose(hour * HOUR);
        cr_expect_str_eq(culprit_of(1), "n2 device-0");
        diagnose(hour * HOUR + LEFT);
        cr_expect_not(is_in_memory(1));
    }
    cr_expect_eq(kept.reloads, 1);
}

Test(kept_attempts, a_run_of_late_events_brings_it_back_once) {
    restart_once();
    diagnose(2 * HOUR + LEFT);
    for (int rank = 0; rank < RANKS; rank++) {
        mark(1, rank, HOUR + 100, FD__MARK__KIND__ACTIVE);
        diagnose(3 * HOUR + rank);
    }
    cr_expect_eq(kept.reloads, 1);
}

Test(kept_attempts, a_launcher_and_a_line_that_repeats_for_ever_bring_nothing_back) {
    Fd__ProcessStart launcher = FD__PROCESS_START__INIT;
    Fd__Event event = FD__EVENT__INIT;
    event.node = "n0";
    event.process = "launcher";
    event.time_us = EPOCH_US + (HOUR - 5) * US_PER_S;
    event.fact_case = FD__EVENT__FACT_START;
    event.start = &launcher;
    kept_job_add(&kept, &event);
    restart_once();
    Fd__Mark active = FD__MARK__INIT;
    event.fact_case = FD__EVENT__FACT_MARK;
    event.mark = &active;
    for (int hour = 2; hour < 5; hour++) {
        print_error(1, HOUR + 1660, hour, hour * HOUR + LEFT);
        event.time_us = EPOCH_US + (hour * HOUR + LEFT) * US_PER_S;
        kept_job_add(&kept, &event);
        diagnose(hour * HOUR + LEFT);
        cr_expect_not(is_in_memory(1));
    }
    cr_expect_eq(kept.reloads, 0);
}

Test(kept_attempts, a_process_that_was_not_seen_to_exit_is_known_when_it_returns) {
    launch(1);
    launch(2);
    for (int rank = 0; rank < RANKS; rank++)
        give_up(1, rank, HOUR + 3500);
    diagnose(2 * HOUR + LEFT);
    cr_assert_not(is_in_memory(1));
    crash_kernel(1, 4, 3 * HOUR);
    cr_expect_eq(diagnose(3 * HOUR)->state, VERDICT_HEALTHY);
    cr_expect_eq(kept.reloads, 1);
}

Test(kept_attempts, an_attempt_that_has_left_is_needed_when_asked_for_or_with_another_catalogue) {
    restart_once();
    diagnose(2 * HOUR + LEFT);
    g_autoptr(Catalog) other = catalog_load(NULL, NULL);
    cr_expect(job_needs_all_events(kept.job, &(Question){catalog, .attempt = 1}));
    cr_expect(job_needs_all_events(kept.job, &(Question){other}));
    cr_expect_not(job_needs_all_events(kept.job, &(Question){catalog, .attempt = 2}));
    cr_expect_eq(kept_job_diagnose(&kept, 0, "the final report")->attempts->len, 2);
    cr_expect_eq(kept.reloads, 0);
}
