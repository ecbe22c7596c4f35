// CANN's logs of a process.
#include "tests/fuzz/harness.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const char *const names[] = {
        "process_log/debug/plog/plog-11_20250101000000000.log",
        "process_log/debug/device-1/device-12_20250101000000000.log",
        NULL,
    };
    fuzz_collected(names, (Span){(const char *)data, size});
    return 0;
}
