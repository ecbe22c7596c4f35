#include "tests/sim/say.h"

static const struct {
    SimLog log;
    const char *level, *module;
    const char *source;
    const char *before_thread, *after_thread;
} VOICES[] = {
    [SAY_START] = {SIM_RUN_LOG, "INFO", "ATRACE", "trace_attr.c:105", "(tid:", ") "},
    [SAY_INIT] = {SIM_RUN_LOG, "INFO", "HCCL", "op_base.cc:811", " [", "]"},
    [SAY_INIT_ERROR] = {SIM_DEBUG_LOG, "ERROR", "HCCL", "topoinfo_exchange_base.cc:314", " [", "]"},
    [SAY_LINK_ERROR] = {SIM_DEBUG_LOG, "ERROR", "HCCL", "hccl_socket_manager.cc:797", " [", "]"},
    [SAY_HEARTBEAT] = {SIM_RUN_LOG, "INFO", "HCCL", "heartbeat.cc:590", " [", "]"},
    [SAY_HEARTBEAT_ERROR] = {SIM_DEBUG_LOG, "ERROR", "HCCL", "heartbeat.cc:1312", " [", "]"},
    [SAY_TASK_ERROR] = {SIM_DEBUG_LOG, "ERROR", "HCCL", "task_exception_handler.cc:903", " [", "]"},
    [SAY_RUNTIME] = {SIM_RUN_LOG, "INFO", "RUNTIME", "engine.cc:702", " ", " "},
    [SAY_RUNTIME_ERROR] = {SIM_DEBUG_LOG, "ERROR", "RUNTIME", "device_error_proc.cc:1417", "", " "},
    [SAY_APP_ERROR] = {SIM_DEBUG_LOG, "ERROR", "APP", "log_inner.cpp:77", "", " "},
    [SAY_HCCP_ERROR] = {SIM_DEBUG_LOG, "ERROR", "HCCP", "ra_hdc_lite.c:533", "tid:", ","},
    [SAY_DEVICE_HCCP] = {SIM_DEVICE_RUN_LOG, "INFO", "HCCP", "rs_ssl.c:1402", "tid:", ","},
    [SAY_AICPU] = {SIM_DEVICE_RUN_LOG, "INFO", "HCCL", "aicpu_communicator.cc:2210", " [", "]"},
    [SAY_AICPU_ERROR] = {SIM_DEVICE_DEBUG_LOG, "ERROR", "HCCL", "aicpu_communicator.cc:3054", " [", "]"},
    [SAY_MINDIE] = {SIM_MINDIE_LOG, "INFO", "llm", "config.py:190", " [", "] : "},
    [SAY_MINDIE_ERROR] = {SIM_MINDIE_LOG, "ERROR", "llm", "separate_deployment_engine.py:244", " [", "] : "},
};

void sim_say(SimThread *thread, SimLogSource source, const char *format, ...) {
    SimRank *rank = thread->rank;
    char text[SIM_RECORD_BYTES];
    int used = g_snprintf(text, sizeof text, "[%s]%s%d%s", VOICES[source].source, VOICES[source].before_thread,
                          rank->pid + thread->thread, VOICES[source].after_thread);
    va_list arguments;
    va_start(arguments, format);
    g_vsnprintf(text + used, sizeof text - used, format, arguments);
    va_end(arguments);

    SimLine line = {thread->at_us, VOICES[source].log, VOICES[source].level, VOICES[source].module,
                    g_string_chunk_insert(rank->run->sim->strings, text)};
    g_array_append_val(rank->lines, line);
    thread->at_us += 17;
}

const char *sim_spell(const SimRank *rank, const char *g2, const char *g3) {
    return rank->run->options->dialect == SIM_G2 ? g2 : g3;
}

const char *sim_clock_text(const SimRank *rank, int64_t at_us, const char *format) {
    Sim *sim = rank->run->sim;
    int64_t wall_us = sim_wall_us(sim, rank->server, at_us);
    g_autoptr(GDateTime) second = g_date_time_new_from_unix_utc(wall_us / US_PER_S);
    g_autoptr(GDateTime) moment = g_date_time_add(second, wall_us % US_PER_S);
    g_autofree char *text = g_date_time_format(moment, format);
    return g_string_chunk_insert_const(sim->strings, text);
}

WallText sim_header_time(int64_t wall_us) {
    time_t seconds = wall_us / US_PER_S;
    struct tm fields;
    WallText time;
    size_t used = strftime(time.text, sizeof time.text, "%F-%T", gmtime_r(&seconds, &fields));
    g_snprintf(time.text + used, sizeof time.text - used, ".%03d.%03d", (int)(wall_us / 1000 % 1000),
               (int)(wall_us % 1000));
    return time;
}
