#include "aggregator/diagnose/events/job_events.h"

#include <string.h>

#include "aggregator/diagnose/events/process_run.h"
#include "aggregator/diagnose/time_limits.h"
#include "common/each.h"
#include "common/limits.h"
#include "common/source.h"
#include "common/text.h"

typedef struct {
    Fd__Event event;
    uint64_t digest;
} Fact;

static guint hash_fact(const void *fact) {
    return (guint)((const Fact *)fact)->digest;
}

static gboolean same_fact(const void *a, const void *b) {
    return ((const Fact *)a)->digest == ((const Fact *)b)->digest;
}

JobEvents *job_events_new(void) {
    JobEvents *events = g_new0(JobEvents, 1);
    events->pool = pool_new();
    events->nodes = pool_list(events->pool);
    events->processes = pool_list(events->pool);
    events->rank_table.events = pool_list(events->pool);
    events->nodes_by_name = pool_table(events->pool);
    events->facts = g_hash_table_new(hash_fact, same_fact);
    events->contents = pool_table(events->pool);
    events->packed = g_byte_array_new();
    return events;
}

void job_events_free(JobEvents *events) {
    EACH (Process, process, events->processes)
        g_clear_pointer(&process->runs, g_ptr_array_unref);
    g_hash_table_unref(events->facts);
    g_byte_array_unref(events->packed);
    pool_free(events->pool);
    g_free(events);
}

Node *job_events_node(JobEvents *events, const char *name) {
    name = pool_string(events->pool, name);
    Node *node = g_hash_table_lookup(events->nodes_by_name, name);
    if (node || events->nodes->len == LIMIT_NODES)
        return node;
    node = POOL_NEW(events->pool, Node);
    *node = (Node){.name = name, .ledger.events = pool_list(events->pool), .processes = pool_table(events->pool)};
    g_hash_table_insert(events->nodes_by_name, (void *)name, node);
    g_ptr_array_add(events->nodes, node);
    events->has_new_node = true;
    return node;
}

static Ledger *process_ledger(JobEvents *events, Node *node, const char *key) {
    key = pool_string(events->pool, key);
    Process *process = g_hash_table_lookup(node->processes, key);
    if (process)
        return &process->ledger;
    if (events->processes->len == LIMIT_JOB_RANKS)
        return NULL;
    process = POOL_NEW(events->pool, Process);
    *process = (Process){.node = node, .key = key, .ledger.events = pool_list(events->pool)};
    g_hash_table_insert(node->processes, (void *)key, process);
    g_ptr_array_add(events->processes, process);
    return &process->ledger;
}

static bool is_table_entry(const Fd__Event *event) {
    return event->fact_case == FD__EVENT__FACT_MEMBER && !*event->process;
}

static bool is_flooded(const Fd__Event *event) {
    return event->fact_case == FD__EVENT__FACT_HEARTBEAT && !event->heartbeat->summary;
}

// A console can be shared by many ranks, so its faults are placed by what their lines say.
static bool is_about_process(const Fd__Event *event) {
    bool from_plog =
        !*event->source || g_str_equal(event->source, SOURCE_PLOG) || g_str_equal(event->source, SOURCE_DEVICE_PLOG);
    switch (event->fact_case) {
    case FD__EVENT__FACT_FAULT:
        return from_plog;
    case FD__EVENT__FACT_MARK:
        return from_plog || event->mark->kind != FD__MARK__KIND__ACTIVE;
    case FD__EVENT__FACT_SETTING:
        return !g_str_has_suffix(event->setting->name, "_version") &&
               !g_str_equal(event->setting->name, "container_ip");
    case FD__EVENT__FACT_GAP:
    case FD__EVENT__FACT_KV_LINK:
    case FD__EVENT__FACT_INSTANCE:
    case FD__EVENT__FACT_NODE_STATE:
    case FD__EVENT__FACT_PORT:
        return false;
    default:
        return true;
    }
}

static Ledger *ledger_for(JobEvents *events, Node *node, const Fd__Event *event) {
    if (is_table_entry(event))
        return &events->rank_table;
    return *event->process && is_about_process(event) ? process_ledger(events, node, event->process) : &node->ledger;
}

static uint64_t mix(uint64_t digest, uint64_t word) {
    digest = (digest ^ word) * UINT64_C(0x9e3779b97f4a7c15);
    return digest ^ (digest >> 29);
}

static uint64_t mix_bytes(uint64_t digest, const void *bytes, size_t size) {
    size_t at = 0;
    for (uint64_t word; at + sizeof word <= size; at += sizeof word) {
        memcpy(&word, (const char *)bytes + at, sizeof word);
        digest = mix(digest, word);
    }
    if (at < size) {
        uint64_t rest = 0;
        memcpy(&rest, (const char *)bytes + at, size - at);
        digest = mix(digest, rest);
    }
    return mix(digest, size);
}

// Of the event's fact alone.
static uint64_t digest_of_content(JobEvents *events, const Fd__Event *event) {
    if (event->fact_case == FD__EVENT__FACT_GAP)
        return mix_bytes(event->fact_case, event->gap->reason, strlen(event->gap->reason));
    const ProtobufCMessage *fact = &event->start->base; // every member of the union is a message
    g_byte_array_set_size(events->packed, (guint)protobuf_c_message_get_packed_size(fact) + 1);
    return mix_bytes(event->fact_case, events->packed->data, protobuf_c_message_pack(fact, events->packed->data));
}

// Equal for events that say the same thing. Every rank repeats a heartbeat event and every node has the rank table,
// so their writers are left out.
static uint64_t digest_of(const Fd__Event *event, uint64_t content) {
    uint64_t digest = content;
    if (is_table_entry(event))
        return digest;
    if (is_flooded(event))
        return mix(digest, (uint64_t)(event->time_us / FLOOD_BUCKET_US));
    const char *const strings[] = {event->node, event->process, event->file};
    for (size_t i = 0; i < G_N_ELEMENTS(strings); i++)
        digest = mix_bytes(digest, strings[i], strlen(strings[i]));
    const int64_t numbers[] = {event->time_us, (int64_t)event->offset, event->device, event->pid};
    return mix_bytes(digest, numbers, sizeof numbers);
}

// The ranks of a job mostly say the same things, and share one copy of each. A gap's count changes, so it has its own.
static void *keep_content(JobEvents *events, const Fd__Event *event, uint64_t content) {
    void *key = GSIZE_TO_POINTER(content), *kept = g_hash_table_lookup(events->contents, key);
    if (kept)
        return kept;
    kept = pool_copy_message(events->pool, &event->start->base);
    if (event->fact_case != FD__EVENT__FACT_GAP)
        g_hash_table_insert(events->contents, key, kept);
    return kept;
}

static bool heard_earlier(const Fd__Event *event, const Fd__Event *known) {
    int order = ORDER(event->time_us, known->time_us);
    order = order ? order : strcmp(event->node, known->node);
    order = order ? order : strcmp(event->process, known->process);
    return (order ? order : ORDER(event->offset, known->offset)) < 0;
}

static void merge_counts(Fd__Event *known, const Fd__Event *event) {
    known->count = MAX(known->count, event->count);
    known->last_us = MAX(known->last_us, CLAMP(event->last_us, 0, LATEST_US));
    if (event->fact_case == FD__EVENT__FACT_GAP)
        known->gap->lost = MAX(known->gap->lost, event->gap->lost);
}

// Faults get some room of their own past the limit, so that a storm of other lines cannot hide one.
static bool has_room(const Ledger *ledger, const Fd__Event *event) {
    switch (event->fact_case) {
    case FD__EVENT__FACT_START:
    case FD__EVENT__FACT_EXIT:
    case FD__EVENT__FACT_IDENTITY:
    case FD__EVENT__FACT_NODE_STATE:
    case FD__EVENT__FACT_PORT:
        return true;
    case FD__EVENT__FACT_MEMBER:
        return ledger->events->len < (is_table_entry(event) ? LIMIT_JOB_RANKS * 4 : LIMIT_PROCESS_EVENTS);
    case FD__EVENT__FACT_FAULT:
    case FD__EVENT__FACT_MARK:
    case FD__EVENT__FACT_GAP:
        return ledger->events->len < LIMIT_PROCESS_EVENTS + LIMIT_PROCESS_EVENTS / 10;
    default:
        return ledger->events->len < LIMIT_PROCESS_EVENTS;
    }
}

bool job_events_add(JobEvents *events, const Fd__Event *event) {
    Node *node = job_events_node(events, event->node);
    if (!node || !event->start || event->fact_case == FD__EVENT__FACT_METRICS || event->time_us < 0 ||
        event->time_us > LATEST_US || event->wall_us < 0 || event->wall_us > LATEST_US)
        return false;
    uint64_t content = digest_of_content(events, event);
    Fact probe = {.digest = digest_of(event, content)};
    Fact *known = g_hash_table_lookup(events->facts, &probe);
    if (known && !(is_flooded(event) && heard_earlier(event, &known->event))) {
        if (!is_flooded(event))
            merge_counts(&known->event, event);
        return false;
    }
    Ledger *ledger = ledger_for(events, node, event);
    if (!ledger || !has_room(ledger, event)) {
        node->ledger.dropped++;
        return false;
    }
    Fact *fact = known ? known : POOL_NEW(events->pool, Fact);
    if (known) {
        Ledger *former = ledger_for(events, job_events_node(events, known->event.node), &known->event);
        g_ptr_array_remove(former->events, known);
        former->changed = true;
    }
    pool_copy_event(events->pool, &fact->event, event, keep_content(events, event, content));
    fact->event.last_us = CLAMP(event->last_us, 0, LATEST_US);
    fact->digest = probe.digest;
    g_hash_table_add(events->facts, fact);
    g_ptr_array_add(ledger->events, fact);
    ledger->changed = true;
    events->is_inference |= event->fact_case == FD__EVENT__FACT_KV_LINK || event->fact_case == FD__EVENT__FACT_INSTANCE;
    return true;
}

static int compare_digests(const void *left, const void *right) {
    return ORDER((*(const Fact *const *)left)->digest, (*(const Fact *const *)right)->digest);
}

// A total order, so that nothing depends on arrival. Subtracting one as unsigned puts an unknown time last.
static int compare_facts(const void *left, const void *right) {
    const Fd__Event *a = *(const Fd__Event *const *)left, *b = *(const Fd__Event *const *)right;
    int order = ORDER((uint64_t)a->time_us - 1, (uint64_t)b->time_us - 1);
    order = order ? order : a->file == b->file ? 0 : strcmp(a->file, b->file);
    order = order ? order : ORDER(a->offset, b->offset);
    order = order ? order : ORDER(a->fact_case, b->fact_case);
    return order ? order : compare_digests(left, right);
}

static int compare_nodes(const void *a, const void *b) {
    return text_compare_natural((*(const Node *const *)a)->name, (*(const Node *const *)b)->name);
}

static bool put_in_order(Ledger *ledger, GCompareFunc compare) {
    if (!ledger->changed)
        return false;
    g_ptr_array_sort(ledger->events, compare);
    ledger->changed = false;
    return true;
}

void job_events_settle(JobEvents *events) {
    if (events->has_new_node)
        g_ptr_array_sort(events->nodes, compare_nodes);
    events->has_new_node = false;
    unsigned order = 0;
    EACH (Node, node, events->nodes) {
        node->order = order++;
        put_in_order(&node->ledger, compare_facts);
    }
    put_in_order(&events->rank_table, compare_digests);
    EACH (Process, process, events->processes) {
        if (put_in_order(&process->ledger, compare_facts)) {
            g_clear_pointer(&process->runs, g_ptr_array_unref);
            process->runs = process_runs_of(process);
        }
    }
}
