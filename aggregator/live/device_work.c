#include "aggregator/live/device_work.h"

#include "aggregator/diagnose/progress/recent.h"
#include "aggregator/diagnose/time_limits.h"
#include "aggregator/store/nodes.h"
#include "common/each.h"
#include "common/walltime.h"

// Huawei's device plugin takes a device for hung under these.
enum { BUSY_PACKETS_A_MINUTE = 100, BUSY_LOAD_PERCENT = 5 };
enum { READINGS_TO_KNOW = 2, GAPS = 8, STEPS_KEPT = 3, QUIET_SHARE = 10 };
// Nodes take their readings at different moments. The longest gap in this time is one sample of the usual gap.
#define GAP_SAMPLE_US (12 * US_PER_S)
// A reading that no other follows for this long, and for three of its intervals, no longer counts.
#define STALE_US (60 * US_PER_S)

typedef struct {
    bool is_used;
    struct {
        unsigned busy_readings; // since the interruption that `epoch` counts
        unsigned epoch;
        bool is_busy, is_counted;
        int64_t time_us, stale_us;
    } signals[WORK_SIGNALS];
} WatchedDevice;

typedef struct {
    unsigned known, busy; // devices
    int64_t last_us;
    Recent gaps;
    int64_t sampled_us, longest_gap_us;
    int64_t gaps_by_step_us[STEPS_KEPT]; // the longest of each, the present one first
} SignalState;

struct DeviceWork {
    GHashTable *nodes; // name -> GArray of WatchedDevice, by physical id
    SignalState signals[WORK_SIGNALS];
    unsigned epoch, steps;
    int64_t interrupted_us, swept_us;
};

DeviceWork *device_work_new(void) {
    return g_memdup2(
        &(DeviceWork){.nodes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_array_unref)},
        sizeof(DeviceWork));
}

void device_work_free(DeviceWork *work) {
    g_hash_table_unref(work->nodes);
    g_free(work);
}

void device_work_interrupt(DeviceWork *work, int64_t time_us) {
    if (time_us > work->interrupted_us)
        *work = (DeviceWork){work->nodes, .epoch = work->epoch + 1, .interrupted_us = time_us};
}

void device_work_note_step(DeviceWork *work) {
    work->steps++;
    for (SignalState *signal = work->signals; signal < work->signals + WORK_SIGNALS; signal++) {
        memmove(signal->gaps_by_step_us + 1, signal->gaps_by_step_us, (STEPS_KEPT - 1) * sizeof(int64_t));
        signal->gaps_by_step_us[0] = 0;
    }
}

static bool is_busy(const SignalState *signal) {
    return signal->busy * QUIET_SHARE > signal->known;
}

static void note_work(SignalState *signal, int64_t time_us) {
    int64_t gap_us = signal->last_us ? time_us - signal->last_us : 0;
    signal->last_us = MAX(signal->last_us, time_us);
    signal->longest_gap_us = MAX(signal->longest_gap_us, gap_us);
    signal->gaps_by_step_us[0] = MAX(signal->gaps_by_step_us[0], gap_us);
    if (time_us - signal->sampled_us < GAP_SAMPLE_US)
        return;
    recent_add(&signal->gaps, signal->longest_gap_us);
    signal->sampled_us = time_us;
    signal->longest_gap_us = 0;
}

static void uncount(DeviceWork *work, WatchedDevice *device, WorkSignal which) {
    typeof(device->signals[0]) *own = &device->signals[which];
    bool was_counted = own->is_counted && own->epoch == work->epoch;
    work->signals[which].known -= was_counted;
    work->signals[which].busy -= was_counted && own->is_busy;
    own->is_counted = false;
}

void device_work_drop_stale(DeviceWork *work, int64_t now_us) {
    if (ABS(now_us - work->swept_us) < STALE_US / 4)
        return;
    work->swept_us = now_us;
    EACH_VALUE (GArray, devices, work->nodes)
        EACH_IN_ARRAY (WatchedDevice, device, devices)
            for (WorkSignal which = 0; which < WORK_SIGNALS; which++)
                if (device->signals[which].stale_us < now_us)
                    uncount(work, device, which);
}

static void add_reading(DeviceWork *work, WatchedDevice *device, WorkSignal which, bool busy, const Fd__Event *event) {
    int64_t time_us = event->time_us;
    SignalState *signal = &work->signals[which];
    typeof(device->signals[0]) *own = &device->signals[which];
    if (time_us <= own->time_us)
        return;
    if (own->epoch != work->epoch)
        *own = (typeof(*own)){.epoch = work->epoch};
    uncount(work, device, which);
    own->busy_readings += busy && own->busy_readings < READINGS_TO_KNOW;
    own->stale_us = MIN(time_us, LATEST_US) + CLAMP(event->metrics->interval_us, STALE_US / 3, 60 * STALE_US) * 3;
    own->is_busy = busy;
    own->time_us = time_us;
    if (own->busy_readings < READINGS_TO_KNOW)
        return;
    own->is_counted = true;
    signal->known++;
    signal->busy += busy;
    if (busy && is_busy(signal))
        note_work(signal, time_us);
}

static WatchedDevice *device_of(DeviceWork *work, const Fd__Event *event) {
    GArray *devices = g_hash_table_lookup(work->nodes, event->node);
    if (!devices && *event->process)
        g_hash_table_insert(work->nodes, g_strdup(event->node),
                            devices = g_array_new(FALSE, TRUE, sizeof(WatchedDevice)));
    if (*event->process)
        g_array_set_size(devices, MAX(devices->len, (unsigned)event->device + 1));
    return devices && (unsigned)event->device < devices->len ? &g_array_index(devices, WatchedDevice, event->device)
                                                             : NULL;
}

void device_work_add(DeviceWork *work, const Fd__Event *event) {
    WatchedDevice *device = event->device >= 0 && event->device < MOST_NODE_DEVICES ? device_of(work, event) : NULL;
    if (!device)
        return;
    device->is_used |= *event->process != '\0';
    if (!device->is_used || event->fact_case != FD__EVENT__FACT_METRICS || event->time_us <= work->interrupted_us)
        return;
    const Fd__Metrics *metrics = event->metrics;
    if (metrics->traffic && metrics->traffic->roce_tx_packets >= 0 && metrics->interval_us > 0)
        add_reading(work, device, SIGNAL_PORTS,
                    (double)metrics->traffic->roce_tx_packets * 60 * US_PER_S >=
                        BUSY_PACKETS_A_MINUTE * (double)metrics->interval_us,
                    event);
    if (metrics->npu && metrics->npu->load_percent >= 0)
        add_reading(work, device, SIGNAL_CORES, metrics->npu->load_percent >= BUSY_LOAD_PERCENT, event);
}

WorkView device_work_view(const DeviceWork *work, WorkSignal which) {
    const SignalState *signal = &work->signals[which];
    WorkView view = {!signal->known    ? FD__STALL__COUNTERS__UNKNOWN
                     : is_busy(signal) ? FD__STALL__COUNTERS__BUSY
                                       : FD__STALL__COUNTERS__QUIET,
                     signal->last_us, recent_quantile(&signal->gaps, GAPS, 0.75), .gap_in_step_us = -1};
    for (size_t i = 0; work->steps >= 2 && i < STEPS_KEPT; i++)
        view.gap_in_step_us = MAX(view.gap_in_step_us, signal->gaps_by_step_us[i]);
    return view;
}
