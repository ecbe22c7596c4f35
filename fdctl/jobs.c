// fdctl jobs
#include "fdctl/api/listing.h"

// Such as "healthy (attempt 1 failed)".
static char *cell_verdict(const cJSON *job) {
    const cJSON *failed = json_get(job, "failed_attempts");
    const char *verdict = json_string(job, "verdict", "-");
    int count = cJSON_GetArraySize(failed);
    if (count == 0)
        return g_strdup(verdict);
    int last = (int)json_int(cJSON_GetArrayItem(failed, count - 1), "attempt", 0);
    return g_strdup_printf("%s (attempt %d%s failed)", verdict, last, count > 1 ? " and earlier ones" : "");
}

static void fill_job(const cJSON *job, GPtrArray *cells) {
    g_ptr_array_add(cells, cell_text(job, "id"));
    g_ptr_array_add(cells, cell_text(job, "name"));
    g_ptr_array_add(cells, cell_text(job, "owner"));
    g_ptr_array_add(cells, cell_text(job, "state"));
    g_ptr_array_add(cells, cell_time(job, "started"));
    g_ptr_array_add(cells, cell_number(job, "ranks"));
    g_ptr_array_add(cells, cell_verdict(job));
    g_ptr_array_add(cells, cell_list(job, "devices"));
}

static int run_jobs(int argc, char **argv) {
    gboolean json = FALSE, running = FALSE;
    int limit = 0;
    const GOptionEntry options[] = {
        {"running", 0, 0, G_OPTION_ARG_NONE, &running, "Only jobs that have not ended", NULL},
        {"limit", 'n', 0, G_OPTION_ARG_INT, &limit, "Only the newest N", "N"},
        CLIENT_JSON_FLAG(&json),
        {0},
    };
    if (!client_parse(&argc, &argv, "", 0, "List running and ended jobs with their verdicts, the newest first.",
                      options))
        return EXIT_USAGE;
    const Listing listing = {
        .key = "jobs",
        .headings =
            (const char *const[]){"JOB", "NAME", "OWNER", "STATE", "STARTED", "RANKS", "VERDICT", "DEVICES", NULL},
        .fill = fill_job,
        .when_empty = "no jobs; 'fdctl nodes' shows whether the agents are reporting",
    };
    return listing_print(&listing, running ? "/api/v1/jobs?state=running" : "/api/v1/jobs", limit, json);
}

FDCTL_COMMAND("jobs", COMMAND_LIVE, "List jobs and their verdicts", run_jobs)
