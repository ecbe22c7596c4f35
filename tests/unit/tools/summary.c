#include "tests/unit/tools/summary.h"

#include "common/each.h"

static void tell_metrics(GString *text, const Fd__Event *event) {
    const Fd__Metrics *metrics = event->metrics;
    if (metrics->npu)
        g_string_append_printf(text, "clock %d %d/%d %dC", event->device, metrics->npu->clock_mhz,
                               metrics->npu->rated_mhz, metrics->npu->temperature_c);
    else if (metrics->cpu)
        g_string_append_printf(text, "cpu %d %g", event->pid, metrics->cpu->used_percent);
    else if (metrics->hccs)
        g_string_append_printf(text, "hccs %d tx %ld crc %ld", event->device, metrics->hccs->tx_packets,
                               metrics->hccs->crc_errors);
    else if (metrics->traffic->has_run_pfc_share)
        g_string_append_printf(text, "share %d %g", event->device, metrics->traffic->run_pfc_share);
    else
        g_string_append_printf(text, "traffic %d %ld/%ld tx %ld", event->device, metrics->traffic->rx_pfc_frames,
                               metrics->traffic->rx_frames, metrics->traffic->roce_tx_packets);
}

char *summarise(const GPtrArray *events) {
    GString *text = g_string_new(NULL);
    EACH (const Fd__Event, event, events) {
        g_string_append(text, text->len ? "; " : "");
        if (event->fact_case == FD__EVENT__FACT_PORT)
            g_string_append_printf(text, "%s %d", event->port->up ? "up" : "down", event->device);
        else if (event->fact_case == FD__EVENT__FACT_FAULT)
            g_string_append_printf(text, "%s %d %s", event->fault->cleared ? "cleared" : "fault", event->device,
                                   event->fault->code);
        else if (event->fact_case == FD__EVENT__FACT_SETTING)
            g_string_append_printf(text, "%s %d=%s", event->setting->name, event->device, event->setting->value);
        else if (event->fact_case == FD__EVENT__FACT_GAP)
            g_string_append_printf(text, "gap %d %s", event->device, event->gap->reason);
        else
            tell_metrics(text, event);
    }
    return g_string_free(text, FALSE);
}
