// fd-aggregator: puts the parts together and runs them until a signal.
#include <locale.h>
#include <malloc.h>
#include <sys/stat.h>

#include "aggregator/alert/poster.h"
#include "aggregator/check.h"
#include "aggregator/serve/http.h"
#include "aggregator/serve/ingest.h"
#include "common/exit_status.h"
#include "common/log.h"
#include "common/service.h"

#define RELEASE_EVERY_US (15 * US_PER_S)
// Left to itself, glibc raises this once a large block is freed, and each thread then keeps megabytes that malloc_trim
// cannot return: 20 MB in all with 4,096 agents.
enum { MMAP_THRESHOLD_BYTES = 1024 * 1024 };
// With less, a thread that unpacks stored events spends a third of its time on giving pages back and taking them again.
enum { TRIM_THRESHOLD_BYTES = 2 * 1024 * 1024 };

typedef struct {
    const Setup *setup;
    Api api;
    Poster *poster;
    Ingest *ingest;
    Http *http;
    uv_timer_t tick;
    int64_t release_us;
} Aggregator;

static void on_tick(uv_timer_t *timer) {
    Aggregator *aggregator = timer->data;
    const Live *live = aggregator->api.live;
    transactions_tick(live->transactions);
    // A burst from every agent at once leaves hundreds of megabytes of freed batches behind.
    if (clock_is_due(live->clock, &aggregator->release_us, RELEASE_EVERY_US))
        malloc_trim(0);
}

static void stop(void *user) {
    Aggregator *aggregator = user;
    uv_close((uv_handle_t *)&aggregator->tick, NULL);
    g_clear_pointer(&aggregator->ingest, ingest_stop);
    if (aggregator->api.live) {
        live_stop(aggregator->api.live);
        alerts_stop(aggregator->api.alerts);
        acting_stop(aggregator->api.acting);
    }
    g_clear_pointer(&aggregator->poster, poster_free);
    g_clear_pointer(&aggregator->http, http_stop);
}

static void reload(void *user) {
    const Aggregator *aggregator = user;
    g_autoptr(GError) catalog_error = NULL, trust_error = NULL;
    g_autoptr(Catalog) catalog = setup_load_catalog(aggregator->setup, &catalog_error);
    if (catalog)
        verdict_queue_use_catalog(&aggregator->api.live->verdicts, catalog);
    else
        log_error("%s; the catalogue stays as it was", catalog_error->message);
    if (!trust_reload(aggregator->api.trust, &trust_error))
        log_error("%s; the tokens stay as they were", trust_error->message);
    if (!catalog_error && !trust_error)
        log_info("reloaded");
}

static bool is_healthy(void *user) {
    const Aggregator *aggregator = user;
    return !transactions_are_stuck(aggregator->api.live->transactions);
}

static bool open_state(Api *api, uv_loop_t *loop, const Setup *setup, GError **error) {
    g_autoptr(Catalog) catalog = setup_load_catalog(setup, error);
    g_autofree char *store_path = g_build_filename(setup->state_dir, STORE_FILE, NULL);
    return catalog && setup_can_tell_users(setup, error) && setup_lock_state_dir(setup, error) &&
           (api->trust = trust_open(&setup->access, setup->state_dir, error)) &&
           (api->live = live_open(
                loop, &(LiveSettings){store_path, catalog, setup->slow, setup->retention, NULL, setup->watch}, error));
}

static bool start(Aggregator *aggregator, uv_loop_t *loop, GError **error) {
    const Setup *setup = aggregator->setup;
    Api *api = &aggregator->api;
    if (!open_state(api, loop, setup, error))
        return false;
    aggregator->poster = poster_new(loop);
    api->alerts = alerts_start(api->live, &setup->alerts, (Sender){poster_send, aggregator->poster});
    api->acting = acting_start(loop, api->live, &setup->act);
    IngestSettings ingest = {&setup->agents, api->trust, &setup->act.access, api->live, &api->ingest};
    if (!(aggregator->ingest = ingest_start(loop, &ingest, error)) ||
        !(aggregator->http = http_start(loop, &setup->http, api, error)))
        return false;
    aggregator->tick.data = aggregator;
    uv_timer_start(&aggregator->tick, on_tick, 0, TICK_MS);
    service_start(loop, &(ServiceHooks){.stop = stop, .reload = reload, .healthy = is_healthy, .user = aggregator});
    log_info("listening for agents on %s; the API is at %s", setup->agents.url, setup->http.url);
    return true;
}

static int serve(const Setup *setup) {
    mallopt(M_MMAP_THRESHOLD, MMAP_THRESHOLD_BYTES);
    mallopt(M_TRIM_THRESHOLD, TRIM_THRESHOLD_BYTES);
    uv_loop_t *loop = uv_default_loop();
    Aggregator aggregator = {.setup = setup};
    uv_timer_init(loop, &aggregator.tick);
    g_autoptr(GError) error = NULL;
    if (!start(&aggregator, loop, &error)) {
        log_error("%s", error->message);
        stop(&aggregator);
    }
    uv_run(loop, UV_RUN_DEFAULT);
    g_clear_pointer(&aggregator.api.alerts, alerts_free);
    g_clear_pointer(&aggregator.api.acting, acting_free);
    g_clear_pointer(&aggregator.api.live, live_free);
    trust_free(aggregator.api.trust);
    uv_run(loop, UV_RUN_DEFAULT);
    return error ? EXIT_FAILED : EXIT_DONE;
}

int main(G_GNUC_UNUSED int argc, char **argv) {
    setlocale(LC_CTYPE, "C.UTF-8");
    // The database holds lines from every user's logs.
    umask(S_IRWXG | S_IRWXO);
    g_auto(Setup) setup = {0};
    g_autoptr(GError) error = NULL;
    if (!setup_parse(&setup, argv, &error)) {
        log_error("%s", error->message);
        return EXIT_USAGE;
    }
    if (setup.check)
        return check_setup(&setup) ? EXIT_DONE : EXIT_FAILED;
    return serve(&setup);
}
