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

static void add_remarks(GString *remarks, const char *name, const char *state, const cJSON *part) {
    int blames = cJSON_GetArraySize(json_get(part, "blamed_in"));
    if (state)
        g_string_append_printf(remarks, "%s%s %s", remarks->len ? "; " : "", name, state);
    if (blames > 1)
        g_string_append_printf(remarks, "%s%s blamed in %d jobs", remarks->len ? "; " : "", name, blames);
}

static char *cell_remarks(const cJSON *node, G_GNUC_UNUSED const char *key) {
    GString *remarks = g_string_new(NULL);
    add_remarks(remarks, "server", json_string(node, "fault", NULL) ? "faulty" : NULL, node);
    const cJSON *devices = json_get(node, "devices"), *device;
    cJSON_ArrayForEach (device, devices) {
        g_autofree char *name = g_strdup_printf("device-%d", (int)json_int(device, "device", -1));
        const char *state = json_string(device, "state", "");
        add_remarks(remarks, name, g_str_equal(state, "idle") || g_str_equal(state, "busy") ? NULL : state, device);
    }
    const char *driver_gap = json_string(node, "driver_gap", NULL);
    if (driver_gap)
        g_string_append_printf(remarks, "%s%s", remarks->len ? "; " : "", driver_gap);
    int64_t behind_s = json_int(node, "clock_offset_s", 0);
    if (behind_s)
        g_string_append_printf(remarks, "%sclock %" G_GINT64_FORMAT " s %s", remarks->len ? "; " : "", ABS(behind_s),
                               behind_s > 0 ? "behind" : "ahead");
    return g_string_free(remarks, FALSE);
}

static const ListingColumn node_columns[] = {
    {"NODE", cell_text, "name"}, {"STATE", cell_text, "state"},   {"DEVICES", cell_devices, "devices"},
    {"JOBS", cell_list, "jobs"}, {"REMARKS", cell_remarks, NULL}, {0},
};
static const Listing node_listing = {"nodes", node_columns,
                                     "no agent has reported yet; 'fd-agent --check' on a node says why"};

static int run_nodes(int argc, char **argv) {
    gboolean json = FALSE;
    const GOptionEntry options[] = {CLIENT_JSON_FLAG(&json), {0}};
    if (!client_parse(&argc, &argv, "", 0,
                      "List nodes, the state of each device, and the devices that several jobs blamed.\n\n"
                      "DEVICES has one character for each, from device 0:\n"
                      "  . idle   o busy   D port down   ? suspected   X faulty   - not seen",
                      options))
        return EXIT_USAGE;
    return listing_print(&node_listing, "/api/v1/nodes", 0, json);
}

FDCTL_COMMAND("nodes", COMMAND_LIVE, "List nodes and the state of their devices", run_nodes)
