#include "aggregator/diagnose/slow/devices.h"

#include "aggregator/diagnose/time_limits.h"
#include "common/each.h"

// The oldest collectors, which record no rated clock, ran on the first 910.
enum { FIRST_910_MHZ = 1000 };

static const SlowMeasure clock_share = {"clock_share", .tolerance = 0.001F};

void clock_add(SlowDevice *device, const Fd__Event *event) {
    const Fd__NpuReading *npu = event->metrics->npu;
    if (npu->clock_mhz <= 0)
        return;
    device->rated_mhz = MAX(device->rated_mhz, npu->rated_mhz);
    float share = (float)npu->clock_mhz / (device->rated_mhz ?: FIRST_910_MHZ);
    bool idle = npu->load_percent == 0;
    series_add(&device->clock, &clock_share, event, idle ? 1 : MIN(share, 1), npu->temperature_c, NULL);
}

void clock_diagnose(const SlowQuery *query, const SlowDevice *device) {
    SeriesView view;
    if (!series_view(&device->clock, query->scope, &view))
        return;
    query->result->clocks++;
    EpisodeRule rule = {.limit = query->thresholds->clock_share, .least_samples = query->thresholds->clock_samples};
    g_autoptr(GArray) episodes = series_episodes(&view, &rule, query->scope->now_us);
    if (!episodes->len)
        return;

    SlowFinding *finding = series_finding(&view, SLOW_CLOCK, query->node, device->id);
    float hottest_c = -1;
    EACH_IN_ARRAY (SlowEpisode, episode, episodes) {
        series_add_period(&view, episode, 0, finding);
        hottest_c = MAX(hottest_c, episode->whole.peak);
    }
    if (hottest_c >= query->thresholds->hot_c)
        finding->kind = SLOW_CLOCK_HOT;
    int rated_mhz = device->rated_mhz ?: FIRST_910_MHZ;
    Pool *pool = query->result->pool;
    finding->summary =
        phrase(pool, "%s device-%d ran at %.0f of %d MHz%s", query->node, device->id, finding->value * rated_mhz,
               rated_mhz, hottest_c < 0 ? "" : phrase(pool, ", at up to %.0f C", hottest_c));
    g_ptr_array_add(query->result->findings, finding);
}

static const SlowMeasure pfc_share = {"pfc_share", .tolerance = 0.1F, .floor = 0.004F, .higher_is_worse = true};

void congestion_add(SlowDevice *device, const Fd__Event *event, double share) {
    if (share >= 0)
        series_add(&device->pfc, &pfc_share, event, MIN(share, 1), 0, NULL);
}

void congestion_diagnose(const SlowQuery *query, const SlowDevice *device) {
    SeriesView view;
    if (!series_view(&device->pfc, query->scope, &view))
        return;
    query->result->ports++;
    if (query->result->single_server)
        return;
    EpisodeRule rule = {query->thresholds->pfc_share, query->thresholds->pfc_samples, .bridge_s = CONGESTION_DIP_S};
    // The threshold was measured on whole runs, so a run that is over it is congested however its bursts fall.
    bool is_whole_run = device->pfc.collected || view.samples >= 10 * (uint64_t)rule.least_samples;
    if (is_whole_run && series_mean(&view) > rule.limit)
        rule.least_samples = 1;
    g_autoptr(GArray) episodes = series_episodes(&view, &rule, query->scope->now_us);
    if (!episodes->len)
        return;

    SlowFinding *finding = series_finding(&view, SLOW_CONGESTION, query->node, device->id);
    EACH_IN_ARRAY (SlowEpisode, episode, episodes)
        series_add_period(&view, episode, 0, finding);
    finding->switch_name = g_strdup(device->switch_name);
    finding->switch_port = g_strdup(device->switch_port);
    Pool *pool = query->result->pool;
    g_autofree char *peer = g_strjoin(" ", device->switch_name, device->switch_port, NULL);
    finding->summary = phrase(pool, "%s device-%d: %.1f%% of the frames received%s were PFC pauses", query->node,
                              device->id, 100 * finding->value, *peer ? phrase(pool, " from %s", peer) : "");
    g_ptr_array_add(query->result->findings, finding);
}
