// Single rules, and their precedence, on an attempt that is written down directly: three servers of two ranks.
#include <criterion/criterion.h>
#include <signal.h>

#include "aggregator/diagnose/rules/precedence.h"
#include "aggregator/diagnose/rules/queries.h"

enum { SERVERS = 3, RANKS = 6 };

static Pool *pool;
static Attempt attempt;
static Device devices[RANKS];

static int64_t time_of(double at) {
    return (int64_t)((1772600000 + at) * US_PER_S);
}

static void begin(void) {
    static const char *const names[SERVERS] = {"n0", "n1", "n2"};
    static Server servers[SERVERS];
    static ProcessRun run;
    static JobEvents events;
    static WaitGraph graph;
    pool = pool_new();
    graph = (WaitGraph){.wait_groups = pool_list(pool), .edges = pool_array(pool, sizeof(Edge))};
    attempt = (Attempt){
        .events = &events,
        .servers = pool_list(pool),
        .devices = pool_list(pool),
        .ranks = pool_array(pool, sizeof(Rank)),
        .rank_count = RANKS,
        .mismatches = pool_array(pool, sizeof(MismatchLine)),
        .ports = pool_array(pool, sizeof(PlacedEvent)),
        .marks = pool_array(pool, sizeof(PlacedEvent)),
        .path_failures = pool_array(pool, sizeof(PathFailure)),
        .graph = &graph,
        .start_us = time_of(0),
    };
    for (int i = 0; i < SERVERS; i++) {
        servers[i] = (Server){.place = place_of(names[i], names[i], -1), .devices = pool_table(pool), .ranks = 2};
        g_ptr_array_add(attempt.servers, &servers[i]);
    }
    for (int rank = 0; rank < RANKS; rank++) {
        Place place = place_of(pool_printf(pool, "d%d", rank), names[rank / 2], rank % 2);
        devices[rank] = (Device){.place = place, .index = (unsigned)rank, .server = &servers[rank / 2], .run = &run};
        g_ptr_array_add(attempt.devices, &devices[rank]);
    }
}

static void end(void) {
    pool_free(pool);
}

TestSuite(rules, .init = begin, .fini = end);
TestSuite(precedence, .init = begin, .fini = end);

static PlacedEvent happens(int rank, double at, Fd__Event__FactCase kind, void *fact) {
    Fd__Event *event = POOL_NEW(pool, Fd__Event);
    fd__event__init(event);
    event->fact_case = kind;
    event->start = fact;
    return (PlacedEvent){event, &devices[rank], devices[rank].server, time_of(at)};
}

static void is_killed(int rank, double at) {
    Fd__ProcessExit *exit = POOL_NEW(pool, Fd__ProcessExit);
    fd__process_exit__init(exit);
    exit->signal = SIGKILL;
    devices[rank].exit = happens(rank, at, FD__EVENT__FACT_EXIT, exit);
}

static void cannot_reach(int from, int to, double at, bool is_cqe) {
    PathFailure failure = {happens(from, at, FD__EVENT__FACT__NOT_SET, NULL), &devices[from], &devices[to], is_cqe,
                           .stands = true};
    g_array_append_val(attempt.path_failures, failure);
}

static void loses_heartbeat(int from, int to, double at) {
    cannot_reach(from, to, at, false);
}

static void gets_no_answer(int from, int to, double at) {
    cannot_reach(from, to, at, true);
}

static void port_goes_down(int rank, double at) {
    static Fd__Port down = FD__PORT__INIT;
    g_array_append_vals(attempt.ports, (PlacedEvent[]){happens(rank, at, FD__EVENT__FACT_PORT, &down)}, 1);
}

static void runs_until(double now) {
    attempt.running = true;
    attempt.now_us = time_of(now);
}

static Candidates run_alone(Rule *rule) {
    Candidates out = {&attempt, pool, .list = pool_list(pool)};
    rule(&attempt, &out);
    return out;
}

// "exited d1, network d2 d4".
static void expect_list(const GPtrArray *candidates, const char *wanted) {
    g_autoptr(GString) text = g_string_new(NULL);
    EACH (const Candidate, candidate, candidates) {
        g_string_append_printf(text, "%s%s", text->len ? ", " : "", candidate->reason);
        EACH_IN_ARRAY (const Place, place, candidate->places)
            g_string_append_printf(text, " %s", place->name);
    }
    cr_expect_str_eq(text->str, wanted, "got '%s', wanted '%s'", text->str, wanted);
}

static Findings expect_findings(const char *wanted) {
    Findings findings = findings_of(&attempt, pool);
    expect_list(findings.list, wanted);
    return findings;
}

Test(rules, a_rule_returns_its_fallback_too_and_declares_the_death) {
    is_killed(3, 100);
    Candidates out = run_alone(rule_exits);
    expect_list(out.list, "exited d3, failed-together");
    const Candidate *exit = out.list->pdata[0];
    cr_expect_eq(exit->action, ACTION_RESTART_JOB);
    cr_expect_eq(exit->death_us, time_of(100));
    cr_expect_eq(exit->gives_way.to_blame_of[0], &devices[3]);
}

Test(rules, a_silent_node_is_confirmed_once_its_peers_miss_it) {
    devices[4].server->silent = happens(4, 100, FD__EVENT__FACT__NOT_SET, NULL);
    const Candidate *alone = run_alone(rule_silent_node).list->pdata[0];
    cr_expect(alone->state == VERDICT_SUSPECTED && alone->gives_way.to_any);
    loses_heartbeat(0, 5, 130);
    const Candidate *missed = run_alone(rule_silent_node).list->pdata[0];
    cr_expect(missed->state == VERDICT_CONFIRMED && missed->action == ACTION_DRAIN_NODE && !missed->gives_way.to_any);
    cr_expect_str_eq(missed->summary, "n2 went silent during the job, and its peers lost contact with it.");
}

Test(rules, the_end_that_fails_with_more_peers_is_blamed) {
    gets_no_answer(2, 0, 100);
    gets_no_answer(2, 4, 100);
    Candidates out = run_alone(rule_network);
    GPtrArray *items = pool_list(pool);
    EACH_IN_ARRAY (const Clue, clue, out.clues[BASIS_BROKEN_PATH].list)
        g_ptr_array_add(items, (void *)clue->item);
    cr_assert_eq(items->len, 2);
    out.clues[BASIS_BROKEN_PATH].conclude(&attempt, items, &out);
    expect_list(out.list, "network d2");
}

Test(precedence, a_fallback_stands_only_if_nothing_else_does) {
    is_killed(3, 100);
    expect_findings("exited d3");
    for (int rank = 0; rank < RANKS; rank++)
        is_killed(rank, 100);
    expect_findings("failed-together");
}

Test(precedence, a_death_explains_the_traffic_to_it_but_no_other_broken_path) {
    is_killed(3, 100);
    devices[0].alive_us = devices[4].alive_us = time_of(200);
    gets_no_answer(0, 3, 134);
    gets_no_answer(0, 4, 134);
    expect_findings("exited d3, network d0 d4");
}

Test(precedence, only_a_death_elsewhere_at_the_same_moment_is_a_second_fault) {
    is_killed(3, 100);
    loses_heartbeat(0, 2, 130); // the same server
    loses_heartbeat(0, 4, 140); // killed later
    expect_findings("exited d3");
    g_array_set_size(attempt.path_failures, 1);
    loses_heartbeat(0, 4, 131);
    expect_findings("exited d3, heartbeat-lost d4");
}

Test(precedence, findings_of_one_basis_do_not_give_way_to_each_other) {
    port_goes_down(0, -50);
    port_goes_down(2, -50);
    runs_until(200);
    expect_findings("port-down d0, port-down d2");
    is_killed(5, 100);
    expect_findings("exited d5");
}

Test(precedence, a_port_counts_in_an_ended_job_only_if_that_failed) {
    port_goes_down(0, 50);
    expect_findings("");
    is_killed(5, 100);
    expect_findings("exited d5, port-down d0");
}

Test(precedence, a_held_finding_asks_for_the_verdict_that_releases_it) {
    is_killed(3, 100);
    runs_until(100.5);
    Findings findings = expect_findings("exited d3");
    cr_expect(first_finding(&findings)->tentative);
    cr_assert_eq(findings.recheck_us, time_of(100) + NEIGHBOURS_EXITS_US);
    attempt.now_us = findings.recheck_us;
    findings = expect_findings("exited d3");
    cr_expect_not(first_finding(&findings)->tentative);
}

Test(precedence, a_killed_rank_that_is_alone_on_its_server_waits_for_the_other_nodes) {
    devices[3].server->ranks = 1;
    is_killed(3, 100);
    runs_until(100.5);
    cr_expect_eq(expect_findings("exited d3").recheck_us, time_of(100) + OTHER_EXITS_US);
}

Test(precedence, what_rests_on_who_has_not_timed_out_is_held_while_timeouts_arrive) {
    static Fd__Wait wait = FD__WAIT__INIT;
    wait.kind = FD__WAIT__KIND__TASK;
    devices[0].wait = happens(0, 1900, FD__EVENT__FACT_WAIT, &wait);
    attempt.gave_up_us = attempt.last_wait_us = time_of(1900);
    runs_until(1904);
    Findings findings = expect_findings("unexplained-wait");
    cr_expect(first_finding(&findings)->tentative);
    runs_until(1905);
    findings = expect_findings("unexplained-wait");
    cr_expect_not(first_finding(&findings)->tentative);
}
