// A busy NPU that runs under its rated clock.
#include "aggregator/diagnose/slow/rules.h"

#include "common/each.h"

// The oldest collectors, which record no rated clock, ran on the first 910.
enum { FIRST_910_MHZ = 1000 };

static const Measure clock_share = {"clock_share", .tolerance = 0.001F};

void clock_add(SlowDevice *device, const Fd__Event *event) {
    const Fd__NpuReading *npu = event->metrics->npu;
    if (npu->clock_mhz <= 0)
        return;
    device->rated_mhz = MAX(device->rated_mhz, npu->rated_mhz);
    float share = (float)npu->clock_mhz / (device->rated_mhz ?: FIRST_910_MHZ);
    bool idle = npu->load_percent == 0;
    series_add(&device->clock, &clock_share, event, idle ? 1 : MIN(share, 1), npu->temperature_c, NULL);
}

void clock_judge(const Judging *judging, const SlowDevice *device) {
    SeriesView view;
    if (!series_view(&device->clock, judging->scope, &view))
        return;
    judging->result->clocks++;
    EpisodeRule rule = {.limit = judging->thresholds->clock_share, .least_samples = judging->thresholds->clock_samples};
    g_autoptr(GArray) episodes = series_episodes(&view, &rule, judging->scope->now_us);
    if (!episodes->len)
        return;

    SlowFinding *finding = series_finding(&view, SLOW_CLOCK, judging->node, device->id);
    float hottest_c = -1;
    EACH_IN_ARRAY (Episode, episode, episodes) {
        series_add_period(&view, episode, 0, finding);
        hottest_c = MAX(hottest_c, episode->whole.peak);
    }
    if (hottest_c >= judging->thresholds->hot_c)
        finding->kind = SLOW_CLOCK_HOT;
    int rated_mhz = device->rated_mhz ?: FIRST_910_MHZ;
    g_autofree char *heat = hottest_c < 0 ? g_strdup("") : g_strdup_printf(", at up to %.0f C", hottest_c);
    finding->summary = g_strdup_printf("%s device-%d ran at %.0f of %d MHz%s", judging->node, device->id,
                                       finding->value * rated_mhz, rated_mhz, heat);
    g_ptr_array_add(judging->result->findings, finding);
}
