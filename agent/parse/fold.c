#include "agent/parse/fold.h"

#include <stdlib.h>

#include "common/limits.h"
#include "common/walltime.h"

// An event that stands for its repeats.
typedef struct {
    Fd__Event *event;
    uint32_t sent_count;
} Run;

struct Fold {
    EventSink output;
    GHashTable *runs;  // GString key -> Run
    GHashTable *codes; // of the faults sent
    GString *key;
    unsigned sent;
    bool has_unsent_counts;
    Fd__Event *first_dropped;
    uint64_t dropped, reported_dropped;
};

static void free_key(void *key) {
    g_string_free(key, TRUE);
}

static void free_run(void *data) {
    Run *run = data;
    event_free(run->event);
    g_free(run);
}

Fold *fold_new(EventSink output) {
    Fold *fold = g_new0(Fold, 1);
    fold->output = output;
    fold->runs = g_hash_table_new_full((GHashFunc)g_string_hash, (GEqualFunc)g_string_equal, free_key, free_run);
    fold->codes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    fold->key = g_string_new(NULL);
    return fold;
}

void fold_free(Fold *fold) {
    if (!fold)
        return;
    g_hash_table_unref(fold->runs);
    g_hash_table_unref(fold->codes);
    free_key(fold->key);
    event_free(fold->first_dropped);
    g_free(fold);
}

// Lines of a block are not folded: the engine joins them by their order.
static bool folds(const Fd__Event *event) {
    switch (event->fact_case) {
    case FD__EVENT__FACT_FAULT:
        return !event->fault->cleared;
    case FD__EVENT__FACT_IDENTITY:
        return event->identity->step == FD__IDENTITY__STEP__DEVICE;
    case FD__EVENT__FACT_WAIT:
        return event->wait->kind == FD__WAIT__KIND__LINK || event->wait->kind == FD__WAIT__KIND__PROBE ||
               event->wait->kind == FD__WAIT__KIND__SOCKET || event->wait->kind == FD__WAIT__KIND__RUNTIME;
    case FD__EVENT__FACT_HEARTBEAT:
    case FD__EVENT__FACT_CQE:
    case FD__EVENT__FACT_SETTING:
    case FD__EVENT__FACT_KV_LINK:
    case FD__EVENT__FACT_INSTANCE:
    case FD__EVENT__FACT_GAP:
        return true;
    default:
        return false;
    }
}

static bool is_restart(const Fd__Event *event) {
    return event_is_mark(event, FD__MARK__KIND__START) || event_is_mark(event, FD__MARK__KIND__RUNTIME_START) ||
           event_is_mark(event, FD__MARK__KIND__RESUME);
}

// What follows a recovery is news, not a repeat of what was recovered from.
static bool is_recovery(const Fd__Event *event) {
    return is_restart(event) || event_is_mark(event, FD__MARK__KIND__ALLOCATION_RECOVERED) ||
           event_is_mark(event, FD__MARK__KIND__RETRY_SUCCEEDED) ||
           (event->fact_case == FD__EVENT__FACT_FAULT && event->fault->cleared);
}

static void build_key(GString *key, const Fd__Event *event) {
    const int32_t head[] = {(int32_t)event->fact_case, event->device, event->pid};
    g_string_append_len(g_string_truncate(key, 0), (const char *)head, sizeof head);
    if (event->fact_case == FD__EVENT__FACT_FAULT) {
        g_string_append_c(key, (char)event->fault->logical_device);
        g_string_append_c(key, (char)(event->fault->incidental + 2 * event->fault->unexplained));
        g_string_append(key, event->fault->code);
        const Fd__ConsoleLine *line = event->fault->console;
        if (line)
            g_string_append_printf(key, " %d %d %d %s", line->rank, line->local_rank, line->reach, line->host);
        return;
    }
    const ProtobufCMessage *fact = &event->start->base; // every member of the union is a message
    g_string_set_size(key, sizeof head + protobuf_c_message_get_packed_size(fact));
    protobuf_c_message_pack(fact, (uint8_t *)key->str + sizeof head);
}

static void send_count(Fold *fold, Run *run) {
    if (run->event->count == run->sent_count)
        return;
    run->sent_count = run->event->count;
    event_emit(fold->output, run->event);
}

static void send_counts(Fold *fold, bool all) {
    if (!fold->has_unsent_counts)
        return;
    fold->has_unsent_counts = false;
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, fold->runs);
    for (Run *run; g_hash_table_iter_next(&iterator, NULL, (void **)&run);) {
        if (all || run->event->count / 2 >= run->sent_count)
            send_count(fold, run);
        fold->has_unsent_counts |= run->event->count != run->sent_count;
    }
}

static bool absorb_repeat(Fold *fold, const Fd__Event *event) {
    Run *run = g_hash_table_lookup(fold->runs, fold->key);
    if (!run)
        return false;
    Fd__Event *first = run->event;
    if (event->time_us < first->time_us ||
        event->time_us - MAX(first->time_us, first->last_us) > LIMIT_REPEAT_GAP_S * US_PER_S) {
        send_count(fold, run);
        return false;
    }
    first->count += MIN(event->count, UINT32_MAX - first->count);
    first->last_us = MAX(first->last_us, event->time_us);
    fold->has_unsent_counts = true;
    return true;
}

bool fold_is_full(const Fold *fold) {
    return fold->sent >= LIMIT_PROCESS_EVENTS;
}

static bool has_room(Fold *fold, const Fd__Event *event) {
    bool new_code = event->fact_case == FD__EVENT__FACT_FAULT &&
                    g_hash_table_size(fold->codes) < LIMIT_PROCESS_EVENTS / 10 &&
                    g_hash_table_add(fold->codes, g_strdup(event->fault->code));
    if (!fold_is_full(fold)) {
        fold->sent++;
        return true;
    }
    if (new_code || is_restart(event) || (event->fact_case == FD__EVENT__FACT_IDENTITY && !folds(event)))
        return true;
    if (!fold->dropped++)
        fold->first_dropped = event_copy(event);
    return false;
}

// Each traceback may be the last words of another process, so they fold only in a flood.
static bool stays_apart(const Fold *fold, const Fd__Event *event) {
    const Fd__ConsoleLine *line = event->fact_case == FD__EVENT__FACT_FAULT ? event->fault->console : NULL;
    return line && *line->exception && !event->fault->incidental && fold->sent < LIMIT_PROCESS_EVENTS / 10;
}

static void take(const Fd__Event *event, void *user) {
    Fold *fold = user;
    bool folding = folds(event) && !stays_apart(fold, event);
    if (folding) {
        build_key(fold->key, event);
        if (absorb_repeat(fold, event))
            return;
    }
    if (!has_room(fold, event))
        return;
    if (folding) {
        Run run = {event_copy(event), event->count};
        g_hash_table_replace(fold->runs, g_string_new_len(fold->key->str, (gssize)fold->key->len),
                             g_memdup2(&run, sizeof run));
    } else if (is_recovery(event)) {
        send_counts(fold, true);
        g_hash_table_remove_all(fold->runs);
    }
    event_emit(fold->output, event);
}

EventSink fold_sink(Fold *fold) {
    return (EventSink){take, fold};
}

static void report_dropped(Fold *fold) {
    fold->reported_dropped = fold->dropped;
    Fd__Gap gap = FD__GAP__INIT;
    gap.reason = EVENT_STRING("holds more distinct events than are kept for one process");
    gap.lost = fold->dropped;
    Fd__Event event = *fold->first_dropped;
    event.text = EVENT_STRING("");
    event.fact_case = FD__EVENT__FACT_GAP;
    event.gap = &gap;
    event_emit(fold->output, &event);
}

void fold_flush(Fold *fold, bool finished) {
    send_counts(fold, finished);
    if (fold->dropped > fold->reported_dropped && (finished || fold->dropped / 2 >= fold->reported_dropped))
        report_dropped(fold);
}
