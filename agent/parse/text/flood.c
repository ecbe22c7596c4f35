// Lines that are counted here are not read, so their counts can be off by a few.
#include "agent/parse/text/flood.h"

#include <xxhash.h>

#include "agent/parse/text/line_shape.h"
#include "common/each.h"

enum {
    // A shorter excerpt is no flood.
    LEAST_LINES = 128,
    EVENTS_A_LINE = 3,
    // Past so many entries in a table, all is forgotten.
    MOST_KNOWN = 4096,
    // Each value sets one of 64 bits. This many take about 37 values, which is more than a server has devices.
    COUNTER_BITS = 28,
    // Lines on each side.
    NEIGHBOURS = 64,
};

// What became of the events of one line.
typedef struct {
    FoldCount counts[EVENTS_A_LINE];
    unsigned events;
    bool is_news, needs_neighbours;
    uint64_t writer; // a hash of whose line it is, and of the faults that it shows
} LineOutcome;

typedef struct {
    uint64_t key;
    LineOutcome outcome;
    int64_t time_of_day_us;
    unsigned occurrences;         // in the excerpt `read_in`
    unsigned read_in, doubted_in; // excerpts, by their number
} KnownLine;

typedef struct {
    uint64_t words;
    uint64_t counters; // a bit for each number that is one
} MessageCounters;

// The values that one writer has given to the numbers of a message.
typedef struct {
    uint64_t key;
    uint64_t bits[SHAPE_NUMBERS];
} SeenValues;

struct Flood {
    const TextFile *file;
    Fold *fold;
    GHashTable *lines, *messages, *values; // sets of the three structs above
    unsigned excerpts;
    int64_t time_of_day_us; // the latest that a line had
    // Of the excerpt that is being read, if it is long enough to learn from.
    const GArray *watched;
    LineOutcome *outcomes;
    unsigned began_in; // see state_of
    bool has_frames, may_be_outlived;
};

static GHashTable *set_new(void) {
    return g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
}

// The member that begins with the key, which is added, as zeros, if there is none.
static void *set_member(GHashTable *set, uint64_t key, size_t size) {
    uint64_t *member = g_hash_table_lookup(set, &key);
    if (member)
        return member;
    if (g_hash_table_size(set) >= MOST_KNOWN)
        g_hash_table_remove_all(set);
    member = g_malloc0(size);
    *member = key;
    g_hash_table_add(set, member);
    return member;
}

Flood *flood_new(const TextFile *file, Fold *fold) {
    Flood flood = {.file = file, .fold = fold, .lines = set_new(), .messages = set_new(), .values = set_new()};
    return g_memdup2(&flood, sizeof flood);
}

void flood_free(Flood *flood) {
    g_hash_table_unref(flood->lines);
    g_hash_table_unref(flood->messages);
    g_hash_table_unref(flood->values);
    g_free(flood);
}

static void read_shape(Flood *flood, const RawLine *line, LineShape *shape) {
    line_shape_read(line->text, shape);
    shape->words = shape_mix(shape->words, shape->count);
    flood->time_of_day_us = shape->time_of_day_us >= 0 ? shape->time_of_day_us : flood->time_of_day_us;
}

// What the console has shown so far that changes the meaning of a line.
static unsigned state_of(const TextFile *file) {
    return file->work_done | file->job_done << 1U | file->run.has_ended << 2U | file->run.launcher_left << 3U;
}

static uint64_t key_of(const Flood *flood, const LineShape *shape) {
    const MessageCounters *message = g_hash_table_lookup(flood->messages, &shape->words);
    uint64_t counters = message ? message->counters : 0;
    uint64_t key = shape_mix(shape_mix(shape->words, counters), state_of(flood->file));
    for (unsigned i = 0; i < shape->count; i++)
        key = counters >> i & 1 ? key : shape_mix(key, shape->numbers[i]);
    return key;
}

static uint64_t key_with_neighbours(const uint64_t *keys, unsigned count, unsigned index) {
    unsigned before = MIN(index, NEIGHBOURS), after = MIN(count - index - 1, NEIGHBOURS);
    return XXH3_64bits_withSeed(keys + index - before, (before + 1 + after) * sizeof *keys, before);
}

typedef struct {
    const KnownLine *known;
    int64_t time_of_day_us;
} RepeatedLine;

static const KnownLine *find_trusted(const Flood *flood, uint64_t key) {
    const KnownLine *known = g_hash_table_lookup(flood->lines, &key);
    return known && known->doubted_in != known->read_in ? known : NULL;
}

static bool find_repeats(Flood *flood, const GArray *lines, RepeatedLine *repeats) {
    g_autofree uint64_t *keys = g_new(uint64_t, lines->len);
    for (unsigned i = 0; i < lines->len; i++) {
        LineShape shape;
        read_shape(flood, &g_array_index(lines, RawLine, i), &shape);
        keys[i] = key_of(flood, &shape);
        repeats[i] = (RepeatedLine){find_trusted(flood, keys[i]), flood->time_of_day_us};
        if (!repeats[i].known)
            return false;
    }
    for (unsigned i = 0; i < lines->len; i++)
        if (repeats[i].known->outcome.needs_neighbours &&
            !(repeats[i].known = find_trusted(flood, key_with_neighbours(keys, lines->len, i))))
            return false;
    return true;
}

unsigned flood_count(Flood *flood, const GArray *lines) {
    if (lines->len < LEAST_LINES)
        return 0;
    g_autofree RepeatedLine *repeats = g_new(RepeatedLine, lines->len);
    if (!find_repeats(flood, lines, repeats))
        return 0;
    for (unsigned i = 0; i < lines->len; i++) {
        const KnownLine *known = repeats[i].known;
        int64_t later_us = repeats[i].time_of_day_us - known->time_of_day_us;
        if (!fold_count_again(flood->fold, known->outcome.counts, known->outcome.events, later_us))
            return i;
    }
    return lines->len;
}

// Of the last line that starts at or before the offset.
static LineOutcome *outcome_at(const Flood *flood, uint64_t offset) {
    unsigned low = 0, high = flood->watched->len;
    while (high - low > 1) {
        unsigned middle = (low + high) / 2;
        *(g_array_index(flood->watched, RawLine, middle).offset <= offset ? &low : &high) = middle;
    }
    return &flood->outcomes[low];
}

static void take(const Fd__Event *event, void *user) {
    const Flood *flood = user;
    FoldCount count;
    bool is_counted = fold_take(flood->fold, event, &count);
    if (!flood->watched)
        return;
    LineOutcome *outcome = outcome_at(flood, event->offset);
    if (is_counted && outcome->events < EVENTS_A_LINE)
        outcome->counts[outcome->events++] = count;
    else
        outcome->is_news = true;
    if (event->fact_case == FD__EVENT__FACT_FAULT)
        outcome->writer = shape_mix(outcome->writer, g_str_hash(event->fault->code));
}

EventSink flood_sink(Flood *flood) {
    return (EventSink){take, flood};
}

void flood_watch(Flood *flood, const GArray *lines) {
    if (lines->len < LEAST_LINES)
        return;
    flood->watched = lines;
    flood->outcomes = g_new0(LineOutcome, lines->len);
    flood->began_in = state_of(flood->file);
    flood->has_frames = flood->may_be_outlived = false;
    flood->excerpts++;
}

void flood_note_entries(Flood *flood, const Excerpt *excerpt) {
    for (const LogEntry *entry = excerpt_begin(excerpt); flood->watched && entry < excerpt_end(excerpt); entry++) {
        const ErrorBlock *block = entry->block;
        const int ids[] = {entry->writer, block->pid, block->rank, block->devices.physical, block->devices.logical};
        LineOutcome *outcome = outcome_at(flood, entry->line->offset);
        for (size_t i = 0; i < G_N_ELEMENTS(ids); i++)
            outcome->writer = shape_mix(outcome->writer, (unsigned)ids[i]);
        outcome->needs_neighbours |=
            block->first_exception || block->has_frames || block->from_cann ||
            (entry->kind != LINE_PLAIN && entry->kind != LINE_PLOG && entry->kind != LINE_BLANK);
        // That depends on steps after the error, and on the times of other records after a traceback.
        flood->has_frames |= block->has_frames;
        flood->may_be_outlived |= entry->outlived || line_shows_progress(entry->kind) || span_has(entry->text, "%|") ||
                                  (flood->has_frames && entry->below_error);
    }
}

static void find_counters(Flood *flood, const LineShape *shape, uint64_t writer) {
    SeenValues *seen = set_member(flood->values, shape_mix(shape->words, writer), sizeof *seen);
    uint64_t counters = 0;
    for (unsigned i = 0; i < shape->count; i++) {
        seen->bits[i] |= UINT64_C(1) << shape->numbers[i] % 64;
        counters |= (uint64_t)(__builtin_popcountll(seen->bits[i]) >= COUNTER_BITS) << i;
    }
    if (counters)
        ((MessageCounters *)set_member(flood->messages, shape->words, sizeof(MessageCounters)))->counters |= counters;
}

// The first occurrence in an excerpt may lack the lines above it, so the second stands for the rest.
static void learn_line(Flood *flood, uint64_t key, const LineOutcome *outcome, int64_t time_of_day_us) {
    KnownLine *known = set_member(flood->lines, key, sizeof *known);
    bool needs_neighbours = known->outcome.needs_neighbours || outcome->needs_neighbours;
    if (!known->read_in || outcome->is_news || flood->may_be_outlived || flood->began_in != state_of(flood->file))
        known->doubted_in = flood->excerpts;
    known->occurrences = known->read_in == flood->excerpts ? known->occurrences + 1 : 1;
    known->read_in = flood->excerpts;
    if (known->occurrences <= 2) {
        known->outcome = *outcome;
        known->time_of_day_us = time_of_day_us;
    }
    known->outcome.needs_neighbours = needs_neighbours;
}

void flood_learn(Flood *flood) {
    const GArray *lines = g_steal_pointer(&flood->watched);
    g_autofree LineOutcome *outcomes = g_steal_pointer(&flood->outcomes);
    if (!lines)
        return;
    g_autofree uint64_t *keys = g_new(uint64_t, lines->len);
    g_autofree int64_t *times_us = g_new(int64_t, lines->len);
    for (unsigned i = 0; i < lines->len; i++) {
        LineShape shape;
        read_shape(flood, &g_array_index(lines, RawLine, i), &shape);
        find_counters(flood, &shape, outcomes[i].writer);
        keys[i] = key_of(flood, &shape);
        times_us[i] = flood->time_of_day_us;
        learn_line(flood, keys[i], &outcomes[i], times_us[i]);
    }
    for (unsigned i = 0; i < lines->len; i++) {
        const KnownLine *known = g_hash_table_lookup(flood->lines, &keys[i]);
        if (known && known->outcome.needs_neighbours)
            learn_line(flood, key_with_neighbours(keys, lines->len, i), &outcomes[i], times_us[i]);
    }
}
