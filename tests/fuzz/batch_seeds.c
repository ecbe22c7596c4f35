// Writes seeds for the batch target into a folder: for each scenario, the live events of the culprit and two peers.
#include <stdlib.h>

#include "common/each.h"
#include "common/event.h"
#include "tests/fuzz/harness.h"
#include "tests/unit/scenarios/evidence.h"

enum { CULPRIT = 1, MOST_OF_A_KIND = 4 };

static bool is_wanted(const Sim *sim, const Fd__Event *event) {
    EACH (const SimRank, rank, sim->ranks)
        if (rank->pid == event->pid && g_str_equal(rank->server->name, event->node))
            return rank->rank <= CULPRIT || rank->rank == sim->options.devices;
    return event->fact_case != FD__EVENT__FACT_PORT || event->device == CULPRIT;
}

// Short seeds run faster and mutate better.
static bool is_among_first(GHashTable *counts, const Fd__Event *event) {
    char *kind = g_strdup_printf("%s %s %d", event->node, event->process, event->fact_case);
    unsigned count = GPOINTER_TO_UINT(g_hash_table_lookup(counts, kind)) + 1;
    g_hash_table_replace(counts, kind, GUINT_TO_POINTER(count));
    return count <= MOST_OF_A_KIND;
}

// Quoted lines and paths would take most of the bytes, and decide nothing.
static void append_event(GString *seed, const Fd__Event *event) {
    Fd__Event lean = *event;
    lean.node = lean.source = lean.file = lean.text = NULL;
    lean.job = EVENT_STRING(*event->process ? "j" : "");
    g_autoptr(GBytes) packed = event_pack(&lean);
    g_string_append_c(seed, event->node[strlen(event->node) - 1]);
    g_string_append_len(seed, g_bytes_get_data(packed, NULL), (gssize)g_bytes_get_size(packed));
    g_string_append(seed, FUZZ_EVENT_END);
}

static bool write_seed(const SimScenario *scenario, const char *folder) {
    SimOptions options = sim_default_options();
    options.culprit = CULPRIT;
    options.awaited_ranks = scenario->number % 2;
    g_autoptr(Sim) sim = sim_play(scenario, &options, NULL);
    if (!sim)
        return false;
    g_autoptr(GPtrArray) events = gather_evidence(sim, &(EvidenceOptions){.files.rotate_bytes = SIM_ROTATE_BYTES});
    g_autoptr(GString) seed = g_string_new(NULL);
    g_autoptr(GHashTable) counts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    EACH (const Fd__Event, event, events)
        if (is_wanted(sim, event) && is_among_first(counts, event))
            append_event(seed, event);
    g_autofree char *path = g_build_filename(folder, scenario->name, NULL);
    return g_file_set_contents(path, seed->str, (gssize)seed->len, NULL);
}

int main(int argc, char **argv) {
    bool written = argc == 2;
    for (const SimScenario *scenario = sim_scenarios; written && scenario->name; scenario++)
        written = write_seed(scenario, argv[1]);
    return written ? EXIT_SUCCESS : EXIT_FAILURE;
}
