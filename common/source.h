// The kinds of log that faults are found in. Their names are those of `source_file` in ascend-fd's rules.
#pragma once

#include <stdbool.h>
#include <string.h>

#define SOURCE_PLOG "CANN_Plog"
#define SOURCE_DEVICE_PLOG "CANN_Device"
#define SOURCE_AMCT "CANN_Amct"

#define SOURCE_CONSOLE "TrainLog"
#define SOURCE_MINDIE "MindIE"
#define SOURCE_VLLM "PyMotor_vLLM_Log"
#define SOURCE_MINDIO "MindIO"

#define SOURCE_NPU_INFO "NPU_INFO"
#define SOURCE_NPU_OS "NPU_OS"
#define SOURCE_NPU_DEVICE "NPU_Device"
#define SOURCE_NPU_HISTORY "NPU_History"
#define SOURCE_NPU_HOST "NPU_Host"

#define SOURCE_OS "OS"
#define SOURCE_DMESG "OS-dmesg"
#define SOURCE_SYSMON "OS-sysmon"
#define SOURCE_VMCORE "OS-vmcore-dmesg"

#define SOURCE_DEVICE_PLUGIN "DL_DevicePlugin"
#define SOURCE_NODED "NodeDLog"
#define SOURCE_NPU_EXPORTER "DL_Npu_Exporter"
#define SOURCE_DOCKER_RUNTIME "DL_Docker_Runtime"
#define SOURCE_VOLCANO_SCHEDULER "DL_Volcano_Scheduler"
#define SOURCE_VOLCANO_CONTROLLER "DL_Volcano_Controller"

// These two hold no faults, and ascend-fd has no name for them.
#define SOURCE_METRICS "Metrics"
#define SOURCE_RANK_TABLE "RankTable"

#define SOURCE_BMC "BMCLogDumpLog"
#define SOURCE_LCNE "LCNELog"
#define SOURCE_LCNE_950 "LCNE_LOG"

#define SOURCES_OF_FAULTS                                                                                              \
    SOURCE_PLOG, SOURCE_DEVICE_PLOG, SOURCE_AMCT, SOURCE_CONSOLE, SOURCE_MINDIE, SOURCE_VLLM, SOURCE_MINDIO,           \
        SOURCE_NPU_INFO, SOURCE_NPU_OS, SOURCE_NPU_DEVICE, SOURCE_NPU_HISTORY, SOURCE_NPU_HOST, SOURCE_OS,             \
        SOURCE_DMESG, SOURCE_SYSMON, SOURCE_VMCORE, SOURCE_DEVICE_PLUGIN, SOURCE_NODED, SOURCE_NPU_EXPORTER,           \
        SOURCE_DOCKER_RUNTIME, SOURCE_VOLCANO_SCHEDULER, SOURCE_VOLCANO_CONTROLLER, SOURCE_BMC, SOURCE_LCNE,           \
        SOURCE_LCNE_950

// The `file` of what an agent reads from the kernel through the journal.
#define SOURCE_JOURNAL_FILE "journal"

// The driver's answers, and the logs that the devices and the driver write.
static inline bool source_is_driver(const char *source) {
    return strncmp(source, "NPU_", strlen("NPU_")) == 0;
}

// A process's own CANN log, on the host or on the device.
static inline bool source_is_plog(const char *source) {
    return strcmp(source, SOURCE_PLOG) == 0 || strcmp(source, SOURCE_DEVICE_PLOG) == 0;
}
