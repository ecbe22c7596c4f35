// What an agent sends, through the store and the fleet to the report.
#include "tests/fuzz/harness.h"

#include "aggregator/serve/batch.h"
#include "aggregator/store/internal.h"
#include "aggregator/verdicts.h"

static void take(Core *core, const void *bytes, size_t size) {
    static Trust *trust;
    trust = trust ?: trust_open(NULL, "", NULL);
    g_free(batch_take(core, trust, bytes, size).message);
}

// A mutated batch seldom holds together, so the input is also cut into the events of sound ones.
static void take_as_events(Core *core, Span input) {
    Fd__Entry entry = FD__ENTRY__INIT, *entries[] = {&entry};
    Fd__Batch batch = FD__BATCH__INIT;
    batch.version = FD__WIRE_VERSION__WIRE_VERSION_CURRENT;
    batch.entries = entries;
    batch.n_entries = 1;
    for (; input.len; input = span_after(input, FUZZ_EVENT_END)) {
        Span piece = span_before(input, FUZZ_EVENT_END);
        if (!piece.at || !piece.len)
            return;
        char node[] = {(char)('a' + (piece.at[0] & 3)), '\0'};
        batch.node = node;
        entry.sequence++;
        entry.event = (ProtobufCBinaryData){piece.len - 1, (uint8_t *)piece.at + 1};
        g_autofree uint8_t *packed = g_malloc(fd__batch__get_packed_size(&batch));
        take(core, packed, fd__batch__pack(&batch, packed));
    }
}

static void report_before_and_after_end(G_GNUC_UNUSED void *key, void *job, void *user) {
    Core *core = user;
    verdicts_make(core, job);
    fleet_end_job(core->fleet, job, g_get_real_time());
    verdicts_make(core, job);
}

// Making a database costs far more than most inputs do, so one serves all and each input is rolled back.
static void forget_input(Core *core) {
    g_assert_no_error(core->store->failure);
    fleet_free(core->fleet);
    database_rollback(core->store->database);
    core->store->number = core->store->saved_number;
    Archive archive = store_archive(core->store);
    core->fleet = fleet_new(&archive, false, g_get_real_time());
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static Core *core;
    if (!core) {
        g_autoptr(Catalog) catalog = catalog_load(NULL, NULL);
        core = core_open(":memory:", catalog, &(SlowThresholds)SLOW_THRESHOLDS_DEFAULT, (Retention){0}, NULL);
    }
    core_begin(core);
    take(core, data, size);
    take_as_events(core, (Span){(const char *)data, size});
    verdicts_make_due(core);
    g_hash_table_foreach(fleet_jobs(core->fleet), report_before_and_after_end, core);
    forget_input(core);
    return 0;
}
