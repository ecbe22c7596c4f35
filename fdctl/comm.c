// fdctl comm
#include <stdio.h>

#include "aggregator/report/sheet.h"
#include "common/each.h"
#include "common/error.h"
#include "common/json.h"
#include "common/limits.h"
#include "fdctl/comm/analyse/critical_path.h"
#include "fdctl/comm/format.h"
#include "fdctl/comm/matrix.h"
#include "fdctl/comm/modes.h"
#include "fdctl/comm/progress.h"
#include "fdctl/comm/read/load.h"
#include "fdctl/comm/statistics.h"
#include "fdctl/comm/verdict/verdict.h"
#include "fdctl/comm/write/page.h"
#include "fdctl/command.h"

enum { COLUMNS = 80, MOST_FINDINGS = 5 };

static void write_finding(Sheet *sheet, G_GNUC_UNUSED const char *label, const cJSON *finding) {
    sheet_blank_line(sheet);
    sheet_row(sheet, _("Finding"), json_string(finding, "text", NULL));
    sheet_row(sheet, _("Cost"), duration_text(cJSON_GetNumberValue(json_get(finding, "cost_ms"))).text);
    sheet_row(sheet, _("Try"), json_string(finding, "action", NULL));
}

static const char *check_label(const char *name) {
    static const struct {
        const char *name, *label;
    } labels[] = {
        {"retransmission", N_("Retransmission")}, {"correlation", N_("Correlation")},
        {"small_packets", N_("Small packets")},   {"misalignment", N_("Misalignment")},
        {"contention", N_("Contention")},         {"profiling_overhead", N_("Profiling overhead")},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(labels); i++) {
        if (g_str_equal(name, labels[i].name))
            return _(labels[i].label);
    }
    return name;
}

static void write_checks(Sheet *sheet, const cJSON *checks) {
    if (!cJSON_GetArraySize(checks))
        return;
    sheet_heading(sheet, _("Checks"));
    const cJSON *check;
    cJSON_ArrayForEach (check, checks) {
        const char *label = check_label(json_string(check, "name", ""));
        const char *status = json_string(check, "status", ""), *text = json_string(check, "text", "");
        if (g_str_equal(status, "clear"))
            sheet_row(sheet, label, _("clear"));
        else if (g_str_equal(status, "found"))
            sheet_rowf(sheet, label, _("found: %s %s"), text, json_string(check, "action", ""));
        else
            sheet_rowf(sheet, label, _("unknown: %s"), text);
    }
}

// An item is a sentence, or an object that has one and may be about a step or an operator.
static void write_item(Sheet *sheet, G_GNUC_UNUSED const char *label, const cJSON *item) {
    if (json_get(item, "step"))
        sheet_row(sheet, json_string(item, "step", ""), json_string(item, "text", NULL));
    else
        sheet_paragraph(sheet, json_string(item, "text", cJSON_GetStringValue(item)));
}

static char *result_text(const cJSON *result) {
    static const struct {
        const char *key, *heading, *if_empty;
        int limit;
    } sections[] = {
        {"critical_path", N_("Operators on the critical path"), N_("None."), G_MAXINT},
        {"communication_bottleneck", N_("Longest operators"), N_("None."), G_MAXINT},
        {"communication_time", N_("Communication time"), N_("No operators."), SHEET_LIST_ITEMS},
        {"communication_matrix", N_("Communication matrix"), N_("No traffic between cards is known."),
         SHEET_LIST_ITEMS},
        {"slow_rank", N_("Ranks that came far later than the others"),
         N_("None. The test needs four ranks in a group."), SHEET_LIST_ITEMS},
        {"slow_link", N_("Operators that took far more or less time than others of their kind"), N_("None."),
         SHEET_LIST_ITEMS},
        {"notes", N_("Notes"), NULL, G_MAXINT},
        {"files", N_("Written"), NULL, G_MAXINT},
    };
    Sheet sheet = {g_string_new(NULL), .columns = COLUMNS};
    if (json_get(result, "summary"))
        sheet_paragraph(&sheet, json_string(result, "summary", ""));
    sheet_items(&sheet, "", json_get(result, "findings"), MOST_FINDINGS, write_finding);
    write_checks(&sheet, json_get(result, "checks"));
    for (size_t i = 0; i < G_N_ELEMENTS(sections); i++) {
        const cJSON *items = json_get(result, sections[i].key);
        if (!items || (!items->child && !sections[i].if_empty))
            continue;
        sheet_heading(&sheet, _(sections[i].heading));
        sheet_items(&sheet, "", items, sections[i].limit, write_item);
        if (!items->child)
            sheet_paragraph(&sheet, _(sections[i].if_empty));
    }
    return g_strchug(g_string_free(sheet.text, FALSE));
}

typedef struct {
    char *folder, *mode_name, *output, *export_type, *rank_list, *config, *chip, *bandwidths, *html;
    int rank_id, step, top; // NO_RANK and EVERY_STEP if not given
    gboolean json, critical_path, fail_on_fault, force;
    const Mode *mode;  // NULL if no tables are to be written
    GHashTable *ranks; // from rank_list
} CommFlags;

#define NOT_GIVEN G_MININT

static bool parse_rank_list(CommFlags *flags, GError **error) {
    if (!flags->rank_list || g_str_equal(flags->rank_list, "all"))
        return true;
    flags->ranks = g_hash_table_new(NULL, NULL);
    g_auto(GStrv) items = g_strsplit(flags->rank_list, ",", -1);
    for (char **item = items; *item; item++) {
        guint64 rank;
        if (!g_ascii_string_to_unsigned(g_strstrip(*item), 10, 0, LIMIT_JOB_RANKS, &rank, NULL))
            return error_set(error, "--rank_list takes rank ids such as 0,1,7, not '%s'", *item);
        g_hash_table_add(flags->ranks, GINT_TO_POINTER(rank));
    }
    return true;
}

static bool resolve_number(int *value, const char *flag, int least, int otherwise, GError **error) {
    if (*value == NOT_GIVEN)
        *value = otherwise;
    else if (*value < least)
        return error_set(error, "%s must be at least %d", flag, least);
    return true;
}

static bool resolve_mode(CommFlags *flags, GError **error) {
    bool wants_tables = flags->output || flags->export_type || flags->critical_path;
    if (!flags->mode_name && !wants_tables)
        return true;
    g_autofree char *names = mode_names();
    if (!(flags->mode = mode_find(flags->mode_name ?: "all")))
        return error_set(error, "there is no mode '%s': choose from %s", flags->mode_name, names);
    if (flags->critical_path && !flags->mode->takes_critical_path)
        return error_set(error, "--critical_path goes with the modes communication_time, communication_matrix and all");
    return true;
}

static bool resolve_flags(CommFlags *flags, GError **error) {
    if (!flags->folder)
        return error_set(error, "-d must name the folder that holds the profiles");
    if (flags->export_type && !g_str_equal(flags->export_type, "db") && !g_str_equal(flags->export_type, "text"))
        return error_set(error, "--export_type is db or text, not '%s'", flags->export_type);
    if (flags->chip && !reference_knows_chip(flags->chip))
        return error_set(error, "--chip is Ascend910A or Ascend910B; for another, give --bandwidth");
    if (flags->step == -1) // msprof-analyze's way to say "all"
        flags->step = NOT_GIVEN;
    return resolve_mode(flags, error) && parse_rank_list(flags, error) &&
           resolve_number(&flags->rank_id, "--rank_id", 0, NO_RANK, error) &&
           resolve_number(&flags->step, "--step_id", 0, EVERY_STEP, error) &&
           resolve_number(&flags->top, "--top_num", 1, flags->mode ? (int)flags->mode->default_top : 0, error) &&
           (!flags->bandwidths || reference_set(&(Reference){0}, flags->bandwidths, error));
}

// After wrong usage it prints one line and returns false.
static bool flags_parse(CommFlags *flags, int argc, char **argv) {
    *flags = (CommFlags){.rank_id = NOT_GIVEN, .step = NOT_GIVEN, .top = NOT_GIVEN};
    g_autofree char *names = mode_names(),
                    *mode_help = g_strdup_printf(_("Write the tables of this mode and print its results: %s"), names);
    const GOptionEntry options[] = {
        {"profiling_path", 'd', 0, G_OPTION_ARG_FILENAME, &flags->folder,
         N_("The folder that holds a profile for each rank, up to five levels down. Unpack an archive first"), "DIR"},
        {"mode", 'm', 0, G_OPTION_ARG_STRING, &flags->mode_name, mode_help, "MODE"},
        {"output_path", 'o', 0, G_OPTION_ARG_FILENAME, &flags->output,
         N_("Where cluster_analysis_output goes (default: the folder of -d)"), "DIR"},
        {"export_type", 0, 0, G_OPTION_ARG_STRING, &flags->export_type,
         N_("The form of the tables: db or text (default: db, or text if the input has no database)"), "TYPE"},
        {"rank_id", 0, 0, G_OPTION_ARG_INT, &flags->rank_id,
         N_("The rank whose longest operators or critical path are taken (default: the first rank)"), "N"},
        {"top_num", 0, 0, G_OPTION_ARG_INT, &flags->top,
         N_("How many operators communication_bottleneck takes (default: 10), or how many kinds slow_link takes "
            "(default: 15)"),
         "N"},
        {"step_id", 0, 0, G_OPTION_ARG_INT, &flags->step,
         N_("Only the operators that this step launched (default: every step)"), "N"},
        {"rank_list", 0, 0, G_OPTION_ARG_STRING, &flags->rank_list, N_("Only these ranks (default: all)"), "0,1,..."},
        {"critical_path", 0, 0, G_OPTION_ARG_NONE, &flags->critical_path,
         N_("Only the operators on the critical path of --rank_id; for the modes all, communication_time and "
            "communication_matrix"),
         NULL},
        {"config", 0, 0, G_OPTION_ARG_FILENAME, &flags->config,
         N_("A JSON file whose object \"threshold\" sets the bottleneck thresholds: slow_npu_happen (default: 0.05), "
            "diff_waiting_time in ns (default: 100000), start_ns_shifted in ns (default: 1000000) and "
            "device_bound_proportion (default: 0.5)"),
         "FILE"},
        {"chip", 0, 0, G_OPTION_ARG_STRING, &flags->chip,
         N_("Use the reference bandwidths of Ascend910A or Ascend910B (default: the chip that the profile names, or "
            "Ascend910A)"),
         "NAME"},
        {"bandwidth", 0, 0, G_OPTION_ARG_STRING, &flags->bandwidths,
         N_("Reference bandwidths in GB/s for HCCS, PCIE, RDMA or SIO, in place of the chip's"), "HCCS=28,..."},
        {"json", 0, 0, G_OPTION_ARG_NONE, &flags->json, N_("Print JSON"), NULL},
        {"html", 0, 0, G_OPTION_ARG_FILENAME, &flags->html,
         N_("Also write a web page with charts; this takes several times as long"), "FILE"},
        {"fail-on-fault", 0, 0, G_OPTION_ARG_NONE, &flags->fail_on_fault,
         N_("Exit with status 3 unless the verdict is healthy"), NULL},
        // So that msprof-analyze's command lines work as they are.
        {"agent", 0, G_OPTION_FLAG_HIDDEN, G_OPTION_ARG_NONE, &flags->json, NULL, NULL},
        {"force", 0, G_OPTION_FLAG_HIDDEN, G_OPTION_ARG_NONE, &flags->force, NULL, NULL},
        {0},
    };
    if (!command_parse(
            &argc, &argv, "-d DIR",
            N_("Find slow ranks and slow links in profile data.\n\n"
               "With only -d, print the verdict and write nothing. With -m, write msprof-analyze's tables. With -o, "
               "--export_type or --critical_path but no -m, print the verdict and write the tables of the mode 'all'."),
            options))
        return false;
    g_autoptr(GError) error = NULL;
    if (argc > 1 ? error_set(&error, "unexpected argument '%s'", argv[1]) : resolve_flags(flags, &error))
        return true;
    command_usage_error("%s", error->message);
    return false;
}

static void flags_clear(CommFlags *flags) {
    char *strings[] = {flags->folder, flags->mode_name, flags->output,     flags->export_type, flags->rank_list,
                       flags->config, flags->chip,      flags->bandwidths, flags->html};
    for (size_t i = 0; i < G_N_ELEMENTS(strings); i++)
        g_free(strings[i]);
    g_clear_pointer(&flags->ranks, g_hash_table_unref);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(CommFlags, flags_clear)

enum { RESULT_VERSION = 1 };

static bool wants_verdict(const CommFlags *flags) {
    return !flags->mode_name || flags->html || flags->fail_on_fault;
}

static bool needs_summaries(const CommFlags *flags) {
    return wants_verdict(flags) || !flags->mode->timeline_only;
}

static bool choose_rank(const CommFlags *flags, Analysis *analysis, GError **error) {
    const GPtrArray *ranks = analysis->profile->ranks;
    const ProfileRank *first = ranks->pdata[0];
    analysis->rank = profile_rank(analysis->profile, flags->rank_id == NO_RANK ? first->id : flags->rank_id);
    if (analysis->rank)
        return true;
    g_autoptr(GArray) ids = ARRAY_OF(int);
    EACH (const ProfileRank, rank, ranks)
        g_array_append_val(ids, rank->id);
    Pool *pool = analysis->profile->pool;
    return error_set(error, "rank %d is not in the capture, which has %s", flags->rank_id,
                     phrase_for_error(pool, ranks_phrase(pool, ids)));
}

static void choose_reference(const CommFlags *flags, Analysis *analysis) {
    const char *chip = flags->chip ?: analysis->profile->chip;
    analysis->reference = reference_for_chip(chip);
    if (flags->bandwidths)
        reference_set(&analysis->reference, flags->bandwidths, NULL);
    else if (!*chip && needs_summaries(flags))
        profile_note(analysis->profile,
                     N_("The profile does not name the chip, so the reference bandwidths are those of %s; see --chip "
                        "and --bandwidth."),
                     analysis->reference.chip);
    else if (!reference_knows_chip(chip) && needs_summaries(flags))
        profile_note(analysis->profile,
                     N_("No reference bandwidths are known for %s, so those of %s are used; see --bandwidth."), chip,
                     analysis->reference.chip);
    cJSON *json = cJSON_AddObjectToObject(analysis->result, "reference_gb_per_s");
    for (LinkType link = 0; link < FLOW_LINKS; link++) {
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

static ExportFormat choose_format(const CommFlags *flags, const Profile *profile) {
    bool databases = profile_has_databases(profile);
    if (flags->export_type ? g_str_equal(flags->export_type, "db") : databases)
        return EXPORT_DB;
    return databases ? EXPORT_CSV : EXPORT_JSON;
}

static bool run_mode(const CommFlags *flags, Analysis *analysis, GPtrArray *written, GError **error) {
    if (flags->critical_path && !filter_by_critical_path(analysis, error))
        return false;
    analysis->export = export_new(flags->output ?: flags->folder, choose_format(flags, analysis->profile));
    flags->mode->run(analysis);
    return export_finish(analysis->export, written, error);
}

static bool analyse(const CommFlags *flags, cJSON *result, GError **error) {
    Analysis analysis = {.step = flags->step, .top = flags->top, .thresholds = DEFAULT_THRESHOLDS, .result = result};
    if (flags->config && !thresholds_read(&analysis.thresholds, flags->config, error))
        return false;
    LoadRequest load = {flags->folder, flags->step, flags->ranks, .timeline_only = !needs_summaries(flags)};
    g_autoptr(Profile) profile = analysis.profile = profile_load(&load, error);
    if (!profile || !choose_rank(flags, &analysis, error))
        return false;
    cJSON_AddNumberToObject(result, "version", RESULT_VERSION);
    cJSON_AddNumberToObject(result, "rank_count", profile->ranks->len);
    choose_reference(flags, &analysis);
    if (wants_verdict(flags))
        comm_verdict_add(result, profile, &analysis.reference, &analysis.thresholds);

    g_autoptr(GPtrArray) written = g_ptr_array_new_with_free_func(g_free);
    if (flags->html) {
        if (!page_write(flags->html, profile, &analysis.reference, result, flags->rank_id, error))
            return false;
        g_ptr_array_add(written, g_strdup(flags->html));
    }
    if (flags->mode && !run_mode(flags, &analysis, written, error))
        return false;
    json_add_sentences(result, "notes", profile->pool, profile->notes);
    json_add_strings(result, "files", written);
    return true;
}

static int run_comm(int argc, char **argv) {
    g_auto(CommFlags) flags = {0};
    if (!flags_parse(&flags, argc, argv))
        return EXIT_USAGE;
    g_autoptr(cJSON) result = cJSON_CreateObject();
    g_autoptr(GError) error = NULL;
    bool analysed = analyse(&flags, result, &error);
    progress_end();
    if (!analysed)
        return command_failed(error);
    if (!flags.json)
        json_localize(result, language_get());
    g_autofree char *text = flags.json ? cJSON_Print(result) : result_text(result);
    printf("%s%s", text, flags.json ? "\n" : "");
    return flags.fail_on_fault && !g_str_equal(json_string(result, "verdict", ""), "healthy") ? EXIT_FAULT_FOUND
                                                                                              : EXIT_DONE;
}

FDCTL_COMMAND("comm", COMMAND_OFFLINE, N_("Find slow ranks and slow links in profile data"), run_comm,
              "fdctl comm -d profiles --html comm.html\n"
              "fdctl comm -d profiles -m slow_link -o tables")
