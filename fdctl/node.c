// fdctl node show|check|maintain|release
#include "common/period.h"
#include "fdctl/api/listing.h"
#include "fdctl/node_check.h"
#include "fdctl/node_show.h"

static int maintain(const char *name, const char *duration, const char *note, bool json) {
    if (!duration || !duration_parse_s(duration))
        return command_usage_error("--for takes a duration such as 90s, 30m, 2h or 7d");
    g_autofree char *route = client_path("nodes", name, "/maintenance");
    g_autoptr(GString) path = g_string_new(route);
    g_string_append_printf(path, "?seconds=%" G_GINT64_FORMAT, duration_parse_s(duration));
    if (note)
        client_add_parameter(path, "note", note);
    return listing_print_answer("POST", path->str, json, node_print_service);
}

static int release(const char *name, bool force, bool json) {
    g_autofree char *route = client_path("nodes", name, force ? "/release?force=1" : "/release");
    g_autoptr(GString) path = g_string_new(route);
    client_add_parameter(path, "by", g_get_user_name());
    return listing_print_answer("POST", path->str, json, node_print_service);
}

static int run_node(int argc, char **argv) {
    gboolean json = FALSE, force = FALSE;
    g_autofree char *duration = NULL, *note = NULL;
    const GOptionEntry options[] = {
        {"for", 0, 0, G_OPTION_ARG_FILENAME, &duration,
         N_("With maintain: how long the maintenance lasts, such as 30m, 2h or 7d; at most 366d"), "DURATION"},
        {"note", 0, 0, G_OPTION_ARG_FILENAME, &note, N_("With maintain: what the maintenance is for"), "TEXT"},
        {"force", 0, 0, G_OPTION_ARG_NONE, &force, N_("With release: skip the check"), NULL},
        CLIENT_JSON_FLAG(&json),
        {0},
    };
    if (!client_parse(
            &argc, &argv, "show|check|maintain|release NODE", 2,
            N_("Show, check, maintain or release a node. The actions maintain and release need the admin token.\n\n"
               "Actions:\n"
               "show NODE\tShow whether it is in service, its devices, their failures, and the times when it was not "
               "in service\n"
               "check NODE\tHave its agent look now at health, ECC, links, optics, settings and leftover processes. "
               "The exit status is 3 on a fault, and 1 if the node could not be checked.\n"
               "maintain NODE\tStop its alerts, blame and actions for a while; needs --for\n"
               "release NODE\tPut it back into service and end its maintenance, if it passes a check"),
            options))
        return EXIT_USAGE;
    const char *action = argv[1], *name = argv[2];
    if (((duration || note) && !g_str_equal(action, "maintain")) || (force && !g_str_equal(action, "release")))
        return command_usage_error("--for and --note go with maintain, and --force with release");
    if (g_str_equal(action, "show"))
        return node_show_command(name, json);
    if (g_str_equal(action, "check"))
        return node_check_command(name, json);
    if (g_str_equal(action, "maintain"))
        return maintain(name, duration, note, json);
    return g_str_equal(action, "release") ? release(name, force, json)
                                          : command_usage_error("unknown action '%s'", action);
}

FDCTL_COMMAND("node", COMMAND_LIVE, N_("Show, check, maintain or release a node"), run_node,
              "fdctl node maintain worker-1 --for 4h --note 'new cable'\n"
              "fdctl node release worker-1")
