#include "aggregator/live/engine.h"

#include "aggregator/diagnose/job.h"
#include "aggregator/live/blame_history.h"
#include "aggregator/store/events.h"
#include "common/pool.h"

struct Engine {
    int64_t key;      // of the job; 0 for a node
    int run;          // among those with its rendezvous
    char *rendezvous; // NULL for a node
    // The loop's.
    GQueue queued; // GByteArray, each a packed EventBlock: a piece for each event would leave the heap in fragments
    size_t queued_bytes;
    bool is_lent;
    // The worker's.
    GQueue unread; // the same, while it is lent
    Job *job;
    bool has_read_store;
};

Engine *engine_of_node(const char *name) {
    Engine *engine = g_rc_box_new(Engine);
    *engine = (Engine){.job = job_new(name)};
    return engine;
}

Engine *engine_of_job(const JobRecord *job) {
    Engine *engine = engine_of_node(job->id);
    engine->key = job->key;
    engine->run = job->run;
    engine->rendezvous = g_strdup(job->rendezvous);
    return engine;
}

Engine *engine_ref(Engine *engine) {
    return g_rc_box_acquire(engine);
}

static void engine_clear(void *data) {
    Engine *engine = data;
    g_queue_clear_full(&engine->queued, (GDestroyNotify)g_byte_array_unref);
    g_queue_clear_full(&engine->unread, (GDestroyNotify)g_byte_array_unref);
    job_free(engine->job);
    g_free(engine->rendezvous);
}

void engine_unref(Engine *engine) {
    g_rc_box_release_full(engine, engine_clear);
}

void engine_queue(Engine *engine, GBytes *packed_event) {
    GByteArray *block = g_queue_peek_tail(&engine->queued);
    if (!block || block->len >= EVENT_BLOCK_BYTES)
        g_queue_push_tail(&engine->queued, block = g_byte_array_sized_new(2 * EVENT_BLOCK_BYTES));
    event_block_append(block, packed_event);
    engine->queued_bytes += g_bytes_get_size(packed_event);
}

size_t engine_queued_bytes(const Engine *engine) {
    return engine->queued_bytes;
}

bool engine_is_lent(const Engine *engine) {
    return engine->is_lent;
}

void engine_lend(Engine *engine) {
    g_assert(!engine->is_lent);
    engine->is_lent = true;
    engine->unread = engine->queued;
    g_queue_init(&engine->queued);
    engine->queued_bytes = 0;
}

void engine_take_back(Engine *engine) {
    engine->is_lent = false;
}

static void add_stored(StoredEvent stored, void *job) {
    job_add(job, stored.event);
}

static void add_block(Job *job, const GByteArray *packed) {
    g_autoptr(Pool) pool = pool_new();
    const Fd__EventBlock *block = fd__event_block__unpack(pool_allocator(pool), packed->len, packed->data);
    for (size_t i = 0; i < block->n_events; i++)
        job_add(job, fd__event__unpack(pool_allocator(pool), block->events[i].len, block->events[i].data));
}

// The snapshot may also hold events that are still queued. The engine takes those for duplicates.
void engine_read(Engine *engine, Store *snapshot) {
    if (engine->key && !engine->has_read_store)
        store_each_event(snapshot, engine->key, add_stored, engine->job);
    engine->has_read_store = true;
    for (GByteArray *block; (block = g_queue_pop_head(&engine->unread)); g_byte_array_unref(block))
        add_block(engine->job, block);
}

bool engine_needs_store(Engine *engine, const Question *question) {
    return job_needs_all_events(engine->job, question);
}

GPtrArray *engine_take_evicted(Engine *engine) {
    return job_take_evicted(engine->job);
}

Verdict *engine_answer(Engine *engine, Store *snapshot, const Question *question) {
    if (engine_needs_store(engine, question)) {
        job_clear(engine->job);
        store_each_event(snapshot, engine->key, add_stored, engine->job);
    }
    g_autoptr(GPtrArray) instances = job_instances(engine->job);
    if (question->instance && !g_ptr_array_find_with_equal_func(instances, question->instance, g_str_equal, NULL))
        return NULL;
    Report *report = job_diagnose(engine->job, question);
    if (!report)
        return NULL;
    if (engine->run > 1)
        g_ptr_array_add(report->notes,
                        (void *)phrase(report->pool,
                                       "This is run %d with the id %s. 'fdctl jobs' lists the earlier ones.",
                                       engine->run, engine->rendezvous));
    blame_history_add(report, snapshot, engine->key);
    GPtrArray *replaced = g_ptr_array_new_with_free_func((GDestroyNotify)report_unref);
    for (int number = 1; number < (int)report->attempts->len; number++)
        g_ptr_array_add(replaced, job_ended_attempt(engine->job, number));
    return verdict_new(
        (Verdict){report, catalog_ref(question->catalog), replaced, .instances = g_steal_pointer(&instances)});
}
