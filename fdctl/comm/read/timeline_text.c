#include "fdctl/comm/read/timeline_text.h"

#include <math.h>
#include <stdlib.h>

#include "common/csv_table.h"
#include "common/each.h"
#include "common/span.h"
#include "fdctl/comm/read/json_stream.h"
#include "fdctl/comm/read/metadata.h"
#include "fdctl/comm/statistics.h"
#include "fdctl/comm/timeline.h"

typedef struct {
    Subtask subtask; // its plane is the trace's thread
    int64_t process;
    const char *op_name; // NULL for a sub-task
} TraceEvent;

// Communication operators and their sub-tasks from a Chrome trace: trace_view.json, or the slices of msprof_*.json.
typedef struct {
    GArray *events;
    int64_t process; // the one that holds communication
    // The event that is being read.
    TraceEvent event;
    int64_t duration_ns;
    bool over_rdma, names_process;
    GString *name;
} Trace;

int64_t microseconds_as_ns(const char *text) {
    char *end;
    long double ns = strtold(text, &end) * 1000;
    return end > text && !*end && ns >= 0 && ns < LATEST_NS ? llroundl(ns) : -1;
}

// Appends a CommOp of which no more than the name and the times are known.
static void trace_add_operator(GArray *ops, TimedTask task) {
    Span digits = span_until(span_after(span_of(task.name), "__"), "_");
    g_autofree char *key = g_strndup(digits.at ?: "", digits.len);
    CommOp op = {
        .task = task, .id = ops->len, .group_id = "", .group_key = g_intern_string(key), .type = "", .data_type = ""};
    g_array_append_val(ops, op);
}

static LinkType link_of(const char *type) {
    if (g_str_equal(type, "ON_CHIP"))
        return LINK_LOCAL;
    return g_str_equal(type, "HCCS_SW") ? LINK_HCCS : link_from_name(type);
}

static void set_argument(Trace *trace, const char *key, const char *text) {
    Subtask *subtask = &trace->event.subtask;
    int64_t number = span_int(span_of(text), NO_RANK);
    if (g_str_equal(key, "src rank"))
        subtask->src = (int)number;
    else if (g_str_equal(key, "dst rank"))
        subtask->dst = (int)number;
    else if (g_str_equal(key, "size(Byte)"))
        subtask->bytes = CLAMP(number, 0, MOST_BYTES);
    else if (g_str_equal(key, "link type"))
        subtask->link = link_of(text);
    else if (g_str_equal(key, "transport type"))
        trace->over_rdma = g_str_equal(text, "RDMA");
    else if (g_str_equal(key, "name"))
        trace->names_process = g_str_equal(text, "HCCL") || g_str_equal(text, "Communication");
}

static void on_value(const JsonPlace *place, const char *text, void *context) {
    Trace *trace = context;
    const char *key = json_place_key(place, 0);
    if (place->depth == 3)
        set_argument(trace, key, text);
    else if (g_str_equal(key, "name"))
        g_string_assign(trace->name, text);
    else if (g_str_equal(key, "pid"))
        trace->event.process = span_int(span_of(text), 0);
    else if (g_str_equal(key, "tid"))
        trace->event.subtask.plane = (int)span_int(span_of(text), 0);
    else if (g_str_equal(key, "ts"))
        trace->event.subtask.start_ns = microseconds_as_ns(text);
    else if (g_str_equal(key, "dur"))
        trace->duration_ns = microseconds_as_ns(text);
}

static void on_enter(const JsonPlace *place, void *context) {
    Trace *trace = context;
    if (place->depth != 1)
        return;
    trace->event = (TraceEvent){.subtask = {.start_ns = -1, .src = NO_RANK, .link = LINK_UNKNOWN}};
    trace->duration_ns = -1;
    trace->over_rdma = trace->names_process = false;
    g_string_truncate(trace->name, 0);
}

static void on_leave(const JsonPlace *place, void *context) {
    // The trace does not tell a payload from a notification, which is one word long. That is unconfirmed on a real
    // trace with RDMA.
    enum { NOTIFICATION_BYTES = 8 };
    Trace *trace = context;
    Subtask *subtask = &trace->event.subtask;
    if (place->depth != 1)
        return;
    if (trace->names_process && g_str_equal(trace->name->str, "process_name"))
        trace->process = trace->event.process;
    bool is_operator = subtask->src < 0 && g_str_has_prefix(trace->name->str, "hcom_");
    if (subtask->start_ns < 0 || trace->duration_ns < 0 || (subtask->src < 0 && !is_operator))
        return;
    trace->event.op_name = is_operator ? profile_name(trace->name->str) : NULL;
    subtask->end_ns = subtask->start_ns + trace->duration_ns;
    subtask->dst = subtask->dst < 0 ? subtask->src : subtask->dst;
    subtask->kind = subtask_kind(trace->name->str, trace->over_rdma && subtask->bytes > NOTIFICATION_BYTES);
    g_array_append_val(trace->events, trace->event);
}

// Adds one file to a Trace. A damaged one adds nothing.
static bool trace_read(const char *path, void *context, GError **error) {
    Trace *trace = context;
    guint before = trace->events->len;
    g_auto(SavedLanguage) saved = language_use_english();
    bool read = json_stream_file(path, &(JsonHandlers){on_enter, on_leave, on_value}, trace, error);
    if (!read)
        g_array_set_size(trace->events, before);
    return read;
}

static int compare_events(const void *a, const void *b) {
    const TraceEvent *x = a, *y = b;
    return ORDER(x->subtask.start_ns, y->subtask.start_ns) ?: ORDER(!x->op_name, !y->op_name);
}

static int compare_threads(const void *a, const void *b) {
    return ORDER(GPOINTER_TO_INT(a), GPOINTER_TO_INT(b));
}

static void keep_steps(const GArray *listed, GArray *traced) {
    g_autoptr(GHashTable) by_name = g_hash_table_new(NULL, NULL);
    EACH_IN_ARRAY (CommOp, op, listed)
        g_hash_table_insert(by_name, (char *)op->task.name, op);
    EACH_IN_ARRAY (CommOp, op, traced) {
        const CommOp *same = g_hash_table_lookup(by_name, op->task.name);
        op->task.step = same ? same->task.step : NO_STEP;
    }
}

// Each group has a thread for its operators, and the threads that follow it are that group's planes.
// If the trace has operators they take the place of the timeline's, whose steps they keep.
static void trace_add_to_timeline(Trace *trace, Timeline *timeline) {
    g_autoptr(GArray) ops = ARRAY_OF(CommOp);
    g_autoptr(GTree) latest_by_thread = g_tree_new(compare_threads);
    g_array_sort(trace->events, compare_events);
    EACH_IN_ARRAY (TraceEvent, event, trace->events) {
        Subtask *subtask = &event->subtask;
        if (event->process != trace->process)
            continue;
        if (event->op_name) {
            g_tree_insert(latest_by_thread, GINT_TO_POINTER(subtask->plane), GUINT_TO_POINTER(ops->len));
            trace_add_operator(
                ops, (TimedTask){.name = event->op_name, .start_ns = subtask->start_ns, .end_ns = subtask->end_ns});
            continue;
        }
        GTreeNode *above = g_tree_upper_bound(latest_by_thread, GINT_TO_POINTER(subtask->plane));
        GTreeNode *owner = above ? g_tree_node_previous(above) : g_tree_node_last(latest_by_thread);
        if (owner) {
            subtask->op_id = GPOINTER_TO_UINT(g_tree_node_value(owner));
            g_array_append_vals(timeline->subtasks, subtask, 1);
        }
    }
    keep_steps(timeline->ops, ops);
    if (ops->len)
        g_array_append_vals(g_array_set_size(timeline->ops, 0), ops->data, ops->len);
}

enum { KERNEL_NAME, KERNEL_START, KERNEL_DURATION, KERNEL_STREAM, KERNEL_STEP, KERNEL_COLUMNS };
static const CsvColumn kernel_details[KERNEL_COLUMNS] = {
    {"Name", true}, {"Start Time(us)", true}, {"Duration(us)", true}, {"Stream ID", false}, {"Step Id", false}};
// These names are unconfirmed on a real file.
static const CsvColumn op_summary[KERNEL_COLUMNS] = {{"Op Name", true},
                                                     {"Task Start Time(us)", true},
                                                     {"Task Duration(us)", true},
                                                     {"Stream ID", false},
                                                     {"Step Id", false}};

static int64_t cell_ns(const CsvRow *row, size_t column) {
    double us;
    if (!csv_number(row, column, &us))
        return -1;
    int64_t exact_ns = microseconds_as_ns(row->cells[column]);
    return exact_ns >= 0 ? exact_ns : (int64_t)CLAMP(us * 1e3, 0, LATEST_NS);
}

typedef struct {
    Profile *profile;
    Timeline *timeline;
    guint skipped_rows;
} KernelReader;

static void take_kernel(const CsvRow *row, void *context) {
    KernelReader *reader = context;
    int64_t start_ns = cell_ns(row, KERNEL_START), duration_ns = cell_ns(row, KERNEL_DURATION);
    if (start_ns < 0 || duration_ns < 0) {
        reader->skipped_rows++;
        return;
    }
    TimedTask task = {profile_name(row->cells[KERNEL_NAME]), start_ns, start_ns + duration_ns,
                      (int)span_int(span_of(row->cells[KERNEL_STREAM]), 0), step_from_name(row->cells[KERNEL_STEP])};
    if (g_str_has_prefix(task.name, "hcom_"))
        trace_add_operator(reader->timeline->ops, task);
    else
        g_array_append_val(reader->timeline->kernels, task);
}

static bool read_kernels(const char *path, void *context, GError **error) {
    KernelReader reader = *(KernelReader *)context;
    g_auto(SavedLanguage) saved = language_use_english();
    bool read = csv_table_read_file(path, g_str_has_suffix(path, "kernel_details.csv") ? kernel_details : op_summary,
                                    KERNEL_COLUMNS, take_kernel, &reader, error);
    if (reader.skipped_rows)
        profile_note(reader.profile,
                     N_("Skipped %u of the rows of %s: the start or the duration is not clearly a number."),
                     reader.skipped_rows, path);
    return read;
}

static void read_each(Profile *profile, GPtrArray *paths, bool (*read)(const char *, void *, GError **), void *into) {
    for (guint i = paths->len; i-- > 0;) {
        g_autoptr(GError) error = NULL;
        if (!read(paths->pdata[i], into, &error)) {
            note_damaged_file(profile, paths->pdata[i], error);
            g_ptr_array_remove_index(paths, i);
        }
    }
}

void timeline_read_text(Profile *profile, ProfileRank *rank, bool with_subtasks, Timeline *timeline) {
    read_each(profile, rank->files.kernel_csvs, read_kernels,
              &(KernelReader){.profile = profile, .timeline = timeline});
    if (timeline->ops->len && !with_subtasks)
        return;
    g_autoptr(GArray) events = ARRAY_OF(TraceEvent);
    g_autoptr(GString) name = g_string_new(NULL);
    Trace trace = {.events = events, .process = -1, .name = name};
    read_each(profile, rank->files.traces, trace_read, &trace);
    trace_add_to_timeline(&trace, timeline);
}
