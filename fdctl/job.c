// fdctl job end|wrong
#include "fdctl/api/listing.h"

static void print_ended(const cJSON *job) {
    command_print_line(_("Job %s has ended: %s. %s"), json_string(job, "id", ""),
                       word_shown(json_string(job, "verdict", "")), json_string(job, "summary", ""));
}

static void print_marks(const cJSON *job) {
    const cJSON *marks = json_get(job, "marked_wrong"), *mark;
    cJSON_ArrayForEach (mark, marks)
        command_print_line(
            _("The verdict on attempt %d of job %s is marked as wrong, and counts against no device: %s"),
            json_id(mark, "attempt"), json_string(job, "id", ""), json_string(mark, "note", ""));
    if (!cJSON_GetArraySize(marks))
        command_print_line(_("No verdict of job %s is marked as wrong."), json_string(job, "id", ""));
}

// Without a note, it lifts the mark.
static int mark_wrong(const char *job, int attempt, const char *note, bool json) {
    g_autofree char *route = client_path("jobs", job, "/wrong"), *number = g_strdup_printf("%d", attempt);
    g_autoptr(GString) path = g_string_new(route);
    if (attempt)
        client_add_parameter(path, "attempt", number);
    if (note) {
        client_add_parameter(path, "note", note);
        client_add_parameter(path, "by", g_get_user_name());
    }
    return listing_print_answer(note ? "POST" : "DELETE", path->str, json, print_marks);
}

static int run_job(int argc, char **argv) {
    gboolean json = FALSE, undo = FALSE;
    g_autofree char *note = NULL;
    int attempt = 0;
    const GOptionEntry options[] = {
        {"note", 0, 0, G_OPTION_ARG_FILENAME, &note, N_("With wrong: what was wrong with the verdict"), "TEXT"},
        {"attempt", 0, 0, G_OPTION_ARG_INT, &attempt,
         N_("With wrong: the attempt whose verdict is meant, from 1 (default: the last that failed)"), "N"},
        {"undo", 0, 0, G_OPTION_ARG_NONE, &undo, N_("With wrong: lift the mark, so that the verdict counts again"),
         NULL},
        CLIENT_JSON_FLAG(&json),
        {0},
    };
    if (!client_parse(
            &argc, &argv, "end|wrong JOB", 2,
            N_("End a job, or mark its verdict as wrong. Needs the admin token.\n\n"
               "Actions:\n"
               "end JOB\tDeclare the job ended and write its report now. No process is signalled. A job that has ended "
               "stays as it is; a new process with its id opens it again.\n"
               "wrong JOB\tMark the verdict as wrong, so that it counts against no device. Needs --note or --undo."),
            options))
        return EXIT_USAGE;
    if (g_str_equal(argv[1], "wrong"))
        return !note == !undo ? command_usage_error("give either --note or --undo")
                              : mark_wrong(argv[2], attempt, note, json);
    if (!g_str_equal(argv[1], "end"))
        return command_usage_error("unknown action '%s'", argv[1]);
    if (note || attempt || undo)
        return command_usage_error("--note, --attempt and --undo go with 'job wrong'");
    g_autofree char *path = client_path("jobs", argv[2], "/end");
    return listing_print_answer("POST", path, json, print_ended);
}

FDCTL_COMMAND("job", COMMAND_LIVE, N_("End a job, or mark its verdict as wrong"), run_job,
              "fdctl job end train-17\n"
              "fdctl job wrong train-17 --note 'a bug in the job'")
