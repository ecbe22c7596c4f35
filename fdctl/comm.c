// fdctl comm
#include <stdio.h>

#include "common/each.h"
#include "common/error.h"
#include "fdctl/comm/analyse/operator_links.h"
#include "fdctl/comm/matrix.h"
#include "fdctl/comm/progress.h"
#include "fdctl/comm/request.h"
#include "fdctl/comm/verdict/verdict.h"
#include "fdctl/comm/write/page.h"
#include "fdctl/comm/write/text.h"
#include "fdctl/command.h"

enum { RESULT_VERSION = 1 };

static bool wants_verdict(const Request *request) {
    return !request->mode_name || request->html || request->fail_on_fault;
}

static bool needs_summaries(const Request *request) {
    return wants_verdict(request) || !request->mode->timeline_only;
}

static bool choose_rank(const Request *request, Analysis *analysis, GError **error) {
    const GPtrArray *ranks = analysis->profile->ranks;
    const Rank *first = ranks->pdata[0], *last = ranks->pdata[ranks->len - 1];
    analysis->rank = profile_rank(analysis->profile, request->rank_id == NO_RANK ? first->id : request->rank_id);
    return analysis->rank || error_set(error, "rank %d is not in the capture, whose ranks lie from %d to %d",
                                       request->rank_id, first->id, last->id);
}

static void choose_reference(const Request *request, Analysis *analysis) {
    const char *chip = request->chip ?: analysis->profile->chip;
    analysis->reference = reference_for_chip(chip);
    if (request->bandwidths)
        reference_set(&analysis->reference, request->bandwidths, NULL);
    else if (!reference_knows_chip(chip) && needs_summaries(request))
        profile_note(analysis->profile,
                     "The chip is %s, so the reference bandwidths are those of %s; see --chip and --bandwidth.",
                     *chip ? chip : "not recorded", analysis->reference.chip);
    cJSON *json = cJSON_AddObjectToObject(analysis->result, "reference_gb_per_s");
    for (Link link = 0; link < FLOW_LINKS; link++) {
        if (analysis->reference.gb_per_s[link] > 0)
            cJSON_AddNumberToObject(json, link_name(link), analysis->reference.gb_per_s[link]);
    }
}

static bool filter_by_critical_path(Analysis *analysis, GError **error) {
    if (!keep_critical_path(analysis->profile, analysis->rank, error))
        return false;
    cJSON *names = cJSON_AddArrayToObject(analysis->result, "critical_path");
    EACH (const Operator, op, analysis->profile->operators) {
        if (!op->left_out)
            cJSON_AddItemToArray(names, cJSON_CreateString(op->name));
    }
    return true;
}

static ExportFormat choose_format(const Request *request, const Profile *profile) {
    bool databases = profile_has_databases(profile);
    if (request->export_type ? g_str_equal(request->export_type, "db") : databases)
        return EXPORT_DB;
    return databases ? EXPORT_CSV : EXPORT_JSON;
}

static bool run_mode(const Request *request, Analysis *analysis, GPtrArray *written, GError **error) {
    if (request->critical_path && !filter_by_critical_path(analysis, error))
        return false;
    analysis->export = export_new(request->output ?: request->folder, choose_format(request, analysis->profile));
    request->mode->run(analysis);
    return export_finish(analysis->export, written, error);
}

static bool analyse(const Request *request, cJSON *result, GError **error) {
    Analysis analysis = {
        .step = request->step, .top = request->top, .thresholds = DEFAULT_THRESHOLDS, .result = result};
    if (request->config && !thresholds_read(&analysis.thresholds, request->config, error))
        return false;
    LoadRequest load = {request->folder, request->step, request->ranks, .timeline_only = !needs_summaries(request)};
    g_autoptr(Profile) profile = analysis.profile = profile_load(&load, error);
    if (!profile || !choose_rank(request, &analysis, error))
        return false;
    cJSON_AddNumberToObject(result, "version", RESULT_VERSION);
    cJSON_AddNumberToObject(result, "rank_count", profile->ranks->len);
    choose_reference(request, &analysis);
    if (wants_verdict(request))
        comm_verdict_add(result, profile, &analysis.reference, &analysis.thresholds);

    g_autoptr(GPtrArray) written = g_ptr_array_new_with_free_func(g_free);
    if (request->html) {
        if (!page_write(request->html, profile, &analysis.reference, result, analysis.rank->id, error))
            return false;
        g_ptr_array_add(written, g_strdup(request->html));
    }
    if (request->mode && !run_mode(request, &analysis, written, error))
        return false;
    json_add_strings(result, "notes", profile->notes);
    json_add_strings(result, "files", written);
    return true;
}

static int run_comm(int argc, char **argv) {
    g_auto(Request) request = {0};
    if (!request_parse(&request, argc, argv))
        return EXIT_USAGE;
    g_autoptr(cJSON) result = cJSON_CreateObject();
    g_autoptr(GError) error = NULL;
    bool analysed = analyse(&request, result, &error);
    progress_end();
    if (!analysed)
        return command_failed(error);
    g_autofree char *text = request.json ? cJSON_Print(result) : result_text(result);
    printf("%s%s", text, request.json ? "\n" : "");
    return request.fail_on_fault && cJSON_GetArraySize(json_get(result, "findings")) ? EXIT_FAULT_FOUND : EXIT_DONE;
}

FDCTL_COMMAND("comm", COMMAND_OFFLINE, "Find slow ranks and slow links in profile data", run_comm)
