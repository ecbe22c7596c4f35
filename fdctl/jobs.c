// fdctl jobs
#include "aggregator/diagnose/report.h"
#include "aggregator/report/progress_text.h"
#include "fdctl/api/listing.h"

// Such as "healthy (attempt 1 failed)".
static char *cell_verdict(const cJSON *job, const char *key) {
    const cJSON *failed = json_get(job, "failed_attempts");
    const char *verdict = word_shown(json_string(job, key, "-"));
    int count = cJSON_GetArraySize(failed);
    if (count == 0)
        return cJSON_GetArraySize(json_get(job, "marked_wrong")) ? g_strdup_printf(_("%s (marked as wrong)"), verdict)
                                                                 : g_strdup(verdict);
    int last = (int)json_int(cJSON_GetArrayItem(failed, count - 1), "attempt", 0);
    return g_strdup_printf(count > 1 ? _("%s (attempt %d and earlier ones failed)") : _("%s (attempt %d failed)"),
                           verdict, last);
}

// Such as "1200/20000 (paused)".
static char *cell_step(const cJSON *job, const char *key) {
    const cJSON *progress = json_get(job, key);
    const char *state = json_string(progress, "state", "running");
    g_autofree char *step = step_text(progress);
    if (g_str_equal(state, "running"))
        return g_strdup(*step ? step : "-");
    return *step ? g_strdup_printf("%s (%s)", step, word_shown(state)) : g_strdup(word_shown(state));
}

static char *cell_step_time(const cJSON *job, const char *key) {
    enum { BARS = 8 };
    g_autofree char *time = step_time_text(json_get(job, key)), *history = step_history_text(json_get(job, key), BARS);
    return *time ? g_strchomp(g_strconcat(time, " ", history, NULL)) : g_strdup("-");
}

static const ListingColumn job_columns[] = {
    {NC_("word", "JOB"), cell_text, "id"},
    {NC_("word", "NAME"), cell_text, "name"},
    {NC_("word", "OWNER"), cell_text, "owner"},
    {NC_("word", "STATE"), cell_word, "state"},
    {NC_("word", "STARTED"), cell_time, "started"},
    {NC_("word", "RANKS"), cell_number, "ranks"},
    {NC_("word", "STEP"), cell_step, "progress"},
    {NC_("word", "STEP-TIME"), cell_step_time, "progress"},
    {NC_("word", "VERDICT"), cell_verdict, "verdict"},
    {NC_("word", "DEVICES"), cell_list, "devices"},
    {0},
};
static int run_jobs(int argc, char **argv) {
    gboolean json = FALSE, running = FALSE, failed = FALSE;
    g_autofree char *user = NULL, *node = NULL, *since = NULL, *until = NULL, *verdict = NULL;
    int limit = 0;
    const GOptionEntry options[] = {
        {"running", 0, 0, G_OPTION_ARG_NONE, &running, N_("Only jobs that have not ended"), NULL},
        {"failed", 0, 0, G_OPTION_ARG_NONE, &failed, N_("Only jobs of which some attempt failed"), NULL},
        {"verdict", 0, 0, G_OPTION_ARG_FILENAME, &verdict,
         N_("Only jobs whose latest attempt has this verdict: healthy, cancelled, undetermined, suspected or "
            "confirmed"),
         "STATE"},
        {"user", 0, 0, G_OPTION_ARG_FILENAME, &user, N_("Only jobs of this user, uid or namespace"), "NAME"},
        {"node", 0, 0, G_OPTION_ARG_FILENAME, &node, N_("Only jobs that ran on this node"), "NAME"},
        {"since", 0, 0, G_OPTION_ARG_FILENAME, &since, N_("Only jobs that ran at or after this time"), "TIME"},
        {"until", 0, 0, G_OPTION_ARG_FILENAME, &until, N_("Only jobs that began before this time"), "TIME"},
        {"limit", 'n', 0, G_OPTION_ARG_INT, &limit, N_("List only the newest N (default: all)"), "N"},
        CLIENT_JSON_FLAG(&json),
        {0},
    };
    g_autoptr(GString) path = g_string_new("/api/v1/jobs");
    if (!client_parse(&argc, &argv, "", 0,
                      N_("List running and ended jobs with their names, owners, steps and verdicts, the newest first. "
                         "Runs that share a rendezvous are listed as ID~N.\n\n"
                         "A TIME is an age such as 12h, 7d or 4w, or a local time such as 2026-03-01 or '2026-03-01 "
                         "10:30'. A date means the start of that day."),
                      options) ||
        !client_add_moment(path, "since", since) || !client_add_moment(path, "until", until))
        return EXIT_USAGE;
    if (verdict && !g_str_equal(verdict, verdict_state_name(verdict_state_from_name(verdict))))
        return command_usage_error("--verdict takes healthy, cancelled, undetermined, suspected or confirmed");
    const char *const filters[][2] = {{"state", running ? "running" : NULL},
                                      {"failed", failed ? "1" : NULL},
                                      {"verdict", verdict},
                                      {"user", user},
                                      {"node", node}};
    for (size_t i = 0; i < G_N_ELEMENTS(filters); i++)
        if (filters[i][1])
            client_add_parameter(path, filters[i][0], filters[i][1]);
    Listing listing = {"jobs", job_columns,
                       strchr(path->str, '?')
                           ? N_("no job matches")
                           : N_("no jobs that you may see; 'fdctl nodes' shows whether the agents are reporting")};
    return listing_print(&listing, path->str, limit, json);
}

FDCTL_COMMAND("jobs", COMMAND_LIVE, N_("List jobs and their verdicts"), run_jobs,
              "fdctl jobs --running\n"
              "fdctl jobs --failed --since 7d --node worker-1")
