#include "agent/parse/stacks/stack_table.h"

#include "common/each.h"
#include "common/frames.h"
#include "common/limits.h"

// Well within one batch. One process may not use up the room of the others.
enum {
    MOST_BYTES = 384 * 1024,
    MOST_BYTES_OF_PROCESS = 64 * 1024,
    FRAME_OVERHEAD_BYTES = 16,
    STACK_OVERHEAD_BYTES = 16
};

typedef struct {
    Fd__Frame frame;
    uint32_t place;
    bool is_looked_up;
    Fd__Stack__Call call;
} TableFrame;

typedef struct {
    Fd__ProcessStacks message;
    GArray *stacks, *counts; // uint32_t
    size_t bytes;
} TableProcess;

struct StackTable {
    Pool *pool;
    Fd__Stacks__Purpose purpose;
    GPtrArray *frames, *stacks, *processes;
    GHashTable *known; // a frame's or a stack's text, from the pool -> its place plus one
    size_t bytes;
};

StackTable *stack_table_new(Pool *pool, Fd__Stacks__Purpose purpose) {
    StackTable *table = POOL_NEW(pool, StackTable);
    *table = (StackTable){pool, purpose, pool_list(pool), pool_list(pool), pool_list(pool), .known = pool_table(pool)};
    return table;
}

Fd__ProcessStacks *stack_table_add_process(StackTable *table, const char *process, int host_pid) {
    TableProcess *added = POOL_NEW(table->pool, TableProcess);
    *added = (TableProcess){FD__PROCESS_STACKS__INIT, pool_array(table->pool, sizeof(uint32_t)),
                            .counts = pool_array(table->pool, sizeof(uint32_t))};
    added->message.process = EVENT_STRING(pool_string(table->pool, process));
    added->message.has_host_pid = true;
    added->message.host_pid = host_pid;
    g_ptr_array_add(table->processes, added);
    return &added->message;
}

void stack_table_drop_process(StackTable *table, const Fd__ProcessStacks *process) {
    g_ptr_array_remove(table->processes, (void *)process);
}

static TableFrame *keep_frame(StackTable *table, const Fd__Frame *frame) {
    const char *key = pool_printf(table->pool, "%d %s\n%s", frame->line, frame->function, frame->file);
    unsigned place = GPOINTER_TO_UINT(g_hash_table_lookup(table->known, key));
    if (place)
        return table->frames->pdata[place - 1];
    TableFrame *kept = POOL_NEW(table->pool, TableFrame);
    *kept = (TableFrame){*frame, .place = table->frames->len};
    kept->frame.function = EVENT_STRING(pool_string(table->pool, frame->function));
    kept->frame.file = EVENT_STRING(pool_string(table->pool, frame->file));
    g_ptr_array_add(table->frames, kept);
    g_hash_table_insert(table->known, (void *)key, GUINT_TO_POINTER(table->frames->len));
    table->bytes += strlen(key) + FRAME_OVERHEAD_BYTES;
    return kept;
}

// Samples differ in every frame, and all that is asked of them is what the rank was doing, and where in its own code.
static unsigned choose_frames(const StackTable *table, const SeenStack *seen, GHashTable *kinds,
                              const Fd__Frame **chosen) {
    unsigned count = 0, own = frames_own(seen->frames, seen->depth), met = 1U << FRAME_PLAIN;
    for (unsigned i = 0; i < seen->depth; i++) {
        void *kind = NULL;
        if (table->purpose == FD__STACKS__PURPOSE__SAMPLE &&
            !g_hash_table_lookup_extended(kinds, seen->frames[i], NULL, &kind))
            g_hash_table_insert(kinds, (void *)seen->frames[i], kind = GUINT_TO_POINTER(frame_kind(seen->frames[i])));
        unsigned bit = 1U << GPOINTER_TO_UINT(kind);
        if (table->purpose != FD__STACKS__PURPOSE__SAMPLE || !i || i == own || !(met & bit))
            chosen[count++] = seen->frames[i];
        met |= bit;
    }
    return count;
}

static uint32_t keep_stack(StackTable *table, const Fd__Frame **frames, unsigned depth, SourceLookup lookup,
                           void *user) {
    g_assert(depth > 0);
    uint32_t places[LIMIT_STACK_FRAMES];
    g_autoptr(GString) text = g_string_new(NULL);
    for (unsigned i = 0; i < depth; i++)
        g_string_append_printf(text, "%u,", places[i] = keep_frame(table, frames[i])->place);
    const char *key = pool_string(table->pool, text->str);
    unsigned place = GPOINTER_TO_UINT(g_hash_table_lookup(table->known, key));
    if (place)
        return place - 1;
    TableFrame *top = keep_frame(table, frames[0]);
    if (!top->is_looked_up && lookup && frame_author(&top->frame) != AUTHOR_RUNTIME)
        top->call = lookup(&top->frame, user);
    top->is_looked_up = true;
    Fd__Stack *stack = POOL_NEW(table->pool, Fd__Stack);
    fd__stack__init(stack);
    stack->n_frames = depth;
    stack->frames = pool_copy(table->pool, places, depth * sizeof *places);
    stack->has_call = true;
    stack->call = top->call;
    g_ptr_array_add(table->stacks, stack);
    g_hash_table_insert(table->known, (void *)key, GUINT_TO_POINTER(table->stacks->len));
    table->bytes += depth * sizeof(uint16_t) + STACK_OVERHEAD_BYTES;
    return table->stacks->len - 1;
}

static void count_stack(StackTable *table, TableProcess *process, uint32_t stack, uint32_t count) {
    for (unsigned i = 0; i < process->stacks->len; i++) {
        if (g_array_index(process->stacks, uint32_t, i) == stack) {
            g_array_index(process->counts, uint32_t, i) += count;
            return;
        }
    }
    g_array_append_val(process->stacks, stack);
    g_array_append_val(process->counts, count);
    table->bytes += 2 * sizeof(uint32_t);
}

void stack_table_add_reading(StackTable *table, Fd__ProcessStacks *message, const SpyReading *reading,
                             SourceLookup lookup, void *user) {
    TableProcess *process = (TableProcess *)message;
    g_autoptr(GHashTable) kinds = g_hash_table_new(NULL, NULL);
    message->torn += reading->torn;
    message->lack = reading->lack ?: message->lack;
    EACH_IN_ARRAY (const SeenStack, seen, reading->stacks) {
        size_t before = table->bytes;
        if (before >= MOST_BYTES || process->bytes >= MOST_BYTES_OF_PROCESS) {
            message->torn += seen->count;
            continue;
        }
        const Fd__Frame *chosen[LIMIT_STACK_FRAMES];
        unsigned depth = choose_frames(table, seen, kinds, chosen);
        count_stack(table, process, keep_stack(table, chosen, depth, lookup, user), seen->count);
        process->bytes += table->bytes - before;
    }
}

static void finish_process(TableProcess *process) {
    Fd__ProcessStacks *message = &process->message;
    message->n_stacks = message->n_counts = process->stacks->len;
    message->stacks = (uint32_t *)(void *)process->stacks->data;
    message->counts = (uint32_t *)(void *)process->counts->data;
    message->lack = process->stacks->len ? FD__PROCESS_STACKS__LACK__NONE : message->lack;
    message->has_is_loader_worker = message->is_loader_worker;
    message->has_torn = message->torn > 0;
    message->has_lack = message->lack > 0;
    message->has_holds_gil = message->holds_gil;
    message->has_state = message->state > 0;
    message->has_system_call = message->system_call > 0;
    message->has_wakes = message->wakes > 0;
    message->has_read_bytes = message->read_bytes > 0;
    message->has_written_bytes = message->written_bytes > 0;
    message->has_uses_npu_queue = message->uses_npu_queue;
}

// A TableFrame and a TableProcess start with their messages.
Fd__Stacks *stack_table_finish(StackTable *table, int64_t request, int64_t span_us) {
    EACH (TableProcess, process, table->processes)
        finish_process(process);
    Fd__Stacks *stacks = POOL_NEW(table->pool, Fd__Stacks);
    fd__stacks__init(stacks);
    stacks->has_request = stacks->has_purpose = stacks->has_span_us = true;
    stacks->request = request;
    stacks->purpose = table->purpose;
    stacks->span_us = span_us;
    stacks->n_frames = table->frames->len;
    stacks->frames = (Fd__Frame **)table->frames->pdata;
    stacks->n_stacks = table->stacks->len;
    stacks->stacks = (Fd__Stack **)table->stacks->pdata;
    stacks->n_processes = table->processes->len;
    stacks->processes = (Fd__ProcessStacks **)table->processes->pdata;
    return stacks;
}
