// The file of `fdctl parse`.
#include "tests/fuzz/harness.h"

#include "agent/parse/collected/event_file.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const char *const names[] = {EVENT_FILE_NAME, NULL};
    fuzz_collected(names, (Span){(const char *)data, size});
    return 0;
}
