// Processes that ended, and nodes that went silent, while the rest of the job lived on.
#include <signal.h>

#include "aggregator/diagnose/rules/rules.h"

#define SAME_EXIT_US (US_PER_S / 2)
// Time for the other nodes' exits to arrive, before one exit is taken to stand alone.
#define EXIT_NEWS_US (3 * US_PER_S / 2)
// A job is stopped node by node, and ranks that hit one bug fail over some seconds.
#define WAVE_US (20 * US_PER_S)

static bool same_outcome(const Sighting *a, const Sighting *b) {
    return a->event->exit->signal == b->event->exit->signal && a->event->exit->status == b->event->exit->status;
}

static GPtrArray *exits_like(Scene *scene, const Sighting *first, int64_t within_us) {
    GPtrArray *devices = pool_list(scene->pool);
    EACH (Device, device, scene->devices)
        if (device->exit.event && same_outcome(&device->exit, first) && device->exit.time_us >= first->time_us &&
            device->exit.time_us - first->time_us <= within_us)
            g_ptr_array_add(devices, device);
    return devices;
}

static bool is_crash(int signal) {
    return signal == SIGSEGV || signal == SIGBUS || signal == SIGILL || signal == SIGFPE || signal == SIGABRT;
}

static Charge charge_for_exit(const Sighting *exit) {
    int signal = exit_signal(exit->event->exit);
    Charge charge = {"exited",
                     VERDICT_CONFIRMED,
                     ACTION_RESTART_JOB,
                     .since_us = exit->time_us,
                     .by_server = true,
                     .advice = "Restart the job. The logs cannot tell who sent the signal: look in `dmesg -T` on that "
                               "node for the OOM killer, and at the scheduler's events."};
    if (is_crash(signal) || (!signal && exit->event->exit->status > 0)) {
        charge.action = ACTION_FIX_JOB;
        charge.advice = "Read the end of that rank's console output, and its core dump if there is one.";
    } else if (!signal) {
        charge.state = VERDICT_SUSPECTED;
        charge.action = ACTION_INVESTIGATE;
        charge.advice = "Read the end of that rank's console output, and `dmesg -T` on its node.";
    }
    return charge;
}

// An exit that nobody watched is dated when it was noticed, so it cannot be put before any other cause.
static bool may_be_a_consequence(const Scene *scene, const Sighting *exit) {
    bool is_unwatched = !exit->event->exit->signal && exit->event->exit->status < 0;
    return scene->cancelled_us || exit->device->wait.event || (is_unwatched && scene->report->findings->len) ||
           (scene->gave_up_us && exit->time_us > scene->gave_up_us) ||
           (scene->fatal_us && exit->time_us > scene->fatal_us + SAME_EXIT_US);
}

void rule_process_exit(Scene *scene) {
    const Sighting *first = scene_first_failed_exit(scene);
    if (!first || first->device->blamed || may_be_a_consequence(scene, first))
        return;
    int signal = exit_signal(first->event->exit);
    GPtrArray *devices = exits_like(scene, first, SAME_EXIT_US);
    bool by_itself = !signal || is_crash(signal);
    if (!is_minority(scene, by_itself ? exits_like(scene, first, WAVE_US)->len : devices->len) || scene->rank_count < 2)
        return;
    // A rank that was told of a broken link and left is that link's victim.
    EACH_IN_ARRAY (const Contact, contact, by_itself ? scene->contacts : NULL)
        if (contact->sighting.time_us <= first->time_us && contact->stands)
            return;
    Charge charge = charge_for_exit(first);
    bool may_be_a_wave = is_request_to_stop(signal) || devices->len > 1 || (!signal && first->event->exit->status < 0);
    charge.tentative = scene_too_early(scene, first->time_us, may_be_a_wave ? WAVE_US : EXIT_NEWS_US);
    Finding *finding = finding_add(scene, charge, devices);
    finding_says(scene, finding, "%s while the other ranks were still running.", exit_text(scene, first->event->exit));
    EACH (const Device, device, devices)
        finding_cite(scene, finding, &device->exit, exit_text(scene, device->exit.event->exit));
    finding_cite(scene, finding, &first->device->own_error, NULL);
    scene->fatal_us = earliest(scene->fatal_us, first->time_us);
}

void rule_common_exit(Scene *scene) {
    const Sighting *first = scene_first_failed_exit(scene);
    if (!first || scene->cancelled_us || (!first->event->exit->signal && first->event->exit->status < 0))
        return;
    Charge charge = charge_for_exit(first);
    charge.reason = "failed-together";
    charge.state = VERDICT_UNDETERMINED;
    charge.advice = "Read the end of the job's console output.";
    Finding *finding = finding_add(scene, charge, NULL);
    finding_says(scene, finding, "%s %s, and nothing points to a device.",
                 scene->rank_count > 1 ? "The ranks" : "The process", exit_text(scene, first->event->exit));
    finding_cite(scene, finding, first, exit_text(scene, first->event->exit));
}

typedef struct {
    bool has_live_rank, is_missed, is_heard;
} Silence;

// What the other nodes' logs say about a silent one. If only its agent died, its ranks are heard from later.
static void weigh_silences(const Scene *scene, GHashTable *silences) {
    EACH (const Device, device, scene->devices) {
        Silence *silence = g_hash_table_lookup(silences, device->server);
        if (silence && device->life) {
            silence->has_live_rank |= !device->exit.event;
            silence->is_heard |= device->alive_us > device->server->silent.time_us + WAVE_US;
        }
    }
    EACH_IN_ARRAY (const Contact, contact, scene->contacts) {
        Silence *silence = g_hash_table_lookup(silences, contact->to->server);
        if (silence && contact->stands)
            silence->is_missed = true;
    }
}

void rule_silent_node(Scene *scene) {
    GHashTable *silences = pool_table(scene->pool);
    unsigned silent_ranks = 0;
    EACH (Server, server, scene->servers) {
        if (server->silent.event) {
            g_hash_table_insert(silences, server, POOL_NEW(scene->pool, Silence));
            silent_ranks += server->ranks;
        }
    }
    // When most nodes fall silent together, it is the way to the aggregator that failed.
    if (!silent_ranks || (spans_servers(scene) && !is_minority(scene, silent_ranks)))
        return;
    weigh_silences(scene, silences);
    int64_t other_cause_us = earliest(scene->fatal_us, scene->teardown_us);
    bool has_other_cause = scene->report->findings->len;
    EACH (Server, server, scene->servers) {
        const Silence *silence = g_hash_table_lookup(silences, server);
        int64_t since_us = server->silent.time_us;
        if (!silence || !silence->has_live_rank || silence->is_heard)
            continue;
        if (!silence->is_missed && (has_other_cause || scene->cancelled_us || scene_outlived(scene, since_us) ||
                                    (other_cause_us && since_us > other_cause_us)))
            continue;
        Charge charge = {
            "node-silent", silence->is_missed ? VERDICT_CONFIRMED : VERDICT_SUSPECTED,
            silence->is_missed ? ACTION_DRAIN_NODE : ACTION_INVESTIGATE, .since_us = since_us,
            .advice =
                "Check the server's power and console through its BMC, and `systemctl status fd-agent` if it is up."};
        Finding *finding = finding_add_server(scene, charge, server);
        finding_says(scene, finding, "went silent during the job%s.",
                     silence->is_missed ? ", and its peers lost contact with it"
                                        : "; it may be only its agent that stopped");
        finding_cite(scene, finding, &server->silent, "last heard from");
        scene->fatal_us = silence->is_missed ? earliest(scene->fatal_us, since_us) : scene->fatal_us;
    }
}
