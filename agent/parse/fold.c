#include "agent/parse/fold.h"

#include <string.h>

#include "agent/parse/origin.h"
#include "common/each.h"
#include "common/language.h"
#include "common/limits.h"

#define REPEAT_GAP_US (LIMIT_REPEAT_GAP_S * US_PER_S)
// No process fails, recovers and fails again within this time.
#define SHORTEST_RECOVERY_US (2 * US_PER_S)
// Samples are this share apart of the time since the last news, up to a limit.
#define SAMPLE_SHARE 8
#define SAMPLE_GAP_US (300 * US_PER_S)

enum {
    // As many as a report lists of one fault.
    EVENTS_A_DOUBLING = 50,
    MOST_DOUBLINGS = 20,
    MOST_CAPS = 4096,
    // With more repeats than this a recovery ends them all, instead of looking for those that it withdraws.
    MOST_SEARCHED = 256,
};

typedef struct {
    FactCap cap;
    Fd__Event *first_refused;
    uint64_t refused, reported;
} WriterCap;

struct WriterCaps {
    GHashTable *by_writer;
};

// The occurrences of one line.
typedef struct Repeat {
    Fd__Event *event; // the latest that was sent, with the repeats since
    uint32_t events, sent_count;
    int64_t sent_last_us;
    bool is_withdrawn;
    Fd__Event *held; // an occurrence that will probably be withdrawn too, and then need not be sent
} Repeat;

struct Fold {
    EventSink output;
    WriterCap *writer;
    GHashTable *repeats; // GString key -> Repeat
    unsigned era;        // how often they were all ended
    GString *key;
    bool has_unsent, has_news;
    Fd__Event *held_sample;
    int64_t sample_us, quiet_since_us; // of the latest sample sent, and of the first since the last news
};

static void free_cap(void *data) {
    WriterCap *writer = data;
    fact_cap_clear(&writer->cap);
    event_free(writer->first_refused);
    g_free(writer);
}

WriterCaps *writer_caps_new(void) {
    WriterCaps caps = {g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_cap)};
    return g_memdup2(&caps, sizeof caps);
}

void writer_caps_free(WriterCaps *caps) {
    g_hash_table_unref(caps->by_writer);
    g_free(caps);
}

// Those that come after the first few thousand share one.
static WriterCap *cap_of(WriterCaps *caps, int pid, int device) {
    g_autofree char *key = g_strdup_printf("%d %d", pid, device);
    if (g_hash_table_size(caps->by_writer) >= MOST_CAPS && !g_hash_table_contains(caps->by_writer, key))
        *key = '\0';
    if (!g_hash_table_contains(caps->by_writer, key))
        g_hash_table_insert(caps->by_writer, g_strdup(key), g_new0(WriterCap, 1));
    return g_hash_table_lookup(caps->by_writer, key);
}

static void free_key(void *key) {
    g_string_free(key, TRUE);
}

static void free_repeat(void *data) {
    Repeat *repeat = data;
    event_free(repeat->event);
    event_free(repeat->held);
    g_free(repeat);
}

Fold *fold_new(WriterCaps *caps, int pid, int device, EventSink output) {
    Fold *fold = g_new(Fold, 1);
    *fold = (Fold){
        .output = output,
        .writer = cap_of(caps, pid, device),
        .repeats = g_hash_table_new_full((GHashFunc)g_string_hash, (GEqualFunc)g_string_equal, free_key, free_repeat),
        .key = g_string_new(NULL),
    };
    return fold;
}

void fold_free(Fold *fold) {
    g_hash_table_unref(fold->repeats);
    free_key(fold->key);
    event_free(fold->held_sample);
    g_free(fold);
}

// Leaves out all but words without a digit: numbers, addresses and times differ between repeats.
static void append_words(GString *key, const char *text) {
    size_t start = key->len;
    char *out = g_string_set_size(key, start + strlen(text))->str + start;
    while (*text) {
        char *word = out;
        bool has_digit = false;
        for (; g_ascii_isalnum(*text); text++) {
            has_digit |= g_ascii_isdigit(*text);
            *out++ = *text;
        }
        out = has_digit ? word : out;
        for (; *text && !g_ascii_isalnum(*text); text++)
            if ((unsigned char)*text > 0x7f)
                *out++ = *text;
    }
    g_string_truncate(key, (size_t)(out - key->str));
}

static void build_key(GString *key, const Fd__Event *event) {
    const int32_t head[] = {(int32_t)event->fact_case, fact_kind(event), event->device, event->pid};
    g_string_append_len(g_string_truncate(key, 0), (const char *)head, sizeof head);
    const char *text = event->text;
    if (event->fact_case == FD__EVENT__FACT_FAULT) {
        g_string_append_c(key, (char)event->fault->logical_device);
        g_string_append_c(key, (char)event->fault->unexplained);
        g_string_append(key, event->fault->code);
        const Fd__ConsoleLine *line = event->fault->console;
        if (line)
            g_string_append_printf(key, " %d %d %d %s ", line->rank, line->local_rank, line->reach, line->host);
        text = line && *line->exception ? line->exception : text;
    } else {
        const ProtobufCMessage *fact = &event->start->base; // every member of the union is a message
        g_string_set_size(key, sizeof head + protobuf_c_message_get_packed_size(fact));
        protobuf_c_message_pack(fact, (uint8_t *)key->str + sizeof head);
    }
    if (fact_policy(event)->folds_by_text)
        append_words(key, text);
}

static Repeat *find_repeat(Fold *fold, const Fd__Event *event) {
    if (fact_policy(event)->unfolded == FACT_NEVER_FOLDS)
        return NULL;
    build_key(fold->key, event);
    return g_hash_table_lookup(fold->repeats, fold->key);
}

static int64_t latest_us(const Fd__Event *event) {
    return MAX(event->time_us, event->last_us);
}

static void raise_count(Fold *fold, Fd__Event *first, uint32_t more, int64_t last_us) {
    first->count += MIN(more, UINT32_MAX - first->count);
    first->last_us = MAX(first->last_us, last_us);
    fold->has_unsent = true;
}

static void add_count(Fold *fold, Fd__Event *first, const Fd__Event *later) {
    raise_count(fold, first, later->count, latest_us(later));
}

static void send_count(Fold *fold, Repeat *repeat) {
    if (!repeat->event || repeat->event->count == repeat->sent_count)
        return;
    repeat->sent_count = repeat->event->count;
    repeat->sent_last_us = latest_us(repeat->event);
    event_emit(fold->output, repeat->event);
}

static bool admit(Fold *fold, const Fd__Event *event) {
    WriterCap *writer = fold->writer;
    bool is_admitted = fact_cap_admit(&writer->cap, event);
    if (!is_admitted && !writer->refused++)
        writer->first_refused = event_copy(event);
    if (is_admitted && !fact_policy(event)->is_sampled) {
        fold->has_news = true;
        fold->quiet_since_us = 0;
    }
    return is_admitted;
}

// Sends an occurrence as an event of its own, into which later ones fold.
static void send_anew(Fold *fold, Repeat *repeat, const Fd__Event *event) {
    send_count(fold, repeat);
    event_free(repeat->event);
    repeat->event = event_copy(event);
    repeat->events++;
    repeat->sent_count = 0;
    repeat->is_withdrawn = false;
    send_count(fold, repeat);
}

static void release_held(Fold *fold, Repeat *repeat) {
    g_autoptr(Fd__Event) held = g_steal_pointer(&repeat->held);
    if (held && admit(fold, held))
        send_anew(fold, repeat, held);
}

// A verdict needs to know whether a wait or a fault is still being repeated, and with other news, whether any line is.
// Other counts wait until they have doubled, so an agent that is killed can lose up to half of one.
static bool is_count_due(const Fold *fold, const Repeat *repeat) {
    const FactPolicy *policy = fact_policy(repeat->event);
    bool is_evidence = !policy->folds_by_text && !policy->reach_us && !repeat->is_withdrawn;
    int64_t unsent_us = latest_us(repeat->event) - repeat->sent_last_us;
    return repeat->event->count / 2 >= repeat->sent_count || (fold->has_news && unsent_us > REPEAT_GAP_US) ||
           (is_evidence && unsent_us > SAMPLE_GAP_US);
}

static void send_unsent(Fold *fold, bool all) {
    if (!fold->has_unsent)
        return;
    fold->has_unsent = false;
    EACH_VALUE (Repeat, repeat, fold->repeats) {
        release_held(fold, repeat);
        if (all || is_count_due(fold, repeat))
            send_count(fold, repeat);
        fold->has_unsent |= repeat->event->count != repeat->sent_count;
    }
}

static void end_repeats(Fold *fold) {
    send_unsent(fold, true);
    g_hash_table_remove_all(fold->repeats);
    fold->era++;
}

// Returns whether the recovery withdraws anything that was sent. If not, it is a mere repeat itself.
static bool withdraw(Fold *fold, const Fd__Event *recovery) {
    bool is_needed = g_hash_table_size(fold->repeats) > MOST_SEARCHED;
    if (is_needed)
        end_repeats(fold);
    int64_t reach_us = fact_policy(recovery)->reach_us;
    EACH_VALUE (Repeat, repeat, fold->repeats) {
        const Fd__Event *error = repeat->held ?: repeat->is_withdrawn ? NULL : repeat->event;
        if (!error || fact_policy(error)->reach_us || recovery->time_us - latest_us(error) > reach_us ||
            !fact_withdraws(recovery, error))
            continue;
        if (repeat->held && recovery->time_us - error->time_us <= reach_us)
            add_count(fold, repeat->event, error);
        else
            release_held(fold, repeat);
        g_clear_pointer(&repeat->held, event_free);
        is_needed |= !repeat->is_withdrawn;
        repeat->is_withdrawn = true;
    }
    return is_needed;
}

static bool follows(int64_t time_us, const Fd__Event *earlier, int64_t gap_us) {
    return time_us >= earlier->time_us && time_us - latest_us(earlier) <= gap_us;
}

static unsigned doublings_of(const Repeat *repeat, const FactPolicy *policy) {
    return MIN((repeat->events - policy->unfolded) / EVENTS_A_DOUBLING, MOST_DOUBLINGS);
}

static bool goes_on_at(int64_t time_us, const Repeat *repeat, const FactPolicy *policy) {
    unsigned doublings = doublings_of(repeat, policy);
    int64_t gap_us = policy->may_recur && !doublings ? SHORTEST_RECOVERY_US
                                                     : REPEAT_GAP_US << (policy->may_be_noise ? doublings : 0);
    return !repeat->is_withdrawn && (policy->reach_us || follows(time_us, repeat->event, gap_us));
}

static bool absorb(Fold *fold, Repeat *repeat, const Fd__Event *event) {
    const FactPolicy *policy = fact_policy(event);
    if (!repeat || repeat->events < policy->unfolded)
        return false;
    if (repeat->held && !follows(event->time_us, repeat->held, REPEAT_GAP_US))
        release_held(fold, repeat);
    if (repeat->held) {
        add_count(fold, repeat->held, event);
    } else if (repeat->is_withdrawn && doublings_of(repeat, policy)) {
        repeat->held = event_copy(event);
        fold->has_unsent = true;
    } else if (goes_on_at(event->time_us, repeat, policy)) {
        add_count(fold, repeat->event, event);
    } else {
        return false;
    }
    return true;
}

bool fold_take_repeat(Fold *fold, const Fd__Event *event) {
    return absorb(fold, find_repeat(fold, event), event);
}

// For the key that find_repeat has just looked for.
static Repeat *add_repeat(Fold *fold) {
    if (g_hash_table_size(fold->repeats) >= LIMIT_PROCESS_EVENTS)
        end_repeats(fold);
    Repeat *repeat = g_new0(Repeat, 1);
    g_hash_table_insert(fold->repeats, g_string_new_len(fold->key->str, (gssize)fold->key->len), repeat);
    return repeat;
}

static void send_sample(Fold *fold, const Fd__Event *event) {
    fold->sample_us = event->time_us;
    fold->quiet_since_us = fold->quiet_since_us ?: event->time_us;
    if (admit(fold, event))
        event_emit(fold->output, event);
    g_clear_pointer(&fold->held_sample, event_free);
}

static bool is_sample_due(const Fold *fold, int64_t time_us) {
    return !fold->quiet_since_us || time_us < fold->sample_us ||
           time_us - fold->sample_us > MIN((time_us - fold->quiet_since_us) / SAMPLE_SHARE, SAMPLE_GAP_US);
}

static void take_sample(Fold *fold, const Fd__Event *event) {
    if (is_sample_due(fold, event->time_us)) {
        send_sample(fold, event);
    } else {
        event_free(fold->held_sample);
        fold->held_sample = event_copy(event);
    }
}

bool fold_take(Fold *fold, const Fd__Event *event, FoldCount *count) {
    FactKind kind = fact_kind(event);
    const FactPolicy *policy = fact_kind_policy(kind);
    if (policy->is_sampled) {
        take_sample(fold, event);
        return false;
    }
    if (policy->ends_repeats)
        end_repeats(fold);
    bool is_needed = policy->reach_us && withdraw(fold, event);
    Repeat *repeat = find_repeat(fold, event);
    bool is_repeat = !is_needed && absorb(fold, repeat, event);
    if (is_repeat || !admit(fold, event)) {
        *count = (FoldCount){is_repeat ? repeat : NULL, kind, fold->era, event->time_us, event->wall_us};
        return !policy->reach_us && !policy->ends_repeats;
    }
    if (policy->unfolded == FACT_NEVER_FOLDS)
        event_emit(fold->output, event);
    else
        send_anew(fold, repeat ?: add_repeat(fold), event);
    return false;
}

// A line without a time keeps none.
static int64_t moved_us(int64_t time_us, int64_t later_us) {
    return time_us ? time_us + later_us : 0;
}

static bool is_only_counted(const Fold *fold, const FoldCount *count, int64_t later_us) {
    if (count->era != fold->era)
        return false;
    if (!count->repeat)
        return fold_is_full(fold, count->kind, moved_us(count->wall_us, later_us));
    return goes_on_at(moved_us(count->time_us, later_us), count->repeat, fact_kind_policy(count->kind));
}

bool fold_count_again(Fold *fold, const FoldCount *counts, unsigned number, int64_t later_us) {
    for (const FoldCount *count = counts; count < counts + number; count++)
        if (!is_only_counted(fold, count, later_us))
            return false;
    for (const FoldCount *count = counts; count < counts + number; count++)
        if (count->repeat)
            raise_count(fold, count->repeat->event, 1, moved_us(count->time_us, later_us));
        else
            fold->writer->refused++;
    return true;
}

static void take(const Fd__Event *event, void *fold) {
    FoldCount unused;
    fold_take(fold, event, &unused);
}

EventSink fold_sink(Fold *fold) {
    return (EventSink){take, fold};
}

bool fold_is_full(const Fold *fold, FactKind kind, int64_t wall_us) {
    return fact_cap_is_full(&fold->writer->cap, kind, wall_us);
}

static void report_refused(Fold *fold) {
    WriterCap *writer = fold->writer;
    writer->reported = writer->refused;
    Fd__Gap *gap = EVENT_GAP(N_("holds more distinct events than are kept for one process"), .lost = writer->refused);
    Fd__Event event = *writer->first_refused;
    event.text = EVENT_STRING("");
    emit_fact(fold->output, event, &gap->base);
}

void fold_flush(Fold *fold, bool finished) {
    send_unsent(fold, finished);
    if (fold->held_sample && (finished || fold->has_news))
        send_sample(fold, fold->held_sample);
    fold->has_news = false;
    const WriterCap *writer = fold->writer;
    if (writer->refused > writer->reported && (finished || writer->refused / 2 >= writer->reported))
        report_refused(fold);
}
