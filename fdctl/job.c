// fdctl job end
#include "fdctl/api/listing.h"

static void print_ended(const cJSON *job) {
    command_print_line(_("Job %s has ended: %s. %s"), json_string(job, "id", ""),
                       word_shown(json_string(job, "verdict", "")), json_string(job, "summary", ""));
}

static int run_job(int argc, char **argv) {
    gboolean json = FALSE;
    const GOptionEntry options[] = {CLIENT_JSON_FLAG(&json), {0}};
    if (!client_parse(&argc, &argv, "end JOB", 2,
                      N_("Declare a job ended and write its report now. No process is signalled.\n"
                         "A job that has ended stays as it is; a new process with its id opens it again."),
                      options))
        return EXIT_USAGE;
    if (!g_str_equal(argv[1], "end"))
        return command_usage_error("unknown action '%s'", argv[1]);
    g_autofree char *path = client_path("jobs", argv[2], "/end");
    return listing_print_answer("POST", path, json, print_ended);
}

FDCTL_COMMAND("job", COMMAND_LIVE, N_("'job end JOB': end a job and write its report"), run_job)
