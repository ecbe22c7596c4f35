#include "aggregator/diagnose/events/job_events.h"

#include <string.h>
#include <xxhash.h>

#include "aggregator/diagnose/time_limits.h"
#include "common/each.h"
#include "common/limits.h"
#include "common/settings.h"
#include "common/text.h"

typedef struct {
    Fd__Event event;
    uint64_t digest;
} FiledEvent;

static guint hash_filed(const void *filed) {
    return (guint)((const FiledEvent *)filed)->digest;
}

static gboolean is_same_filed(const void *a, const void *b) {
    return ((const FiledEvent *)a)->digest == ((const FiledEvent *)b)->digest;
}

static EventList event_list_new(void) {
    return (EventList){.events = g_ptr_array_new(), .is_sorted = true, .changed_us = UNCHANGED};
}

static void event_list_clear(EventList *list) {
    g_ptr_array_unref(list->events);
    fact_cap_clear(&list->cap);
}

static void process_free(void *data) {
    JobProcess *process = data;
    g_clear_pointer(&process->runs, g_ptr_array_unref);
    event_list_clear(&process->filed);
    g_free(process->key);
    g_free(process);
}

static void node_free(void *data) {
    JobNode *node = data;
    g_hash_table_unref(node->processes);
    g_hash_table_unref(node->evicted_keys);
    event_list_clear(&node->filed);
    g_free(node->name);
    g_free(node);
}

static void begin_pool(JobEvents *events) {
    events->pool = pool_new();
    events->facts = pool_table(events->pool);
    events->by_digest = g_hash_table_new(hash_filed, is_same_filed);
}

JobEvents *job_events_new(void) {
    JobEvents *events = g_new(JobEvents, 1);
    *events = (JobEvents){
        .nodes = g_ptr_array_new_with_free_func(node_free),
        .processes = g_ptr_array_new(),
        .rank_table = event_list_new(),
        .topology_changed = true,
        .shared_changed_us = UNCHANGED,
        .late_digests = g_hash_table_new(NULL, NULL),
        .nodes_by_name = g_hash_table_new(g_str_hash, g_str_equal),
        .changed_processes = g_ptr_array_new(),
        .packed = g_byte_array_new(),
    };
    begin_pool(events);
    return events;
}

void job_events_free(JobEvents *events) {
    g_ptr_array_unref(events->nodes);
    g_ptr_array_unref(events->processes);
    event_list_clear(&events->rank_table);
    g_hash_table_unref(events->late_digests);
    g_hash_table_unref(events->nodes_by_name);
    g_hash_table_unref(events->by_digest);
    g_ptr_array_unref(events->changed_processes);
    g_byte_array_unref(events->packed);
    pool_free(events->pool);
    g_free(events);
}

// NULL past LIMIT_NODES.
static JobNode *node_named(JobEvents *events, const char *name) {
    JobNode *node = g_hash_table_lookup(events->nodes_by_name, name);
    if (node || events->nodes->len == LIMIT_NODES)
        return node;
    node = g_new(JobNode, 1);
    *node = (JobNode){.name = g_strdup(name),
                      .filed = event_list_new(),
                      .processes = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, process_free),
                      .evicted_keys = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
    g_hash_table_insert(events->nodes_by_name, node->name, node);
    g_ptr_array_add(events->nodes, node);
    events->topology_changed = true;
    return node;
}

// NULL past LIMIT_JOB_RANKS. Those that have exited do not count, or a job would lose its latest restarts.
static JobProcess *process_named(JobEvents *events, JobNode *node, const char *key) {
    JobProcess *process = g_hash_table_lookup(node->processes, key);
    if (process || events->processes->len - events->exited >= LIMIT_JOB_RANKS)
        return process;
    process = g_new(JobProcess, 1);
    *process = (JobProcess){.node = node, .key = g_strdup(key), .filed = event_list_new()};
    g_hash_table_insert(node->processes, process->key, process);
    g_ptr_array_add(events->processes, process);
    // Until now the node took part in every attempt.
    events->has_late_event |= !node->has_run_process && node->eviction_horizon_us;
    node->has_run_process = true;
    return process;
}

// The list that an event belongs in, which is marked as changed. NULL if there can be none.
static EventList *touch_list(JobEvents *events, JobNode *node, const Fd__Event *event) {
    FactOwner owner = fact_owner(event);
    EventList *list = owner == FACT_OF_JOB ? &events->rank_table : &node->filed;
    if (owner == FACT_OF_PROCESS) {
        JobProcess *process = process_named(events, node, event->process);
        if (!process)
            return NULL;
        list = &process->filed;
        if (list->changed_us == UNCHANGED)
            g_ptr_array_add(events->changed_processes, process);
    }
    list->changed_us = MIN(list->changed_us, event->time_us);
    return list;
}

// Of the event's fact alone, without the count of a gap, which rises.
static uint64_t digest_of_fact(JobEvents *events, const Fd__Event *event) {
    const ProtobufCMessage *fact = &event->start->base; // every member of the union is a message
    Fd__Gap gap;
    if (event->fact_case == FD__EVENT__FACT_GAP) {
        gap = *event->gap;
        gap.lost = 0;
        fact = &gap.base;
    }
    g_byte_array_set_size(events->packed, (guint)protobuf_c_message_get_packed_size(fact) + 1);
    return XXH3_64bits_withSeed(events->packed->data, protobuf_c_message_pack(fact, events->packed->data),
                                event->fact_case);
}

// Equal for events that say the same thing. Every rank repeats a relayed event and every node has the rank table, so
// their writers are left out.
static uint64_t digest_of(const Fd__Event *event, uint64_t fact) {
    if (fact_owner(event) == FACT_OF_JOB)
        return fact;
    if (fact_policy(event)->is_relayed)
        return XXH3_64bits_withSeed(&(int64_t){event->time_us / FLOOD_BUCKET_US}, sizeof(int64_t), fact);
    const int64_t numbers[] = {event->time_us, (int64_t)event->offset, event->device, event->pid};
    uint64_t digest = XXH3_64bits_withSeed(numbers, sizeof numbers, fact);
    const char *const strings[] = {event->node, event->process, event->file};
    for (size_t i = 0; i < G_N_ELEMENTS(strings); i++)
        digest = XXH3_64bits_withSeed(strings[i], strlen(strings[i]), digest);
    return digest;
}

static void *copy_message(Pool *pool, const ProtobufCMessage *message);

// Replaces what a shallow copy points to. The schema has no recursive message, so the depth is fixed, and the facts
// that are kept repeat only strings, messages and 32-bit numbers.
static void deepen(Pool *pool, ProtobufCMessage *message) {
    message->n_unknown_fields = 0;
    message->unknown_fields = NULL;
    for (unsigned i = 0; i < message->descriptor->n_fields; i++) {
        const ProtobufCFieldDescriptor *field = &message->descriptor->fields[i];
        bool is_string = field->type == PROTOBUF_C_TYPE_STRING, is_message = field->type == PROTOBUF_C_TYPE_MESSAGE;
        void **values = G_STRUCT_MEMBER_P(message, field->offset);
        size_t count = 1;
        if (field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF)
            count = G_STRUCT_MEMBER(uint32_t, message, field->quantifier_offset) == field->id;
        if (field->label == PROTOBUF_C_LABEL_REPEATED) {
            count = G_STRUCT_MEMBER(size_t, message, field->quantifier_offset);
            size_t size = count * (is_string || is_message ? sizeof(void *) : sizeof(int32_t));
            *values = count ? pool_copy(pool, *values, size) : NULL;
            values = *values;
        }
        for (size_t at = 0; values && at < count && is_string; at++)
            values[at] = EVENT_STRING(pool_string(pool, values[at]));
        for (size_t at = 0; values && at < count && is_message && values[at]; at++)
            values[at] = copy_message(pool, values[at]);
    }
}

static void *copy_message(Pool *pool, const ProtobufCMessage *message) {
    ProtobufCMessage *copy = pool_copy(pool, message, message->descriptor->sizeof_message);
    deepen(pool, copy);
    return copy;
}

// The ranks of a job mostly say the same things, and share one copy of each. A gap's count changes, so it has its own.
static void *keep_fact(JobEvents *events, const Fd__Event *event, uint64_t digest) {
    void *key = GSIZE_TO_POINTER(digest), *kept = g_hash_table_lookup(events->facts, key);
    if (kept)
        return kept;
    kept = copy_message(events->pool, &event->start->base);
    if (event->fact_case != FD__EVENT__FACT_GAP)
        g_hash_table_insert(events->facts, key, kept);
    return kept;
}

static FiledEvent *keep_event(JobEvents *events, const Fd__Event *event, uint64_t fact, uint64_t digest) {
    FiledEvent *filed = POOL_NEW(events->pool, FiledEvent);
    *filed = (FiledEvent){*event, digest};
    Fd__Event *copy = &filed->event;
    copy->fact_case = FD__EVENT__FACT__NOT_SET;
    copy->text = NULL;
    deepen(events->pool, &copy->base);
    // A line carries its time, so no other equals it, and interning it would be wasted.
    if (event->text && *event->text)
        copy->text = pool_copy_text(events->pool, event->text, strlen(event->text));
    copy->fact_case = event->fact_case;
    copy->start = keep_fact(events, event, fact);
    copy->last_us = CLAMP(event->last_us, 0, LATEST_US);
    g_hash_table_add(events->by_digest, filed);
    return filed;
}

// Of a relayed event, the copy that was heard first is kept.
static int compare_hearings(const Fd__Event *event, const Fd__Event *known) {
    return ORDER(event->time_us, known->time_us)
               ?: strcmp(event->node, known->node)
               ?: strcmp(event->process, known->process) ?: ORDER(event->offset, known->offset);
}

// Whether an event bears on an attempt that has been evicted. For a process that is still here, its runs will tell.
static bool is_late(const JobEvents *events, const JobNode *node, const Fd__Event *event, int64_t time_us) {
    if (!events->eviction_horizon_us)
        return false;
    switch (fact_owner(event)) {
    case FACT_OF_JOB:
        return true;
    case FACT_OF_NODE:
        return node_time(node, time_us) < node->eviction_horizon_us;
    default:
        return !g_hash_table_contains(node->processes, event->process) &&
               (node_time(node, time_us) < events->eviction_horizon_us ||
                g_hash_table_contains(node->evicted_keys, event->process));
    }
}

// Returns whether it is the first time that this one comes late.
static bool note_late(JobEvents *events, uint64_t digest) {
    bool is_new = g_hash_table_add(events->late_digests, GSIZE_TO_POINTER(digest));
    events->has_late_event |= is_new;
    return is_new;
}

// What a process's events change is found when its runs are read again.
static void note_shared_change(JobEvents *events, const JobNode *node, const Fd__Event *event) {
    bool is_address = event->fact_case == FD__EVENT__FACT_MEMBER || event->fact_case == FD__EVENT__FACT_IDENTITY ||
                      event->fact_case == FD__EVENT__FACT_SETTING;
    bool is_inference = fact_kind(event) == FACT_INFERENCE;
    events->topology_changed |= is_address && fact_owner(event) != FACT_OF_PROCESS;
    if (fact_owner(event) == FACT_OF_JOB || (is_inference && !events->is_inference))
        events->shared_changed_us = 0;
    else if (events->is_inference && (is_address || is_inference))
        events->shared_changed_us = MIN(events->shared_changed_us, node_time(node, event->time_us));
    events->has_late_event |= is_inference && events->eviction_horizon_us;
    events->is_inference |= is_inference;
}

// Returns whether anything rose. More repeats of what had outlasted an attempt say nothing new about it.
static bool merge_counts(JobEvents *events, JobNode *node, FiledEvent *filed, const Fd__Event *event) {
    Fd__Event *known = &filed->event;
    int64_t last_us = CLAMP(event->last_us, 0, LATEST_US);
    bool lost_more = event->fact_case == FD__EVENT__FACT_GAP && event->gap->lost > known->gap->lost;
    if (event->count <= known->count && last_us <= known->last_us && !lost_more)
        return false;
    if (is_late(events, node, known, MAX(known->time_us, known->last_us)))
        note_late(events, filed->digest);
    known->count = MAX(known->count, event->count);
    known->last_us = MAX(known->last_us, last_us);
    if (lost_more)
        known->gap->lost = event->gap->lost;
    touch_list(events, node, known);
    if (fact_kind(known) == FACT_INFERENCE)
        note_shared_change(events, node, known);
    return true;
}

bool job_events_add(JobEvents *events, const Fd__Event *event) {
    JobNode *node = fact_kind(event) == FACT_STALL ? NULL : node_named(events, event->node);
    if (!node || !event->start || fact_policy(event)->is_summed_up || event->time_us < 0 ||
        event->time_us > LATEST_US || event->wall_us < 0 || event->wall_us > LATEST_US)
        return false;
    uint64_t fact = digest_of_fact(events, event), digest = digest_of(event, fact);
    FiledEvent *known = g_hash_table_lookup(events->by_digest, &(FiledEvent){.digest = digest});
    int order = known && fact_policy(event)->is_relayed ? compare_hearings(event, &known->event) : 0;
    if (known && order >= 0)
        return !order && fact_owner(event) != FACT_OF_JOB && merge_counts(events, node, known, event);
    if (is_late(events, node, event, event->time_us))
        return note_late(events, digest);
    EventList *list = touch_list(events, node, event);
    if (!list || (!known && !fact_cap_admit(&list->cap, event))) {
        node->dropped += event->count <= 1;
        return false;
    }
    if (known)
        g_ptr_array_remove(touch_list(events, node_named(events, known->event.node), &known->event)->events, known);
    g_ptr_array_add(list->events, keep_event(events, event, fact, digest));
    list->is_sorted = false;
    events->exited +=
        fact_kind(event) == FACT_EXIT && fact_owner(event) == FACT_OF_PROCESS && list->cap.admitted[FACT_EXIT] == 1;
    note_shared_change(events, node, event);
    return true;
}

// A total order, so that nothing depends on arrival.
static int compare_events(const void *left, const void *right) {
    const FiledEvent *first = *(const FiledEvent *const *)left, *second = *(const FiledEvent *const *)right;
    const Fd__Event *a = &first->event, *b = &second->event;
    return ORDER_TIMES(a->time_us, b->time_us)
               ?: (a->file == b->file ? 0 : strcmp(a->file, b->file))
               ?: ORDER(a->offset, b->offset)
               ?: ORDER(a->fact_case, b->fact_case) ?: ORDER(first->digest, second->digest);
}

// Which node's copy of an entry came first is chance, so only what it says may order it.
static int compare_table_entries(const void *left, const void *right) {
    const FiledEvent *a = *(const FiledEvent *const *)left, *b = *(const FiledEvent *const *)right;
    return ORDER(a->event.member->peer->rank, b->event.member->peer->rank) ?: ORDER(a->digest, b->digest);
}

static int compare_nodes(const void *a, const void *b) {
    return text_compare_natural((*(const JobNode *const *)a)->name, (*(const JobNode *const *)b)->name);
}

static void put_in_order(EventList *list, GCompareFunc compare) {
    if (!list->is_sorted)
        g_ptr_array_sort(list->events, compare);
    list->is_sorted = true;
}

static bool differ_up_to(int64_t a_us, int64_t b_us, int64_t limit_us) {
    return a_us != b_us && MIN(a_us, b_us) <= limit_us;
}

// `has_changed` is whether any of the events that the run is read from are new.
static void note_change(JobEvents *events, ProcessRun *run, const ProcessRun *fresh, bool has_changed) {
    bool has_moved = !process_run_is_placed_alike(run, fresh);
    bool ends_otherwise =
        differ_up_to(run->last_us, fresh->last_us, run->use.compared_us) ||
        differ_up_to(process_run_gave_up_us(run), process_run_gave_up_us(fresh), run->use.compared_us);
    Fd__Wait__Kind earliest_wait = process_run_earliest_wait(fresh);
    bool moves_clocks = earliest_wait < events->earliest_wait || earliest_wait > process_run_earliest_wait(run);
    bool matters = has_moved || (run->use.is_rank && (has_changed || run->events_end != fresh->events_end));
    events->topology_changed |= has_moved || ends_otherwise || moves_clocks || run->exit != fresh->exit;
    events->has_late_event |= run->use.is_evicted && (matters || ends_otherwise);
    run->use.has_changed |= matters || run->exit != fresh->exit;
    for (unsigned i = 0; !has_moved && run->memberships && i < run->memberships->len; i++)
        g_array_index(fresh->memberships, Membership, i).comm = g_array_index(run->memberships, Membership, i).comm;
}

// Trades what two runs say, so that `run` is up to date and `fresh` can be freed.
static void adopt(ProcessRun *run, ProcessRun *fresh) {
    ProcessRun old = *run;
    *run = *fresh;
    run->use = old.use;
    *fresh = old;
}

// A run that says what it said before is left alone, since its attempt points into it.
static void read_runs_again(JobEvents *events, JobProcess *process) {
    GPtrArray *runs = process_runs_of(process);
    g_autoptr(GPtrArray) former = process->runs;
    unsigned known = former ? former->len : 0;
    events->topology_changed |= runs->len != known;
    for (unsigned i = 0; i < MIN(known, runs->len); i++) {
        ProcessRun *run = former->pdata[i], *fresh = runs->pdata[i];
        int64_t next_us = i + 1 < runs->len ? ((const ProcessRun *)runs->pdata[i + 1])->begin_us : 0;
        note_change(events, run, fresh, !next_us || process->filed.changed_us <= next_us);
        if (run->use.has_changed || !run->use.is_rank)
            adopt(run, fresh);
        runs->pdata[i] = run;
        former->pdata[i] = fresh;
    }
    process->runs = runs;
    process->filed.changed_us = UNCHANGED;
}

void job_events_settle(JobEvents *events) {
    if (events->topology_changed)
        g_ptr_array_sort(events->nodes, compare_nodes);
    unsigned order = 0;
    EACH (JobNode, node, events->nodes) {
        node->order = order++;
        put_in_order(&node->filed, compare_events);
    }
    put_in_order(&events->rank_table, compare_table_entries);
    EACH (JobProcess, process, events->changed_processes) {
        put_in_order(&process->filed, compare_events);
        read_runs_again(events, process);
    }
    g_ptr_array_set_size(events->changed_processes, 0);
}

// A process that is no rank and was not seen to exit may be a launcher, which outlives every attempt.
static bool can_evict(const JobEvents *events, const JobProcess *process) {
    EACH (const ProcessRun, run, process->runs) {
        int64_t last_us = node_time(process->node, MAX(run->last_us, run->exit ? run->exit->time_us : 0));
        if (!run->use.is_evicted || last_us >= events->eviction_horizon_us ||
            (!run->use.is_rank && run->start && !run->exit))
            return false;
    }
    return true;
}

static void drop_process(JobProcess *process) {
    if (!((const ProcessRun *)process->runs->pdata[process->runs->len - 1])->exit)
        g_hash_table_add(process->node->evicted_keys, g_strdup(process->key));
    g_hash_table_remove(process->node->processes, process->key);
}

// The first mark stays, to show that the node has a console.
static void drop_console_lines(JobNode *node, int64_t until_us) {
    GPtrArray *list = node->filed.events;
    unsigned kept = 0, marks = 0;
    EACH (Fd__Event, event, list) {
        bool is_line = (event->fact_case == FD__EVENT__FACT_FAULT && event->fault->during_job) ||
                       (event_is_mark(event, FD__MARK__KIND__ACTIVE) && marks++);
        if (!is_line || !event->time_us || node_time(node, MAX(event->time_us, event->last_us)) >= until_us)
            list->pdata[kept++] = event;
    }
    g_ptr_array_set_size(list, (int)kept);
}

static void move_into_pool(JobEvents *events, const EventList *list) {
    for (unsigned i = 0; i < list->events->len; i++) {
        const FiledEvent *filed = list->events->pdata[i];
        list->events->pdata[i] =
            keep_event(events, &filed->event, digest_of_fact(events, &filed->event), filed->digest);
    }
}

void job_events_shrink(JobEvents *events, int64_t until_us) {
    g_autoptr(Pool) former_pool = events->pool;
    g_autoptr(GPtrArray) former_processes = events->processes;
    g_hash_table_unref(events->by_digest);
    begin_pool(events);
    events->processes = g_ptr_array_new();
    EACH (JobProcess, process, former_processes) {
        if (can_evict(events, process)) {
            events->exited -= process->filed.cap.admitted[FACT_EXIT] > 0;
            drop_process(process);
            continue;
        }
        g_ptr_array_add(events->processes, process);
        move_into_pool(events, &process->filed);
        g_autoptr(GPtrArray) runs = process_runs_of(process);
        for (unsigned i = 0; i < runs->len; i++)
            adopt(process->runs->pdata[i], runs->pdata[i]);
    }
    EACH (JobNode, node, events->nodes) {
        drop_console_lines(node, MIN(until_us, node->eviction_horizon_us));
        move_into_pool(events, &node->filed);
    }
    move_into_pool(events, &events->rank_table);
}

static const char *container_ip_of(const JobNode *node) {
    const char *address = NULL;
    EACH (const Fd__Event, event, node->filed.events)
        if (event->fact_case == FD__EVENT__FACT_SETTING && g_str_equal(event->setting->name, SETTING_CONTAINER_IP))
            address = event->setting->value;
    return address;
}

// An instance that was restarted elsewhere has a new name; the latest holds.
GHashTable *job_events_instances(const JobEvents *events) {
    g_autoptr(GHashTable) by_address = g_hash_table_new(NULL, NULL);
    EACH (const JobNode, node, events->nodes) {
        EACH (const Fd__Event, event, node->filed.events) {
            for (size_t i = 0; event->fact_case == FD__EVENT__FACT_INSTANCE && i < event->instance->n_container_ips;
                 i++) {
                const Fd__Event *known = g_hash_table_lookup(by_address, event->instance->container_ips[i]);
                if (!known || event->time_us >= known->time_us)
                    g_hash_table_insert(by_address, event->instance->container_ips[i], (void *)event);
            }
        }
    }
    GHashTable *instances = g_hash_table_new(NULL, NULL);
    EACH (JobNode, node, events->nodes) {
        const Fd__Event *event = g_hash_table_lookup(by_address, container_ip_of(node));
        if (event)
            g_hash_table_insert(instances, node, event->instance->name);
    }
    return instances;
}
