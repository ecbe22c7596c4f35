// The fault events of a report, as JSON.
#include "aggregator/report/render.h"

#include <string.h>

#include "aggregator/diagnose/faults/hit.h"
#include "common/each.h"
#include "common/walltime.h"

#define NO_FAULT_CODE "NORMAL_OR_UNSUPPORTED"

static const CatalogFault no_fault = {
    .class_name = "",
    .component = "",
    .module = "",
    .name = N_("No known fault was found"),
    .description = N_("The job ran normally, or it failed in a way that the catalogue does not describe."),
    .advice =
        (const char *const[]){N_("If the job did fail, read its first error, and add the line with `fdctl entity`."),
                              NULL},
};

static const CatalogFault unknown_fault = {
    .class_name = "",
    .component = "",
    .module = "",
    .name = N_("Fault from another catalogue"),
    .description = N_("The logs were parsed with a catalogue that has this code, and the one in use now does not."),
    .advice =
        (const char *const[]){N_("Read the key log, or diagnose again with the same --catalog and custom entities."),
                              NULL},
};

static const CatalogFault *entry_of(const RankedFault *fault) {
    return fault->entry ?: &unknown_fault;
}

static void add_lines(cJSON *object, const char *key, const char *const *lines) {
    if (lines && *lines)
        cJSON_AddItemToObject(object, key, json_from_strv(lines));
}

static cJSON *append_fault(cJSON *faults, const Pool *pool, const char *code, const char *name,
                           const CatalogFault *entry) {
    cJSON *json = json_append_object(faults);
    cJSON_AddStringToObject(json, "code", code);
    cJSON_AddStringToObject(json, "component", entry->component);
    cJSON_AddStringToObject(json, "module", entry->module);
    json_add_phrase(json, "cause_en", pool, name);
    json_add_phrase(json, "description_en", pool, entry->description);
    json_add_phrases(json, "suggestion_en", pool, entry->advice);
    cJSON_AddStringToObject(json, "class", entry->class_name);
    add_lines(json, "error_case", entry->error_case);
    add_lines(json, "fixed_case", entry->fixed_case);
    return json;
}

static void add_attributes(cJSON *event, GHashTable *attributes) {
    g_autoptr(GList) names =
        attributes ? g_list_sort(g_hash_table_get_keys(attributes), (GCompareFunc)g_strcmp0) : NULL;
    for (const GList *name = names; name; name = name->next) {
        const char *value = g_hash_table_lookup(attributes, name->data);
        if (g_str_equal(name->data, "complement")) // a list in ascend-fd's report
            cJSON_AddItemToObject(event, name->data, cJSON_CreateStringArray(&value, 1));
        else if (!json_get(event, name->data))
            cJSON_AddStringToObject(event, name->data, value);
    }
}

static WallText printed_time(int64_t wall_us) {
    return wall_us ? walltime_format(wall_us, ' ') : (WallText){""};
}

static void add_occurrence(cJSON *occurrences, int64_t wall_us, const char *text) {
    WallText time = printed_time(wall_us);
    cJSON_AddItemToArray(occurrences, cJSON_CreateStringArray((const char *[]){time.text, text}, 2));
}

static void add_fault_event(cJSON *events, const RankedFault *fault, const FaultOccurrence *occurrence,
                            unsigned number) {
    const char *slash = strrchr(occurrence->file, '/');
    g_autofree char *id = g_strdup_printf("key%u", number);
    g_autofree char *device = occurrence->device < 0 ? g_strdup("Unknown") : g_strdup_printf("%d", occurrence->device);
    WallText time = printed_time(occurrence->wall_us);
    cJSON *event = json_append_object(cJSON_AddArrayToObject(events, occurrence->place));
    cJSON_AddStringToObject(event, "event_code", fault->code);
    cJSON_AddStringToObject(event, "key_info", occurrence->key_log);
    cJSON_AddBoolToObject(event, "is_custom_event", fault->entry && fault->entry->origin == FAULT_CUSTOM);
    cJSON_AddStringToObject(event, "source_device", device);
    cJSON_AddStringToObject(event, "source_file", slash ? slash + 1 : occurrence->file);
    cJSON_AddStringToObject(event, "source_path", occurrence->file);
    cJSON_AddStringToObject(event, "occur_time", time.text);
    cJSON_AddStringToObject(event, "type", occurrence->source);
    cJSON_AddStringToObject(event, "event_id", id);
    cJSON *occurrences = cJSON_AddArrayToObject(event, "occurrence");
    add_occurrence(occurrences, occurrence->wall_us, occurrence->key_log);
    EACH_IN_ARRAY (const FaultRepeat, repeat, occurrence->repeats)
        add_occurrence(occurrences, repeat->wall_us, repeat->key_log);
    cJSON_AddNumberToObject(event, "count", occurrence->count);
    add_attributes(event, occurrence->attributes);
}

static void add_places(cJSON *object, const char *key, const RankedFault *fault) {
    cJSON *places = cJSON_AddArrayToObject(object, key);
    EACH_IN_ARRAY (const FaultOccurrence, occurrence, fault->occurrences)
        cJSON_AddItemToArray(places, cJSON_CreateString(occurrence->place));
}

// "CODE(name)-> CODE(name)", with the same punctuation in both languages.
static void add_chain(cJSON *object, const char *key, Pool *pool, const RankedFault *head) {
    GPtrArray *links = pool_list(pool);
    EACH (const RankedFault, link, head->chain)
        g_ptr_array_add(links, (void *)phrase(pool, "%s(%s)", link->code, entry_of(link)->name));
    json_add_phrase(object, key, pool, phrase_join(pool, links, "-> "));
}

// An exception or an error number alone is a poor name, so its message completes it.
static const char *name_of(Pool *pool, const RankedFault *fault) {
    const FaultOccurrence *first = &g_array_index(fault->occurrences, FaultOccurrence, 0);
    g_autofree char *logged = g_str_equal(fault->code, CATALOG_UNLISTED_ERROR) ? plog_message(first->key_log) : NULL;
    const char *message = first->attributes ? g_hash_table_lookup(first->attributes, "message") : NULL;
    message = message ?: logged;
    const char *name = message ? phrase(pool, "%s: %s", entry_of(fault)->name, message) : entry_of(fault)->name;
    return fault->after_end ? phrase(pool, "%s, first seen %s after the job ended", name, fault->after_end) : name;
}

static void append_ranked(cJSON *faults, Pool *pool, const RankedFault *fault, bool brief, unsigned *event_count) {
    CatalogFault shown = *entry_of(fault);
    shown.advice = fault->advice ?: shown.advice;
    cJSON *json = append_fault(faults, pool, fault->code, name_of(pool, fault), &shown);
    cJSON_AddStringToObject(json, "action", action_name(entry_of(fault)->action));
    cJSON_AddStringToObject(json, "role", catalog_role_name(entry_of(fault)->role));
    if (fault->after_end)
        cJSON_AddTrueToObject(json, "after_job_end");
    cJSON *events = cJSON_AddObjectToObject(json, "event_attr");
    EACH_IN_ARRAY (const FaultOccurrence, occurrence, fault->occurrences)
        if (!brief || !events->child)
            add_fault_event(events, fault, occurrence, ++*event_count);
    add_places(json, "fault_source", fault);
    cJSON *chains = cJSON_AddArrayToObject(json, "fault_chains");
    if (fault->chain->len) {
        cJSON *chain = json_append_object(chains);
        add_places(chain, "worker", fault);
        add_chain(chain, "chains", pool, fault);
    }
}

// Where a rule has found the cause and no line of the catalogue shows it, the finding stands for the fault.
static void append_finding(cJSON *faults, const Finding *finding) {
    g_autofree char *reason = g_strdelimit(g_ascii_strup(finding->reason, -1), "-", '_');
    g_autofree char *code = g_strconcat("FD_VERDICT_", reason, NULL);
    CatalogFault entry = {.class_name = "",
                          .component = "",
                          .module = "",
                          .description =
                              N_("No single line shows this fault. The verdict has it from the logs as a whole."),
                          .advice = (const char *const[]){finding->advice, NULL}};
    cJSON *json = append_fault(faults, finding->phrases, code, finding->summary, &entry);
    cJSON_AddStringToObject(json, "action", action_name(finding->action));
    cJSON_AddStringToObject(json, "role", catalog_role_name(ROLE_OTHER));
    cJSON *events = cJSON_AddObjectToObject(json, "event_attr"), *places = cJSON_AddArrayToObject(json, "fault_source");
    const Evidence *decisive = finding->evidence->len ? &g_array_index(finding->evidence, Evidence, 0) : NULL;
    if (decisive) {
        FaultOccurrence seen = {.device = -1, .count = 1, .source = ""};
        seen.place = decisive->where;
        seen.wall_us = decisive->wall_us;
        seen.key_log = decisive->text;
        seen.file = decisive->file ? decisive->file : "";
        add_fault_event(events, &(RankedFault){.code = code}, &seen, 1);
    }
    EACH_IN_ARRAY (const Place, place, finding->places)
        cJSON_AddItemToArray(places, cJSON_CreateString(place->name));
    cJSON_AddArrayToObject(json, "fault_chains");
}

cJSON *fault_events_to_json(const Report *report, bool brief) {
    unsigned count = report->faults->len;
    cJSON *json = cJSON_CreateObject();
    cJSON_AddTrueToObject(json, "analyze_success");
    cJSON *versions = cJSON_AddObjectToObject(json, "version_info");
    EACH_IN_ARRAY (const ReportVersion, version, report->versions)
        cJSON_AddStringToObject(versions, version->key, version->value);
    json_add_phrase(json, "note", NULL,
                    count > 1 ? N_("The likeliest cause is first. Later faults may only follow from it.") : "");
    cJSON *faults = cJSON_AddArrayToObject(json, "fault");
    const Finding *finding = report->findings->len ? report->findings->pdata[0] : NULL;
    if (!count && finding && finding->state >= VERDICT_SUSPECTED) {
        append_finding(faults, finding);
        return json;
    }
    if (!count) {
        cJSON *none = append_fault(faults, NULL, NO_FAULT_CODE, no_fault.name, &no_fault);
        cJSON_AddArrayToObject(none, "fault_source");
        cJSON_AddArrayToObject(none, "fault_chains");
        return json;
    }
    g_autoptr(Pool) pool = phrases_beside(report->pool);
    unsigned event_count = 0;
    EACH (const RankedFault, fault, report->faults)
        append_ranked(faults, pool, fault, brief, &event_count);
    if (report->propagation)
        add_chain(json, "key_fault_propagation", pool, report->propagation);
    return json;
}
