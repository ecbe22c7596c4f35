#include "aggregator/live/workers.h"

#include "common/handle.h"

#define STUCK_AFTER_US (300 * US_PER_S)

// libuv's own pool has one queue, in which a commit would wait behind hundreds of verdicts.
// Large verdicts share one thread, which leaves the loop a core.
static const int THREADS[WORK_KINDS] = {[WORK_COMMIT] = 1,       [WORK_VERDICT] = 2, [WORK_LARGE_VERDICT] = 1,
                                        [WORK_NODE_VERDICT] = 1, [WORK_REPORT] = 2,  [WORK_SCAN] = 2};

typedef struct {
    void (*work)(void *user), (*done)(void *user);
    void *user;
    int64_t stuck_us; // monotonic
    GList link;       // in `unfinished`
} WorkItem;

struct Workers {
    GThreadPool *pools[WORK_KINDS];
    GAsyncQueue *finished; // WorkItem
    uv_async_t *wake;
    const Clock *clock;
    GQueue unfinished; // WorkItem
};

static void work_on(void *data, void *user) {
    const WorkItem *item = data;
    const Workers *workers = user;
    item->work(item->user);
    g_async_queue_push(workers->finished, data);
    uv_async_send(workers->wake);
}

static void on_finished(uv_async_t *wake) {
    Workers *workers = wake->data;
    for (WorkItem *item; (item = g_async_queue_try_pop(workers->finished)); g_free(item)) {
        g_queue_unlink(&workers->unfinished, &item->link);
        if (!workers->unfinished.length)
            uv_unref((uv_handle_t *)wake);
        item->done(item->user);
    }
}

Workers *workers_new(uv_loop_t *loop, const Clock *clock) {
    Workers *workers = g_new(Workers, 1);
    *workers = (Workers){.clock = clock, .finished = g_async_queue_new(), .wake = g_new0(uv_async_t, 1)};
    uv_async_init(loop, workers->wake, on_finished);
    workers->wake->data = workers;
    uv_unref((uv_handle_t *)workers->wake);
    for (WorkKind kind = 0; kind < WORK_KINDS; kind++)
        workers->pools[kind] = g_thread_pool_new(work_on, workers, THREADS[kind], TRUE, NULL);
    return workers;
}

void workers_free(Workers *workers) {
    for (WorkKind kind = 0; kind < WORK_KINDS; kind++)
        g_thread_pool_free(workers->pools[kind], FALSE, TRUE);
    g_async_queue_unref(workers->finished);
    handle_close(workers->wake);
    g_free(workers);
}

void workers_run(Workers *workers, WorkKind kind, void (*work)(void *user), void (*done)(void *user), void *user) {
    WorkItem *item = g_new(WorkItem, 1);
    int64_t stuck_us = kind < WORK_REPORT ? workers->clock->monotonic_us() + STUCK_AFTER_US : INT64_MAX;
    *item = (WorkItem){work, done, user, stuck_us, .link.data = item};
    g_queue_push_tail_link(&workers->unfinished, &item->link);
    uv_ref((uv_handle_t *)workers->wake);
    g_thread_pool_push(workers->pools[kind], item, NULL);
}

int workers_of_kind(WorkKind kind) {
    return THREADS[kind];
}

bool workers_are_busy(const Workers *workers) {
    return workers->unfinished.length;
}

bool workers_are_stuck(const Workers *workers) {
    for (const GList *link = workers->unfinished.head; link; link = link->next)
        if (((const WorkItem *)link->data)->stuck_us < workers->clock->monotonic_us())
            return true;
    return false;
}
