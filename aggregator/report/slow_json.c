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

static const char *summary_with_times(Pool *pool, const SlowFinding *finding) {
    unsigned count = finding->periods->len;
    if (!count)
        return phrase(pool, "%s.", finding->summary);
    const SlowPeriod *last = &g_array_index(finding->periods, SlowPeriod, count - 1);
    WallText start = walltime_format_seconds(last->start_wall_us), end = walltime_format_seconds(last->end_wall_us);
    const char *span = finding->lasting ? phrase(pool, "from %s to now", start.text)
                                        : phrase(pool, "from %s to %s", start.text, end.text);
    return phrase(pool, "%s (%s).", finding->summary,
                  count > 1 ? phrase(pool, "%u periods, the last %s", count, span) : span);
}

// What every kind of finding has.
static void add_measurements(cJSON *detail, Pool *pool, const SlowFinding *finding, bool with_series) {
    json_add_phrase(detail, "summary", pool, summary_with_times(pool, finding));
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
        json_add_phrase(detail, "taken_by", NULL, finding->competitor);
}

static cJSON *add_fault(cJSON *faults, const char *code, const char *name, const char *description) {
    cJSON *fault = json_append_object(faults);
    cJSON_AddStringToObject(fault, "code", code);
    json_add_phrase(fault, "cause_en", NULL, name);
    json_add_phrase(fault, "description_en", NULL, description);
    return fault;
}

// Returns the array for its details.
static cJSON *add_fault_of_kind(cJSON *faults, const Pool *pool, const SlowFinding *first) {
    const SlowKindInfo *info = slow_kind_info(first->kind);
    cJSON *fault = add_fault(faults, info->code, info->name, info->description);
    json_add_phrases(fault, "suggestion_en", pool, (const char *[]){first->advice, NULL});
    cJSON_AddStringToObject(fault, "action", action_name(info->action));
    return cJSON_AddArrayToObject(fault, "fault_details");
}

static cJSON *add_section(cJSON *report, const char *key, const char *note) {
    cJSON *section = cJSON_AddObjectToObject(report, key);
    cJSON_AddTrueToObject(section, "analyze_success");
    cJSON_AddArrayToObject(section, "fault");
    if (note)
        json_add_phrase(section, "note", NULL, note);
    return section;
}

static const char *resource_note(const SlowFindings *findings) {
    if (!findings->clocks && !findings->processes)
        return N_("There are no measurements of NPU clocks or of CPU use, so neither was checked.");
    if (!findings->clocks)
        return N_("There are no measurements of NPU clocks, so those were not checked.");
    return findings->processes ? NULL : N_("There are no measurements of CPU use, so that was not checked.");
}

static void add_resources(cJSON *report, Pool *pool, const SlowFindings *findings) {
    cJSON *faults = cJSON_GetObjectItem(add_section(report, "Node_Anomaly", resource_note(findings)), "fault");
    for (SlowKind kind = 0; kind < SLOW_CONGESTION; kind++) {
        cJSON *details = NULL;
        unsigned count = 0;
        EACH (SlowFinding, finding, findings->findings) {
            if (finding->kind != kind)
                continue;
            details = details ?: add_fault_of_kind(faults, pool, finding);
            cJSON *detail = json_append_object(details);
            (finding->device >= 0 ? add_clock_keys : add_cpu_keys)(detail, finding);
            add_measurements(detail, pool, finding, count++ < MOST_SERIES);
        }
    }
    if (!faults->child)
        add_fault(faults, "NODE_RES_NORMAL", N_("Nothing found"),
                  N_("No lowered NPU clock and no CPU preemption was found."));
}

// One detail for a worker, whose `ports` are the findings themselves.
static void add_worker(cJSON *details, Pool *pool, SlowFinding *const *ports, size_t count, bool with_series) {
    cJSON *detail = json_append_object(details);
    cJSON_AddStringToObject(detail, "worker", ports[0]->node);
    cJSON *devices = cJSON_AddArrayToObject(detail, "device_list"), *listed = cJSON_AddArrayToObject(detail, "ports");
    GPtrArray *summaries = pool_list(pool);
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
        add_measurements(port, pool, ports[i], with_series);
        g_ptr_array_add(summaries, (void *)summary_with_times(pool, ports[i]));
        lasting |= ports[i]->lasting;
    }
    json_add_phrase(detail, "summary", pool, phrase_join(pool, summaries, "\n"));
    cJSON_AddBoolToObject(detail, "lasting", lasting);
}

static void add_switches(cJSON *section, Pool *pool, const GPtrArray *ports) {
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
    GPtrArray *named = pool_list(pool);
    for (const cJSON *entry = switches->child; entry && named->len < MOST_NAMED; entry = entry->next)
        g_ptr_array_add(named, (void *)phrase(pool, "%d on %s", cJSON_GetArraySize(json_get(entry, "devices")),
                                              json_string(entry, "switch", "")));
    if (named->len)
        json_add_phrase(section, "note", pool,
                        phrase(pool,
                               g_hash_table_size(devices_of) > MOST_NAMED
                                   ? N_("Congested ports by switch: %s and more.")
                                   : N_("Congested ports by switch: %s."),
                               phrase_join(pool, named, ", ")));
}

static const char *congestion_note(const SlowFindings *findings) {
    if (findings->single_server)
        return N_("A job on one server sends nothing through a switch, so congestion was not checked.");
    return findings->ports ? NULL : N_("No port counters show any traffic, so congestion was not checked.");
}

static void add_congestion(cJSON *report, Pool *pool, const SlowFindings *findings) {
    cJSON *section = add_section(report, "Net_Congestion", congestion_note(findings));
    cJSON *faults = cJSON_GetObjectItem(section, "fault");
    g_autoptr(GPtrArray) ports = g_ptr_array_new();
    EACH (SlowFinding, finding, findings->findings)
        if (finding->kind == SLOW_CONGESTION)
            g_ptr_array_add(ports, finding);
    if (!ports->len) {
        add_fault(faults, "NET_CONGESTION_NORMAL", N_("Nothing found"), N_("No congested port was found."));
        return;
    }
    cJSON *details = add_fault_of_kind(faults, pool, ports->pdata[0]);
    SlowFinding *const *all = (SlowFinding *const *)ports->pdata;
    for (size_t first = 0, end = 0; first < ports->len; first = end) {
        while (end < ports->len && strcmp(all[end]->node, all[first]->node) == 0)
            end++;
        add_worker(details, pool, all + first, end - first, first < MOST_SERIES);
    }
    add_switches(section, pool, ports);
}

void slow_json_add(cJSON *report, const SlowFindings *findings) {
    g_autoptr(Pool) pool = phrases_beside(findings->pool);
    add_resources(report, pool, findings);
    add_congestion(report, pool, findings);
}
