#include "fdctl/comm/read/summary.h"

#include <string.h>

#include "common/csv_table.h"
#include "common/each.h"
#include "fdctl/comm/matrix.h"
#include "fdctl/comm/read/timeline_read.h"

static int step_of(Summary *summary, const char *step, const char *op_name) {
    if (step)
        return step_from_name(step);
    if (!summary->step_by_name) {
        summary->step_by_name = g_hash_table_new(g_str_hash, g_str_equal);
        g_autoptr(Timeline) timeline = timeline_read(summary->profile, summary->rank, TIMELINE_STEPS);
        EACH_IN_ARRAY (const CommOp, op, timeline->ops)
            g_hash_table_insert(summary->step_by_name, (char *)op->task.name, GINT_TO_POINTER(op->task.step));
    }
    void *found;
    return g_hash_table_lookup_extended(summary->step_by_name, op_name, NULL, &found) ? GPOINTER_TO_INT(found)
                                                                                      : NO_STEP;
}

static bool is_wanted(const Summary *summary, int step) {
    return summary->only_step == EVERY_STEP || summary->only_step == step;
}

static bool is_total(const char *name) {
    return g_ascii_strncasecmp(name, "total", strlen("total")) == 0;
}

OpRecord *summary_record(Summary *summary, const char *step, const char *name, const char *group_key) {
    int number = step_of(summary, step, name);
    if (is_total(name) || !is_wanted(summary, number))
        return NULL;
    return profile_record(summary->profile, summary->rank, number, name, group_key);
}

void summary_add_cell(Summary *summary, const char *step, Cell cell) {
    cell.step = step_of(summary, step, cell.name);
    if (!is_total(cell.name) && is_wanted(summary, cell.step) && cell.src >= 0) {
        cell.dst = cell.dst < 0 ? cell.src : cell.dst;
        g_array_append_val(strchr(cell.name, '-') ? summary->rank->cells : summary->operator_cells, cell);
    }
}

void summary_add_step(Summary *summary, const StepTimes *times) {
    if (is_wanted(summary, times->step))
        g_array_append_vals(summary->rank->steps, times, 1);
}

static void take_step(const CsvRow *row, void *summary) {
    StepTimes times = {.step = step_from_name(row->cells[STEP_FIGURES])};
    for (StepFigure figure = 0; figure < STEP_FIGURES; figure++) {
        if (!csv_number(row, figure, &times.us[figure]) && (figure == STEP_COMPUTING || *row->cells[figure])) {
            const Summary *reading = summary;
            profile_note(reading->profile, N_("Skipped row %u of %s: %s is '%s', which is not clearly a number."),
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
    return csv_table_read_file(path, columns, G_N_ELEMENTS(columns), take_step, summary, error);
}
