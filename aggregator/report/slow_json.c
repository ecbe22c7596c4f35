// The report's sections on slow jobs.
#include "aggregator/report/render.h"

#include <math.h>
#include <string.h>

#include "common/each.h"
#include "common/walltime.h"

// A fabric-wide jam has thousands of findings; only the first of each kind carry a series to plot.
enum { MOST_SERIES = 32 };

static void add_span(cJSON *array, int64_t start_wall_us, int64_t end_wall_us) {
    cJSON_AddItemToArray(array, cJSON_CreateString(walltime_format_seconds(start_wall_us).text));
    cJSON_AddItemToArray(array, cJSON_CreateString(walltime_format_seconds(end_wall_us).text));
}

static cJSON *append_array(cJSON *array) {
    cJSON *item = cJSON_CreateArray();
    cJSON_AddItemToArray(array, item);
    return item;
}

static double rounded(double value) {
    return round(value * 1e5) / 1e5;
}

static char *summary_with_times(const SlowFinding *finding) {
    GString *text = g_string_new(finding->summary);
    if (finding->periods->len) {
        const SlowPeriod *last = &g_array_index(finding->periods, SlowPeriod, finding->periods->len - 1);
        g_string_append(text, " (");
        if (finding->periods->len > 1)
            g_string_append_printf(text, "%u periods, the last ", finding->periods->len);
        g_string_append_printf(text, "from %s to %s)", walltime_format_seconds(last->start_wall_us).text,
                               finding->lasting ? "now" : walltime_format_seconds(last->end_wall_us).text);
    }
    g_string_append_c(text, '.');
    return g_string_free(text, FALSE);
}

// What every kind of finding has.
static void add_measurements(cJSON *detail, const SlowFinding *finding, bool with_series) {
    g_autofree char *summary = summary_with_times(finding);
    cJSON_AddStringToObject(detail, "summary", summary);
    cJSON_AddBoolToObject(detail, "lasting", finding->lasting);
    cJSON *periods = cJSON_AddArrayToObject(detail, "periods");
    EACH_IN_ARRAY (SlowPeriod, period, finding->periods)
        add_span(append_array(periods), period->start_wall_us, period->end_wall_us);
    cJSON_AddStringToObject(detail, "measure", finding->measure);
    cJSON_AddNumberToObject(detail, "value", rounded(finding->value));
    cJSON *series = cJSON_AddArrayToObject(detail, "series");
    EACH_IN_ARRAY (SlowStep, step, with_series ? finding->series : NULL) {
        cJSON *row = append_array(series);
        add_span(row, step->start_wall_us, step->end_wall_us);
        cJSON_AddItemToArray(row, cJSON_CreateNumber(rounded(step->value)));
    }
}

static void add_clock_keys(cJSON *detail, const SlowFinding *finding) {
    cJSON *device = cJSON_AddArrayToObject(detail, "device");
    cJSON_AddItemToArray(device, cJSON_CreateString(finding->node));
    cJSON_AddItemToArray(device, cJSON_CreateNumber(finding->device));
}

static void add_cpu_keys(cJSON *detail, const SlowFinding *finding) {
    cJSON *periods = cJSON_AddArrayToObject(detail, "fault_period_probability");
    EACH_IN_ARRAY (SlowPeriod, period, finding->periods) {
        cJSON *pair = append_array(periods);
        add_span(append_array(pair), period->start_wall_us, period->end_wall_us);
        char number[G_ASCII_DTOSTR_BUF_SIZE];
        g_autofree char *probability = g_strconcat(
            "Fault Probability : ", g_ascii_formatd(number, sizeof number, "%.3f", period->probability), NULL);
        cJSON_AddItemToArray(pair, cJSON_CreateString(probability));
    }
    g_autofree char *listed = slow_pid_list(finding->pids);
    g_autofree char *pids = g_strconcat("[", listed, "]", NULL);
    cJSON_AddStringToObject(detail, "process_id", pids);
    cJSON_AddStringToObject(detail, "worker", finding->node);
    if (finding->competitor)
        cJSON_AddStringToObject(detail, "taken_by", finding->competitor);
}

static cJSON *add_fault(cJSON *faults, const char *code, const char *name, const char *description) {
    cJSON *fault = json_append_object(faults);
    cJSON_AddStringToObject(fault, "code", code);
    cJSON_AddStringToObject(fault, "cause_en", name);
    cJSON_AddStringToObject(fault, "description_en", description);
    return fault;
}

// Returns the array for its details.
static cJSON *add_fault_of_kind(cJSON *faults, SlowKind kind) {
    const SlowKindInfo *info = slow_kind_info(kind);
    cJSON *fault = add_fault(faults, info->code, info->name, info->description);
    cJSON_AddItemToObject(fault, "suggestion_en", cJSON_CreateStringArray(&info->advice, 1));
    cJSON_AddStringToObject(fault, "action", action_name(info->action));
    return cJSON_AddArrayToObject(fault, "fault_details");
}

static cJSON *add_section(cJSON *report, const char *key, const char *note) {
    cJSON *section = cJSON_AddObjectToObject(report, key);
    cJSON_AddTrueToObject(section, "analyze_success");
    cJSON_AddArrayToObject(section, "fault");
    if (note)
        cJSON_AddStringToObject(section, "note", note);
    return section;
}

static const char *resource_note(const SlowFindings *findings) {
    if (!findings->clocks && !findings->processes)
        return "There are no measurements of NPU clocks or of CPU use, so neither was checked.";
    if (!findings->clocks)
        return "There are no measurements of NPU clocks, so those were not checked.";
    return findings->processes ? NULL : "There are no measurements of CPU use, so that was not checked.";
}

static void add_resources(cJSON *report, const SlowFindings *findings) {
    cJSON *faults = cJSON_GetObjectItem(add_section(report, "Node_Anomaly", resource_note(findings)), "fault");
    for (SlowKind kind = 0; kind < SLOW_CONGESTION; kind++) {
        cJSON *details = NULL;
        unsigned count = 0;
        EACH (SlowFinding, finding, findings->findings) {
            if (finding->kind != kind)
                continue;
            details = details ?: add_fault_of_kind(faults, kind);
            cJSON *detail = json_append_object(details);
            (finding->device >= 0 ? add_clock_keys : add_cpu_keys)(detail, finding);
            add_measurements(detail, finding, count++ < MOST_SERIES);
        }
    }
    if (!faults->child)
        add_fault(faults, "NODE_RES_NORMAL", "Nothing found", "No lowered NPU clock and no CPU preemption was found.");
}

// One detail for a worker, whose `ports` are the findings themselves.
static void add_worker(cJSON *details, SlowFinding *const *ports, size_t count, bool with_series) {
    cJSON *detail = json_append_object(details);
    cJSON_AddStringToObject(detail, "worker", ports[0]->node);
    cJSON *devices = cJSON_AddArrayToObject(detail, "device_list"), *listed = cJSON_AddArrayToObject(detail, "ports");
    g_autoptr(GString) summary = g_string_new(NULL);
    bool lasting = false;
    for (size_t i = 0; i < count; i++) {
        g_autofree char *device = g_strdup_printf("device-%d", ports[i]->device);
        cJSON_AddItemToArray(devices, cJSON_CreateString(device));
        cJSON *port = json_append_object(listed);
        cJSON_AddStringToObject(port, "device", device);
        if (ports[i]->switch_name)
            cJSON_AddStringToObject(port, "switch", ports[i]->switch_name);
        if (ports[i]->switch_port)
            cJSON_AddStringToObject(port, "switch_port", ports[i]->switch_port);
        add_measurements(port, ports[i], with_series);
        g_string_append_printf(summary, "%s%s", i ? "\n" : "", json_string(port, "summary", ""));
        lasting |= ports[i]->lasting;
    }
    cJSON_AddStringToObject(detail, "summary", summary->str);
    cJSON_AddBoolToObject(detail, "lasting", lasting);
}

static void add_switches(cJSON *section, const GPtrArray *ports) {
    enum { MOST_NAMED = 8 };
    g_autoptr(GHashTable) devices_of = g_hash_table_new(g_str_hash, g_str_equal);
    cJSON *switches = cJSON_AddArrayToObject(section, "switches");
    EACH (SlowFinding, port, ports) {
        if (!port->switch_name)
            continue;
        if (!g_hash_table_contains(devices_of, port->switch_name)) {
            cJSON *entry = json_append_object(switches);
            cJSON_AddStringToObject(entry, "switch", port->switch_name);
            g_hash_table_insert(devices_of, port->switch_name, cJSON_AddArrayToObject(entry, "devices"));
        }
        g_autofree char *device = g_strdup_printf("%s device-%d", port->node, port->device);
        cJSON_AddItemToArray(g_hash_table_lookup(devices_of, port->switch_name), cJSON_CreateString(device));
    }
    g_autoptr(GString) note = g_string_new("Congested ports by switch:");
    int named = 0;
    for (const cJSON *entry = switches->child; entry && named < MOST_NAMED; entry = entry->next, named++)
        g_string_append_printf(note, "%s %d on %s", named ? "," : "", cJSON_GetArraySize(json_get(entry, "devices")),
                               json_string(entry, "switch", ""));
    g_string_append(note, g_hash_table_size(devices_of) > MOST_NAMED ? " and more." : ".");
    if (named)
        cJSON_AddStringToObject(section, "note", note->str);
}

static const char *congestion_note(const SlowFindings *findings) {
    if (findings->single_server)
        return "A job on one server sends nothing through a switch, so congestion was not checked.";
    return findings->ports ? NULL : "No port counters show any traffic, so congestion was not checked.";
}

static void add_congestion(cJSON *report, const SlowFindings *findings) {
    cJSON *section = add_section(report, "Net_Congestion", congestion_note(findings));
    cJSON *faults = cJSON_GetObjectItem(section, "fault");
    g_autoptr(GPtrArray) ports = g_ptr_array_new();
    EACH (SlowFinding, finding, findings->findings)
        if (finding->kind == SLOW_CONGESTION)
            g_ptr_array_add(ports, finding);
    if (!ports->len) {
        add_fault(faults, "NET_CONGESTION_NORMAL", "Nothing found", "No congested port was found.");
        return;
    }
    cJSON *details = add_fault_of_kind(faults, SLOW_CONGESTION);
    SlowFinding *const *all = (SlowFinding *const *)ports->pdata;
    for (size_t first = 0, end = 0; first < ports->len; first = end) {
        while (end < ports->len && strcmp(all[end]->node, all[first]->node) == 0)
            end++;
        add_worker(details, all + first, end - first, first < MOST_SERIES);
    }
    add_switches(section, ports);
}

void slow_json_add(cJSON *report, const SlowFindings *findings) {
    add_resources(report, findings);
    add_congestion(report, findings);
}
