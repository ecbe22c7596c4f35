// fdctl nodes
#include "fdctl/api/listing.h"

// One character for each device, in order of their numbers.
static char *cell_devices(const cJSON *node, const char *key) {
    static const char *const symbols[][2] = {
        {"idle", "."}, {"busy", "o"}, {"port-down", "D"}, {"suspected", "?"}, {"faulty", "X"},
    };
    GString *strip = g_string_new(NULL);
    const cJSON *devices = json_get(node, key), *device;
    cJSON_ArrayForEach (device, devices) {
        while ((int64_t)strip->len < MIN(json_int(device, "device", 0), UCHAR_MAX))
            g_string_append_c(strip, '-');
        for (size_t i = 0; i < G_N_ELEMENTS(symbols); i++)
            if (g_str_equal(json_string(device, "state", ""), symbols[i][0]))
                g_string_append(strip, symbols[i][1]);
    }
    return g_string_free(strip->len ? strip : g_string_append_c(strip, '-'), FALSE);
}

static void add_remarks(GPtrArray *remarks, const char *name, const char *state, const cJSON *part) {
    int blames = cJSON_GetArraySize(json_get(part, "blamed_in"));
    if (state)
        g_ptr_array_add(remarks, g_strdup_printf("%s %s", name, word_shown(state)));
    if (cJSON_IsTrue(json_get(part, "repeat_offender")))
        g_ptr_array_add(remarks, g_strdup_printf(_("%s is a repeat offender"), name));
    if (blames > 1)
        g_ptr_array_add(remarks, g_strdup_printf(_("%s blamed in %d jobs"), name, blames));
}

static char *cell_remarks(const cJSON *node, G_GNUC_UNUSED const char *key) {
    g_autoptr(GPtrArray) remarks = g_ptr_array_new_with_free_func(g_free);
    g_autofree char *until = cell_time(node, "maintenance_until");
    if (json_string(node, "maintenance_until", NULL))
        g_ptr_array_add(remarks, g_strdup_printf(_("until %s"), until));
    const char *fault = g_str_equal(json_string(node, "action", ""), "investigate") ? "suspected" : "faulty";
    add_remarks(remarks, word_shown(NC_("word", "server")), json_string(node, "fault", NULL) ? fault : NULL, node);
    const cJSON *devices = json_get(node, "devices"), *device;
    cJSON_ArrayForEach (device, devices) {
        g_autofree char *name = g_strdup_printf("device-%d", (int)json_int(device, "device", -1));
        const char *state = json_string(device, "state", "");
        add_remarks(remarks, name, g_str_equal(state, "idle") || g_str_equal(state, "busy") ? NULL : state, device);
    }
    const char *driver_gap = json_string(node, "driver_gap", NULL);
    if (driver_gap)
        g_ptr_array_add(remarks, g_strdup(driver_gap));
    else if (!cJSON_GetArraySize(devices) && g_str_equal(json_string(node, "state", ""), "reporting"))
        g_ptr_array_add(remarks, g_strdup(_("no NPU seen; run 'fd-agent --check' there")));
    long long behind_s = json_int(node, "clock_offset_s", 0);
    if (behind_s)
        g_ptr_array_add(
            remarks, g_strdup_printf(behind_s > 0 ? _("clock %lld s behind") : _("clock %lld s ahead"), ABS(behind_s)));
    g_ptr_array_add(remarks, NULL);
    return g_strjoinv(_("; "), (char **)remarks->pdata);
}

static const ListingColumn node_columns[] = {
    {NC_("word", "NODE"), cell_text, "name"},
    {NC_("word", "STATE"), cell_word, "state"},
    {NC_("word", "SERVICE"), cell_word, "service"},
    {NC_("word", "DEVICES"), cell_devices, "devices"},
    {NC_("word", "JOBS"), cell_list, "jobs"},
    {NC_("word", "REMARKS"), cell_remarks, NULL},
    {0},
};
static const Listing node_listing = {"nodes", node_columns,
                                     N_("no agent has reported yet; 'fd-agent --check' on a node says why")};

static int run_nodes(int argc, char **argv) {
    gboolean json = FALSE;
    const GOptionEntry options[] = {CLIENT_JSON_FLAG(&json), {0}};
    if (!client_parse(&argc, &argv, "", 0,
                      N_("List nodes, whether they are in service, the state of each device, and the devices that "
                         "several jobs blamed.\n\n"
                         "The column DEVICES has one character for each device, from device 0:\n"
                         ".\tIdle\n"
                         "o\tBusy\n"
                         "D\tIts port is down\n"
                         "?\tSuspected\n"
                         "X\tFaulty\n"
                         "-\tNot seen"),
                      options))
        return EXIT_USAGE;
    return listing_print(&node_listing, "/api/v1/nodes", 0, json);
}

FDCTL_COMMAND("nodes", COMMAND_LIVE, N_("List nodes and the state of their devices"), run_nodes,
              "fdctl nodes --server http://127.0.0.1:7441 --json")
