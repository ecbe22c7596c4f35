// The metric files of ascend-fd, as Metrics events: those of its collectors (npu_N_details.csv,
// npu_smi_N_details.csv, host_metrics_N.json) and those that its `parse -p` writes (nad_clean.csv, nic_clean.csv,
// process_N.csv).
#pragma once

#include "agent/parse/origin.h"
#include "common/span.h"

// Reads the whole text of the metric file that `origin->file` names. Columns are found by name. A file or rows
// that cannot be used give a Gap event that names the cause.
void metric_file_read(Span text, const LogOrigin *origin, EventSink sink);
