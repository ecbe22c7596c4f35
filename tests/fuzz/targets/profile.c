// The text files of a profile: summaries, exports and metadata.
#include "tests/fuzz/harness.h"

#include "common/each.h"
#include "fdctl/comm/matrix.h"
#include "fdctl/comm/read/load.h"
#include "fdctl/comm/read/timeline_read.h"

#define RANK "host_1_20250101000000000_ascend_pt/"
#define OUTPUT RANK "ASCEND_PROFILER_OUTPUT/"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const char *const names[] = {
        RANK "profiler_info_0.json",        RANK "profiler_metadata.json", OUTPUT "communication.json",
        OUTPUT "communication_matrix.json", OUTPUT "step_trace_time.csv",  OUTPUT "kernel_details.csv",
        OUTPUT "trace_view.json",
    };
    LoadRequest request = {.step = EVERY_STEP};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        request.folder = fuzz_write(names[i], (Span){(const char *)data, size});
    g_autoptr(Profile) profile = profile_load(&request, NULL);
    if (!profile)
        return 0;
    EACH (ProfileRank, rank, profile->ranks)
        timeline_free(timeline_read(profile, rank, TIMELINE_STEPS | TIMELINE_KERNELS | TIMELINE_SUBTASKS));
    return 0;
}
