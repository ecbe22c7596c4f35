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

static int pid_in_name(const SimLogger *logger, SimLog log) {
    return LOGS[log].level && logger->parent_pid ? logger->parent_pid : logger->pid;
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
    g_snprintf(logger->files[log].path, sizeof logger->files[log].path, "%s%d_%s%03d.log", stem,
               pid_in_name(logger, log), stamp, (int)(created_ms % 1000));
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

// A process on its way through its lines and its filler.
typedef struct {
    SimLogger logger;
    SimFile *open[SIM_LOGS];
    unsigned next_line;
    int64_t filler_us, filler_period_us, fillers_left;
} Writer;

typedef struct {
    GArray *writers; // Writer; the first is the owner's
    GPtrArray *files;
    GString *record;
} Folder;

static void file_free(void *data) {
    SimFile *file = data;
    g_free(file->path);
    g_string_free(file->text, TRUE);
    g_free(file);
}

// Forks go on with the plog files that their parent has begun.
static void save(Folder *folder, Writer *writer, const SimLine *line) {
    const SimRank *rank = writer->logger.rank;
    bool is_shared = line->log == SIM_RUN_LOG || line->log == SIM_DEBUG_LOG;
    Writer *keeper = is_shared ? &g_array_index(folder->writers, Writer, 0) : writer;
    writer->logger.files[line->log] = keeper->logger.files[line->log];
    const char *path =
        sim_logger_write(&writer->logger, line, sim_wall_us(rank->run->sim, rank->server, line->at_us), folder->record);
    keeper->logger.files[line->log] = writer->logger.files[line->log];
    SimFile **file = &keeper->open[line->log];
    if (!*file || !g_str_equal((*file)->path, path)) {
        *file = g_new(SimFile, 1);
        **file = (SimFile){line->log, g_strdup(path), pid_in_name(&writer->logger, line->log), g_string_new(NULL)};
        g_ptr_array_add(folder->files, *file);
    }
    g_string_append_len((*file)->text, folder->record->str, (gssize)folder->record->len);
}

static void save_filler(Folder *folder, Writer *writer) {
    const SimRank *rank = writer->logger.rank;
    char text[SIM_RECORD_BYTES];
    g_snprintf(text, sizeof text,
               "[op_base.cc:1466] [%d]Entry-HcclAllReduce: tag[AllReduce_%s], sendBuf[0x12c1a0200000], "
               "recvBuf[0x12c180400000], count[%d], dataType[bfloat16], op[sum], localRank[%d], streamId[6],"
               "comm[0xaaab1d40c2e0], deviceLogicId[%d]",
               rank->pid, rank->groups[SIM_TP]->name, (int)(writer->filler_us % 1048576), rank->device,
               rank->logical_device);
    save(folder, writer, &(SimLine){writer->filler_us, SIM_RUN_LOG, "INFO", "HCCL", text});
    writer->filler_us += writer->filler_period_us;
    writer->fillers_left--;
}

static void add_writer(Folder *folder, const SimRank *rank, int parent_pid, const SimFileOptions *options) {
    Writer writer = {.logger = {rank, rank->pid, options->rotate_bytes ?: SIM_ROTATE_BYTES, parent_pid}};
    // Operators run from the end of init to the fault.
    writer.filler_us = rank->run->init_us + sim_delay_us(rank->run, 10);
    int64_t span_us = rank->run->fault_us - writer.filler_us;
    writer.fillers_left = span_us > 0 && rank->rank >= 0 ? (int64_t)options->filler_bytes / FILLER_RECORD_BYTES : 0;
    writer.filler_period_us = span_us / MAX(writer.fillers_left, 1);
    g_array_append_val(folder->writers, writer);
}

// NULL if filler comes first, or nothing is left.
static const SimLine *line_due(const Writer *writer) {
    const GArray *lines = writer->logger.rank->lines;
    const SimLine *line = writer->next_line < lines->len ? &g_array_index(lines, SimLine, writer->next_line) : NULL;
    return line && (!writer->fillers_left || line->at_us <= writer->filler_us) ? line : NULL;
}

static int64_t due_us(const Writer *writer) {
    const SimLine *line = line_due(writer);
    return line ? line->at_us : writer->fillers_left ? writer->filler_us : SIM_NEVER;
}

static Writer *next_writer(const Folder *folder, int64_t until_us) {
    Writer *next = NULL;
    EACH_IN_ARRAY (Writer, writer, folder->writers)
        if (due_us(writer) <= until_us && (!next || due_us(writer) < due_us(next)))
            next = writer;
    return next;
}

GPtrArray *sim_files(const SimRank *owner, const SimFileOptions *options) {
    g_autoptr(GString) record = g_string_new(NULL);
    g_autoptr(GArray) writers = g_array_new(FALSE, FALSE, sizeof(Writer));
    Folder folder = {writers, g_ptr_array_new_with_free_func(file_free), record};
    add_writer(&folder, owner, 0, options);
    EACH (const SimRank, rank, owner->forks)
        add_writer(&folder, rank, owner->pid, options);
    for (Writer *writer; (writer = next_writer(&folder, options->until_us ?: SIM_NEVER - 1));) {
        const SimLine *line = line_due(writer);
        if (line) {
            save(&folder, writer, line);
            writer->next_line++;
        } else {
            save_filler(&folder, writer);
        }
    }
    return folder.files;
}
