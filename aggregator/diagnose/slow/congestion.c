// A port whose switch keeps asking it to pause.
#include "aggregator/diagnose/slow/rules.h"

#include "aggregator/diagnose/time_limits.h"
#include "common/each.h"
#include "common/walltime.h"

// With less traffic than this a few pause frames are a large share.
#define LEAST_FRAMES_PER_S 1000.0

static const Measure pfc_share = {"pfc_share", .tolerance = 0.1F, .floor = 0.004F, .higher_is_worse = true};

double slow_pfc_share(const Fd__Metrics *metrics) {
    const Fd__PortTraffic *traffic = metrics->traffic;
    if (traffic->has_run_pfc_share)
        return traffic->run_pfc_share;
    double least_frames = MAX(LEAST_FRAMES_PER_S * metrics->interval_us / US_PER_S, 1);
    if (traffic->rx_pfc_frames < 0 || traffic->rx_frames < least_frames)
        return -1;
    return (double)traffic->rx_pfc_frames / traffic->rx_frames;
}

void congestion_add(SlowDevice *device, const Fd__Event *event) {
    double share = slow_pfc_share(event->metrics);
    if (share >= 0)
        series_add(&device->pfc, &pfc_share, event, MIN(share, 1), 0, NULL);
}

void congestion_judge(const Judging *judging, const SlowDevice *device) {
    SeriesView view;
    if (!series_view(&device->pfc, judging->scope, &view))
        return;
    judging->result->ports++;
    if (judging->result->single_server)
        return;
    EpisodeRule rule = {judging->thresholds->pfc_share, judging->thresholds->pfc_samples, .bridge_s = CONGESTION_DIP_S};
    // The threshold was measured on whole runs, so a run that is over it is congested however its bursts fall.
    bool is_whole_run = device->pfc.collected || view.samples >= 10 * (uint64_t)rule.least_samples;
    if (is_whole_run && series_mean(&view) > rule.limit)
        rule.least_samples = 1;
    g_autoptr(GArray) episodes = series_episodes(&view, &rule, judging->scope->now_us);
    if (!episodes->len)
        return;

    SlowFinding *finding = series_finding(&view, SLOW_CONGESTION, judging->node, device->id);
    EACH_IN_ARRAY (Episode, episode, episodes)
        series_add_period(&view, episode, 0, finding);
    finding->switch_name = g_strdup(device->switch_name);
    finding->switch_port = g_strdup(device->switch_port);
    g_autofree char *peer =
        device->switch_name ? g_strjoin(" ", " from", device->switch_name, device->switch_port, NULL) : g_strdup("");
    finding->summary = g_strdup_printf("%s device-%d: %.1f%% of the frames received%s were PFC pauses", judging->node,
                                       device->id, 100 * finding->value, peer);
    g_ptr_array_add(judging->result->findings, finding);
}
