// Report -> JSON -> table. The JSON is what is stored and served, so every other form is drawn from it.
#pragma once

#include "aggregator/diagnose/report.h"
#include "common/json.h"

// ascend-fd's keys, plus `Verdict`. `task_id` is the job id, or the id of an offline run.
cJSON *report_to_json(const Report *report, const char *task_id);
// All that the table needs: each fault has the key log of only its first device, not of thousands.
cJSON *report_to_brief_json(const Report *report, const char *task_id);

// The `Knowledge_Graph` object: ascend-fd's keys, plus each fault's `action` and, where faults form chains, the longest
// as `key_fault_propagation`. Without faults it lists NORMAL_OR_UNSUPPORTED alone.
// If `brief`, a fault's `event_attr` has only its first device.
cJSON *fault_events_to_json(const Report *report, bool brief);
// Adds `Node_Anomaly` and `Net_Congestion` with ascend-fd's keys. Each entry of `fault_details` also has a `summary`
// sentence, which is all that a table needs to print, and `lasting`.
void slow_json_add(cJSON *report, const SlowFindings *findings);

typedef enum {
    TABLE_SCREEN, // see screen.h
    TABLE_FULL,   // the verdict first, then each section that the JSON has
} TableForm;

typedef struct {
    TableForm form;
    int columns; // only a command or a path that must stay whole is wider
    bool has_colour;
    const cJSON *instances; // for a screen: the reports on all instances of its service, or NULL
} TableStyle;

// In the language of the process, and safe for a terminal.
char *report_to_text(const cJSON *report, TableStyle style);
// The full table, without colour.
char *report_to_table(const cJSON *report, int columns);

// What --fail-on-fault asks: whether the job is anything but healthy or cancelled.
bool report_shows_fault(const cJSON *report);
