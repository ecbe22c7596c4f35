// A month of a cluster, with planted bad cards, users' errors, forged lines and two failures of a switch.
//
// Jobs run in rounds of four hours, on the nodes that the scheduler has not marked. One that fails restarts ten minutes
// later, on another node if its own is marked. A technician replaces a card a day after it went out.
#include <signal.h>

#include "aggregator/live/fleet_figures.h"
#include "tests/unit/fleet/site.h"

#define ROUND_US (4 * US_PER_HOUR)
#define DETECTION_US (2 * US_PER_S)
#define RESTART_US (10 * MINUTE_US)
enum {
    ROUNDS = 30 * 6,
    JOBS_A_ROUND = 12,
    USERS = 9,
    FORGER = 1666,
    ROCE_SWITCH_ROUND = 70,
    AGENTS_SWITCH_ROUND = 130
};

typedef enum { SHOWS_TO_DRIVER, SHOWS_IN_PLOG, CRASHES_KERNELS, SYMPTOMS } Symptom;

typedef struct {
    int round, node, device; // it is bad from that round on
    Symptom symptom;
    int failures, last_uid;
    int64_t out_us, replaced_us;
} BadCard;

typedef struct {
    GRand *random;
    BadCard cards[12];
    // What was planted.
    int jobs, attempts, failures, restarts, by_blame[BLAME_JOB + 1], by_user[USERS + 1];
    double node_hours, lost_hours, redone_hours, out_hours;
} Month;

typedef struct {
    SiteJob job;
    int64_t start_us, fault_us;
    bool runs;
} Run;

static double hours(int64_t length_us) {
    return (double)length_us / US_PER_HOUR;
}

static void jump_to(int64_t time_us) {
    cr_assert_geq(time_us, rig_now_us);
    site_jump(time_us - rig_now_us);
}

static bool is_free(const Run *runs, int node) {
    for (const Run *run = runs; run < runs + JOBS_A_ROUND; run++)
        if (run->runs && node >= run->job.first_node && node < run->job.first_node + run->job.nodes)
            return false;
    return !site.is_marked[node];
}

static void start(Month *month, Run *runs, Run *run) {
    SiteJob *job = &run->job;
    while (!is_free(runs, job->first_node) || !is_free(runs, job->first_node + job->nodes - 1))
        job->first_node = (job->first_node + 1) % (site.nodes - job->nodes + 1);
    job_starts(job);
    *run = (Run){*job, rig_now_us, 0, true};
    month->attempts++;
}

static void count_run(Month *month, Run *run) {
    month->node_hours += run->job.nodes * hours(rig_now_us - run->start_us);
    run->runs = false;
}

static void count_failure(Month *month, Run *run, Blame blame) {
    run->fault_us = rig_now_us;
    month->failures++;
    month->by_blame[blame]++;
    month->by_user[run->job.uid == FORGER ? USERS : run->job.uid - 1000]++;
    month->redone_hours += run->job.nodes * CARDS * hours(MIN(rig_now_us - run->start_us, US_PER_HOUR / 2));
}

// The evidence has been sent, and the verdict follows.
static void fail(Month *month, Run *run, int node, int device, Blame blame) {
    count_failure(month, run, blame);
    site_jump(DETECTION_US);
    job_exits(&run->job, node, device, SIGABRT);
    count_run(month, run);
    site_pass(6);
}

static BadCard *bad_card_of(Month *month, const Run *run, int round) {
    for (BadCard *card = month->cards; card < month->cards + G_N_ELEMENTS(month->cards); card++)
        if (card->round <= round && !card->replaced_us && card->node >= run->job.first_node &&
            card->node < run->job.first_node + run->job.nodes && card->last_uid != run->job.uid)
            return card;
    return NULL;
}

static void fail_by_card(Month *month, Run *run, BadCard *card) {
    g_autofree char *kernel = g_strdup_printf("Op%dx%d", card->node, card->failures);
    if (card->symptom == SHOWS_TO_DRIVER)
        driver_reports(card->node, card->device, ECC, false);
    else
        job_logs(&run->job, card->node, card->device,
                 card->symptom == SHOWS_IN_PLOG ? LOGGED_HARDWARE_FAULT : KERNEL_CRASH, kernel);
    card->last_uid = run->job.uid;
    card->failures++;
    // Nothing tells a card's first crashed kernel from a bug.
    fail(month, run, card->node, card->device,
         card->symptom == CRASHES_KERNELS && card->failures == 1 ? BLAME_JOB : BLAME_DEVICE);
    if (card->symptom == SHOWS_TO_DRIVER)
        driver_reports(card->node, card->device, ECC, true);
    bool is_due = card->symptom == SHOWS_TO_DRIVER || card->failures == 2;
    cr_assert_eq(site.is_marked[card->node], is_due, "n%d after failure %d", card->node, card->failures);
    card->out_us = is_due ? service_of_node(site_node(card->node)).since_us : 0;
    cr_assert(!is_due || card->out_us - run->fault_us <= 4 * US_PER_S);
}

static void maybe_fail(Month *month, Run *run, int round) {
    BadCard *card = bad_card_of(month, run, round);
    int node = run->job.first_node, device = g_rand_int_range(month->random, 0, CARDS);
    int luck = g_rand_int_range(month->random, 0, 100);
    if (run->job.uid == FORGER) {
        job_logs(&run->job, node, 0, LOGGED_HARDWARE_FAULT, NULL);
        fail(month, run, node, 0, BLAME_DEVICE);
    } else if (card) {
        fail_by_card(month, run, card);
    } else if (luck < 8) {
        job_raises(&run->job, node, device);
        fail(month, run, node, device, BLAME_JOB);
    } else if (luck < 10) {
        g_autofree char *kernel = g_strdup_printf("BuggyOf%d", run->job.uid);
        job_logs(&run->job, node, device, KERNEL_CRASH, kernel);
        job_logs(&run->job, node, (device + 1) % CARDS, KERNEL_CRASH, kernel);
        fail(month, run, node, device, BLAME_JOB);
    }
}

// Every port goes down for five minutes, which ends the jobs that span nodes.
static void fail_roce_switch(Month *month, Run *runs) {
    for (int port = 0; port < site.nodes * CARDS; port++)
        port_changes(port / CARDS, port % CARDS, false);
    for (Run *run = runs; run < runs + JOBS_A_ROUND; run++)
        if (run->job.nodes > 1)
            count_failure(month, run, BLAME_NETWORK);
    site_pass(60);
    for (Run *run = runs; run < runs + JOBS_A_ROUND; run++) {
        if (!run->fault_us)
            continue;
        job_loses_link(&run->job);
        job_exits(&run->job, run->job.first_node, 0, SIGABRT);
        count_run(month, run);
    }
    site_jump(3 * MINUTE_US);
    for (int port = 0; port < site.nodes * CARDS; port++)
        port_changes(port / CARDS, port % CARDS, true);
}

// No agent is heard for two minutes, while the jobs run on.
static void fail_agents_switch(void) {
    memset(site.is_dark, true, sizeof site.is_dark);
    site_pass(120);
    cr_assert(site_node(0)->record.silent);
    memset(site.is_dark, false, sizeof site.is_dark);
    site_pass(2);
}

static void replace_cards(Month *month) {
    for (BadCard *card = month->cards; card < month->cards + G_N_ELEMENTS(month->cards); card++) {
        if (!card->out_us || card->replaced_us || rig_now_us - card->out_us < US_PER_DAY)
            continue;
        card_has_serial(card->node, card->device, "second");
        card->replaced_us = rig_now_us;
        month->out_hours += hours(card->replaced_us - card->out_us);
    }
}

static void play_round(Month *month, int round) {
    int64_t began_us = rig_now_us;
    Run runs[JOBS_A_ROUND] = {0};
    for (Run *run = runs; run < runs + JOBS_A_ROUND; run++, month->jobs++) {
        bool forges = run == runs && round % 7 == 3;
        int nodes = forges ? 1 : g_rand_int_range(month->random, 1, 3);
        run->job = site_job(forges ? FORGER : 1000 + g_rand_int_range(month->random, 0, USERS),
                            forges ? site.nodes - 1 : g_rand_int_range(month->random, 0, site.nodes - 1), nodes);
        start(month, runs, run);
    }
    site_jump(g_rand_int_range(month->random, 5, 120) * MINUTE_US);
    if (round == ROCE_SWITCH_ROUND)
        fail_roce_switch(month, runs);
    else if (round == AGENTS_SWITCH_ROUND)
        fail_agents_switch();
    for (Run *run = runs; round != ROCE_SWITCH_ROUND && run < runs + JOBS_A_ROUND; run++)
        maybe_fail(month, run, round);
    for (Run *run = runs; run < runs + JOBS_A_ROUND; run++) {
        if (run->runs)
            continue;
        jump_to(run->fault_us + RESTART_US);
        month->lost_hours += run->job.nodes * CARDS * hours(RESTART_US);
        month->restarts++;
        start(month, runs, run);
    }
    jump_to(began_us + 3 * US_PER_HOUR);
    for (Run *run = runs; run < runs + JOBS_A_ROUND; run++) {
        job_exits(&run->job, run->job.first_node, 0, 0);
        count_run(month, run);
    }
    replace_cards(month);
    site_pass(1);
    jump_to(began_us + ROUND_US);
}

static double figure(const cJSON *object, const char *key) {
    return cJSON_GetNumberValue(json_get(object, key));
}

static int failures_in(const cJSON *figures, const char *list, const char *name) {
    const cJSON *rows = json_get(figures, list), *row;
    cJSON_ArrayForEach (row, rows)
        if (g_str_equal(json_string(row, "name", ""), name))
            return json_id(row, "failures");
    return 0;
}

static void expect_planted_figures(const Month *month, const cJSON *figures) {
    const struct {
        const char *key;
        double planted;
    } totals[] = {
        {"jobs", month->jobs},
        {"attempts", month->attempts},
        {"failures", month->failures},
        {"hardware_failures", month->by_blame[BLAME_DEVICE] + month->by_blame[BLAME_NETWORK]},
        {"node_days", month->node_hours / 24},
        {"npu_hours", month->node_hours * CARDS},
        {"failures_per_1000_node_days", 24000.0 * month->failures / month->node_hours},
        {"npu_hours_lost", month->lost_hours},
        {"npu_hours_redone_estimate", month->redone_hours},
        {"node_hours_out_of_service", month->out_hours},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(totals); i++)
        cr_expect_float_eq(figure(figures, totals[i].key), totals[i].planted, 1e-5, "%s is %f, not %f", totals[i].key,
                           figure(figures, totals[i].key), totals[i].planted);
    for (Blame blame = 0; blame <= BLAME_JOB; blame++)
        cr_expect_eq(failures_in(figures, "by_blame", blame_name(blame)), month->by_blame[blame], "%s",
                     blame_name(blame));
    for (int user = 0; user <= USERS; user++) {
        g_autofree char *name = g_strdup_printf("%d", user == USERS ? FORGER : 1000 + user);
        cr_expect_eq(failures_in(figures, "worst_users", name), month->by_user[user]);
    }
    const cJSON *restarts = json_get(figures, "time_to_restart_s");
    cr_expect_eq(json_id(restarts, "count"), month->restarts);
    cr_expect_eq(json_id(restarts, "max"), RESTART_US / US_PER_S);
    cr_expect_eq(json_id(json_get(figures, "time_to_detect_s"), "median"), DETECTION_US / US_PER_S);
}

Test(month, bad_cards_go_out_healthy_nodes_stay_and_the_figures_are_the_planted_ones, .init = site_open,
     .fini = site_close) {
    g_autoptr(GRand) random = g_rand_new_with_seed((unsigned)span_int(span_of(g_getenv("MONTH_SEED")), 1));
    Month month = {random};
    int planted[MOST_SITE_NODES] = {0};
    for (int i = 0; i < (int)G_N_ELEMENTS(month.cards); i++) {
        BadCard *card = &month.cards[i];
        *card = (BadCard){13 * i, 3 * i + 1, g_rand_int_range(random, 0, CARDS), i % SYMPTOMS};
        card_has_serial(card->node, card->device, "first");
        planted[card->node] = 1;
    }
    int64_t began_us = rig_now_us;
    for (int round = 0; round < ROUNDS; round++) {
        play_round(&month, round);
        if (round == ROUNDS / 2)
            site_restart();
    }
    cr_expect_geq(month.jobs, 2000);
    for (int node = 0; node < site.nodes; node++) {
        cr_expect_eq(site.marks[node], planted[node], "n%d", node);
        cr_expect_str_eq(site_decisions(node), planted[node] ? "take-out done, bring-back done" : "");
    }
    cr_expect(service_record(site_node(site.nodes - 1), 0)->is_repeat_offender);
    g_autoptr(cJSON) figures = fleet_figures(
        FLEET->store, &(FiguresQuery){began_us, rig_now_us, rig_now_us, 1000, rig_live->verdicts.catalog});
    expect_planted_figures(&month, figures);
    for (const BadCard *card = month.cards; card < month.cards + G_N_ELEMENTS(month.cards); card++) {
        g_autofree char *name = g_strdup_printf("%s device-%d", site_name(card->node), card->device);
        cr_expect_eq(failures_in(figures, "worst_devices", name), card->symptom == SHOWS_IN_PLOG ? 2 : 1, "%s", name);
    }
    cr_log_info("%d jobs, %d failures, %d by the switch", month.jobs, month.failures, month.by_blame[BLAME_NETWORK]);
}
