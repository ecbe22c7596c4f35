// fdctl events
#include "common/text.h"
#include "fdctl/api/listing.h"

enum { DETAIL_BYTES = 200 };

// The line that it came from, else its fields.
static char *event_detail(const cJSON *event) {
    const cJSON *fact = json_get(event, json_string(event, "type", ""));
    const char *line = json_string(event, "text", NULL);
    g_autofree char *fields = fact && !line ? cJSON_PrintUnformatted(fact) : NULL;
    g_autofree char *detail = text_clean(span_of(line ? line : fields ? fields : ""), DETAIL_BYTES);
    int64_t count = json_int(event, "count", 1);
    return count > 1 ? g_strdup_printf("(%" G_GINT64_FORMAT " times) %s", count, detail) : g_steal_pointer(&detail);
}

static void fill_event(const cJSON *event, GPtrArray *cells) {
    g_ptr_array_add(cells, cell_time(event, "time"));
    g_ptr_array_add(cells, cell_text(event, "node"));
    g_ptr_array_add(cells, cell_number(event, "device"));
    g_ptr_array_add(cells, cell_number(event, "pid"));
    g_ptr_array_add(cells, cell_text(event, "type"));
    g_ptr_array_add(cells, event_detail(event));
}

static int run_events(int argc, char **argv) {
    gboolean json = FALSE, metrics = FALSE;
    int limit = 0;
    const GOptionEntry options[] = {
        {"metrics", 0, 0, G_OPTION_ARG_NONE, &metrics, "List the measurements instead", NULL},
        {"limit", 'n', 0, G_OPTION_ARG_INT, &limit, "Only the first N", "N"},
        CLIENT_JSON_FLAG(&json),
        {0},
    };
    if (!client_parse(&argc, &argv, "JOB", 1,
                      "List the facts that a job's report is drawn from, in the order in which they arrived.\n"
                      "The table cuts long lines; --json has every field.",
                      options))
        return EXIT_USAGE;
    const Listing listing = {
        .key = "events",
        .headings = (const char *const[]){"TIME", "NODE", "DEVICE", "PID", "TYPE", "DETAIL", NULL},
        .fill = fill_event,
        .when_empty = "the job has no such events",
    };
    g_autofree char *path = client_path("jobs", argv[1], metrics ? "/events?metrics=1" : "/events");
    return listing_print(&listing, path, limit, json);
}

FDCTL_COMMAND("events", COMMAND_LIVE, "List a job's events", run_events)
