// What the node tools print, and the metric files made from it.
#include "tests/fuzz/harness.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const char *const names[] = {
        "npu_info_before.txt", "npu_info_after.txt",
        "npu_0_details.csv",   "npu_smi_0_details.csv",
        "host_metrics_8.json", "nad_clean.csv",
        "nic_clean.csv",       "process_8.csv",
        "dmidecode.txt",       NULL,
    };
    fuzz_collected(names, (Span){(const char *)data, size});
    return 0;
}
