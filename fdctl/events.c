// fdctl events
#include "common/text.h"
#include "fdctl/api/listing.h"

enum { DETAIL_BYTES = 200 };

// The line that it came from, else its fields.
static char *cell_detail(const cJSON *event, G_GNUC_UNUSED const char *key) {
    const cJSON *fact = json_get(event, json_string(event, "type", ""));
    const char *line = json_string(event, "text", NULL);
    g_autofree char *fields = fact && !line ? cJSON_PrintUnformatted(fact) : NULL;
    g_autofree char *detail = text_clean(span_of(line ? line : fields ? fields : ""), DETAIL_BYTES);
    int64_t count = json_int(event, "count", 1);
    return count > 1 ? g_strdup_printf(_("(%lld times) %s"), (long long)count, detail) : g_steal_pointer(&detail);
}

static const ListingColumn event_columns[] = {
    {NC_("word", "TIME"), cell_time, "time"},
    {NC_("word", "NODE"), cell_text, "node"},
    {NC_("word", "DEVICE"), cell_number, "device"},
    {NC_("word", "PID"), cell_number, "pid"},
    {NC_("word", "TYPE"), cell_text, "type"},
    {NC_("word", "DETAIL"), cell_detail, NULL},
    {0},
};
static const Listing event_listing = {"events", event_columns, N_("the job has no such events")};

static int run_events(int argc, char **argv) {
    gboolean json = FALSE, metrics = FALSE;
    int limit = 0;
    const GOptionEntry options[] = {
        {"metrics", 0, 0, G_OPTION_ARG_NONE, &metrics, N_("List the measurements in place of the events"), NULL},
        {"limit", 'n', 0, G_OPTION_ARG_INT, &limit, N_("List only the first N (default: all)"), "N"},
        CLIENT_JSON_FLAG(&json),
        {0},
    };
    if (!client_parse(&argc, &argv, "JOB", 1,
                      N_("List the events that a job's report is based on, in the order in which they arrived. The "
                         "table cuts long lines; --json has every field."),
                      options))
        return EXIT_USAGE;
    g_autofree char *path = client_path("jobs", argv[1], metrics ? "/events?metrics=1" : "/events");
    return listing_print(&event_listing, path, limit, json);
}

FDCTL_COMMAND("events", COMMAND_LIVE, N_("List a job's events"), run_events, "fdctl events train-17 -n 50")
