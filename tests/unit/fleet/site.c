#include "tests/unit/fleet/site.h"

#include <signal.h>

#include "agent/parse/stream.h"
#include "aggregator/live/nodes.h"
#include "aggregator/live/route.h"
#include "common/settings.h"
#include "common/source.h"

Site site;

const char *site_name(int node) {
    g_autofree char *name = g_strdup_printf("n%d", node);
    return g_intern_string(name);
}

static int number_of(const Mark *mark) {
    return (int)span_int(span_of(mark->node + 1), 0);
}

static StepResult take_out(G_GNUC_UNUSED const SchedulerSettings *settings, const Mark *mark) {
    int node = number_of(mark);
    site.calls++;
    if (site.answer == STEP_DONE && !g_str_equal(site.mark_id[node], mark->id)) {
        g_strlcpy(site.mark_id[node], mark->id, sizeof site.mark_id[node]);
        site.is_marked[node] = true;
        site.marks[node]++;
    }
    return step_result(site.answer, "answered");
}

static StepResult inspect(G_GNUC_UNUSED const SchedulerSettings *settings, const Mark *mark) {
    return step_result(site.is_marked[number_of(mark)] ? STEP_DONE : STEP_LEFT, "inspected");
}

static StepResult bring_back(G_GNUC_UNUSED const SchedulerSettings *settings, const Mark *mark) {
    site.calls++;
    if (site.answer == STEP_DONE && g_str_equal(site.mark_id[number_of(mark)], mark->id))
        site.is_marked[number_of(mark)] = false;
    return step_result(site.answer, "answered");
}

static const Scheduler scheduler = {"stand-in", false, take_out, inspect, bring_back, NULL};

FleetNode *site_node(int node) {
    return nodes_admit(FLEET, site_name(node));
}

Service site_service(int node, int device) {
    return service_of_device(site_node(node), device).service;
}

void site_jump(int64_t length_us) {
    rig_now_us += length_us;
    for (int node = 0; node < site.nodes; node++)
        if (!site.is_dark[node])
            nodes_hear(FLEET, site_node(node), "1", rig_now_us);
    live_rig_tick();
}

void site_pass(int seconds) {
    for (int i = 0; i < seconds; i++)
        site_jump(US_PER_S);
}

void site_open(void) {
    g_autoptr(Catalog) catalog = catalog_load(NULL, NULL);
    live_rig_open(catalog, 20833 * US_PER_DAY);
    site = (Site){{.schedulers = g_ptr_array_new(), .max_rate = 3, .agents_are_authenticated = true}, .nodes = 40};
    g_ptr_array_add(site.settings.schedulers, (void *)&scheduler);
    site.acting = acting_start(&rig_loop, rig_live, &site.settings);
    site_jump(0);
}

void site_close(void) {
    acting_stop(site.acting);
    live_rig_close();
    acting_free(site.acting);
    g_ptr_array_unref(site.settings.schedulers);
}

void site_restart(void) {
    acting_stop(site.acting);
    live_rig_restart();
    acting_free(site.acting);
    site.acting = acting_start(&rig_loop, rig_live, &site.settings);
    site_pass(1);
}

const char *site_decisions(int node) {
    g_autoptr(GPtrArray) decisions = store_list_decisions(FLEET->store, INT64_MAX, INT64_MAX);
    g_autoptr(GString) text = g_string_new(NULL);
    for (unsigned i = decisions->len; i-- > 0;) {
        const Decision *decision = decisions->pdata[i];
        if (g_str_equal(decision->node, site_name(node)))
            g_string_append_printf(text, "%s%s %s", text->len ? ", " : "", decision_kind_name(decision->kind),
                                   decision_outcome_name(decision->outcome));
    }
    return g_intern_string(text->str);
}

static Fd__Event event_on(int device, Fd__Event__FactCase fact) {
    Fd__Event event = FD__EVENT__INIT;
    event.time_us = event.wall_us = rig_now_us;
    event.device = device;
    event.fact_case = fact;
    return event;
}

static int rank_of(const SiteJob *job, int node, int device) {
    return (node - job->first_node) * CARDS + device;
}

static void rank_sends(const SiteJob *job, int node, Fd__Event event) {
    g_autofree char *process = event.process = g_strdup_printf("%s-%d-%d", job->id, job->attempt, event.device);
    event.job = EVENT_STRING(job->id);
    event.pid = 100 * job->attempt + event.device;
    if (!site.is_dark[node])
        route_event(FLEET, site_node(node), &event, rig_now_us);
}

SiteJob site_job(int uid, int first_node, int nodes) {
    static int count;
    SiteJob job = {.uid = uid, first_node, nodes};
    g_snprintf(job.id, sizeof job.id, "job-%d", ++count);
    return job;
}

static void rank_starts(const SiteJob *job, int node, int device) {
    Fd__ProcessStart start = FD__PROCESS_START__INIT;
    start.uid = job->uid;
    start.world_rank = rank_of(job, node, device);
    start.owner = EVENT_STRING(job->namespace ?: "");
    start.has_in_pod = start.in_pod = job->namespace != NULL;
    Fd__Event event = event_on(device, FD__EVENT__FACT_START);
    event.start = &start;
    rank_sends(job, node, event);
    Fd__Identity identity = FD__IDENTITY__INIT;
    identity.step = FD__IDENTITY__STEP__READY;
    identity.comm = EVENT_STRING("world");
    identity.rank = start.world_rank;
    identity.size = job->nodes * CARDS;
    g_autofree char *server = identity.server = g_strdup_printf("10.9.0.%d", node);
    event = event_on(device, FD__EVENT__FACT_IDENTITY);
    event.identity = &identity;
    rank_sends(job, node, event);
}

void job_starts(SiteJob *job) {
    job->attempt++;
    for (int rank = 0; rank < job->nodes * CARDS; rank++)
        rank_starts(job, job->first_node + rank / CARDS, rank % CARDS);
}

void job_logs(const SiteJob *job, int node, int device, const char *code, const char *kernel) {
    Fd__Variable name = FD__VARIABLE__INIT, *attributes[] = {&name};
    name.name = EVENT_STRING("kernel_name");
    name.value = EVENT_STRING(kernel);
    Fd__Fault fault = FD__FAULT__INIT;
    fault.code = EVENT_STRING(code);
    fault.attributes = attributes;
    fault.n_attributes = kernel != NULL;
    Fd__Event event = event_on(device, FD__EVENT__FACT_FAULT);
    event.source = EVENT_STRING(SOURCE_PLOG);
    event.text = EVENT_STRING("a line of the job");
    event.fault = &fault;
    rank_sends(job, node, event);
}

static void send_console_line(const Fd__Event *event, void *node) {
    Fd__Event dated = *event;
    dated.time_us = dated.wall_us = rig_now_us;
    route_event(FLEET, node, &dated, rig_now_us);
}

void job_raises(const SiteJob *job, int node, int device) {
    int rank = rank_of(job, node, device);
    g_autofree char *text = g_strdup_printf("[rank%d]: Traceback (most recent call last):\n"
                                            "[rank%d]:   File \"train.py\", line 9, in <module>\n"
                                            "[rank%d]: ValueError: sample has 4097 tokens\n",
                                            rank, rank, rank);
    LogOrigin origin = {SOURCE_CONSOLE, "/job/train.log", .job = job->id,
                        .pid = -1,      .device = -1,     .near_wall_us = rig_now_us};
    g_autoptr(LogStream) stream =
        log_stream_new(rig_live->verdicts.catalog, &origin, 0, (EventSink){send_console_line, site_node(node)});
    log_stream_feed(stream, span_of(text));
    log_stream_flush(stream);
}

void job_loses_link(const SiteJob *job) {
    Fd__Peer peer = FD__PEER__INIT;
    g_autofree char *server = peer.server = g_strdup_printf("10.9.0.%d", job->first_node + 1);
    peer.device = 0;
    Fd__Cqe cqe = FD__CQE__INIT;
    cqe.status = 12;
    cqe.remote = &peer;
    Fd__Event event = event_on(0, FD__EVENT__FACT_CQE);
    event.cqe = &cqe;
    rank_sends(job, job->first_node, event);
}

static void rank_exits(const SiteJob *job, int rank, int signal) {
    Fd__ProcessExit exit = FD__PROCESS_EXIT__INIT;
    exit.status = signal ? -1 : 0;
    exit.signal = signal;
    Fd__Event event = event_on(rank % CARDS, FD__EVENT__FACT_EXIT);
    event.exit = &exit;
    rank_sends(job, job->first_node + rank / CARDS, event);
}

void job_exits(const SiteJob *job, int node, int device, int signal) {
    int first = rank_of(job, node, device);
    rank_exits(job, first, signal);
    if (signal)
        site_pass(1);
    for (int rank = 0; rank < job->nodes * CARDS; rank++)
        if (rank != first)
            rank_exits(job, rank, signal ? SIGTERM : 0);
}

SiteJob job_fails(int uid, int node, int device, const char *code, const char *kernel) {
    SiteJob job = site_job(uid, node, 1);
    job_starts(&job);
    site_jump(10 * MINUTE_US);
    if (code)
        job_logs(&job, node, device, code, kernel);
    job_exits(&job, node, device, code ? SIGABRT : SIGKILL);
    site_pass(8);
    return job;
}

int64_t job_key(const SiteJob *job) {
    return store_find_job(FLEET->store, job->id);
}

void driver_reports(int node, int device, const char *code, bool cleared) {
    Fd__Fault fault = FD__FAULT__INIT;
    fault.code = EVENT_STRING(code);
    fault.cleared = cleared;
    Fd__Event event = event_on(device, FD__EVENT__FACT_FAULT);
    event.source = EVENT_STRING(SOURCE_NPU_INFO);
    event.text = EVENT_STRING("an answer of the driver");
    event.fault = &fault;
    route_event(FLEET, site_node(node), &event, rig_now_us);
}

void host_logs(int node, int pid, const char *code, const char *file) {
    Fd__Fault fault = FD__FAULT__INIT;
    fault.code = EVENT_STRING(code);
    Fd__Event event = event_on(-1, FD__EVENT__FACT_FAULT);
    event.source = EVENT_STRING(SOURCE_OS);
    event.file = EVENT_STRING(file);
    event.text = EVENT_STRING("a line of the host");
    event.pid = pid;
    event.fault = &fault;
    route_event(FLEET, site_node(node), &event, rig_now_us);
}

void port_changes(int node, int device, bool up) {
    Fd__Port port = FD__PORT__INIT;
    port.up = up;
    Fd__Event event = event_on(device, FD__EVENT__FACT_PORT);
    event.port = &port;
    route_event(FLEET, site_node(node), &event, rig_now_us);
}

void card_has_serial(int node, int device, const char *serial) {
    Fd__Setting setting = FD__SETTING__INIT;
    setting.name = EVENT_STRING(SETTING_DEVICE_SERIAL);
    setting.value = EVENT_STRING(serial);
    Fd__Event event = event_on(device, FD__EVENT__FACT_SETTING);
    event.setting = &setting;
    route_event(FLEET, site_node(node), &event, rig_now_us);
}
