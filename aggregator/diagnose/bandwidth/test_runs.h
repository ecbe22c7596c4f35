// What runs of hccl_test on different sets of servers say about where bandwidth is lost.
#pragma once

#include <stdint.h>

#include "aggregator/diagnose/bandwidth/check.h"

// With smaller messages latency, not bandwidth, sets the figure.
#define LEAST_TEST_BYTES (INT64_C(1) << 30)

// This check is made both of running programs and of saved output.
#define TEST_SIZE_ID "test-size"
#define TEST_SIZE_TITLE N_("hccl_test goes up to at least 1 GiB")
#define TEST_SIZE_REMEDY "mpirun -n RANKS ./bin/all_reduce_test -b 8K -e 4G -f 2 -d fp32 -o sum -p 8"

typedef struct {
    const char *file;
    char **servers; // NULL if not known
    int64_t largest_bytes;
    double peak_gb_per_s;
} TestRun;

// The Checks on `runs` (TestRun), which may be empty. `expected_gb_per_s` is for several servers; 0 if not given.
GPtrArray *test_runs_check(const GArray *runs, double expected_gb_per_s);
