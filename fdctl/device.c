// fdctl device replaced|wrong
#include "fdctl/api/listing.h"
#include "fdctl/node_show.h"

static void print_replaced(const cJSON *node) {
    command_print_line("%s", _("The device has a new record, and the old one is kept."));
    node_print_service(node);
}

static int run_device(int argc, char **argv) {
    gboolean json = FALSE;
    g_autofree char *note = NULL;
    const GOptionEntry options[] = {
        {"note", 0, 0, G_OPTION_ARG_FILENAME, &note, N_("With wrong: what was wrong with the verdict"), "TEXT"},
        CLIENT_JSON_FLAG(&json),
        {0},
    };
    if (!client_parse(
            &argc, &argv, "replaced|wrong NODE DEVICE", 3,
            N_("Correct the record of a device. DEVICE is a number, such as 3 or device-3. Needs the admin token.\n\n"
               "Actions:\n"
               "replaced NODE DEVICE\tThe slot has a new card, which starts in service with no failures. The old "
               "card's record is kept.\n"
               "wrong NODE DEVICE\tMark the verdicts on the device from outside any job as wrong; needs --note. DEVICE "
               "may also be 'server'."),
            options))
        return EXIT_USAGE;
    bool is_replaced = g_str_equal(argv[1], "replaced"), is_server = !is_replaced && g_str_equal(argv[3], "server");
    if (!is_replaced && !g_str_equal(argv[1], "wrong"))
        return command_usage_error("unknown action '%s'", argv[1]);
    if (is_replaced != !note)
        return command_usage_error("'device wrong' needs --note, and 'device replaced' takes none");
    const char *number = span_starts(span_of(argv[3]), "device-") ? argv[3] + strlen("device-") : argv[3];
    if (!is_server && !g_ascii_string_to_unsigned(number, 10, 0, INT_MAX, NULL, NULL))
        return command_usage_error("DEVICE is a number, such as 3 or device-3");
    g_autofree char *route = client_path("nodes", argv[2], is_replaced ? "/replaced" : "/wrong");
    g_autoptr(GString) path = g_string_new(route);
    client_add_parameter(path, "by", g_get_user_name());
    if (!is_server)
        client_add_parameter(path, "device", number);
    if (note)
        client_add_parameter(path, "note", note);
    return listing_print_answer("POST", path->str, json, is_replaced ? print_replaced : node_print_service);
}

FDCTL_COMMAND("device", COMMAND_LIVE, N_("Note that a card was replaced, or wrongly blamed"), run_device,
              "fdctl device replaced worker-1 3\n"
              "fdctl device wrong worker-1 server --note 'planned reboot'")
