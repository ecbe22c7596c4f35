// npu_info_before.txt and npu_info_after.txt: transcripts of the node tools from both ends of a job.
#pragma once

#include "agent/parse/origin.h"
#include "common/span.h"

typedef struct {
    const char *file; // as reports should show it
    Span text;        // SPAN_NONE if the file is missing
} NpuInfoFile;

// Emits the settings, the port changes and the faults that the two files show. Either may be missing.
void snapshots_read(NpuInfoFile before, NpuInfoFile after, const LogOrigin *origin, EventSink sink);
