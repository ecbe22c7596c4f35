#include "tests/unit/engine/scripted_job.h"

#include "agent/parse/stream.h"
#include "common/source.h"
#include "common/walltime.h"

#define EPOCH_US (INT64_C(1772600000) * US_PER_S)

static Catalog *catalog;
static Job *job;
static Report *report;
static uint64_t lines_said;
static int starts[64]; // by a launcher; each makes a new process

void scripted_job_begin(void) {
    catalog = catalog_load(NULL, NULL);
    job = job_new("job");
}

void scripted_job_end(void) {
    report_unref(report);
    job_free(job);
    catalog_unref(catalog);
}

void scripted_job_without_job_id(void) {
    job_free(job);
    job = job_new(NULL);
}

static int64_t time_of(double at) {
    return EPOCH_US + (int64_t)(at * US_PER_S);
}

static void add_for_rank(const Fd__Event *event, void *rank) {
    g_autofree char *node = g_strdup_printf("n%d", GPOINTER_TO_INT(rank) / 4);
    g_autofree char *process =
        g_strdup_printf("p%d.%d", GPOINTER_TO_INT(rank), starts[GPOINTER_TO_UINT(rank) % G_N_ELEMENTS(starts)]);
    Fd__Event placed = *event;
    placed.node = node;
    bool of_node = event->fact_case == FD__EVENT__FACT_PORT || event->fact_case == FD__EVENT__FACT_NODE_STATE ||
                   event->fact_case == FD__EVENT__FACT_KV_LINK;
    placed.process = of_node ? placed.process : process;
    job_add(job, &placed);
}

static char *plog_line(int rank, double at, const char *level, const char *message) {
    return g_strdup_printf("[%s] HCCL(%d,python3):%s [a.cc:1] [1]%s\n", level, 100 + rank,
                           walltime_format(time_of(at), '-').text, message);
}

static void read_plog(int rank, const char *text) {
    LogOrigin origin = {.source = SOURCE_PLOG, .pid = 100 + rank, .device = -1};
    g_autoptr(LogStream) stream =
        log_stream_new(catalog, &origin, lines_said++, (EventSink){add_for_rank, GINT_TO_POINTER(rank)});
    log_stream_feed(stream, span_of(text));
    log_stream_flush(stream);
}

void log_line(int rank, double at, const char *level, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *line = plog_line(rank, at, level, message);
    read_plog(rank, line);
}

void finish_plog_after(int rank, double at, const char *level, const char *text) {
    g_autofree char *lines = plog_line(rank, at, level, text);
    LogOrigin origin = {.source = SOURCE_PLOG, .pid = 100 + rank, .device = -1};
    g_autoptr(LogStream) stream =
        log_stream_new(catalog, &origin, lines_said++, (EventSink){add_for_rank, GINT_TO_POINTER(rank)});
    log_stream_feed(stream, span_of(lines));
    log_stream_finish(stream);
}

void keep_failing(int rank, const double *times, size_t count, const char *message) {
    g_autoptr(GString) text = g_string_new(NULL);
    for (size_t i = 0; i < count; i++) {
        g_autofree char *line = plog_line(rank, times[i], "ERROR", message);
        g_string_append(text, line);
    }
    read_plog(rank, text->str);
}

void join(int rank, double at, const char *comm, int local_rank, int size) {
    info(rank, at, "[Communicator Key Info]identifier[%s] rankSize[%d]", comm, size);
    info(rank, at,
         "[LocalRank Key Info]userRank[%d] devicePhyId[%d] server[s%d] deviceIp[172.31.0.%d] superPodId[pod%d]",
         local_rank, rank % 4, rank / 4, rank, rank / 8);
}

void launch(int count, int size, double at) {
    for (int rank = 0; rank < count; rank++) {
        info(rank, at, "attr init success, timeout=0ms.");
        join(rank, at + 1, "world", rank, size);
    }
}

void time_out(int rank, double at, const char *op, int index, const char *remote) {
    fail(rank, at, "Task run failed, base information is streamID:[2], tag[%s_world], index[%d].", op, index);
    if (remote)
        fail(rank, at, "Task run failed, para information is notify id:[0x1], remote rank:[%s].", remote);
}

void lose_heartbeat(int writer, double at, int subject) {
    info(writer, at, "rank [s%d/%d]: rank [s%d/%d] status[LOST] by rank [s%d/%d]", writer / 4, writer % 4, subject / 4,
         subject % 4, writer / 4, writer % 4);
}

static void add_fact(int rank, double at, Fd__Event__FactCase kind, void *fact) {
    Fd__Event event = FD__EVENT__INIT;
    event.time_us = event.wall_us = time_of(at);
    event.pid = kind == FD__EVENT__FACT_START ? 100 + rank : -1;
    event.device = kind == FD__EVENT__FACT_PORT ? rank % 4 : -1;
    event.fact_case = kind;
    event.start = fact;
    add_for_rank(&event, GINT_TO_POINTER(rank));
}

void exit_rank(int rank, double at, int status, int signal) {
    Fd__ProcessExit exit = FD__PROCESS_EXIT__INIT;
    exit.status = status;
    exit.signal = signal;
    add_fact(rank, at, FD__EVENT__FACT_EXIT, &exit);
}

static void start(int rank, double at, int world_rank, int size) {
    g_autofree char *size_text = g_strdup_printf("%d", size), *local_rank = g_strdup_printf("%d", rank % 4);
    Fd__Variable variables[] = {FD__VARIABLE__INIT, FD__VARIABLE__INIT};
    variables[0].name = "WORLD_SIZE";
    variables[0].value = size_text;
    variables[1].name = "LOCAL_RANK";
    variables[1].value = local_rank;
    Fd__ProcessStart fact = FD__PROCESS_START__INIT;
    fact.host_pid = 5000 + rank;
    fact.world_rank = world_rank;
    fact.has_is_worker = fact.is_worker = world_rank >= 0;
    fact.job_name = "llama";
    fact.owner = "research";
    fact.environment = (Fd__Variable *[]){&variables[0], &variables[1]};
    fact.n_environment = world_rank >= 0 ? G_N_ELEMENTS(variables) : 0;
    add_fact(rank, at, FD__EVENT__FACT_START, &fact);
}

void start_under_launcher(int rank, double at, int size) {
    starts[rank]++;
    start(rank, at, rank, size);
}

void start_worker(int rank, double at) {
    start(rank, at, -1, 0);
}

void close_communicators(int rank, double at) {
    info(rank, at, "Entry-HcclCommDestroy op_base comm destroy complete, take time [6]us, group[world].");
}

typedef struct {
    char *node;
    int64_t time_us;
} Console;

static void add_from_console(const Fd__Event *event, void *user) {
    const Console *console = user;
    Fd__Event placed = *event;
    placed.node = console->node;
    placed.time_us = placed.wall_us = console->time_us;
    job_add(job, &placed);
}

static void read_text(int node, double at, const char *source, const char *file, const char *text) {
    g_autofree char *name = g_strdup_printf("n%d", node);
    Console console = {name, time_of(at)};
    LogOrigin origin = {source, file, .pid = -1, .device = -1, .near_wall_us = time_of(at)};
    g_autoptr(LogStream) stream = log_stream_new(catalog, &origin, lines_said, (EventSink){add_from_console, &console});
    lines_said += strlen(text);
    log_stream_feed(stream, span_of(text));
    log_stream_flush(stream);
}

void print(int node, double at, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    read_text(node, at, SOURCE_CONSOLE, "/job/train.log", text);
}

void finish_console(int node, double at, const char *text) {
    g_autofree char *name = g_strdup_printf("n%d", node);
    Console console = {name, time_of(at)};
    LogOrigin origin = {SOURCE_CONSOLE, "/job/train.log", .pid = -1, .device = -1, .near_wall_us = time_of(at)};
    g_autoptr(LogStream) stream = log_stream_new(catalog, &origin, 0, (EventSink){add_from_console, &console});
    log_stream_feed(stream, span_of(text));
    log_stream_finish(stream);
}

void log_in_kernel(int node, double at, const char *message) {
    g_autofree char *line = g_strdup_printf("%s host kernel: %s\n", walltime_format(time_of(at), 'T').text, message);
    read_text(node, at, SOURCE_OS, "/var/log/messages", line);
}

static void add_on_device(const Fd__Event *event, void *rank) {
    g_autofree char *node = g_strdup_printf("n%d", GPOINTER_TO_INT(rank) / 4);
    Fd__Event placed = *event;
    placed.node = node;
    placed.device = GPOINTER_TO_INT(rank) % 4;
    job_add(job, &placed);
}

void log_on_device(int rank, double at, const char *message) {
    g_autofree char *line = g_strdup_printf("[EVENT] KERNEL(31,sklogd):%s [klogd.c:253][9.000001] %s\n",
                                            walltime_format(time_of(at), '-').text, message);
    LogOrigin origin = {SOURCE_NPU_OS, "event.log", .pid = -1, .device = rank % 4};
    g_autoptr(LogStream) stream =
        log_stream_new(catalog, &origin, lines_said++, (EventSink){add_on_device, GINT_TO_POINTER(rank)});
    log_stream_feed(stream, span_of(line));
    log_stream_flush(stream);
}

void poll_fault(int rank, double at, const char *code, bool cleared) {
    Fd__Fault fault = FD__FAULT__INIT;
    fault.code = EVENT_STRING(code);
    fault.cleared = cleared;
    Fd__Event event = FD__EVENT__INIT;
    event.time_us = event.wall_us = time_of(at);
    event.source = EVENT_STRING(SOURCE_NPU_INFO);
    event.fact_case = FD__EVENT__FACT_FAULT;
    event.fault = &fault;
    add_on_device(&event, GINT_TO_POINTER(rank));
}

void recall_crash(int rank, double at, KernelCrash crash) {
    crash.job_name = crash.job_name ?: "";
    crash.owner = crash.owner ?: "";
    crash.text = "its line";
    crash.time_us = crash.wall_us = time_of(at);
    Fd__EarlierCrash fact;
    Fd__Event event = kernel_crash_to_event(&crash, &fact);
    add_on_device(&event, GINT_TO_POINTER(rank));
}

void warn_of_optics(int rank, double at) {
    Fd__Fault fault = FD__FAULT__INIT;
    fault.code = "Comp_Network_Custom_08";
    fault.during_job = true;
    add_fact(rank, at, FD__EVENT__FACT_FAULT, &fault);
}

void set_port(int rank, double at, bool up) {
    Fd__Port port = FD__PORT__INIT;
    port.up = up;
    add_fact(rank, at, FD__EVENT__FACT_PORT, &port);
}

void fail_kv_link(int rank, double at, int target, bool pull) {
    g_autofree char *local = g_strdup_printf("172.31.0.%d", rank), *remote = g_strdup_printf("172.31.0.%d", target);
    Fd__KvLink link = FD__KV_LINK__INIT;
    link.local_address = local;
    link.remote_address = remote;
    link.pull = pull;
    add_fact(rank, at, FD__EVENT__FACT_KV_LINK, &link);
}

void go_silent(int node, double at) {
    Fd__NodeState state = FD__NODE_STATE__INIT;
    state.state = FD__NODE_STATE__STATE__SILENT;
    add_fact(node * 4, at, FD__EVENT__FACT_NODE_STATE, &state);
}

void lose_lines(int rank, double at, unsigned count) {
    g_autofree char *file = g_strdup_printf("/logs/plog-%d.log", 100 + rank);
    Fd__Gap *gap = EVENT_GAP("was deleted before it was read", .lost = count);
    Fd__Event event = event_with_gap((Fd__Event)FD__EVENT__INIT, gap);
    event.time_us = event.wall_us = time_of(at);
    event.file = file;
    add_for_rank(&event, GINT_TO_POINTER(rank));
}

void state_gap(int node, double at, Fd__Gap *gap) {
    g_autofree char *name = g_strdup_printf("n%d", node);
    Fd__Event event = event_with_gap((Fd__Event)FD__EVENT__INIT, gap);
    event.node = name;
    event.time_us = event.wall_us = at ? time_of(at) : 0;
    job_add(job, &event);
}

void presume_exit(int rank, double at) {
    Fd__ProcessExit exit = FD__PROCESS_EXIT__INIT;
    exit.has_presumed = exit.presumed = true;
    add_fact(rank, at, FD__EVENT__FACT_EXIT, &exit);
    lose_lines(rank, at, 0);
}

const Report *diagnose(double now) {
    report_unref(report);
    report = job_diagnose(job, &(Question){.catalog = catalog, .now_us = now ? time_of(now) : 0});
    return report;
}

const Report *expect_culprits(const char *devices, int symptom) {
    diagnose(0);
    g_autoptr(GString) named = g_string_new(NULL);
    for (unsigned i = 0; i < report->root_cause_devices->len; i++)
        g_string_append_printf(named, "%s%s", i ? ", " : "", (const char *)report->root_cause_devices->pdata[i]);
    cr_expect_str_eq(named->str, devices, "named %s: %s", named->str, report->summary);
    cr_expect_eq(report->symptom_code, symptom, "symptom %d: %s", report->symptom_code, report->summary);
    return report;
}

const Finding *only_finding(const Report *of) {
    cr_assert_eq(of->findings->len, 1, "%u findings: %s", of->findings->len, of->summary);
    return of->findings->pdata[0];
}
