#include "aggregator/diagnose/scene/scene.h"

#define DEFAULT_CONNECT_US (120 * US_PER_S)
#define DEFAULT_EXEC_US (1836 * US_PER_S)
// Waits begin up to a training step after their cause.
#define STEP_US (180 * US_PER_S)

Scene *scene_new(const History *history, const DiagnoseOptions *options, Report *report) {
    Pool *pool = pool_new();
    Scene *scene = POOL_NEW(pool, Scene);
    *scene = (Scene){
        .history = history,
        .options = options,
        .report = report,
        .pool = pool,
        .servers = pool_list(pool),
        .devices = pool_list(pool),
        .ranks = pool_array(pool, sizeof(Rank)),
        .comms = pool_list(pool),
        .servers_by_name = g_hash_table_new(g_str_hash, g_str_equal),
        .servers_by_id = pool_table(pool),
        .addresses = pool_table(pool),
        .strangers = pool_table(pool),
        .cqes = pool_array(pool, sizeof(Sighting)),
        .heartbeats = pool_array(pool, sizeof(Sighting)),
        .mismatches = pool_array(pool, sizeof(Sighting)),
        .marks = pool_array(pool, sizeof(Sighting)),
        .recoveries = pool_array(pool, sizeof(Sighting)),
        .ports = pool_array(pool, sizeof(Sighting)),
        .hits = pool_array(pool, sizeof(FaultHit)),
        .contacts = pool_array(pool, sizeof(Contact)),
        .symptoms = pool_table(pool),
    };
    return scene;
}

void scene_free(Scene *scene) {
    if (!scene)
        return;
    g_hash_table_unref(scene->servers_by_name);
    pool_free(scene->pool);
}

int64_t timeout_of(const Life *life, const Fd__Wait *wait, bool *known) {
    bool executing = wait->kind >= FD__WAIT__KIND__TASK;
    int64_t timeout_us = wait->timeout_s > 0 ? wait->timeout_s * US_PER_S
                         : executing         ? life->exec_us
                                             : life->connect_us;
    if (known)
        *known = timeout_us >= 0;
    return timeout_us >= 0 ? timeout_us : executing ? DEFAULT_EXEC_US : DEFAULT_CONNECT_US;
}

bool scene_too_early(Scene *scene, int64_t time_us, int64_t delay_us) {
    if (!scene->running || scene->options->now_us >= time_us + delay_us)
        return false;
    scene->report->recheck_us = earliest(scene->report->recheck_us, time_us + delay_us);
    return true;
}

bool scene_outlived(Scene *scene, int64_t time_us) {
    if (!time_us || !scene->patience_us)
        return false;
    if (scene->gave_up_us)
        return time_us <
               (scene->wait_began_known ? scene->wait_began_us : scene->gave_up_us - scene->patience_us) - STEP_US;
    if (scene->running)
        return !scene_too_early(scene, time_us, scene->patience_us + STEP_US);
    return scene->end_us > time_us + scene->patience_us + STEP_US;
}
