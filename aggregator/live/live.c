#include "aggregator/live/live.h"

#include <time.h>

#include "aggregator/live/job_part.h"
#include "aggregator/live/jobs.h"
#include "aggregator/live/losses.h"
#include "aggregator/live/nodes.h"
#include "aggregator/live/service.h"
#include "aggregator/store/attempts.h"
#include "common/each.h"

#define PRUNE_EVERY_US (5 * US_PER_S)
#define PRUNE_RECORD_EVERY_US (600 * US_PER_S)
#define RECORD_KEPT_US (366 * US_PER_DAY)
#define WATCH_EVERY_US US_PER_S
#define TRIM_EVERY_US (15 * US_PER_S)
// A job that keeps restarting must not grow. An exit comes after the last of its process's lines, so this is ample.
#define KEEP_EXITED_US (1200 * US_PER_S)
// Measurements on disk serve a restart, and must not slow it down.
enum { METRICS_PER_PROCESS = 2000, METRICS_PER_JOB = 800000 };

static int64_t thread_cpu_us(void) {
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec * US_PER_S + time.tv_nsec / 1000;
}

static const Clock system_clock = {g_get_real_time, g_get_monotonic_time, thread_cpu_us};

// Jobs first, since their parts point into the nodes.
static void empty_fleet(Fleet *fleet) {
    g_hash_table_remove_all(fleet->jobs);
    g_hash_table_remove_all(fleet->node_names);
    g_ptr_array_set_size(fleet->nodes, 0);
}

static void read_clocks(Live *live) {
    live->fleet.boot_us = live->clock->real_us() - live->clock->monotonic_us();
}

static void load(Store *store, void *user) {
    Live *live = user;
    empty_fleet(&live->fleet);
    g_clear_pointer(&live->spare.engine, engine_unref);
    live->fleet.store = store;
    read_clocks(live);
    nodes_load(&live->fleet, live->clock->real_us());
    jobs_load(&live->fleet, live->clock->real_us());
}

static void trim_running_jobs(const Fleet *fleet, int64_t now_us) {
    EACH_VALUE (const FleetJob, job, fleet->jobs) {
        if (job->record.end != JOB_RUNNING)
            continue;
        EACH_VALUE (JobPart, part, job->parts)
            job_part_forget_exited(part, now_us - KEEP_EXITED_US, now_us);
        store_trim_metrics(fleet->store, job->record.key,
                           MIN((int64_t)job->processes * METRICS_PER_PROCESS, METRICS_PER_JOB));
    }
}

static void tick(void *user) {
    Live *live = user;
    Fleet *fleet = &live->fleet;
    int64_t now_us = live->clock->real_us();
    nodes_tick(fleet, now_us);
    losses_tick(fleet, now_us);
    jobs_tick(fleet, now_us);
    if (clock_is_due(live->clock, &live->watch_us, WATCH_EVERY_US)) {
        progress_watch_tick(fleet, &live->watch, now_us);
        service_tick(fleet, now_us);
    }
    if (clock_is_due(live->clock, &live->prune_record_us, PRUNE_RECORD_EVERY_US))
        store_prune_fleet_record(fleet->store, now_us - RECORD_KEPT_US);
    if (live->clock->monotonic_us() >= live->spare.until_us)
        g_clear_pointer(&live->spare.engine, engine_unref);
    if (clock_is_due(live->clock, &live->prune_us, PRUNE_EVERY_US) &&
        store_prune(fleet->store, &live->retention, fleet->jobs, now_us))
        live->prune_us = 0;
    if (clock_is_due(live->clock, &live->trim_us, TRIM_EVERY_US))
        trim_running_jobs(fleet, now_us);
}

static void on_settled(void *user) {
    Live *live = user;
    read_clocks(live);
    verdict_queue_run(&live->verdicts);
}

Live *live_open(uv_loop_t *loop, const LiveSettings *settings, GError **error) {
    const Clock *clock = settings->clock ?: &system_clock;
    Transactions *transactions = transactions_open(loop, settings->path, clock, error);
    if (!transactions)
        return NULL;
    Live *live = g_new(Live, 1);
    *live = (Live){
        .clock = clock,
        .transactions = transactions,
        .fleet.jobs = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, (GDestroyNotify)jobs_free),
        .fleet.node_names = g_hash_table_new(g_str_hash, g_str_equal),
        .fleet.nodes = g_ptr_array_new_with_free_func((GDestroyNotify)nodes_free),
        .verdicts = {&live->fleet, transactions, clock, catalog_ref(settings->catalog), settings->slow,
                     .observers = g_array_new(FALSE, FALSE, sizeof(VerdictObserver))},
        .path = g_strdup(settings->path),
        .retention = settings->retention,
        .watch = settings->watch,
    };
    transactions_observe(transactions, (TransactionObserver){load, tick, on_settled, live});
    return live;
}

void live_stop(Live *live) {
    live->verdicts.stopped = true;
    transactions_wake(live->transactions);
}

void live_free(Live *live) {
    empty_fleet(&live->fleet);
    g_clear_pointer(&live->spare.engine, engine_unref);
    g_hash_table_unref(live->fleet.jobs);
    g_hash_table_unref(live->fleet.node_names);
    g_ptr_array_unref(live->fleet.nodes);
    transactions_free(live->transactions);
    catalog_unref(live->verdicts.catalog);
    g_array_unref(live->verdicts.observers);
    g_free(live->path);
    g_free(live);
}

typedef struct {
    Live *live;
    int64_t job;
    uint64_t started;
    void (*done)(void *user);
    void *user;
} VerdictWait;

static bool try_to_finish(void *user) {
    const VerdictWait *wait = user;
    VerdictQueue *queue = &wait->live->verdicts;
    FleetJob *job = fleet_peek_job(queue->fleet, wait->job);
    if (job && verdict_queue_is_running(queue) && verdict_queue_awaits(queue, job, wait->started))
        return false;
    wait->done(wait->user);
    g_free(user);
    return true;
}

void live_await_verdict(Live *live, int64_t job, void (*done)(void *user), void *user) {
    VerdictWait wait = {live, job, live->verdicts.started, done, user};
    transactions_when_settled(live->transactions, try_to_finish, g_memdup2(&wait, sizeof wait));
}
