// The CSV files of a text export, and the timeline that they make together with the trace.
#include "common/csv_table.h"
#include "common/each.h"
#include "fdctl/comm/read/metadata.h"
#include "fdctl/comm/read/summary.h"
#include "fdctl/comm/read/timeline_read.h"
#include "fdctl/comm/read/trace.h"

static bool read_csv(const char *path, const CsvColumn *columns, size_t count, void (*take)(const CsvRow *, void *),
                     void *context, GError **error) {
    g_autoptr(GMappedFile) file = g_mapped_file_new(path, FALSE, error);
    return file && csv_table_read((Span){g_mapped_file_get_contents(file) ?: "", g_mapped_file_get_length(file)},
                                  columns, count, take, context, error);
}

static void take_step(const CsvRow *row, void *summary) {
    StepTimes times = {.step = step_from_name(row->cells[STEP_FIGURES])};
    for (StepFigure figure = 0; figure < STEP_FIGURES; figure++) {
        if (!csv_number(row, figure, &times.us[figure]) && (figure == STEP_COMPUTING || *row->cells[figure])) {
            const Summary *reading = summary;
            profile_note(reading->profile, "Skipped row %u of %s: %s is '%s', which is not clearly a number.",
                         row->number, reading->rank->files.steps_csv, step_figure_names[figure].heading,
                         row->cells[figure]);
            return;
        }
        times.us[figure] = plausible_number(times.us[figure]);
    }
    // The profiler leaves the step empty if none is marked; a label such as "Total" was added by someone else.
    if (times.step != NO_STEP || !*row->cells[STEP_FIGURES])
        summary_add_step(summary, &times);
}

bool summary_read_steps_csv(Summary *summary, const char *path, GError **error) {
    CsvColumn columns[STEP_FIGURES + 1] = {[STEP_FIGURES] = {"Step", false}};
    for (StepFigure figure = 0; figure < STEP_FIGURES; figure++)
        columns[figure] = (CsvColumn){step_figure_names[figure].heading,
                                      figure == STEP_COMPUTING || figure == STEP_NOT_OVERLAPPED || figure == STEP_FREE};
    return read_csv(path, columns, G_N_ELEMENTS(columns), take_step, summary, error);
}

enum { KERNEL_NAME, KERNEL_START, KERNEL_DURATION, KERNEL_STREAM, KERNEL_STEP, KERNEL_COLUMNS };
static const CsvColumn kernel_details[KERNEL_COLUMNS] = {
    {"Name", true}, {"Start Time(us)", true}, {"Duration(us)", true}, {"Stream ID", false}, {"Step Id", false}};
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
    Task task = {profile_name(row->cells[KERNEL_NAME]), start_ns, start_ns + duration_ns,
                 (int)span_int(span_of(row->cells[KERNEL_STREAM]), 0), step_from_name(row->cells[KERNEL_STEP])};
    if (g_str_has_prefix(task.name, "hcom_"))
        trace_add_operator(reader->timeline->ops, task);
    else
        g_array_append_val(reader->timeline->kernels, task);
}

static bool read_kernels(const char *path, void *context, GError **error) {
    KernelReader reader = *(KernelReader *)context;
    bool read = read_csv(path, g_str_has_suffix(path, "kernel_details.csv") ? kernel_details : op_summary,
                         KERNEL_COLUMNS, take_kernel, &reader, error);
    if (reader.skipped_rows)
        profile_note(reader.profile, "Skipped %u of the rows of %s: the start or the duration is not clearly a number.",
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

void timeline_read_text(Profile *profile, Rank *rank, TimelineParts parts, Timeline *timeline) {
    read_each(profile, rank->files.kernel_csvs, read_kernels,
              &(KernelReader){.profile = profile, .timeline = timeline});
    if (timeline->ops->len && !(parts & TIMELINE_SUBTASKS))
        return;
    g_autoptr(Trace) trace = trace_new();
    read_each(profile, rank->files.traces, trace_read, trace);
    trace_add_to_timeline(trace, timeline);
}
