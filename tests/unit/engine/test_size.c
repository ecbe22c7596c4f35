#include <criterion/criterion.h>

#include "aggregator/diagnose/job.h"
#include "common/limits.h"
#include "common/walltime.h"

enum { RANKS = 100000 };

static void add(Job *job, int rank, Fd__Event__FactCase kind, void *fact) {
    g_autofree char *node = g_strdup_printf("n%d", rank / 8), *process = g_strdup_printf("%d", rank % 8);
    Fd__Event event = FD__EVENT__INIT;
    event.node = node;
    event.process = process;
    event.device = rank % 8;
    event.time_us = kind == FD__EVENT__FACT_WAIT ? 5000 * US_PER_S + rank : US_PER_S;
    event.fact_case = kind;
    event.start = fact;
    job_add(job, &event);
}

static void join(Job *job, int rank, int size) {
    Fd__Identity identity = FD__IDENTITY__INIT;
    identity.step = FD__IDENTITY__STEP__READY;
    identity.rank = rank;
    identity.size = size;
    add(job, rank, FD__EVENT__FACT_IDENTITY, &identity);
}

static void wait_for(Job *job, int rank, Fd__Wait__Kind kind, int awaited) {
    Fd__Peer peer = FD__PEER__INIT;
    peer.rank = awaited;
    Fd__Wait wait = FD__WAIT__INIT;
    wait.kind = kind;
    wait.peer = &peer;
    add(job, rank, FD__EVENT__FACT_WAIT, &wait);
}

Test(size, a_chain_through_every_rank_is_followed_to_its_end) {
    g_autoptr(Catalog) catalog = catalog_load(NULL, NULL);
    g_autoptr(Job) job = job_new("pipeline");
    for (int rank = 0; rank < RANKS; rank++) {
        join(job, rank, RANKS);
        if (rank + 1 < RANKS)
            wait_for(job, rank, FD__WAIT__KIND__TASK, rank + 1);
    }
    g_autoptr(Report) report = job_diagnose(job, &(Question){.catalog = catalog});
    cr_expect_str_eq(report->root_cause_devices->pdata[0], "n12499 device-7");
    cr_expect_eq(report->waiting_chain->len, RANKS);
}

Test(size, processes_that_have_exited_leave_room_for_more) {
    g_autoptr(Job) job = job_new("restarting");
    Fd__ProcessExit exit = FD__PROCESS_EXIT__INIT;
    for (int rank = 0; rank <= LIMIT_JOB_RANKS; rank++) {
        g_autofree char *process = g_strdup_printf("%d", rank);
        Fd__Event event = FD__EVENT__INIT;
        event.node = "n0";
        event.process = process;
        event.fact_case = FD__EVENT__FACT_EXIT;
        event.exit = &exit;
        job_add(job, &event);
    }
    cr_expect_eq(job_counters(job).events, LIMIT_JOB_RANKS + 1);
}

Test(size, links_that_time_out_in_pairs_throughout_the_job_are_one_fault) {
    enum { PAIRED_RANKS = 4096 };
    g_autoptr(Catalog) catalog = catalog_load(NULL, NULL);
    g_autoptr(Job) job = job_new("halves");
    for (int rank = 0; rank < PAIRED_RANKS; rank++) {
        join(job, rank, PAIRED_RANKS);
        wait_for(job, rank, FD__WAIT__KIND__LINK, (rank + PAIRED_RANKS / 2) % PAIRED_RANKS);
    }
    g_autoptr(Report) report = job_diagnose(job, &(Question){.catalog = catalog});
    cr_assert_eq(report->findings->len, 1);
    const Finding *finding = report->findings->pdata[0];
    cr_expect(g_str_equal(finding->reason, "network") && !finding->places->len, "%s", finding->summary);
}
