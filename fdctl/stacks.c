// fdctl stacks
#include "aggregator/report/progress_text.h"
#include "common/error.h"
#include "common/limits.h"
#include "common/log.h"
#include "common/phrase.h"
#include "common/walltime.h"
#include "fdctl/api/listing.h"
#include "fdctl/report_print.h"

enum { HTTP_CONFLICT = 409, SHORTEST_SAMPLE_S = 5, USUAL_FRAMES = 12, UNSET = INT_MIN };
// An agent may need this much longer than it should, and then the verdict has to be made.
#define PATIENCE_US (20 * US_PER_S)
#define FIRST_POLL_US (US_PER_S / 4)
#define LONGEST_POLL_US (2 * US_PER_S)

typedef struct {
    const char *job;
    int attempt, sample_s;
    gboolean json, full;
} StacksQuery;

static const char *section_name(const StacksQuery *query) {
    return query->sample_s == UNSET ? "stacks" : "samples";
}

static const cJSON *section_of(const StacksQuery *query, const cJSON *report) {
    return json_get(json_get(report, "Verdict"), section_name(query));
}

static cJSON *fetch_report(const StacksQuery *query, GError **error) {
    g_autofree char *rest = query->attempt == UNSET ? g_strdup("/report?brief=1")
                                                    : g_strdup_printf("/report?brief=1&attempt=%d", query->attempt);
    g_autofree char *path = client_path("jobs", query->job, rest);
    return client_call("GET", path, error);
}

// Returns the report once it has every node's answer, or when no more can come.
static cJSON *await_answers(const StacksQuery *query, const cJSON *asked, GError **error) {
    int64_t due_in_s = json_int(asked, "due_in_s", 0), span_s = json_int(asked, "span_s", 0);
    int64_t until_us = g_get_monotonic_time() + due_in_s * US_PER_S + PATIENCE_US;
    if (query->sample_s != UNSET)
        log_info(_("sampling for %d s"), (int)span_s);
    g_usleep((gulong)(CLAMP(due_in_s - SHORTEST_SAMPLE_S, 0, span_s) * US_PER_S));
    for (int64_t pause_us = FIRST_POLL_US;; pause_us = MIN(pause_us * 5 / 4, LONGEST_POLL_US)) {
        g_autoptr(cJSON) report = fetch_report(query, error);
        const cJSON *section = section_of(query, report);
        bool is_answered = json_int(section, "request", 0) >= json_int(asked, "request", 0);
        if (!report || (is_answered && json_id(section, "nodes") >= json_id(asked, "nodes")) ||
            !cJSON_IsTrue(json_get(json_get(report, "Verdict"), "provisional")))
            return g_steal_pointer(&report);
        if (g_get_monotonic_time() > until_us) {
            log_warning(_("%d of %d nodes have answered; the others' agents may be of an older release"),
                        is_answered ? json_id(section, "nodes") : 0, json_id(asked, "nodes"));
            return g_steal_pointer(&report);
        }
        g_usleep((gulong)pause_us);
    }
}

// Where no new stacks can be asked for, those on record will do.
static cJSON *fetch_answers(const StacksQuery *query, GError **error) {
    if (query->attempt != UNSET)
        return fetch_report(query, error);
    g_autofree char *rest =
        query->sample_s == UNSET ? g_strdup("/stacks") : g_strdup_printf("/stacks?sample=%d", query->sample_s);
    g_autofree char *path = client_path("jobs", query->job, rest);
    g_autoptr(GError) refusal = NULL;
    g_autoptr(cJSON) asked = client_call("POST", path, &refusal);
    if (asked)
        return await_answers(query, asked, error);
    bool is_forbidden = g_error_matches(refusal, CLIENT_ERROR, HTTP_FORBIDDEN);
    g_autoptr(cJSON) report =
        is_forbidden || g_error_matches(refusal, CLIENT_ERROR, HTTP_CONFLICT) ? fetch_report(query, NULL) : NULL;
    if (!cJSON_IsObject(section_of(query, report))) {
        g_propagate_error(error, g_steal_pointer(&refusal));
        return NULL;
    }
    if (is_forbidden)
        log_info(_("these are the latest on record; for new ones: %s"), refusal->message);
    return g_steal_pointer(&report);
}

static void print(const StacksQuery *query, cJSON *report) {
    json_localize(report, language_get());
    const cJSON *verdict = json_get(report, "Verdict");
    g_autoptr(GString) text = g_string_new(NULL);
    Sheet sheet = terminal_sheet(text);
    if (query->sample_s != UNSET) {
        samples_write(&sheet, section_of(query, report));
    } else {
        sheet_paragraph(&sheet, json_string(verdict, "summary", ""));
        sheet_blank_line(&sheet);
        stacks_write(&sheet, section_of(query, report), query->full ? G_MAXINT : USUAL_FRAMES);
    }
    fputs(text->str, stdout);
}

static int run_stacks(int argc, char **argv) {
    StacksQuery query = {.attempt = UNSET, .sample_s = UNSET};
    const GOptionEntry options[] = {
        {"sample", 0, 0, G_OPTION_ARG_INT, &query.sample_s,
         N_("Sample the ranks of a running job for 5 to 300 seconds, and name a slow one"), "SECONDS"},
        {"attempt", 0, 0, G_OPTION_ARG_INT, &query.attempt, N_("Show the recorded stacks of this attempt, from 1"),
         "N"},
        {"full", 0, 0, G_OPTION_ARG_NONE, &query.full, N_("Print every frame of a stack, and not just 12"), NULL},
        CLIENT_JSON_FLAG(&query.json),
        {0},
    };
    if (!client_parse(&argc, &argv, "JOB", 1,
                      N_("Show a job's ranks grouped by their Python stacks, the odd ones first. No rank is paused. "
                         "New stacks need the admin token; without it, the latest on record are shown. For a job that "
                         "has ended, it shows the stacks of its hang."),
                      options))
        return EXIT_USAGE;
    if (query.sample_s != UNSET &&
        (query.sample_s < SHORTEST_SAMPLE_S || query.sample_s > LIMIT_SAMPLE_S || query.attempt != UNSET))
        return command_usage_error("--sample takes %d to %d seconds, and goes with a running job", SHORTEST_SAMPLE_S,
                                   LIMIT_SAMPLE_S);
    if (query.attempt != UNSET && query.attempt < 1)
        return command_usage_error("attempts are numbered from 1");
    query.job = argv[1];
    g_autoptr(GError) error = NULL;
    g_autoptr(cJSON) report = fetch_answers(&query, &error);
    if (report && !cJSON_IsObject(section_of(&query, report)))
        error_set(&error, "there are no stacks of job '%s'; 'fdctl report' shows how it stands", query.job);
    if (error)
        return command_failed(error);
    if (query.json)
        listing_print_json(section_of(&query, report));
    else
        print(&query, report);
    return EXIT_DONE;
}

FDCTL_COMMAND("stacks", COMMAND_LIVE, N_("Show where a job's ranks are, or find a slow one"), run_stacks,
              "fdctl stacks train-17\n"
              "fdctl stacks train-17 --sample 60")
