// The files of `ascend-fd parse`, and rank tables.
#include "tests/fuzz/harness.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const char *const names[] = {
        "ascend-rc-parser.json",
        "ascend-kg-parser.json",
        "ascend-kg-analyzer.json",
        "device_ip_info.json",
        "server-info.json",
        "mindie-cluster-info.json",
        "hccl.json",
        NULL,
    };
    fuzz_collected(names, (Span){(const char *)data, size});
    return 0;
}
