// hisi_logs/device_info.txt, in which msnpureport lists each device's folder, ids and state at the time of the export.
// The format follows the driver's source. Of real files, only one of a healthy server has been read.
#pragma once

#include "agent/parse/origin.h"
#include "common/span.h"

typedef struct DeviceTable DeviceTable;

// NULL if the text lists no device.
DeviceTable *device_table_new(Span text, GError **error);
void device_table_free(DeviceTable *table);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DeviceTable, device_table_free)

// The physical id of the device whose folder `path` starts with, or -1. On an Ascend 950 a folder has the logical id.
int device_table_folder_device(const DeviceTable *table, const char *path);
// The physical id that the driver gives this logical one, or -1. It is -1 for all once a device has failed to boot,
// since the others may have been renumbered after the job.
int device_table_physical_id(const DeviceTable *table, int logical);

// A fault for each device that has lost its heartbeat or failed to boot. The table has no time, so beside a job's logs
// these count only if something else shows that the job failed.
void device_table_emit_faults(const DeviceTable *table, const LogOrigin *origin, EventSink sink);
