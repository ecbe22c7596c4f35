#include "aggregator/live/job_progress.h"

JobProgress *job_progress_new(void) {
    return g_memdup2(&(JobProgress){pace_new(), device_work_new(), .stall = FD__STALL__INIT}, sizeof(JobProgress));
}

void job_progress_free(JobProgress *progress) {
    pace_free(progress->pace);
    device_work_free(progress->devices);
    g_free(progress);
}

void job_progress_interrupt(JobProgress *progress, int64_t time_us) {
    progress->interrupted_us = MAX(progress->interrupted_us, time_us);
    pace_interrupt(progress->pace, time_us);
    device_work_interrupt(progress->devices, time_us);
}

static void add_stall(JobProgress *progress, const Fd__Event *event) {
    if (event->time_us < progress->stall_written_us)
        return;
    progress->stall_written_us = event->time_us;
    progress->stall = event->stall->is_over ? (Fd__Stall)FD__STALL__INIT : *event->stall;
    progress->stall.mistaken_for = NULL;
    progress->stall.base = (ProtobufCMessage)PROTOBUF_C_MESSAGE_INIT(&fd__stall__descriptor);
}

void job_progress_add(JobProgress *progress, const Fd__Event *event) {
    if (event->fact_case == FD__EVENT__FACT_START && event->start->world_rank >= 0)
        job_progress_interrupt(progress, event->time_us);
    if (event->fact_case == FD__EVENT__FACT_STALL)
        add_stall(progress, event);
    device_work_add(progress->devices, event);
    if (event->fact_case != FD__EVENT__FACT_PROGRESS)
        return;
    pace_add(progress->pace, event);
    int64_t stepped_us = pace_stepped_us(progress->pace);
    if (stepped_us > progress->stepped_us)
        device_work_note_step(progress->devices);
    progress->stepped_us = stepped_us;
}
