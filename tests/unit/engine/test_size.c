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

Test(size, a_chain_through_every_rank_is_followed_to_its_end) {
    g_autoptr(Catalog) catalog = catalog_load(NULL, NULL);
    g_autoptr(Job) job = job_new("pipeline");
    for (int rank = 0; rank < RANKS; rank++) {
        Fd__Identity identity = FD__IDENTITY__INIT;
        identity.step = FD__IDENTITY__STEP__READY;
        identity.rank = rank;
        identity.size = RANKS;
        add(job, rank, FD__EVENT__FACT_IDENTITY, &identity);
        Fd__Peer next = FD__PEER__INIT;
        next.rank = rank + 1;
        Fd__Wait wait = FD__WAIT__INIT;
        wait.kind = FD__WAIT__KIND__TASK;
        wait.peer = &next;
        if (next.rank < RANKS)
            add(job, rank, FD__EVENT__FACT_WAIT, &wait);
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
