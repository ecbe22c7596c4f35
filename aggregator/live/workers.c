#include "aggregator/live/workers.h"

#include "common/handle.h"

// libuv's own pool has one queue, in which a commit would wait behind hundreds of verdicts. A large job's verdict or a
// backup takes one thread for long, so those kinds have more.
static const int THREADS[WORK_KINDS] = {
    [WORK_COMMIT] = 1, [WORK_JOB_VERDICT] = 2, [WORK_NODE_VERDICT] = 1, [WORK_REQUEST] = 3};

typedef struct {
    void (*work)(void *user), (*done)(void *user);
    void *user;
} WorkItem;

struct Workers {
    GThreadPool *pools[WORK_KINDS];
    GAsyncQueue *finished; // WorkItem
    uv_async_t *wake;
    unsigned unfinished;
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
        if (--workers->unfinished == 0)
            uv_unref((uv_handle_t *)wake);
        item->done(item->user);
    }
}

Workers *workers_new(uv_loop_t *loop) {
    Workers *workers = g_new(Workers, 1);
    *workers = (Workers){.finished = g_async_queue_new(), .wake = g_new0(uv_async_t, 1)};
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
    *item = (WorkItem){work, done, user};
    workers->unfinished++;
    uv_ref((uv_handle_t *)workers->wake);
    g_thread_pool_push(workers->pools[kind], item, NULL);
}

int workers_of_kind(WorkKind kind) {
    return THREADS[kind];
}

bool workers_are_busy(const Workers *workers) {
    return workers->unfinished;
}
