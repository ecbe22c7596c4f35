#include "aggregator/report/progress_json.h"

#include <math.h>

#include "common/each.h"
#include "common/event_json.h"
#include "common/walltime.h"

enum { LISTED_PLACES = 16 };

static void add_seconds(cJSON *object, const char *key, int64_t length_us) {
    cJSON_AddItemToObject(object, key,
                          length_us ? cJSON_CreateNumber((double)length_us / US_PER_S) : cJSON_CreateNull());
}

static void add_share(cJSON *object, const char *key, double share) {
    cJSON_AddNumberToObject(object, key, round(share * 1000) / 1000);
}

cJSON *progress_to_json(const ReportProgress *progress) {
    if (progress->state == PROGRESS_UNKNOWN)
        return cJSON_CreateNull();
    cJSON *json = cJSON_CreateObject();
    cJSON_AddStringToObject(json, "state", progress_state_name(progress->state));
    json_add_nullable(json, "pause", progress->pause);
    json_add_id(json, "step", progress->step);
    json_add_id(json, "total", progress->total);
    add_seconds(json, "step_s", progress->step_us);
    add_seconds(json, "usual_step_s", progress->usual_step_us);
    json_add_utc(json, "last_progress", progress->last_us);
    cJSON *history = cJSON_AddArrayToObject(json, "history");
    EACH_IN_ARRAY (const PacePoint, point, progress->history) {
        cJSON *item = json_append_object(history);
        json_add_utc(item, "time", point->time_us);
        json_add_id(item, "step", point->step);
        add_seconds(item, "step_s", point->step_us);
    }
    return json;
}

static cJSON *frame_to_json(const StackFrame *frame) {
    cJSON *json = cJSON_CreateObject();
    cJSON_AddStringToObject(json, "function", frame->function);
    cJSON_AddStringToObject(json, "file", frame->file);
    cJSON_AddNumberToObject(json, "line", frame->line);
    return json;
}

cJSON *stack_to_json(const GArray *stack) {
    cJSON *json = stack && stack->len ? cJSON_CreateArray() : cJSON_CreateNull();
    EACH_IN_ARRAY (const StackFrame, frame, stack)
        cJSON_AddItemToArray(json, frame_to_json(frame));
    return json;
}

cJSON *place_to_json(const Place *place) {
    cJSON *json = cJSON_CreateObject();
    cJSON_AddStringToObject(json, "name", place->name);
    json_add_nullable(json, "node", place->node);
    json_add_id(json, "device", place->device);
    json_add_id(json, "rank", place->rank);
    json_add_id(json, "pid", place->pid);
    return json;
}

// A string, since a JSON number cannot hold every id.
static cJSON *answers_to_json(const AgentAnswers *answers) {
    cJSON *json = cJSON_CreateObject();
    g_autofree char *request = g_strdup_printf("%" G_GINT64_FORMAT, answers->request);
    cJSON_AddStringToObject(json, "request", request);
    json_add_utc(json, "taken", answers->time_us);
    add_seconds(json, "span_s", answers->span_us);
    cJSON_AddNumberToObject(json, "nodes", answers->nodes);
    return json;
}

// "0-10, 12-31" of places in the order of their ranks.
static char *rank_ranges(const GArray *places) {
    GString *text = g_string_new(NULL);
    const Place *all = (const Place *)(const void *)places->data;
    for (unsigned first = 0, last = 0; first < places->len && all[first].rank >= 0; first = ++last) {
        while (last + 1 < places->len && all[last + 1].rank - 1 == all[last].rank)
            last++;
        g_string_append_printf(text, "%s%d", first ? ", " : "", all[first].rank);
        if (last > first)
            g_string_append_printf(text, "-%d", all[last].rank);
    }
    return g_string_free(text, FALSE);
}

static void append_group(cJSON *groups, const Pool *phrases, const StackGroup *group) {
    cJSON *json = json_append_object(groups);
    cJSON_AddStringToObject(json, "activity", group->activity);
    json_add_phrase(json, "doing", phrases, group->doing);
    cJSON_AddBoolToObject(json, "odd", group->is_odd);
    cJSON_AddNumberToObject(json, "count", group->places->len);
    g_autofree char *ranges = rank_ranges(group->places);
    cJSON_AddStringToObject(json, "rank_ranges", ranges);
    cJSON *ranks = cJSON_AddArrayToObject(json, "ranks"), *places = cJSON_AddArrayToObject(json, "places");
    unsigned listed = 0;
    EACH_IN_ARRAY (const Place, place, group->places) {
        if (place->rank >= 0)
            cJSON_AddItemToArray(ranks, cJSON_CreateNumber(place->rank));
        if (listed++ < LISTED_PLACES)
            cJSON_AddItemToArray(places, place_to_json(place));
    }
    cJSON_AddItemToObject(json, "stack", stack_to_json(group->stack));
}

cJSON *stacks_to_json(const Report *report) {
    if (!report->stacks.groups)
        return cJSON_CreateNull();
    cJSON *json = answers_to_json(&report->stacks.answers), *groups = cJSON_AddArrayToObject(json, "groups");
    EACH_IN_ARRAY (const StackGroup, group, report->stacks.groups)
        append_group(groups, report->pool, group);
    cJSON_AddNumberToObject(json, "groups_left_out", report->stacks.groups_left_out);
    return json;
}

cJSON *samples_to_json(const Report *report) {
    const ReportSamples *samples = &report->samples;
    if (!samples->summary)
        return cJSON_CreateNull();
    cJSON *json = answers_to_json(&samples->answers);
    json_add_phrase(json, "summary", report->pool, samples->summary);
    add_share(json, "median_wait_share", samples->median_wait_share);
    cJSON *ranks = cJSON_AddArrayToObject(json, "ranks");
    EACH_IN_ARRAY (const ReportedShare, rank, samples->ranks) {
        cJSON *item = place_to_json(&rank->place);
        cJSON_AddItemToArray(ranks, item);
        cJSON_AddBoolToObject(item, "slow", rank->is_slow);
        add_share(item, "wait_share", rank->wait_share);
        cJSON_AddNumberToObject(item, "samples", rank->samples);
        cJSON_AddItemToObject(item, "frame", rank->frame.function ? frame_to_json(&rank->frame) : cJSON_CreateNull());
        add_share(item, "extra_share", rank->extra_share);
    }
    return json;
}
