// fdctl alerts
#include "aggregator/report/alert_text.h"
#include "aggregator/report/finding_text.h"
#include "common/each.h"
#include "common/period.h"
#include "fdctl/api/listing.h"

enum { CULPRITS_IN_A_CELL = 2 };

typedef struct {
    gboolean json, firing;
    int limit;
    char *job, *node, *duration;
    const char *id; // may be NULL
} AlertsFlags;

static void flags_clear(AlertsFlags *flags) {
    g_free(flags->job);
    g_free(flags->node);
    g_free(flags->duration);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(AlertsFlags, flags_clear)

static const char *status_word(const cJSON *alert) {
    if (json_string(alert, "resolved", NULL))
        return NC_("word", "resolved");
    if (json_string(alert, "silenced_until", NULL))
        return NC_("word", "silenced");
    return json_string(alert, "acknowledged", NULL) ? NC_("word", "acked") : NC_("word", "firing");
}

static char *cell_status(const cJSON *alert, G_GNUC_UNUSED const char *key) {
    return g_strdup(word_shown(status_word(alert)));
}

static char *cell_culprits(const cJSON *alert, G_GNUC_UNUSED const char *key) {
    g_autofree char *culprits = places_text(json_get(alert, "places"), CULPRITS_IN_A_CELL, language_get());
    return g_strdup(*culprits ? culprits : "-");
}

static const ListingColumn alert_columns[] = {
    {NC_("word", "ID"), cell_text, "id"},
    {NC_("word", "STATUS"), cell_status, NULL},
    {NC_("word", "OPENED"), cell_time, "opened"},
    {NC_("word", "JOB"), cell_text, "job"},
    {NC_("word", "NAME"), cell_text, "job_name"},
    {NC_("word", "OWNER"), cell_text, "owner"},
    {NC_("word", "REASON"), cell_text, "reason"},
    {NC_("word", "BLAME"), cell_word, "blame"},
    {NC_("word", "ACTION"), cell_word, "action"},
    {NC_("word", "DEVICES"), cell_culprits, NULL},
    {0},
};
static const Listing alert_listing = {"alerts", alert_columns, N_("no alerts")};

static void print_alert(const cJSON *answer) {
    g_autoptr(cJSON) alert = cJSON_Duplicate(answer, true);
    alert_localize(alert, language_get());
    g_autofree char *headline = alert_headline(alert);
    command_print_line("%s", headline);
    g_autoptr(GArray) lines = alert_lines(alert);
    EACH_IN_ARRAY (const AlertLine, line, lines)
        command_print_line("%s%s", line->label, line->value);
}

static int list_alerts(const AlertsFlags *flags) {
    if (flags->id) {
        g_autofree char *path = client_path("alerts", flags->id, "");
        return listing_print_answer("GET", path, flags->json, print_alert);
    }
    return listing_print(&alert_listing, flags->firing ? "/api/v1/alerts?status=firing" : "/api/v1/alerts",
                         flags->limit, flags->json);
}

static int list_silences(const AlertsFlags *flags) {
    static const ListingColumn columns[] = {{NC_("word", "SCOPE"), cell_word, "scope"},
                                            {NC_("word", "NAME"), cell_text, "name"},
                                            {NC_("word", "UNTIL"), cell_time, "until"},
                                            {0}};
    return listing_print(&(Listing){"silences", columns, N_("nothing is silenced")}, "/api/v1/silences", 0,
                         flags->json);
}

static int list_sinks(const AlertsFlags *flags) {
    static const ListingColumn columns[] = {
        {NC_("word", "SINK"), cell_text, "name"},
        {NC_("word", "SENT"), cell_number, "sent"},
        {NC_("word", "QUEUED"), cell_number, "queued"},
        {NC_("word", "DROPPED"), cell_number, "dropped"},
        {NC_("word", "FAILURE"), cell_text, "failure"},
        {NC_("word", "PAUSED UNTIL"), cell_time, "paused_until"},
        {0},
    };
    return listing_print(&(Listing){"sinks", columns, N_("no sinks")}, "/api/v1/sinks", 0, flags->json);
}

static void print_acknowledged(const cJSON *alert) {
    command_print_line(json_string(alert, "resolved", NULL)
                           ? _("Alert %s is acknowledged, and resolved since its job has ended.")
                           : _("Alert %s is acknowledged."),
                       json_string(alert, "id", ""));
}

static int acknowledge(const AlertsFlags *flags) {
    if (!flags->id)
        return command_usage_error("expected ack ID");
    g_autofree char *route = client_path("alerts", flags->id, "/ack");
    g_autoptr(GString) path = g_string_new(route);
    client_add_parameter(path, "by", g_get_user_name());
    return listing_print_answer("POST", path->str, flags->json, print_acknowledged);
}

static void print_silence(const cJSON *silence) {
    g_autofree char *until = cell_time(silence, "until");
    const char *scope = word_shown(json_string(silence, "scope", "")), *name = json_string(silence, "name", "");
    if (json_string(silence, "until", NULL))
        command_print_line(_("Silenced %s %s until %s."), scope, name, until);
    else
        command_print_line(_("Lifted the silence on %s %s."), scope, name);
}

// `seconds` may be NULL.
static int change_silence(const AlertsFlags *flags, const char *method, const char *seconds) {
    if (!!flags->id + !!flags->job + !!flags->node != 1)
        return command_usage_error("give one of an alert's ID, --job and --node");
    g_autoptr(GString) path = g_string_new("/api/v1/silences");
    const char *const parameters[][2] = {
        {"alert", flags->id}, {"job", flags->job}, {"node", flags->node}, {"seconds", seconds}};
    for (size_t i = 0; i < G_N_ELEMENTS(parameters); i++)
        if (parameters[i][1])
            client_add_parameter(path, parameters[i][0], parameters[i][1]);
    return listing_print_answer(method, path->str, flags->json, print_silence);
}

static int silence(const AlertsFlags *flags) {
    if (flags->duration && !duration_parse_s(flags->duration))
        return command_usage_error("--for takes a duration such as 90s, 30m, 2h or 7d");
    g_autofree char *seconds =
        flags->duration ? g_strdup_printf("%" G_GINT64_FORMAT, duration_parse_s(flags->duration)) : NULL;
    return change_silence(flags, "POST", seconds);
}

static int unsilence(const AlertsFlags *flags) {
    return change_silence(flags, "DELETE", NULL);
}

static void print_outcome(const char *sink, const char *failure) {
    if (failure)
        command_print_line(_("%s: failed: %s"), sink, failure);
    else
        command_print_line(_("%s: ok"), sink);
}

static int test_sinks(const AlertsFlags *flags) {
    g_autoptr(GError) error = NULL;
    g_autoptr(cJSON) answer = client_call("POST", "/api/v1/sinks/test", &error);
    if (!answer)
        return command_failed(error);
    const cJSON *sinks = json_get(answer, "sinks"), *sink;
    if (flags->json)
        listing_print_json(sinks);
    int status = EXIT_DONE;
    cJSON_ArrayForEach (sink, sinks) {
        const char *failure = json_string(sink, "failure", NULL);
        if (!flags->json)
            print_outcome(json_string(sink, "name", ""), failure);
        status = failure ? EXIT_FAILED : status;
    }
    return status;
}

static const struct {
    const char *name;
    int (*run)(const AlertsFlags *flags);
    bool takes_id, takes_scope;
} ACTIONS[] = {
    {"list", list_alerts, .takes_id = true},
    {"ack", acknowledge, .takes_id = true},
    {"silence", silence, true, true},
    {"unsilence", unsilence, true, true},
    {"silences", .run = list_silences},
    {"sinks", .run = list_sinks},
    {"test", .run = test_sinks},
};

static int run_action(const char *name, const AlertsFlags *flags) {
    for (size_t i = 0; i < G_N_ELEMENTS(ACTIONS); i++) {
        if (!g_str_equal(ACTIONS[i].name, name))
            continue;
        if (flags->id && !ACTIONS[i].takes_id)
            return command_usage_error("unexpected argument '%s'", flags->id);
        if ((flags->job || flags->node || flags->duration) && !ACTIONS[i].takes_scope)
            return command_usage_error("--job, --node and --for go with silence and unsilence");
        return ACTIONS[i].run(flags);
    }
    return command_usage_error("unknown action '%s'", name);
}

static int run_alerts(int argc, char **argv) {
    g_auto(AlertsFlags) flags = {0};
    const GOptionEntry options[] = {
        {"firing", 0, 0, G_OPTION_ARG_NONE, &flags.firing, N_("List only alerts that are not resolved"), NULL},
        {"limit", 'n', 0, G_OPTION_ARG_INT, &flags.limit, N_("List only the newest N (default: all)"), "N"},
        {"job", 0, 0, G_OPTION_ARG_FILENAME, &flags.job, N_("With silence or unsilence: every alert of this job"),
         "JOB"},
        {"node", 0, 0, G_OPTION_ARG_FILENAME, &flags.node,
         N_("With silence or unsilence: every alert that blames this node"), "NODE"},
        {"for", 0, 0, G_OPTION_ARG_FILENAME, &flags.duration,
         N_("How long to silence, such as 90s, 30m, 2h, 7d or 4w; at most 366d (default: 2h)"), "DURATION"},
        CLIENT_JSON_FLAG(&flags.json),
        {0},
    };
    if (!client_parse(&argc, &argv, "[ACTION [ID]]", CLIENT_ANY_OPERANDS,
                      N_("List, acknowledge, silence and test alerts. The actions ack, silence, unsilence and test "
                         "need the admin token.\n\n"
                         "Actions:\n"
                         "list [ID]\tList alerts, the newest first, or show one in full. This is the default action.\n"
                         "ack ID\tTell the sinks that somebody is working on the alert\n"
                         "silence [ID]\tSend nothing for a while about one alert, or about those of --job or --node. "
                         "They are still listed.\n"
                         "unsilence [ID]\tLift the silence of one alert, or of --job or --node\n"
                         "silences\tList the silences\n"
                         "sinks\tShow each sink's queue and latest failure\n"
                         "test\tSend a test alert to every sink. The exit status is 1 if one fails."),
                      options))
        return EXIT_USAGE;
    if (argc > 3)
        return command_usage_error("unexpected argument '%s'", argv[3]);
    flags.id = argc > 2 ? argv[2] : NULL;
    return run_action(argc > 1 ? argv[1] : "list", &flags);
}

FDCTL_COMMAND("alerts", COMMAND_LIVE, N_("List, acknowledge, silence and test alerts"), run_alerts,
              "fdctl alerts --firing\n"
              "fdctl alerts silence --node worker-7 --for 4h")
