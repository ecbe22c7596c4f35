// Both files come nested by step and kind of operator, or flat. So places are read from the inside out.
#include <string.h>

#include "common/span.h"
#include "fdctl/comm/read/json_stream.h"
#include "fdctl/comm/read/summary.h"

typedef struct {
    Summary *summary;
    int entry_depth;  // of the members of the operator that is being read, or 0 outside one
    const char *step; // NULL in a flat file
    char *name;
    const char *group_key;
    OpRecord *record; // NULL if it is not wanted
    LinkType link;    // LINK_UNKNOWN outside the bandwidth figures
    Packets packets;
    Cell cell;
} SummaryJsonReader;

static bool is_operator(const JsonPlace *place) {
    return place->depth == 3 || (place->depth == 1 && !g_str_has_prefix(json_place_key(place, 0), "step"));
}

// Returns whether an operator begins here. Its key is name@group.
static bool begin_operator(const JsonPlace *place, SummaryJsonReader *reader) {
    if (reader->entry_depth || !is_operator(place))
        return false;
    reader->entry_depth = place->depth + 1;
    reader->step = place->depth == 3 ? json_place_key(place, 2) : NULL;
    g_free(reader->name);
    reader->name = g_strdup(json_place_key(place, 0));
    char *at = strrchr(reader->name, '@');
    reader->group_key = at ? at + 1 : "";
    if (at)
        *at = '\0';
    return true;
}

// 0 for the members of an operator, 1 for theirs, and so on. Negative outside an operator.
static int level(const JsonPlace *place, const SummaryJsonReader *reader) {
    return reader->entry_depth ? place->depth - reader->entry_depth : -1;
}

static void leave_operator(const JsonPlace *place, void *context) {
    SummaryJsonReader *reader = context;
    if (place->depth < reader->entry_depth)
        reader->entry_depth = 0;
}

static void enter_times(const JsonPlace *place, void *context) {
    SummaryJsonReader *reader = context;
    if (begin_operator(place, reader))
        reader->record = summary_record(reader->summary, reader->step, reader->name, reader->group_key);
    else if (level(place, reader) <= 1)
        reader->link = level(place, reader) == 1 ? link_from_name(json_place_key(place, 0)) : LINK_UNKNOWN;
}

static void set_time(OpRecord *record, const char *key, const char *text) {
    const struct {
        const char *key;
        double *field;
    } fields[] = {
        {"Start Timestamp(us)", &record->start_us},
        {"Elapse Time(ms)", &record->traffic.elapse_ms},
        {"Transit Time(ms)", &record->traffic.transit_ms},
        {"Wait Time(ms)", &record->traffic.wait_ms},
        {"Synchronization Time(ms)", &record->traffic.sync_ms},
        {"Idle Time(ms)", &record->traffic.idle_ms},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(fields); i++) {
        if (strcmp(key, fields[i].key) == 0)
            *fields[i].field = json_number(text);
    }
}

static void set_flow(Traffic *traffic, LinkType link, const char *key, const char *text) {
    bool is_size = strcmp(key, "Transit Size(MB)") == 0;
    double value = is_size || strcmp(key, "Transit Time(ms)") == 0 ? json_number(text) : 0;
    if (value > 0)
        *(is_size ? &traffic_flow(traffic, link)->size_mb : &traffic_flow(traffic, link)->time_ms) = value;
}

// "Size Distribution": {"<size>": [count, time]}
static void set_packets(const JsonPlace *place, SummaryJsonReader *reader, const char *text) {
    if (place->indexes[place->depth - 1] == 0) {
        reader->packets = (Packets){.size_mb = json_number(json_place_key(place, 1)), .count = json_number(text)};
    } else {
        reader->packets.time_ms = json_number(text);
        traffic_add_packets(&reader->record->traffic, reader->link, reader->packets);
    }
}

static void on_time_value(const JsonPlace *place, const char *text, void *context) {
    SummaryJsonReader *reader = context;
    int depth = level(place, reader);
    // Most values are zero, and need no reading; but a count and a time of packets go in pairs.
    if (!reader->record || (depth != 4 && strcmp(text, "0") == 0))
        return;
    if (depth == 1)
        set_time(reader->record, json_place_key(place, 0), text);
    else if (depth == 2 && reader->link < FLOW_LINKS)
        set_flow(&reader->record->traffic, reader->link, json_place_key(place, 0), text);
    else if (depth == 4 && reader->link < FLOW_LINKS)
        set_packets(place, reader, text);
}

static void enter_matrix(const JsonPlace *place, void *context) {
    SummaryJsonReader *reader = context;
    if (begin_operator(place, reader) || level(place, reader) != 0)
        return;
    Span ends = span_of(json_place_key(place, 0));
    reader->cell = (Cell){.name = profile_name(reader->name),
                          .op_name = "",
                          .group = profile_group(reader->summary->profile, reader->group_key),
                          .src = span_id(ends),
                          .dst = span_id(span_after(ends, "-")),
                          .link = LINK_UNKNOWN};
}

static void on_matrix_value(const JsonPlace *place, const char *text, void *context) {
    Cell *cell = &((SummaryJsonReader *)context)->cell;
    const char *key = json_place_key(place, 0);
    if (g_str_equal(key, "Transport Type"))
        cell->link = link_from_name(text);
    else if (g_str_equal(key, "Transit Size(MB)"))
        cell->size_mb = json_number(text);
    else if (g_str_equal(key, "Transit Time(ms)"))
        cell->time_ms = json_number(text);
    else if (g_str_equal(key, "Op Name"))
        cell->op_name = profile_name(text);
}

static void leave_matrix(const JsonPlace *place, void *context) {
    SummaryJsonReader *reader = context;
    if (level(place, reader) == 0)
        summary_add_cell(reader->summary, reader->step, reader->cell);
    leave_operator(place, reader);
}

static bool read_file(Summary *summary, const char *path, const JsonHandlers *handlers, GError **error) {
    SummaryJsonReader reader = {.summary = summary, .link = LINK_UNKNOWN};
    bool read = json_stream_file(path, handlers, &reader, error);
    g_free(reader.name);
    return read;
}

bool summary_read_times_json(Summary *summary, const char *path, GError **error) {
    return read_file(summary, path, &(JsonHandlers){enter_times, leave_operator, on_time_value}, error);
}

bool summary_read_matrix_json(Summary *summary, const char *path, GError **error) {
    return read_file(summary, path, &(JsonHandlers){enter_matrix, leave_matrix, on_matrix_value}, error);
}
