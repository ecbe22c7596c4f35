// fdctl jobs
#include "aggregator/report/progress_text.h"
#include "fdctl/api/listing.h"

// Such as "healthy (attempt 1 failed)".
static char *cell_verdict(const cJSON *job, const char *key) {
    const cJSON *failed = json_get(job, "failed_attempts");
    const char *verdict = word_shown(json_string(job, key, "-"));
    int count = cJSON_GetArraySize(failed);
    if (count == 0)
        return g_strdup(verdict);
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
static const Listing job_listing = {"jobs", job_columns,
                                    N_("no jobs; 'fdctl nodes' shows whether the agents are reporting")};

static int run_jobs(int argc, char **argv) {
    gboolean json = FALSE, running = FALSE;
    int limit = 0;
    const GOptionEntry options[] = {
        {"running", 0, 0, G_OPTION_ARG_NONE, &running, N_("Only jobs that have not ended"), NULL},
        {"limit", 'n', 0, G_OPTION_ARG_INT, &limit, N_("Only the newest N"), "N"},
        CLIENT_JSON_FLAG(&json),
        {0},
    };
    if (!client_parse(&argc, &argv, "", 0, N_("List running and ended jobs with their verdicts, the newest first."),
                      options))
        return EXIT_USAGE;
    return listing_print(&job_listing, running ? "/api/v1/jobs?state=running" : "/api/v1/jobs", limit, json);
}

FDCTL_COMMAND("jobs", COMMAND_LIVE, N_("List jobs and their verdicts"), run_jobs)
