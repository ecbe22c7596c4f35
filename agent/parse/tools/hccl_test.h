// The command line and the output of hccl_test, Huawei's benchmark of collectives.
#pragma once

#include <glib.h>

#include "common/span.h"

typedef struct {
    int64_t largest_bytes;
    double peak_gb_per_s; // in 10^9 bytes, worked out from size and time, because the printed unit varies
    char **servers;       // from the -host option of an mpirun line in the text; NULL if there is none
} HcclTestResult;

// Other lines may be mixed in. Fails if the text has no row of results. The caller frees `servers`.
bool hccl_test_read(Span text, HcclTestResult *result, GError **error);

// For the arguments of one of its programs: the value of -e, or "default" if there is none. NULL for any other program.
const char *hccl_test_largest_size(const char *const *arguments);
