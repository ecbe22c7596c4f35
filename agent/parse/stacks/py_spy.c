#include "agent/parse/stacks/py_spy.h"

#include "common/each.h"
#include "common/frames.h"
#include "common/json.h"
#include "common/limits.h"
#include "common/text.h"

enum { FUNCTION_BYTES = 120, FILE_BYTES = 240, MOST_THREADS = 512, MOST_COUNT = 1000000 };

typedef struct {
    bool is_main, is_async;
    bool holds_gil;
    int id;
    GArray *stacks; // SeenStack
} SpiedThread;

// A long path loses its start, since its end says whose file it is.
static const Fd__Frame *frame_new(Pool *pool, Span function, Span file, int line) {
    g_autofree char *valid_function = text_clean(function, FUNCTION_BYTES);
    g_autofree char *valid_file =
        text_clean(span_skip(file, file.len > FILE_BYTES ? file.len - FILE_BYTES : 0), FILE_BYTES);
    Fd__Frame *frame = POOL_NEW(pool, Fd__Frame);
    fd__frame__init(frame);
    frame->function = EVENT_STRING(pool_string(pool, valid_function));
    frame->file = EVENT_STRING(pool_string(pool, valid_file));
    frame->has_line = true;
    frame->line = MAX(line, 0);
    return frame;
}

static SeenStack stack_new(Pool *pool, unsigned depth, unsigned count) {
    return (SeenStack){(const Fd__Frame **)pool_alloc(pool, MIN(depth, LIMIT_STACK_FRAMES) * sizeof(void *)), 0, count};
}

static SpiedThread *thread_new(Pool *pool, Span name, int id) {
    SpiedThread *thread = POOL_NEW(pool, SpiedThread);
    *thread = (SpiedThread){span_is(name, "MainThread"), span_starts(name, "AsyncIO Thread"), .id = id,
                            .stacks = pool_array(pool, sizeof(SeenStack))};
    return thread;
}

// How many of its frames, over all readings, are not the runtime's.
static uint64_t work_of(const SpiedThread *thread) {
    uint64_t work = 0;
    EACH_IN_ARRAY (const SeenStack, stack, thread->stacks)
        for (unsigned i = 0; i < stack->depth; i++)
            work += frame_author(stack->frames[i]) == AUTHOR_RUNTIME ? 0 : stack->count;
    return work;
}

// One that C code started, such as autograd's, does not begin in the threading module.
static bool is_native(const SpiedThread *thread) {
    const SeenStack *stack = &g_array_index(thread->stacks, SeenStack, 0);
    return stack->depth < LIMIT_STACK_FRAMES && !g_str_equal(stack->frames[stack->depth - 1]->function, "_bootstrap");
}

static bool is_always_in(const SpiedThread *thread, FrameKind kind) {
    EACH_IN_ARRAY (const SeenStack, stack, thread->stacks)
        if (frame_kind(stack->frames[0]) != kind)
            return false;
    return true;
}

// The main thread, unless that only waits for a Ray actor's tasks or for a backward pass that another thread runs.
static const SpiedThread *working_thread(const GPtrArray *threads, bool follows_backward) {
    const SpiedThread *main = NULL, *busiest = NULL;
    EACH (const SpiedThread, thread, threads)
        if (thread->stacks->len && (!main || !main->is_main) && (!main || thread->is_main || is_native(thread)))
            main = thread;
    bool is_actor = main && is_always_in(main, FRAME_ACTOR_LOOP);
    if (!main || !(is_actor || (follows_backward && is_always_in(main, FRAME_OPAQUE))))
        return main;
    uint64_t most = 0;
    EACH (const SpiedThread, thread, threads) {
        bool may_work = thread != main && thread->stacks->len && ((is_actor && thread->is_async) || is_native(thread));
        uint64_t work = may_work ? work_of(thread) : 0;
        busiest = work > most ? thread : busiest;
        most = MAX(most, work);
    }
    return busiest ?: main;
}

static SpyReading reading_of(Pool *pool, const SpiedThread *thread, Span output) {
    if (thread)
        return (SpyReading){thread->stacks, .holds_gil = thread->holds_gil,
                            .thread = thread->is_main ? -1 : thread->id};
    SpyReading reading = {pool_array(pool, sizeof(SeenStack)), .thread = -1};
    if (span_has(output, "Failed to get stack traces"))
        reading.torn = 1;
    else if (span_has(output, "Failed to find python version"))
        reading.lack = FD__PROCESS_STACKS__LACK__NOT_PYTHON;
    else
        reading.lack = FD__PROCESS_STACKS__LACK__UNREADABLE;
    return reading;
}

static SpiedThread *dumped_thread(Pool *pool, const cJSON *json) {
    SpiedThread *thread =
        thread_new(pool, span_of(json_string(json, "thread_name", "")), json_id(json, "os_thread_id"));
    thread->holds_gil = cJSON_IsTrue(json_get(json, "owns_gil"));
    const cJSON *frames = json_get(json, "frames"), *frame;
    SeenStack stack = stack_new(pool, (unsigned)cJSON_GetArraySize(frames), 1);
    cJSON_ArrayForEach (frame, frames)
        if (stack.depth < LIMIT_STACK_FRAMES)
            stack.frames[stack.depth++] =
                frame_new(pool, span_of(json_string(frame, "name", "")), span_of(json_string(frame, "filename", "")),
                          json_id(frame, "line"));
    if (stack.depth)
        g_array_append_val(thread->stacks, stack);
    return thread;
}

SpyReading py_spy_read_dump(Pool *pool, Span output) {
    // Warnings may stand before and after the array.
    const char *start = span_find(output, span_of("\n[\n")) ?: span_starts(output, "[") ? output.at : NULL;
    const char *end = start ? memrchr(start, ']', (size_t)(output.at + output.len - start)) : NULL;
    g_autoptr(cJSON) json = end ? json_parse((Span){start, (size_t)(end - start) + 1}, NULL) : NULL;
    g_autoptr(GPtrArray) threads = g_ptr_array_new();
    // The main thread comes last.
    int surplus = cJSON_GetArraySize(json) - MOST_THREADS;
    const cJSON *item;
    cJSON_ArrayForEach (item, json)
        if (surplus-- <= 0)
            g_ptr_array_add(threads, dumped_thread(pool, item));
    return reading_of(pool, working_thread(threads, true), output);
}

// "function (file:line)"
static const Fd__Frame *sampled_frame(Pool *pool, GHashTable *known, Span text) {
    g_autofree char *key = g_strndup(text.at, text.len);
    const Fd__Frame *frame = g_hash_table_lookup(known, key);
    if (frame)
        return frame;
    Span place = span_after(text, " (");
    place.len -= place.len > 0;
    const char *colon = place.len ? memrchr(place.at, ':', place.len) : NULL;
    Span file = colon ? (Span){place.at, (size_t)(colon - place.at)} : place;
    frame = frame_new(pool, place.at ? span_before(text, " (") : text, file.at ? file : span_of(""),
                      span_id(span_skip(place, file.len + 1)));
    g_hash_table_insert(known, g_steal_pointer(&key), (void *)frame);
    return frame;
}

// "outermost;...;innermost count"
static void add_sample(Pool *pool, GHashTable *frames, SpiedThread *thread, Span text) {
    const char *blank = text.len ? memrchr(text.at, ' ', text.len) : NULL;
    int64_t count = blank ? span_int(span_skip(text, (size_t)(blank - text.at)), 0) : 0;
    if (count <= 0 || blank == text.at)
        return;
    unsigned depth = 1;
    for (const char *at = text.at; at < blank; at++)
        depth += *at == ';';
    SeenStack stack = stack_new(pool, depth, (unsigned)MIN(count, MOST_COUNT));
    for (const char *end = blank; end > text.at && stack.depth < LIMIT_STACK_FRAMES;) {
        const char *separator = memrchr(text.at, ';', (size_t)(end - text.at)),
                   *start = separator ? separator + 1 : text.at;
        stack.frames[stack.depth++] = sampled_frame(pool, frames, (Span){start, (size_t)(end - start)});
        end = separator ?: text.at;
    }
    g_array_append_val(thread->stacks, stack);
}

SpyReading py_spy_read_samples(Pool *pool, Span output) {
    g_autoptr(GPtrArray) threads = g_ptr_array_new();
    g_autoptr(GHashTable) by_heading = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) frames = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (Span rest = output, line; span_split(&rest, '\n', &line);) {
        Span heading = span_before(line, ";");
        if (!span_starts(heading, "thread ("))
            continue;
        g_autofree char *text = text_clean(heading, FUNCTION_BYTES);
        const char *key = pool_string(pool, text);
        if (!g_hash_table_contains(by_heading, key) && threads->len < MOST_THREADS) {
            g_ptr_array_add(threads, thread_new(pool, span_after(heading, "): "), -1));
            g_hash_table_insert(by_heading, (void *)key, threads->pdata[threads->len - 1]);
        }
        if (g_hash_table_contains(by_heading, key))
            add_sample(pool, frames, g_hash_table_lookup(by_heading, key), span_trim(span_after(line, ";")));
    }
    SpyReading reading = reading_of(pool, working_thread(threads, false), output);
    reading.torn = (unsigned)CLAMP(span_int(span_after(span_after(output, "Samples: "), "Errors: "), 0), 0, MOST_COUNT);
    return reading;
}
