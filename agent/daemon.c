#include "agent/daemon.h"

#include <malloc.h>

#include "agent/collect/devices/tool_poller.h"
#include "agent/collect/logs/host_logs.h"
#include "agent/collect/logs/journal.h"
#include "agent/collect/ranks/discovery.h"
#include "agent/requests.h"
#include "agent/uplink/uplink.h"
#include "common/handle.h"
#include "common/log.h"
#include "common/service.h"

// What change events do not report is found within this time.
enum { POLL_INTERVAL_MS = 500, POLLS_PER_TRIM = 20 };

typedef struct {
    const Settings *settings;
    Spool *spool;
    Uplink *uplink;
    Tails *tails;
    Journal *journal; // may be NULL
    HostLogs *host_logs;
    Discovery *discovery;
    ToolPoller *tools;
    LoadSampler *sampler;
    Requests *requests;
    uv_timer_t *poller;
    unsigned polls;
    bool connected;
    char *last_failure; // so that an outage is logged once
} Daemon;

static void flush_sources(void *user) {
    Daemon *daemon = user;
    tails_flush(daemon->tails);
    if (daemon->journal)
        journal_flush(daemon->journal);
}

static void on_committed(void *user) {
    uplink_wake(((Daemon *)user)->uplink);
}

static Queue *outgoing(void *user) {
    return spool_outgoing(((Daemon *)user)->spool);
}

static void on_unreadable(const GError *error, void *user) {
    spool_failed(((Daemon *)user)->spool, error);
}

static void on_delivered(void *user) {
    Daemon *daemon = user;
    if (!daemon->connected)
        log_info("connected to %s as %s", daemon->settings->endpoint.url, daemon->settings->endpoint.node);
    daemon->connected = true;
    spool_set_draining(daemon->spool, true);
    tails_resume(daemon->tails);
    g_clear_pointer(&daemon->last_failure, g_free);
}

static void on_failed(const GError *error, void *user) {
    Daemon *daemon = user;
    daemon->connected = false;
    spool_set_draining(daemon->spool, false);
    if (g_strcmp0(daemon->last_failure, error->message) == 0)
        return;
    log_warning("%s (events are kept meanwhile)", error->message);
    g_free(daemon->last_failure);
    daemon->last_failure = g_strdup(error->message);
}

static void on_asked(const Fd__Request *request, void *user) {
    requests_take(((Daemon *)user)->requests, request);
}

static void on_awaited(char *const *processes, size_t count, void *user) {
    discovery_account_for(((Daemon *)user)->discovery, processes, count);
}

static void restate(void *user) {
    discovery_restate(((Daemon *)user)->discovery);
}

static void on_aggregator_lost(Queue *queue, AggregatorLoss loss, void *user) {
    spool_send_again(((Daemon *)user)->spool, queue, loss, restate, user);
}

static bool on_queue_lost(void *user, GError **error) {
    return spool_note_rollback(((Daemon *)user)->spool, error);
}

static bool is_in_memory(const Queue *queue, void *user) {
    return spool_is_in_memory(((Daemon *)user)->spool, queue);
}

static void poll_sources(uv_timer_t *timer) {
    Daemon *daemon = timer->data;
    discovery_poll(daemon->discovery);
    host_logs_poll(daemon->host_logs);
    tails_poll(daemon->tails);
    // Compiling the catalogue and riding out a storm both leave much freed memory behind.
    if (daemon->polls++ % POLLS_PER_TRIM == 0)
        malloc_trim(0);
}

static void reload(void *user) {
    Daemon *daemon = user;
    g_autoptr(GError) error = NULL;
    g_autoptr(Catalog) catalog = settings_load_catalog(daemon->settings, &error);
    if (!catalog) {
        log_error("%s; the old catalogue stays in force", error->message);
        return;
    }
    tails_set_catalog(daemon->tails, catalog);
    if (daemon->journal)
        journal_set_catalog(daemon->journal, catalog);
    log_info("reloaded the catalogue");
}

static void stop(void *user) {
    Daemon *daemon = user;
    handle_close(daemon->poller);
    requests_free(daemon->requests);
    tool_poller_stop(daemon->tools);
    uplink_free(daemon->uplink);
    flush_sources(daemon);
    discovery_free(daemon->discovery);
    load_sampler_stop(daemon->sampler);
    host_logs_free(daemon->host_logs);
    g_clear_pointer(&daemon->journal, journal_close);
    tails_free(daemon->tails);
    spool_close(daemon->spool);
    g_free(daemon->last_failure);
}

static void start_host_logs(Daemon *daemon, uv_loop_t *loop, Catalog *catalog) {
    const Settings *settings = daemon->settings;
    g_autoptr(GError) error = NULL;
    daemon->journal = settings->reads_journal ? journal_open(settings->journal_dir, &error) : NULL;
    const char *messages_file = settings->messages_file;
    if (daemon->journal) {
        journal_follow(daemon->journal, loop, daemon->spool, catalog);
        messages_file = settings->messages_is_fallback ? NULL : messages_file;
    } else if (error && !(messages_file && g_file_test(messages_file, G_FILE_TEST_EXISTS))) {
        log_warning("%s", error->message);
    }
    daemon->host_logs =
        host_logs_new(daemon->tails, daemon->spool, messages_file, settings->host_log_dir, settings->device_log_dir);
}

static bool start(Daemon *daemon, uv_loop_t *loop, GError **error) {
    const Settings *settings = daemon->settings;
    g_autofree char *token = endpoint_read_token(&settings->endpoint, error);
    g_autoptr(Catalog) catalog = token ? settings_load_catalog(settings, error) : NULL;
    SpoolHooks spool_hooks = {flush_sources, on_committed, daemon};
    daemon->spool = catalog ? spool_open(loop, settings->state_dir, &spool_hooks, error) : NULL;
    if (!daemon->spool)
        return false;
    EventSink sink = spool_sink(daemon->spool);
    daemon->uplink = uplink_new(loop, &settings->endpoint, NULL,
                                &(UplinkHooks){outgoing, on_unreadable, on_delivered, on_failed, daemon, on_asked,
                                               on_awaited, on_aggregator_lost, on_queue_lost, is_in_memory});
    daemon->tails = tails_new(loop, daemon->spool, catalog);
    daemon->tools = tool_poller_start(loop, &settings->tools, confinement_of_self(), settings->state_dir, sink);
    uplink_limit_heartbeat(daemon->uplink, settings->tools.metrics_interval_s);
    daemon->sampler = load_sampler_start(loop, settings->tools.metrics_interval_s, sink);
    start_host_logs(daemon, loop, catalog);
    daemon->discovery =
        discovery_new(loop, &(DiscoveryContext){daemon->tails, daemon->spool, daemon->sampler, settings->endpoint.node,
                                                settings->plog_dirs, settings->host_log_dir});
    daemon->requests = requests_new(loop, settings->py_spy, daemon->discovery, daemon->tools, sink);
    daemon->poller = timer_new(loop, daemon);
    uv_timer_start(daemon->poller, poll_sources, 0, POLL_INTERVAL_MS);
    service_start(loop, &(ServiceHooks){.stop = stop, .reload = reload, .user = daemon});
    return true;
}

bool daemon_run(const Settings *settings, GError **error) {
    Daemon daemon = {.settings = settings};
    bool started = start(&daemon, uv_default_loop(), error);
    uv_run(uv_default_loop(), UV_RUN_DEFAULT);
    return started;
}
