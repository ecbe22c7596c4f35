#include <criterion/criterion.h>

#include "agent/parse/collected/layout.h"
#include "common/source.h"
#include "common/walltime.h"

static FolderFile file_at(const char *path) {
    return (FolderFile){.path = (char *)path, .relative = path, .changed_wall_us = 1};
}

static const char *source_of(const char *path, const char *kind) {
    FolderFile file = file_at(path);
    const FileType *type = layout_file_type(&file, kind);
    return type ? type->source : "none";
}

static LogOrigin *origin_of(const char *path) {
    FolderFile file = file_at(path);
    return layout_origin(&file, layout_file_type(&file, NULL), NULL);
}

Test(layout, files_are_known_with_or_without_the_reserved_folders) {
    static const char *const rows[][2] = {
        {"process_log/debug/plog/plog-71_20260301080000123.log", SOURCE_PLOG},
        {"plog-71_20260301080000123.log", SOURCE_PLOG},
        {"logs/run/device-2/device-71_20260301080000123.log", SOURCE_DEVICE_PLOG},
        {"export/slog/dev-os-3/debug/device-2/device-2_20260301080000123.log", SOURCE_NPU_DEVICE},
        {"device_log/slog/dev-os-3/device-2/device-2_20260301080000123.log", SOURCE_NPU_DEVICE},
        {"device_log/slog/dev-os-3/run/event/event_20260301080000123.log", SOURCE_NPU_OS},
        {"device_log/slog/host/host_kernel.log", SOURCE_NPU_HOST},
        {"hisi_logs/device-1/20260301080000-000000001/mntn/hbm.txt", SOURCE_NPU_HISTORY},
        {"var/log/messages-20260301", SOURCE_OS},
        {"dmesg.txt", SOURCE_DMESG},
        {"crash/10.0.0.1-2026-03-01-08:00:00/vmcore-dmesg.txt", SOURCE_VMCORE},
        {"noded-2026-03-01T08-00-00.000.log", SOURCE_NODED},
        {"dl_log/ttp_log/ttp_log.log.1", SOURCE_MINDIO},
        {"mindie/log/debug/mindie-server_12_202603010800.log", SOURCE_MINDIE},
        {"mindie/mindie_cluster_log/pod-0.json", SOURCE_MINDIE},
        {"mindie-motor-p0.log", SOURCE_VLLM},
        {"dump_info/LogDump/sel/sel.log", SOURCE_BMC},
        {"lcne_log/logfile/log.log", SOURCE_LCNE},
        {"train.log", SOURCE_CONSOLE},
        {"TRAIN.LOG.1", SOURCE_CONSOLE},
        {"nohup.out", SOURCE_CONSOLE},
        {"out/slurm-1.out", SOURCE_CONSOLE},
        {"job-rank-3.txt", SOURCE_CONSOLE},
        {"requirements.txt", "none"},
        {"model.safetensors", "none"},
        {"process_log/security/plog/plog-71_20260301080000123.log", "none"},
        {"device_log/message/dev-os-3/messages", "none"},
        {"mindie/log/debug/mindie-cert_1.log", "none"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++)
        cr_expect_str_eq(source_of(rows[i][0], NULL), rows[i][1], "%s", rows[i][0]);
}

Test(layout, a_source_flag_takes_only_its_own_kind) {
    cr_expect_str_eq(source_of("messages", "host_log"), SOURCE_OS);
    cr_expect_str_eq(source_of("train.log", "host_log"), "none");
    cr_expect_str_eq(source_of("log.log", "lcne_log"), SOURCE_LCNE);
    cr_expect_str_eq(source_of("notes.txt", "train_log"), SOURCE_CONSOLE);
    cr_expect_str_eq(source_of("plog/plog-71_20260301080000123.log", "train_log"), "none");
}

Test(layout, one_log_root_has_one_key_for_a_pid) {
    g_autoptr(LogOrigin) run = origin_of("a/run/plog/plog-71_20260301080000123.log");
    g_autoptr(LogOrigin) device = origin_of("a/debug/device-2/device-71_20260301090000000.log");
    g_autoptr(LogOrigin) other_root = origin_of("b/run/plog/plog-71_20260301080000123.log");
    cr_expect_str_eq(run->process, device->process);
    cr_expect_str_neq(run->process, other_root->process);
    cr_expect_eq(device->pid, 71);
    cr_expect_eq(device->device, -1, "the number in a container's folder is a logical id");
}

Test(layout, dumps_take_device_and_time_from_their_folders) {
    int64_t eight_us = walltime_from_fields(2026, 3, 1, 8, 0, 5);
    g_autoptr(LogOrigin) chip = origin_of("hisi_logs/device-6/20260301080005-000000001/log/kernel.log");
    g_autoptr(LogOrigin) host = origin_of("crash/10.0.0.1-2026-03-01-08:00:05/vmcore-dmesg.txt");
    cr_expect_eq(chip->device, 6);
    cr_expect_eq(chip->near_wall_us, eight_us);
    cr_expect_eq(host->near_wall_us, eight_us);
}
