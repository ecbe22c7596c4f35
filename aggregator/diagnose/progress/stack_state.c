#include "aggregator/diagnose/progress/stack_state.h"

#include <string.h>

#include "aggregator/diagnose/time_limits.h"
#include "common/each.h"
#include "common/limits.h"

enum { PURPOSES = FD__STACKS__PURPOSE__SAMPLE + 1, MOST_STALLS = 64, MOST_COUNT = 1000000, MOST_WORKERS = 16 };
// Far more than the names in any program, so that a broken sender cannot make the state grow without end.
enum { MOST_NAME_BYTES = 32 * 1024 * 1024, MOST_STACKS_OF_PROCESS = 1024 };

typedef struct {
    ProcessReading *latest[PURPOSES][2];
    int64_t time_us;
} ProcessSlots;

struct StackState {
    GArray *stalls;
    GHashTable *nodes;  // name -> (process -> ProcessSlots)
    GHashTable *stacks; // a set of KnownStack
    GHashTable *names;  // a set
    size_t name_bytes;
    int64_t answered_us[PURPOSES];
};

static guint hash_stack(const void *key) {
    const KnownStack *stack = key;
    guint hash = stack->call;
    for (unsigned i = 0; i < stack->depth; i++)
        hash = hash * 31 + g_direct_hash(stack->frames[i].function) + (guint)stack->frames[i].line;
    return hash;
}

static gboolean is_same_stack(const void *left, const void *right) {
    const KnownStack *a = left, *b = right;
    bool is_same = a->depth == b->depth && a->call == b->call;
    for (unsigned i = 0; is_same && i < a->depth; i++)
        is_same = a->frames[i].function == b->frames[i].function && a->frames[i].file == b->frames[i].file &&
                  a->frames[i].line == b->frames[i].line;
    return is_same;
}

static void stack_free(void *stack) {
    g_free(((KnownStack *)stack)->frames);
    g_free(stack);
}

StackState *stack_state_new(void) {
    StackState *state = g_new(StackState, 1);
    *state = (StackState){
        .stalls = g_array_new(FALSE, FALSE, sizeof(KeptStall)),
        .nodes = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)g_hash_table_unref),
        .stacks = g_hash_table_new_full(hash_stack, is_same_stack, stack_free, NULL),
        .names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
    };
    return state;
}

void stack_state_free(StackState *state) {
    g_array_unref(state->stalls);
    g_hash_table_unref(state->nodes);
    g_hash_table_unref(state->stacks);
    g_hash_table_unref(state->names);
    g_free(state);
}

static const char *keep_name(StackState *state, const char *name) {
    char *kept = g_hash_table_lookup(state->names, name);
    if (kept || state->name_bytes > MOST_NAME_BYTES)
        return kept ?: "";
    state->name_bytes += strlen(name) + sizeof(void *);
    g_hash_table_add(state->names, kept = g_strdup(name));
    return kept;
}

static void describe_stack(KnownStack *stack, const Fd__Frame *const *frames) {
    bool is_in_call = true;
    for (unsigned i = 0; i < stack->depth; i++) {
        FrameKind kind = frame_kind(frames[i]);
        stack->top = i ? stack->top : kind;
        stack->context = kind >= FRAME_LOADER ? kind : stack->context;
        stack->is_pairwise |= kind == FRAME_PAIRWISE;
        is_in_call &= kind == FRAME_COLLECTIVE || (kind == FRAME_PAIRWISE && !i);
        if (is_in_call && (!i || !g_str_has_suffix(frames[i]->file, "c10d_logger.py")))
            stack->collective = stack->frames[i].function;
    }
    stack->own = frames_own(frames, stack->depth);
    stack->top_author = frame_author(frames[0]);
    stack->own_author = frame_author(frames[stack->own]);
}

// NULL for one without frames. The caller has a reference.
static KnownStack *keep_stack(StackState *state, const Fd__Stacks *answer, const Fd__Stack *sent) {
    const Fd__Frame *frames[LIMIT_STACK_FRAMES];
    StackFrame named[LIMIT_STACK_FRAMES];
    KnownStack stack = {named, .call = sent->call};
    for (size_t i = 0;
         i < MIN(sent->n_frames, LIMIT_STACK_FRAMES) && sent->frames[i] < answer->n_frames && !stack.is_of_worker;
         i++) {
        const Fd__Frame *frame = frames[i] = answer->frames[sent->frames[i]];
        named[stack.depth++] =
            (StackFrame){keep_name(state, frame->function), keep_name(state, frame->file), frame->line};
        stack.is_of_worker = g_str_equal(frame->function, "_worker_loop");
    }
    if (!stack.depth)
        return NULL;
    KnownStack *kept = g_hash_table_lookup(state->stacks, &stack);
    if (!kept) {
        describe_stack(&stack, frames);
        stack.frames = g_memdup2(named, stack.depth * sizeof *named);
        g_hash_table_add(state->stacks, kept = g_memdup2(&stack, sizeof stack));
    }
    kept->references++;
    return kept;
}

static void release_stack(StackState *state, const KnownStack *stack) {
    if (stack && !--((KnownStack *)stack)->references)
        g_hash_table_remove(state->stacks, stack);
}

static void reading_free(void *data) {
    ProcessReading *reading = data;
    if (!reading)
        return;
    for (unsigned i = 0; i < reading->stack_count; i++)
        release_stack(reading->owner, reading->stacks[i]);
    g_free((void *)reading->stacks);
    g_free(reading->counts);
    g_clear_pointer(&reading->workers, g_ptr_array_unref);
    g_free(reading);
}

static ProcessReading *reading_new(StackState *state, const Fd__Event *event, const Fd__ProcessStacks *sent,
                                   KnownStack *const *stacks) {
    size_t count = MIN(MIN(sent->n_stacks, sent->n_counts), MOST_STACKS_OF_PROCESS);
    ProcessReading *reading = g_new(ProcessReading, 1);
    *reading = (ProcessReading){event->stacks->request,
                                event->time_us,
                                CLAMP(event->stacks->span_us, 0, LIMIT_SAMPLE_S * US_PER_S),
                                *sent,
                                0,
                                g_new(const KnownStack *, count),
                                g_new(uint32_t, count),
                                .owner = state};
    reading->facts.mount = EVENT_STRING(keep_name(state, sent->mount));
    reading->facts.torn = MIN(sent->torn, MOST_COUNT);
    reading->facts.process = NULL;
    reading->facts.stacks = reading->facts.counts = NULL;
    for (size_t i = 0; i < count; i++) {
        KnownStack *stack = sent->stacks[i] < event->stacks->n_stacks ? stacks[sent->stacks[i]] : NULL;
        if (!stack)
            continue;
        stack->references++;
        unsigned at = reading->stack_count++, seen = CLAMP(sent->counts[i], 1, MOST_COUNT);
        for (; at && reading->counts[at - 1] < seen; at--) {
            reading->stacks[at] = reading->stacks[at - 1];
            reading->counts[at] = reading->counts[at - 1];
        }
        reading->stacks[at] = stack;
        reading->counts[at] = seen;
    }
    return reading;
}

static void slots_free(void *data) {
    ProcessSlots *slots = data;
    for (size_t purpose = 0; purpose < PURPOSES; purpose++) {
        reading_free(slots->latest[purpose][0]);
        reading_free(slots->latest[purpose][1]);
    }
    g_free(slots);
}

static ProcessSlots *slots_of(StackState *state, const char *node, const char *process) {
    node = keep_name(state, node);
    if (!g_hash_table_contains(state->nodes, node))
        g_hash_table_insert(state->nodes, (void *)node,
                            g_hash_table_new_full(g_str_hash, g_str_equal, g_free, slots_free));
    GHashTable *processes = g_hash_table_lookup(state->nodes, node);
    if (!g_hash_table_contains(processes, process))
        g_hash_table_insert(processes, g_strdup(process), g_new0(ProcessSlots, 1));
    return g_hash_table_lookup(processes, process);
}

// Returns the reading, or NULL if it is a duplicate or older than those that are kept.
static ProcessReading *file_reading(ProcessReading **latest, ProcessReading *reading) {
    unsigned at = latest[0] && latest[0]->request >= reading->request;
    if ((at && latest[0]->request == reading->request) || (latest[1] && latest[1]->request >= reading->request)) {
        reading_free(reading);
        return NULL;
    }
    reading_free(latest[1]);
    latest[1] = latest[0];
    return latest[at] = reading;
}

// The workers of loaders follow all ranks.
static void add_stacks(StackState *state, const Fd__Event *event) {
    const Fd__Stacks *answer = event->stacks;
    g_autofree KnownStack **stacks = g_new(KnownStack *, answer->n_stacks);
    for (size_t i = 0; i < answer->n_stacks; i++)
        stacks[i] = keep_stack(state, answer, answer->stacks[i]);
    g_autoptr(GHashTable) ranks = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; i < answer->n_processes; i++) {
        const Fd__ProcessStacks *sent = answer->processes[i];
        ProcessReading *rank = g_hash_table_lookup(ranks, sent->process);
        if (sent->is_loader_worker && rank) {
            rank->workers = rank->workers ?: g_ptr_array_new_with_free_func(reading_free);
            if (rank->workers->len < MOST_WORKERS)
                g_ptr_array_add(rank->workers, reading_new(state, event, sent, stacks));
        } else if (!sent->is_loader_worker && !rank && g_hash_table_size(ranks) < LIMIT_STACK_PROCESSES) {
            ProcessSlots *slots = slots_of(state, event->node, sent->process);
            slots->time_us = MAX(slots->time_us, event->time_us);
            g_hash_table_insert(ranks, sent->process,
                                file_reading(slots->latest[answer->purpose], reading_new(state, event, sent, stacks)));
        }
    }
    for (size_t i = 0; i < answer->n_stacks; i++)
        release_stack(state, stacks[i]);
    state->answered_us[answer->purpose] = MAX(state->answered_us[answer->purpose], event->time_us);
}

static void add_stall(StackState *state, const Fd__Event *event) {
    const Fd__Stall *facts = event->stall;
    unsigned at = state->stalls->len;
    while (at && g_array_index(state->stalls, KeptStall, at - 1).facts.since_us >= facts->since_us)
        at--;
    KeptStall added = {event->time_us, .facts = *facts, .mistaken_for = ""};
    if (at == state->stalls->len || g_array_index(state->stalls, KeptStall, at).facts.since_us != facts->since_us)
        g_array_insert_val(state->stalls, at, added);
    KeptStall *stall = &g_array_index(state->stalls, KeptStall, at);
    stall->noticed_us = MIN(stall->noticed_us, event->time_us);
    if (facts->is_over) {
        stall->over_us = event->time_us;
        stall->mistaken_for = keep_name(state, facts->mistaken_for);
    } else if (event->time_us > stall->updated_us) {
        stall->updated_us = event->time_us;
        stall->facts = *facts;
    }
    stall->facts.mistaken_for = NULL;
    if (state->stalls->len > MOST_STALLS)
        g_array_remove_index(state->stalls, 0);
}

static bool is_time(int64_t time_us) {
    return time_us > 0 && time_us < LATEST_US;
}

void stack_state_add(StackState *state, const Fd__Event *event) {
    if (!is_time(event->time_us))
        return;
    if (event->fact_case == FD__EVENT__FACT_STALL && is_time(event->stall->since_us))
        add_stall(state, event);
    if (event->fact_case == FD__EVENT__FACT_STACKS && (unsigned)event->stacks->purpose < PURPOSES &&
        is_time(event->stacks->request))
        add_stacks(state, event);
}

static gboolean is_older(G_GNUC_UNUSED void *key, void *slots, void *time_us) {
    return ((const ProcessSlots *)slots)->time_us < *(const int64_t *)time_us;
}

void stack_state_forget(StackState *state, int64_t before_us) {
    EACH_VALUE (GHashTable, processes, state->nodes)
        g_hash_table_foreach_remove(processes, is_older, &before_us);
}

const GArray *stack_state_stalls(const StackState *state) {
    return state->stalls;
}

int64_t stack_state_answered_us(const StackState *state, Fd__Stacks__Purpose purpose) {
    return state->answered_us[purpose];
}

LatestReadings stack_state_readings(const StackState *state, const char *node, const char *process,
                                    Fd__Stacks__Purpose purpose) {
    GHashTable *processes = g_hash_table_lookup(state->nodes, node);
    const ProcessSlots *slots = processes ? g_hash_table_lookup(processes, process) : NULL;
    return slots ? (LatestReadings){{slots->latest[purpose][0], slots->latest[purpose][1]}} : (LatestReadings){{NULL}};
}
