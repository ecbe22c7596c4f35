// The samples of one metric file, gathered so that they can be emitted in order of time whatever the order of the rows.
#pragma once

#include "agent/parse/origin.h"
#include "agent/parse/tools/output.h"

typedef enum { SAMPLE_NPU, SAMPLE_COUNTERS, SAMPLE_RUN_PFC_SHARE, SAMPLE_CPU } SampleKind;

typedef struct {
    SampleKind kind;
    int id; // the device, or the pid for SAMPLE_CPU
    int64_t wall_us;
    bool lacks_seconds; // a spreadsheet cut them off, so samples share a time without being duplicates
    union {
        Fd__NpuReading npu;
        PortCounters counters;
        double value;
    };
} MetricSample;

// Sorts `samples` (MetricSample) and emits them.
void metric_samples_emit(GArray *samples, const LogOrigin *origin, EventSink sink);

// Reads Unix seconds or milliseconds, or a date and time as spreadsheets spell them, into a sample. Returns NULL, or
// why the text is no time.
const char *metric_sample_time(MetricSample *sample, const char *text, const LogOrigin *origin);
