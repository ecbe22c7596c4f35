#include "tests/sim/logger.h"

#include "tests/sim/say.h"

// Records in device logs carry the pid of a process on the device.
enum { DEVICE_SIDE_PID = 19342, FILLER_RECORD_BYTES = 300 };

static const struct {
    const char *level; // NULL for a log that is not CANN's
    const char *device_program;
    const char *stem; // of such a log's path
} LOGS[] = {
    [SIM_RUN_LOG] = {"run"},
    [SIM_DEBUG_LOG] = {"debug"},
    [SIM_DEVICE_RUN_LOG] = {"run", "hccp_service.bin"},
    [SIM_DEVICE_DEBUG_LOG] = {"debug", "aicpu_scheduler"},
    [SIM_MINDIE_LOG] = {.stem = "mindie/log/debug/mindie-llm_"},
    [SIM_POD_LOG] = {.stem = "mindie/mindie_cluster_log/pod_"},
};

static void format_record(const SimLogger *logger, const SimLine *line, int64_t wall_us, GString *record) {
    if (line->log == SIM_POD_LOG) {
        g_string_printf(record, "%s\n", line->text);
        return;
    }
    const char *program = LOGS[line->log].device_program;
    char text[SIM_RECORD_BYTES];
    if (line->log == SIM_MINDIE_LOG)
        g_snprintf(text, sizeof text, "[%.23s] [%d] [%s] [%s] %s", walltime_format(wall_us, ' ').text, logger->pid,
                   line->module, line->level, line->text);
    else
        g_snprintf(text, sizeof text, "[%s] %s(%d,%s):%s %s", line->level, line->module,
                   program ? DEVICE_SIDE_PID : logger->pid, program ? program : "python3",
                   sim_header_time(wall_us).text, line->text);
    g_string_append_c(g_string_assign(record, text), '\n');
}

static void start_file(SimLogger *logger, SimLog log, int64_t wall_us) {
    int64_t created_ms = MAX(wall_us / 1000, logger->files[log].created_ms + 1);
    time_t seconds = created_ms / 1000;
    struct tm fields;
    char stamp[16];
    strftime(stamp, sizeof stamp, "%Y%m%d%H%M%S", gmtime_r(&seconds, &fields));
    g_autofree char *stem = !LOGS[log].level           ? g_strdup(LOGS[log].stem)
                            : LOGS[log].device_program ? g_strdup_printf("process_log/%s/device-%d/device-",
                                                                         LOGS[log].level, logger->rank->logical_device)
                                                       : g_strdup_printf("process_log/%s/plog/plog-", LOGS[log].level);
    g_snprintf(logger->files[log].path, sizeof logger->files[log].path, "%s%d_%s%03d.log", stem, logger->pid, stamp,
               (int)(created_ms % 1000));
    logger->files[log].created_ms = created_ms;
    logger->files[log].bytes = 0;
}

const char *sim_logger_write(SimLogger *logger, const SimLine *line, int64_t wall_us, GString *record) {
    format_record(logger, line, wall_us, record);
    size_t bytes = logger->files[line->log].bytes;
    if (bytes == 0 || bytes + record->len > logger->rotate_bytes)
        start_file(logger, line->log, wall_us);
    logger->files[line->log].bytes += record->len;
    return logger->files[line->log].path;
}

typedef struct {
    SimLogger logger;
    GPtrArray *files;
    SimFile *open[SIM_LOGS];
    GString *record;
} Folder;

static void file_free(void *data) {
    SimFile *file = data;
    g_free(file->path);
    g_string_free(file->text, TRUE);
    g_free(file);
}

static void save(Folder *folder, const SimLine *line) {
    const SimRank *rank = folder->logger.rank;
    const char *path =
        sim_logger_write(&folder->logger, line, sim_wall_us(rank->run->sim, rank->server, line->at_us), folder->record);
    SimFile **file = &folder->open[line->log];
    if (!*file || !g_str_equal((*file)->path, path)) {
        *file = g_new(SimFile, 1);
        **file = (SimFile){line->log, g_strdup(path), g_string_new(NULL)};
        g_ptr_array_add(folder->files, *file);
    }
    g_string_append_len((*file)->text, folder->record->str, (gssize)folder->record->len);
}

static void save_filler(Folder *folder, int64_t at_us) {
    const SimRank *rank = folder->logger.rank;
    char text[SIM_RECORD_BYTES];
    g_snprintf(text, sizeof text,
               "[op_base.cc:1466] [%d]Entry-HcclAllReduce: tag[AllReduce_%s], sendBuf[0x12c1a0200000], "
               "recvBuf[0x12c180400000], count[%d], dataType[bfloat16], op[sum], localRank[%d], streamId[6],"
               "comm[0xaaab1d40c2e0], deviceLogicId[%d]",
               rank->pid, rank->groups[SIM_TP]->name, (int)(at_us % 1048576), rank->device, rank->logical_device);
    save(folder, &(SimLine){at_us, SIM_RUN_LOG, "INFO", "HCCL", text});
}

GPtrArray *sim_files(const SimRank *rank, const SimFileOptions *options) {
    g_autoptr(GString) record = g_string_new(NULL);
    Folder folder = {.logger = {rank, rank->pid, options->rotate_bytes ? options->rotate_bytes : SIM_ROTATE_BYTES},
                     .files = g_ptr_array_new_with_free_func(file_free),
                     .record = record};
    // Operators run from the end of init to the fault.
    int64_t training_us = rank->run->init_us + sim_delay_us(rank->run, 10), span_us = rank->run->fault_us - training_us;
    int64_t fillers = span_us > 0 ? (int64_t)options->filler_bytes / FILLER_RECORD_BYTES : 0, filled = 0;
    for (unsigned next = 0; next < rank->lines->len || filled < fillers;) {
        const SimLine *line = next < rank->lines->len ? &g_array_index(rank->lines, SimLine, next) : NULL;
        int64_t filler_us = filled < fillers ? training_us + span_us / fillers * filled : SIM_NEVER;
        if (options->until_us && MIN(filler_us, line ? line->at_us : SIM_NEVER) > options->until_us)
            break;
        if (line && line->at_us <= filler_us) {
            save(&folder, line);
            next++;
        } else {
            save_filler(&folder, filler_us);
            filled++;
        }
    }
    return folder.files;
}
