#include "aggregator/live/verdict_queue.h"

#include "aggregator/live/crash_history.h"
#include "aggregator/live/fleet_record.h"
#include "aggregator/live/node_state.h"
#include "aggregator/store/reports.h"
#include "common/each.h"
#include "common/log.h"
#include "common/order.h"

#define SHORTEST_GAP_US (US_PER_S * 15 / 100)
// Time alone changes a verdict, as when a port stays down. That is likely soon after news, and rare otherwise.
#define AFTER_NEWS_US (120 * US_PER_S)
#define GAP_AFTER_NEWS_US US_PER_S
#define LONGEST_GAP_US (30 * US_PER_S)
// When a switch fails, thousands of idle nodes have a verdict. Each of them adds this to the gap of all.
#define GAP_FOR_A_TROUBLED_NODE_US (US_PER_S / 200)
#define SLOW_CHECK_GAP_US (10 * US_PER_S)
// A request waits for a new verdict on a running job if the last one took no longer.
#define QUICK_US (US_PER_S / 50)
// A pause of this many times its cost follows a verdict: after news, without news, and the search for slowness.
enum { BUSY_PAUSE = 3, IDLE_PAUSE = 25, SLOW_CHECK_PAUSE = 50 };
// An engine reads this much of its queue without waiting for a verdict, since events take more room there.
enum { MOST_QUEUED_BYTES = 1024 * 1024, LARGE_JOB_PROCESSES = 1024 };

// One turn of an engine on a worker. Its job or node may be gone by the end, and is then looked up again.
typedef struct {
    VerdictQueue *queue;
    int64_t job; // its key; 0 for a node
    char *node;
    Engine *engine;
    uint64_t number; // 0 if the engine is only to read
    Question question;
    // From the worker.
    Verdict *verdict;   // NULL for a node with nothing wrong
    GPtrArray *evicted; // Report; may be NULL
    char *outline;
    StoredReport *report; // an ended job's, if it differs from the last one stored
    int64_t cost_us;
    bool has_read_history; // which makes its cost no guide to that of the next
} VerdictTask;

static StoredReport *next_revision(const VerdictTask *task, Store *snapshot) {
    int64_t revision = store_latest_revision(snapshot, task->job);
    g_autofree char *stored = store_load_report(snapshot, task->job, revision, false);
    g_autofree char *again = stored ? verdict_render(task->verdict, revision, false) : NULL;
    if (stored && g_str_equal(stored, again))
        return NULL;
    StoredReport *report = g_new(StoredReport, 1);
    *report = (StoredReport){task->job, revision + 1, task->verdict->report->attempt,
                             .brief_json = verdict_render(task->verdict, revision + 1, true),
                             .json = verdict_render(task->verdict, revision + 1, false)};
    return report;
}

static void work(Store *snapshot, void *user) {
    VerdictTask *task = user;
    engine_read(task->engine, snapshot);
    if (!task->number)
        return;
    int64_t began_us = task->queue->clock->cpu_us();
    task->has_read_history = engine_needs_store(task->engine, &task->question);
    task->verdict = engine_answer(task->engine, snapshot, &task->question);
    task->cost_us = task->queue->clock->cpu_us() - began_us;
    g_assert(task->verdict); // every job has a latest attempt
    task->evicted = engine_take_evicted(task->engine);
    // The usual report does not show it.
    task->verdict->slow = g_steal_pointer(&task->verdict->report->slow);
    if (task->job)
        task->outline = verdict_outline(task->verdict);
    if (!task->question.now_us)
        task->report = next_revision(task, snapshot);
}

// NULL if the job or node has gone, or has another engine by now.
static VerdictSlot *slot_of(const VerdictTask *task) {
    FleetJob *job = fleet_peek_job(task->queue->fleet, task->job);
    FleetNode *node = task->node ? fleet_find_node(task->queue->fleet, task->node) : NULL;
    VerdictSlot *slot = job ? &job->verdict : node ? &node->verdict : NULL;
    return slot && slot->engine == task->engine ? slot : NULL;
}

static void keep_verdict(VerdictTask *task, VerdictSlot *slot) {
    VerdictQueue *queue = task->queue;
    g_clear_pointer(&slot->latest, verdict_unref);
    slot->latest = g_steal_pointer(&task->verdict);
    slot->number = task->number;
    slot->cost_us = task->has_read_history ? slot->cost_us : task->cost_us;
    if (task->question.slow)
        slot->slow_check_us = queue->clock->monotonic_us() + MAX(SLOW_CHECK_GAP_US, SLOW_CHECK_PAUSE * slot->cost_us);
    queue->made += slot->latest != NULL;
    queue->cpu_us += task->cost_us;
}

static void record_on_job(void *user) {
    VerdictTask *task = user;
    FleetJob *job = slot_of(task) ? fleet_peek_job(task->queue->fleet, task->job) : NULL;
    EACH (const Report, evicted, job ? task->evicted : NULL)
        fleet_record_evicted(task->queue->fleet, job, task->verdict, evicted, task->queue->clock->real_us());
    // One that has ended or opened again meanwhile is outdated, and gets the right kind of verdict next.
    if (!job || (job->record.end == JOB_RUNNING) != task->verdict->report->provisional)
        return;
    // Nobody should hear that a crash is the job's just before its card's history says otherwise.
    if (crash_history_exchange(task->queue->fleet, job, task->verdict, task->queue->clock->real_us())) {
        job->verdict.awaited = true;
        return;
    }
    keep_verdict(task, &job->verdict);
    const Verdict *verdict = job->verdict.latest;
    Store *store = task->queue->fleet->store;
    store_save_verdict(store, task->job, task->outline, verdict->report);
    fleet_record_job(task->queue->fleet, job, verdict, task->queue->clock->real_us());
    fleet_record_lasting_alarms(task->queue->fleet, verdict->report, task->queue->clock->real_us());
    if (task->report) {
        log_info("job %s, report %d: %s", job->record.id, (int)task->report->revision, verdict->report->summary);
        task->report->written_us = task->queue->clock->real_us();
        store_save_report(store, g_steal_pointer(&task->report));
    }
    if (job->record.end != JOB_RUNNING) {
        job->record.stale = job->verdict.outdated;
        store_save_job(store, &job->record);
    }
    EACH_IN_ARRAY (const VerdictObserver, observer, task->queue->observers)
        observer->job(job, verdict, observer->user);
}

static void record_on_node(void *user) {
    VerdictTask *task = user;
    if (!slot_of(task))
        return;
    FleetNode *node = fleet_find_node(task->queue->fleet, task->node);
    keep_verdict(task, &node->verdict);
    const Report *report = node->verdict.latest ? node->verdict.latest->report : NULL;
    if (report) {
        fleet_record_idle_node(task->queue->fleet, node, report, task->queue->clock->real_us());
        fleet_record_lasting_alarms(task->queue->fleet, report, task->queue->clock->real_us());
    }
    EACH_IN_ARRAY (const VerdictObserver, observer, task->queue->observers)
        observer->idle_node(node, report, observer->user);
}

// An engine is lent until the commit, so that the next turn finds this one's report in the store.
static void finish(bool succeeded, void *user) {
    g_autofree VerdictTask *task = user;
    VerdictSlot *slot = slot_of(task);
    // The pause begins only now, which leaves requests a turn at the engine however slow the disk is.
    if (slot && task->number && slot->number == task->number)
        slot->made_us = task->queue->clock->real_us();
    // After a failure it may lack some of the stored events. The fleet is then loaded again, and gets new verdicts.
    if (slot && (!succeeded || task->node))
        g_clear_pointer(&slot->engine, engine_unref);
    engine_take_back(task->engine);
    engine_unref(task->engine);
    catalog_unref(task->question.catalog);
    g_clear_pointer(&task->verdict, verdict_unref);
    g_clear_pointer(&task->report, stored_report_free);
    g_clear_pointer(&task->evicted, g_ptr_array_unref);
    g_free(task->outline);
    g_free(task->node);
}

static void on_worked(const GError *error, void *user) {
    const VerdictTask *task = user;
    if (error || !task->number)
        finish(!error, user);
    else
        transactions_submit(task->queue->transactions,
                            (Change){task->job ? record_on_job : record_on_node, finish, user});
}

static VerdictTask *task_new(VerdictQueue *queue, VerdictSlot *slot, const Question *question) {
    VerdictTask *task = g_new(VerdictTask, 1);
    *task = (VerdictTask){queue, .engine = engine_ref(slot->engine)};
    engine_lend(slot->engine);
    if (question) {
        task->number = ++queue->started;
        task->question = *question;
        catalog_ref(question->catalog);
        slot->outdated = slot->awaited = false;
    }
    return task;
}

WorkKind verdict_queue_work_kind(const FleetJob *job) {
    return job->processes > LARGE_JOB_PROCESSES ? WORK_LARGE_VERDICT : WORK_VERDICT;
}

Question verdict_queue_question(const VerdictQueue *queue, const JobRecord *job, bool is_replayed) {
    return (Question){queue->catalog, job->end == JOB_RUNNING ? queue->clock->real_us() : 0,
                      .slow_if_slower = &queue->slow, .collected = is_replayed};
}

static bool needs_slow_check(const VerdictQueue *queue, const FleetJob *job) {
    return job->record.end == JOB_RUNNING && !job->replayed && job->verdict.latest &&
           queue->clock->monotonic_us() >= job->verdict.slow_check_us;
}

static void start_on_job(VerdictQueue *queue, FleetJob *job, bool only_reads) {
    Question question = verdict_queue_question(queue, &job->record, job->replayed);
    question.slow = needs_slow_check(queue, job) ? &queue->slow : NULL;
    fleet_job_engine(job);
    VerdictTask *task = task_new(queue, &job->verdict, only_reads ? NULL : &question);
    task->job = job->record.key;
    transactions_read(queue->transactions, (SnapshotWork){verdict_queue_work_kind(job), work, on_worked, task});
}

static void queue_if_idle(StoredEvent stored, void *user) {
    const FleetNode *node = user;
    g_autoptr(GBytes) packed = fleet_device_job(node, stored.event->device) ? NULL : event_pack(stored.event);
    if (packed)
        engine_queue(node->verdict.engine, packed);
}

static void start_on_node(VerdictQueue *queue, FleetNode *node) {
    bool has_trouble = node_state_has_idle_trouble(node);
    if (!has_trouble && !node->verdict.latest && node->verdict.number) {
        node->verdict.outdated = false;
        return;
    }
    node->verdict.engine = engine_of_node(node->record.name);
    if (has_trouble)
        node_state_each(node, queue_if_idle, node);
    VerdictTask *task = task_new(queue, &node->verdict, &(Question){queue->catalog, .now_us = queue->clock->real_us()});
    task->node = g_strdup(node->record.name);
    if (has_trouble)
        transactions_read(queue->transactions, (SnapshotWork){WORK_NODE_VERDICT, work, on_worked, task});
    else
        on_worked(NULL, task);
}

static bool is_under_way(const VerdictSlot *slot) {
    return slot->engine && engine_is_lent(slot->engine);
}

// INT64_MAX for never. A verdict `ages` if time alone can change it.
static int64_t due_time(const VerdictSlot *slot, bool ages, int64_t least_gap_us, int64_t now_us) {
    // After our clock was stepped back.
    int64_t made_us = slot->made_us > now_us ? 0 : slot->made_us;
    int64_t recheck_us = ages && slot->latest ? slot->latest->report->recheck_us : 0;
    if (slot->awaited)
        return 0;
    if (slot->outdated || (recheck_us && recheck_us <= now_us))
        return made_us + MAX(SHORTEST_GAP_US, BUSY_PAUSE * slot->cost_us);
    if (!ages || !slot->latest)
        return INT64_MAX;
    bool had_news = now_us - slot->outdated_us < AFTER_NEWS_US;
    return made_us + MAX(had_news ? GAP_AFTER_NEWS_US : LONGEST_GAP_US, MAX(least_gap_us, IDLE_PAUSE * slot->cost_us));
}

typedef struct {
    int64_t due_us;
    FleetJob *job;
} DueJob;

static int compare_due(const void *a, const void *b) {
    return ORDER(((const DueJob *)a)->due_us, ((const DueJob *)b)->due_us);
}

bool verdict_queue_is_running(const VerdictQueue *queue) {
    return !queue->stopped && !transactions_trouble(queue->transactions);
}

void verdict_queue_run(VerdictQueue *queue) {
    if (!verdict_queue_is_running(queue))
        return;
    int64_t now_us = queue->clock->real_us();
    g_autoptr(GArray) due = g_array_new(FALSE, FALSE, sizeof(DueJob));
    EACH_VALUE (FleetJob, job, queue->fleet->jobs) {
        if (is_under_way(&job->verdict))
            continue;
        int64_t due_us = due_time(&job->verdict, job->record.end == JOB_RUNNING, 0, now_us);
        if (due_us <= now_us || needs_slow_check(queue, job))
            g_array_append_vals(due, (&(DueJob){due_us, job}), 1);
        else if (job->verdict.engine && engine_queued_bytes(job->verdict.engine) >= MOST_QUEUED_BYTES)
            start_on_job(queue, job, true);
    }
    g_array_sort(due, compare_due);
    EACH_IN_ARRAY (const DueJob, next, due)
        start_on_job(queue, next->job, false);
    int64_t gap_us = queue->troubled_nodes * GAP_FOR_A_TROUBLED_NODE_US;
    queue->troubled_nodes = 0;
    EACH (FleetNode, node, queue->fleet->nodes) {
        queue->troubled_nodes += node->verdict.latest != NULL;
        if (!is_under_way(&node->verdict) && due_time(&node->verdict, true, gap_us, now_us) <= now_us)
            start_on_node(queue, node);
    }
}

void verdict_queue_use_catalog(VerdictQueue *queue, Catalog *catalog) {
    catalog_unref(queue->catalog);
    queue->catalog = catalog_ref(catalog);
    EACH_VALUE (FleetJob, job, queue->fleet->jobs)
        job->verdict.outdated |= job->record.end == JOB_RUNNING && job->verdict.engine;
    EACH (FleetNode, node, queue->fleet->nodes)
        node->verdict.outdated = true;
}

bool verdict_queue_awaits(VerdictQueue *queue, FleetJob *job, uint64_t started) {
    VerdictSlot *slot = &job->verdict;
    bool running = job->record.end == JOB_RUNNING;
    bool has_one = slot->latest && slot->latest->report->provisional == running;
    bool may_lag = (slot->outdated || is_under_way(slot)) && slot->cost_us <= QUICK_US;
    bool is_behind = running ? !has_one || may_lag || slot->latest->catalog != queue->catalog : job->record.stale;
    if (!is_behind || (has_one && slot->number > started))
        return false;
    if (!slot->awaited && !is_under_way(slot) && verdict_queue_is_running(queue)) {
        slot->awaited = true;
        transactions_wake(queue->transactions);
    }
    return true;
}
