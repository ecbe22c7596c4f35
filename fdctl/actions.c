// fdctl actions [reset]
#include "common/log.h"
#include "common/phrase.h"
#include "fdctl/api/listing.h"

static char *cell_devices(const cJSON *action, const char *key) {
    GString *text = g_string_new(NULL);
    const cJSON *devices = json_get(action, key), *device;
    cJSON_ArrayForEach (device, devices)
        g_string_append_printf(text, "%s%d", text->len ? "," : "", device->valueint);
    return g_string_free(text->len ? text : g_string_append(text, word_shown("server")), FALSE);
}

static char *cell_outcome(const cJSON *action, const char *key) {
    return g_str_equal(json_string(action, key, ""), "would-have") ? g_strdup(_("would have")) : cell_word(action, key);
}

// What went wrong matters more than why it was tried.
static char *cell_why(const cJSON *action, const char *key) {
    const char *detail = json_string(action, "detail", NULL), *reason = json_string(action, key, "");
    const char *outcome = json_string(action, "outcome", "");
    if (!detail)
        return g_strdup(reason);
    bool went_well = g_str_equal(outcome, "done") || g_str_equal(outcome, "would-have");
    return g_strdup_printf("%s (%s)", went_well ? reason : detail, went_well ? detail : reason);
}

static const ListingColumn action_columns[] = {
    {NC_("word", "TIME"), cell_time, "time"},          {NC_("word", "NODE"), cell_text, "node"},
    {NC_("word", "DEVICES"), cell_devices, "devices"}, {NC_("word", "SCHEDULER"), cell_text, "scheduler"},
    {NC_("word", "OUTCOME"), cell_outcome, "outcome"}, {NC_("word", "ACTION"), cell_word, "action"},
    {NC_("word", "REASON"), cell_why, "reason"},       {0},
};

static void print_breaker(const cJSON *breaker) {
    g_autofree char *tripped = cell_time(breaker, "tripped"), *schedulers = cell_list(breaker, "acting");
    if (cJSON_GetArraySize(json_get(breaker, "acting")))
        command_print_line(_("Acting through %s."), schedulers);
    else
        command_print_line("%s", _("Not acting: the aggregator has no --act."));
    if (json_string(breaker, "tripped", NULL)) {
        command_print_line(_("The breaker tripped at %s: %s"), tripped, json_string(breaker, "reason", ""));
        command_print_line("%s",
                           _("Release the nodes that are well. Then 'fdctl actions reset' takes the others out."));
    } else {
        command_print_line(_("The breaker has not tripped. Nodes out of service: %d, of at most %d."),
                           json_id(breaker, "nodes_out"), json_id(breaker, "max_out"));
    }
}

static int reset(bool json) {
    g_autoptr(GString) path = g_string_new("/api/v1/breaker/reset");
    client_add_parameter(path, "by", g_get_user_name());
    g_autoptr(GError) error = NULL;
    g_autoptr(cJSON) breaker = client_call("POST", path->str, &error);
    if (!breaker)
        return command_failed(error);
    if (json)
        listing_print_json(breaker);
    json_localize(breaker, language_get());
    if (json_string(breaker, "tripped", NULL)) {
        log_error(_("the breaker has tripped again: %s Release nodes, or raise the limit."),
                  json_string(breaker, "reason", ""));
        return EXIT_FAILED;
    }
    if (!json)
        print_breaker(breaker);
    return EXIT_DONE;
}

static int run_actions(int argc, char **argv) {
    gboolean json = FALSE;
    int limit = 0;
    const GOptionEntry options[] = {
        {"limit", 'n', 0, G_OPTION_ARG_INT, &limit, N_("List only the newest N (default: all)"), "N"},
        CLIENT_JSON_FLAG(&json),
        {0},
    };
    if (!client_parse(
            &argc, &argv, "[breaker|reset]", CLIENT_ANY_OPERANDS,
            N_("List what was done to keep jobs off bad nodes, and show the breaker. If the aggregator has no --act, "
               "list what would have been done.\n\n"
               "Actions:\n"
               "breaker\tShow only the breaker\n"
               "reset\tReset the breaker, so that the nodes that it held back are taken out. Needs the admin token."),
            options))
        return EXIT_USAGE;
    if (argc > 2)
        return command_usage_error("unexpected argument '%s'", argv[2]);
    if (argc == 2 && g_str_equal(argv[1], "reset"))
        return reset(json);
    if (argc == 2 && !g_str_equal(argv[1], "breaker"))
        return command_usage_error("unknown action '%s'", argv[1]);
    int status = argc == 2 || !json ? listing_print_answer("GET", "/api/v1/breaker", json, print_breaker) : EXIT_DONE;
    if (argc == 2 || status != EXIT_DONE)
        return status;
    fflush(stdout);
    return listing_print(&(Listing){"actions", action_columns, N_("no node has been out of service")},
                         "/api/v1/actions", limit, json);
}

FDCTL_COMMAND("actions", COMMAND_LIVE, N_("List what was done to bad nodes; reset the breaker"), run_actions,
              "fdctl actions -n 20\n"
              "fdctl actions reset")
