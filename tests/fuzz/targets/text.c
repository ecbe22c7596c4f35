// Consoles, and one source of each other dialect.
#include "tests/fuzz/harness.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const char *const names[] = {
        "train.log",
        "messages",
        "mindie/mindie-server_11_202501010000.log",
        "device_log/slog/dev-os-3/run/event/event_20250101000000000.log",
        "lcne_log/log.log",
        "bmc_log/LogDump/sel/sel.log",
        NULL,
    };
    fuzz_collected(names, (Span){(const char *)data, size});
    return 0;
}
