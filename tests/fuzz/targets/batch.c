// What an agent sends, through the store and the fleet to the report.
#include "tests/fuzz/harness.h"

#include "aggregator/live/jobs.h"
#include "aggregator/serve/batch.h"
#include "common/each.h"
#include "tests/unit/live_rig.h"

static void take(const void *bytes, size_t size) {
    BatchTarget target = {&rig_live->fleet, &(IngestCounters){0}};
    g_free(batch_take(&target, (Span){bytes, size}, rig_now_us).message);
}

// A mutated batch seldom holds together, so the input is also cut into the events of sound ones.
static void take_as_events(Span input) {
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
        take(packed, fd__batch__pack(&batch, packed));
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static Catalog *catalog;
    catalog = catalog ?: catalog_load(NULL, NULL);
    live_rig_open(catalog, 1800000000 * US_PER_S);
    take(data, size);
    take_as_events((Span){(const char *)data, size});
    live_rig_tick();
    EACH_VALUE (FleetJob, job, rig_live->fleet.jobs)
        jobs_end(&rig_live->fleet, job, JOB_COMMANDED, rig_now_us);
    rig_now_us += US_PER_S;
    live_rig_tick();
    live_rig_close();
    return 0;
}
