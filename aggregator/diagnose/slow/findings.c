#include "aggregator/diagnose/slow/findings.h"

#include "common/each.h"

#define CPU_ADVICE                                                                                                     \
    N_("Run `top` on the server and stop or move what competes with the job. If its cgroup is throttled "              \
       "(`nr_throttled` "                                                                                              \
       "in cpu.stat), raise the container's CPU limit. Check with `taskset -cp PID` that ranks do not share cores.")

static const SlowKindInfo kinds[SLOW_KIND_COUNT] = {
    [SLOW_CLOCK_HOT] = {"NODE_RES_ABNORMAL_02", N_("NPU clock lowered while hot"),
                        N_("A busy NPU ran below its rated clock while it was too hot, and held back every rank that "
                           "waits for it."),
                        N_("Watch `npu-smi info -t common -i CARD`. Check the server's fans, air flow and inlet "
                           "temperature in its BMC, and keep jobs off it until it stays cool under load."),
                        ACTION_DRAIN_NODE},
    [SLOW_CLOCK] =
        {"NODE_RES_ABNORMAL_01", N_("NPU clock lowered"),
         N_("A busy NPU ran below its rated clock without being too hot, and held back every rank that waits "
            "for it."),
         N_("Watch `npu-smi info -t common -i CARD`. Look for a power cap or a failed power supply in the BMC, "
            "and for codes in `npu-smi info -t health -i CARD -c CHIP`."),
         ACTION_INVESTIGATE},
    [SLOW_CPU_ALL] = {"NODE_RES_ABNORMAL_03", N_("CPU taken from all ranks of a server"),
                      N_("Every training process on the server got much less CPU than it wanted."), CPU_ADVICE,
                      ACTION_INVESTIGATE},
    [SLOW_CPU_ONE] = {"NODE_RES_ABNORMAL_04", N_("CPU taken from one rank"),
                      N_("One training process got much less CPU than it wanted, and the others wait for it."),
                      CPU_ADVICE, ACTION_INVESTIGATE},
    [SLOW_CPU_SOME] =
        {"NODE_RES_ABNORMAL_05", N_("CPU taken from some ranks of a server"),
         N_("Several training processes got much less CPU than they wanted, and the others wait for them."), CPU_ADVICE,
         ACTION_INVESTIGATE},
    [SLOW_CONGESTION] =
        {"NET_CONGESTION_ABNORMAL_01", N_("Network congestion"),
         N_("The switch told these ports to pause far more often than on a healthy fabric."),
         N_("Watch `hccn_tool -i DEVICE -stat -g | grep rx_pfc`. On the switch, look for flows that share "
            "one uplink and for a bad leaf-to-spine port. `fdctl check bandwidth` shows unset UDP ports."),
         ACTION_CHECK_NETWORK},
};

const SlowKindInfo *slow_kind_info(SlowKind kind) {
    return &kinds[kind];
}

SlowFinding *slow_finding_new(SlowKind kind, const char *node, int device) {
    SlowFinding *finding = g_new(SlowFinding, 1);
    *finding = (SlowFinding){
        .kind = kind,
        .node = g_strdup(node),
        .device = device,
        .pids = g_array_new(FALSE, FALSE, sizeof(int)),
        .periods = g_array_new(FALSE, FALSE, sizeof(SlowPeriod)),
        .series = g_array_new(FALSE, FALSE, sizeof(SlowStep)),
    };
    return finding;
}

char *slow_pid_list(const GArray *pids) {
    GString *text = g_string_new(NULL);
    EACH_IN_ARRAY (int, pid, pids)
        g_string_append_printf(text, "%s%d", text->len ? ", " : "", *pid);
    return g_string_free(text, FALSE);
}

static void finding_free(void *pointer) {
    SlowFinding *finding = pointer;
    g_free(finding->node);
    g_array_unref(finding->pids);
    g_array_unref(finding->periods);
    g_array_unref(finding->series);
    g_free(finding->competitor);
    g_free(finding->switch_name);
    g_free(finding->switch_port);
    g_free(finding);
}

SlowFindings *slow_findings_new(void) {
    SlowFindings *findings = g_new0(SlowFindings, 1);
    findings->findings = g_ptr_array_new_with_free_func(finding_free);
    findings->pool = pool_new();
    return findings;
}

void slow_findings_free(SlowFindings *findings) {
    if (!findings)
        return;
    g_ptr_array_unref(findings->findings);
    pool_free(findings->pool);
    g_free(findings);
}
