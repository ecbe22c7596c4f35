// What readings of a chip mean, whether npu-smi or the library gave them.
#include "agent/parse/tools/node_state.h"

#define FAULT_DRIVER_BROKEN "Comp_Network_Custom_06"
#define FAULT_HBM_SHORT "AISW_CANN_DRV_Custom_01"
#define FAULT_HBM_DOUBLE_BIT "Comp_NPU_HBM_Custom_01"
#define LEAST_HBM_SHARE 0.95

void reading_driver_broken(const Reading *reading, bool broken) {
    reading_fault_stands(reading, -1, FAULT_DRIVER_BROKEN, broken);
}

void reading_chip_name(const Reading *reading, int device, Span name) {
    static const struct {
        const char *name;
        int megabytes;
    } ratings[] = {{"910B1", 65536}, {"910B2", 65536}, {"910B3", 65536}, {"Ascend910", 65536}, {"910", 32768}, {"", 0}};
    size_t i = 0;
    while (*ratings[i].name && !span_has(name, ratings[i].name))
        i++;
    reading->tracker->devices[device].rated_hbm_mb = ratings[i].megabytes;
}

void reading_health_codes(const Reading *reading, int device, const char *const *codes) {
    char ***old_codes = &reading->tracker->devices[device].old_health_codes;
    if (reading->answer->kind == ANSWER_BEFORE) {
        g_strfreev(*old_codes);
        *old_codes = g_strdupv((char **)codes);
        return;
    }
    reading_faults_end(reading, device, HEALTH_CODE_PREFIX, codes);
    for (const char *const *code = codes; *code; code++)
        if (!*old_codes || !g_strv_contains((const char *const *)*old_codes, *code))
            reading_fault_stands(reading, device, *code, true);
}

// The fault stands until a reset of the chip zeroes the count.
void reading_double_bit_errors(const Reading *reading, int device, int64_t errors) {
    int64_t *known = &reading->tracker->devices[device].double_bit_errors;
    if (*known >= 0 && errors > *known)
        reading_fault_recurs(reading, device, FAULT_HBM_DOUBLE_BIT);
    else if (errors == 0)
        reading_fault_stands(reading, device, FAULT_HBM_DOUBLE_BIT, false);
    if (errors >= 0)
        *known = errors;
}

void reading_hbm_size(const Reading *reading, int device, int64_t size_mb) {
    int rated_mb = reading->tracker->devices[device].rated_hbm_mb;
    if (size_mb > 0)
        reading_fault_stands(reading, device, FAULT_HBM_SHORT, size_mb < LEAST_HBM_SHARE * rated_mb);
}

// An idle chip is reported only once, so that an idle node sends nothing.
void reading_clock(const Reading *reading, int device, Fd__NpuReading npu) {
    bool *idle = &reading->tracker->devices[device].cores_idle;
    if (npu.clock_mhz < 0 || (*idle && npu.load_percent == 0))
        return;
    *idle = npu.load_percent == 0;
    Fd__Metrics metrics = FD__METRICS__INIT;
    metrics.npu = &npu;
    reading_metrics(reading, device, &metrics);
}

void reading_board(const Reading *reading, int device, Span board_id, Span bus_id) {
    static const char *const pod_boards[] = {"0x30", "0x31", "0x32", "0x34"};
    for (size_t i = 0; i < G_N_ELEMENTS(pod_boards); i++)
        reading->tracker->pod_board |= span_is(board_id, pod_boards[i]);
    for (const char *const *code = optical_fault_codes; reading->tracker->pod_board && *code; code++)
        reading_faults_withdraw(reading, *code);
    if (device >= 0 && bus_id.len)
        g_snprintf(reading->tracker->devices[device].bus_id, sizeof reading->tracker->devices->bus_id, "%.*s",
                   (int)bus_id.len, bus_id.at);
}
