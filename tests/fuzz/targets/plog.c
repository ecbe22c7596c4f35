// CANN's logs of a process and its forks, and the table that places their devices.
#include "tests/fuzz/harness.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const char *const names[] = {
        "process_log/debug/plog/plog-11_20250101000000000.log",
        "process_log/debug/device-1/device-11_20250101000000000.log",
        "device_log/hisi_logs/device_info.txt",
        NULL,
    };
    fuzz_collected(names, (Span){(const char *)data, size});
    return 0;
}
