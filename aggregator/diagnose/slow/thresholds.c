#include "aggregator/diagnose/slow/thresholds.h"

#include "common/error.h"
#include "common/help.h"
#include "common/language.h"

GOptionEntry *slow_threshold_options(SlowThresholds *thresholds) {
    const GOptionEntry entries[] = {
        HELP_HEADING(N_("Slow job options (a SHARE is above 0 and at most 1):")),
        {"slow-clock-share", 0, 0, G_OPTION_ARG_DOUBLE, &thresholds->clock_share,
         N_("A busy NPU is throttled below this share of its rated clock (default: 0.99)"), "SHARE"},
        {"slow-clock-samples", 0, 0, G_OPTION_ARG_INT, &thresholds->clock_samples,
         N_("How many samples in a row must show a throttled NPU (default: 4)"), "N"},
        {"slow-hot", 0, 0, G_OPTION_ARG_INT, &thresholds->hot_c,
         N_("Blame heat if a throttled NPU reaches this temperature (default: 105)"), "CELSIUS"},
        {"slow-cpu-wait-share", 0, 0, G_OPTION_ARG_DOUBLE, &thresholds->cpu_wait_share,
         N_("A rank lacks CPU if it waits for this share of the CPU time that it wants (default: 0.3)"), "SHARE"},
        {"slow-cpu-use-share", 0, 0, G_OPTION_ARG_DOUBLE, &thresholds->cpu_use_share,
         N_("If waiting times are unknown, a rank lacks CPU below this share of its usual CPU use (default: 0.5)"),
         "SHARE"},
        {"slow-cpu-samples", 0, 0, G_OPTION_ARG_INT, &thresholds->cpu_samples,
         N_("How many samples in a row must show a rank that lacks CPU (default: 3)"), "N"},
        {"slow-pfc-share", 0, 0, G_OPTION_ARG_DOUBLE, &thresholds->pfc_share,
         N_("A port is congested if more than this share of its received frames are PFC pauses (default: 0.008)"),
         "SHARE"},
        {"slow-pfc-samples", 0, 0, G_OPTION_ARG_INT, &thresholds->pfc_samples,
         N_("How many samples in a row must show a congested port (default: 4)"), "N"},
        G_OPTION_ENTRY_NULL,
    };
    return g_memdup2(entries, sizeof entries);
}

bool slow_thresholds_check(const SlowThresholds *thresholds, GError **error) {
    SlowThresholds values = *thresholds;
    g_autofree GOptionEntry *entries = slow_threshold_options(&values);
    for (const GOptionEntry *entry = entries; entry->long_name; entry++) {
        if (entry->arg == G_OPTION_ARG_INT && *(int *)entry->arg_data < 1)
            return error_set(error, "--%s must be 1 or more", entry->long_name);
        if (entry->arg == G_OPTION_ARG_DOUBLE && !(*(double *)entry->arg_data > 0 && *(double *)entry->arg_data <= 1))
            return error_set(error, "--%s must be over 0 and at most 1", entry->long_name);
    }
    return true;
}
