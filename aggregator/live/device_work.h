// Whether a job's devices are at work, by their port counters and by the load of their AI Cores.
#pragma once

#include "common/event.h"

typedef struct DeviceWork DeviceWork;

DeviceWork *device_work_new(void);
void device_work_free(DeviceWork *work);
// Takes Metrics of the devices that the job's processes have named in earlier events, and ignores all else.
void device_work_add(DeviceWork *work, const Fd__Event *event);
// The job's step counter has moved.
void device_work_note_step(DeviceWork *work);
// A rank started or ended then, so the devices have to be seen at work anew.
void device_work_interrupt(DeviceWork *work, int64_t time_us);

// Stops counting the devices whose readings have ceased.
void device_work_drop_stale(DeviceWork *work, int64_t now_us);

typedef enum { SIGNAL_PORTS, SIGNAL_CORES, WORK_SIGNALS } WorkSignal;

typedef struct {
    // Unknown until they have been seen at work twice, and quiet only once nine in ten have said so.
    Fd__Stall__Counters state;
    int64_t last_us;      // the last reading at which they were busy
    int64_t usual_gap_us; // between such readings
    // The longest gap in the latest whole steps, which may have a quiet phase; -1 before one was watched.
    int64_t gap_in_step_us;
} WorkView;

WorkView device_work_view(const DeviceWork *work, WorkSignal signal);
