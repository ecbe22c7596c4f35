// Measures the engine alone: the cost of a verdict after one more wait, and the memory of a job that keeps restarting.
#include <malloc.h>
#include <stdio.h>
#include <time.h>

#include "aggregator/diagnose/job.h"
#include "common/order.h"
#include "common/walltime.h"

enum { LARGE_RANKS = 32768, RESTARTING_RANKS = 1024, RESTARTS = 200, DEVICES = 8, VERDICTS = 21 };
#define EPOCH_US (INT64_C(1772600000) * US_PER_S)
#define HOUR_US (3600 * US_PER_S)

typedef struct {
    Job *job;
    const Catalog *catalog;
    int ranks, attempt;
    unsigned events;
} EngineBench;

static double cpu_ms(void) {
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return (double)time.tv_sec * 1e3 + (double)time.tv_nsec / 1e6;
}

static double heap_mb(void) {
    struct mallinfo2 heap = mallinfo2();
    return (double)(heap.uordblks + heap.hblkhd) / 1e6;
}

static int64_t time_of(const EngineBench *bench, int second) {
    return EPOCH_US + bench->attempt * HOUR_US + second * US_PER_S;
}

static void add(EngineBench *bench, int rank, int second, Fd__Event__FactCase kind, void *fact) {
    char node[32], process[32], file[64];
    Fd__Event event = FD__EVENT__INIT;
    event.pid = 100 + bench->attempt * DEVICES + rank % DEVICES;
    snprintf(event.node = node, sizeof node, "worker-%d", rank / DEVICES);
    snprintf(event.process = process, sizeof process, "%d", event.pid);
    snprintf(event.file = file, sizeof file, "/root/ascend/log/run/plog/plog-%d.log", event.pid);
    event.device = rank % DEVICES;
    event.time_us = event.wall_us = time_of(bench, second) + rank;
    event.fact_case = kind;
    event.start = fact; // every member of the union is a message
    job_add(bench->job, &event);
    bench->events++;
}

static void join(EngineBench *bench, int rank, int second, const char *kind, int group, int own_rank, int size) {
    char comm[32], id[48], server[32], address[32];
    Fd__Identity identity = FD__IDENTITY__INIT;
    snprintf(identity.comm = comm, sizeof comm, "%s_%d", kind, group);
    snprintf(identity.generated_id = id, sizeof id, "%s_%d", comm, bench->attempt);
    snprintf(identity.server = server, sizeof server, "server-%d", rank / DEVICES);
    snprintf(identity.address = address, sizeof address, "10.0.%d.%d", rank / 256, rank % 256);
    identity.step = FD__IDENTITY__STEP__READY;
    identity.rank = own_rank;
    identity.size = size;
    add(bench, rank, second, FD__EVENT__FACT_IDENTITY, &identity);
}

// Each rank is in the world, in its server's communicator, and in one across the servers.
static void launch(EngineBench *bench) {
    for (int rank = 0; rank < bench->ranks; rank++) {
        Fd__ProcessStart start = FD__PROCESS_START__INIT;
        start.world_rank = rank;
        start.has_is_worker = start.is_worker = true;
        add(bench, rank, 0, FD__EVENT__FACT_START, &start);
        join(bench, rank, 10, "world", 0, rank, bench->ranks);
        join(bench, rank, 11, "tp", rank / DEVICES, rank % DEVICES, DEVICES);
        join(bench, rank, 12, "dp", rank % DEVICES, rank / DEVICES, bench->ranks / DEVICES);
    }
}

static void give_up(EngineBench *bench, int rank) {
    Fd__Wait wait = FD__WAIT__INIT;
    wait.kind = FD__WAIT__KIND__TASK;
    wait.tag = "AllReduce_world_0";
    add(bench, rank, 3000, FD__EVENT__FACT_WAIT, &wait);
}

static void diagnose(const EngineBench *bench, int second) {
    report_unref(job_diagnose(bench->job, &(Question){bench->catalog, time_of(bench, second)}));
}

static int compare_costs(const void *a, const void *b) {
    return ORDER(*(const double *)a, *(const double *)b);
}

static double median_verdict_ms(EngineBench *bench, int first_rank) {
    double costs[VERDICTS];
    diagnose(bench, 3001);
    for (int i = 0; i < VERDICTS; i++) {
        double began_ms = cpu_ms();
        give_up(bench, first_rank + i);
        diagnose(bench, 3001);
        costs[i] = cpu_ms() - began_ms;
    }
    qsort(costs, VERDICTS, sizeof *costs, compare_costs);
    return costs[VERDICTS / 2];
}

static void measure_verdicts(const Catalog *catalog) {
    g_autoptr(Job) job = job_new("large");
    EngineBench bench = {job, catalog, LARGE_RANKS};
    double began_ms = cpu_ms();
    launch(&bench);
    printf("filing an event: %.2f us\n", (cpu_ms() - began_ms) * 1e3 / bench.events);
    began_ms = cpu_ms();
    diagnose(&bench, 20);
    printf("first verdict on %d ranks: %.0f ms\n", LARGE_RANKS, cpu_ms() - began_ms);
    printf("verdict after one more wait, few waiting: %.1f ms\n", median_verdict_ms(&bench, 1));
    for (int rank = 1 + VERDICTS; rank < LARGE_RANKS - VERDICTS; rank++)
        give_up(&bench, rank);
    printf("verdict after one more wait, nearly all waiting: %.1f ms\n",
           median_verdict_ms(&bench, LARGE_RANKS - VERDICTS));
}

// Every hour all ranks but one give up, all exit, and the job is started again.
static void measure_restarts(const Catalog *catalog) {
    double before_mb = heap_mb();
    g_autoptr(Job) job = job_new("restarting");
    for (EngineBench bench = {job, catalog, RESTARTING_RANKS}; bench.attempt <= RESTARTS; bench.attempt++) {
        launch(&bench);
        diagnose(&bench, 20);
        diagnose(&bench, 1800);
        double began_ms = cpu_ms();
        diagnose(&bench, 1801);
        if (bench.attempt == 1 || bench.attempt == RESTARTS / 10 || bench.attempt == RESTARTS)
            printf("%d ranks after %d restarts: %.1f MB, a verdict in %.1f ms\n", bench.ranks, bench.attempt,
                   heap_mb() - before_mb, cpu_ms() - began_ms);
        Fd__ProcessExit exit = FD__PROCESS_EXIT__INIT;
        exit.status = 1;
        for (int rank = 0; rank < bench.ranks; rank++) {
            if (rank)
                give_up(&bench, rank);
            add(&bench, rank, 3010, FD__EVENT__FACT_EXIT, &exit);
        }
    }
}

int main(int argc, char **argv) {
    g_autoptr(Catalog) catalog = catalog_load(NULL, NULL);
    if (argc < 2 || g_str_equal(argv[1], "verdicts"))
        measure_verdicts(catalog);
    if (argc < 2 || g_str_equal(argv[1], "restarts"))
        measure_restarts(catalog);
    return 0;
}
