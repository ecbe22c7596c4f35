// fdctl jobs
#include "fdctl/api/listing.h"

static void fill_job(const cJSON *job, GPtrArray *cells) {
    g_ptr_array_add(cells, cell_text(job, "id"));
    g_ptr_array_add(cells, cell_text(job, "state"));
    g_ptr_array_add(cells, cell_time(job, "started"));
    g_ptr_array_add(cells, cell_number(job, "ranks"));
    g_ptr_array_add(cells, cell_text(job, "verdict"));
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
    if (limit < 0)
        return command_usage_error("--limit takes a positive number");
    const Listing listing = {
        .key = "jobs",
        .headings = (const char *const[]){"JOB", "STATE", "STARTED", "RANKS", "VERDICT", "DEVICES", NULL},
        .fill = fill_job,
        .when_empty = "no jobs; 'fdctl nodes' shows whether the agents are reporting",
    };
    return listing_print(&listing, running ? "/api/v1/jobs?state=running" : "/api/v1/jobs", limit, json);
}

FDCTL_COMMAND("jobs", COMMAND_LIVE, "List jobs and their verdicts", run_jobs)
