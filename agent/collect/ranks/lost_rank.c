#include "agent/collect/ranks/lost_rank.h"

#include <time.h>

#include "agent/collect/logs/host_logs.h"
#include "agent/collect/ranks/rank_record.h"
#include "common/each.h"

// The id begins with the pid that the process has in its own namespace.
static int pid_in(const char *id) {
    return span_id(span_of(id));
}

HostProcess *lost_rank_find(const Processes *processes, const char *id) {
    g_autoptr(GPtrArray) candidates = processes_with_pid(processes, pid_in(id));
    EACH (HostProcess, process, candidates) {
        g_autofree char *own = rank_record_id(process);
        if (g_str_equal(own, id))
            return process;
    }
    return NULL;
}

// The time is unknown. The latest possible one does not make this rank look like the first to die.
void lost_rank_presume_exit(const char *id, EventSink sink) {
    struct timespec uptime;
    clock_gettime(CLOCK_BOOTTIME, &uptime);
    Fd__ProcessExit exit = FD__PROCESS_EXIT__INIT;
    exit.has_presumed = exit.presumed = exit.has_boot = exit.has_uptime_s = true;
    exit.boot = process_boot_hash();
    exit.uptime_s = (uint32_t)uptime.tv_sec;
    LogOrigin origin = {.process = id, .pid = pid_in(id), .device = -1, .zone_offset_us = host_zone_offset_us()};
    emit_fact(sink, log_origin_event(&origin, g_get_real_time() + origin.zone_offset_us), &exit.base);
}
