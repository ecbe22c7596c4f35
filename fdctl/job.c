// fdctl job end
#include "common/text.h"
#include "fdctl/api/listing.h"

static int run_job(int argc, char **argv) {
    gboolean json = FALSE;
    const GOptionEntry options[] = {CLIENT_JSON_FLAG(&json), {0}};
    if (!client_parse(&argc, &argv, "end JOB", 2,
                      "Declare a job ended and write its report now. No process is signalled.\n"
                      "A job that has ended stays as it is; a new process with its id opens it again.",
                      options))
        return EXIT_USAGE;
    if (!g_str_equal(argv[1], "end"))
        return command_usage_error("unknown action '%s'", argv[1]);
    g_autofree char *path = client_path("jobs", argv[2], "/end");
    g_autoptr(GError) error = NULL;
    g_autoptr(cJSON) job = client_call("POST", path, &error);
    if (!job)
        return command_failed(error);
    if (json) {
        listing_print_json(job);
        return EXIT_DONE;
    }
    g_autofree char *text = g_strdup_printf("Job %s has ended: %s. %s", json_string(job, "id", ""),
                                            json_string(job, "verdict", ""), json_string(job, "summary", ""));
    g_autofree char *line = text_one_line(text);
    puts(line);
    return EXIT_DONE;
}

FDCTL_COMMAND("job", COMMAND_LIVE, "'job end JOB': end a job and write its report", run_job)
