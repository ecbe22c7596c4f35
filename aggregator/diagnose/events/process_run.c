#include "aggregator/diagnose/events/process_run.h"

#include "aggregator/diagnose/events/restarts.h"
#include "aggregator/diagnose/time_limits.h"
#include "common/each.h"

typedef struct {
    GPtrArray *runs;
    ProcessRun *run;
    bool is_resumed;     // the run began with a recovery in place
    bool device_is_sure; // from a line about a communicator, not from a side remark
    int rdma_timeout, rdma_retries;
} Reading;

static void free_run(void *data) {
    ProcessRun *run = data;
    g_clear_pointer(&run->memberships, g_array_unref);
    g_clear_pointer(&run->addresses, g_ptr_array_unref);
    g_clear_pointer(&run->blocks, g_array_unref);
    g_clear_pointer(&run->evidence, g_ptr_array_unref);
    g_clear_pointer(&run->recovered, g_ptr_array_unref);
    g_free(run);
}

static void begin_run(Reading *reading, Process *process) {
    ProcessRun *run = g_new(ProcessRun, 1);
    *run = (ProcessRun){.process = process, .server = ""};
    run->pid = run->device = run->logical_device = run->tls = -1;
    run->connect_us = run->exec_us = run->retransmit_us = -1;
    g_ptr_array_add(reading->runs, run);
    reading->run = run;
    reading->device_is_sure = reading->is_resumed = false;
}

// After a recovery in place the process is who it was, with a clean record.
static void resume_run(Reading *reading) {
    const ProcessRun *old = reading->run;
    begin_run(reading, old->process);
    ProcessRun *run = reading->run;
    *run = *old;
    reading->is_resumed = true;
    run->begin_us = run->destroyed_us = 0;
    run->restarted = false;
    run->blocks = NULL;
    run->evidence = run->recovered = NULL;
    run->addresses = old->addresses ? g_ptr_array_copy(old->addresses, NULL, NULL) : NULL;
    run->memberships = old->memberships ? g_array_copy(old->memberships) : NULL;
    EACH_IN_ARRAY (Membership, membership, run->memberships)
        membership->inherited = true;
}

static bool has_past(const ProcessRun *run, const Fd__Event *event) {
    return run->blocks || run->evidence || (run->begin_us && event->time_us - run->begin_us > ONE_RECOVERY_US);
}

static bool is_new_recovery(const Reading *reading, const Fd__Event *event) {
    const ProcessRun *run = reading->run;
    if (!reading->is_resumed)
        return run->memberships || has_past(run, event);
    return run->blocks || run->evidence || event->time_us - run->begin_us > REJOIN_TO_RESUME_US;
}

// A process that the agent watches is known by its start time, so there a second start line is only a re-init.
static void restart_run(Reading *reading) {
    if (reading->run->start)
        return;
    begin_run(reading, reading->run->process);
    reading->run->restarted = true;
}

static void split_if_recovered(Reading *reading, const Fd__Event *event) {
    ProcessRun *run = reading->run;
    if (event_is_mark(event, FD__MARK__KIND__RESUME)) {
        if (is_new_recovery(reading, event))
            resume_run(reading);
    } else if (event->fact_case == FD__EVENT__FACT_IDENTITY && process_run_rejoins(run, event)) {
        resume_run(reading);
        process_run_hand_over_root(run, reading->run, event->thread);
    }
}

static void read_identity(Reading *reading, const Fd__Event *event) {
    ProcessRun *run = reading->run;
    const Fd__Identity *identity = event->identity;
    bool sure = identity->step != FD__IDENTITY__STEP__DEVICE;
    if (event->device >= 0 && (run->device < 0 || (sure && !reading->device_is_sure))) {
        run->device = event->device;
        reading->device_is_sure = sure;
    }
    if (identity->logical_device >= 0 && (run->logical_device < 0 || (sure && !run->has_identity)))
        run->logical_device = identity->logical_device;
    if (*identity->server && (!*run->server || (sure && !run->has_identity)))
        run->server = identity->server;
    if (*identity->address || *identity->vnic_address)
        lazy_add(&run->addresses, event);
    if (!sure)
        return;
    run->has_identity |= identity->rank >= 0;
    process_run_join(run, event, identity);
}

static int64_t seconds_as_us(const char *text) {
    double seconds = g_ascii_strtod(text, NULL);
    return seconds >= 0 && seconds < 1e9 ? (int64_t)(seconds * US_PER_S) : -1;
}

static void read_setting(Reading *reading, const Fd__Setting *setting) {
    ProcessRun *run = reading->run;
    int number = (int)CLAMP(span_int(span_of(setting->value), -1), -1, 31);
    if (g_str_equal(setting->name, "HCCL_CONNECT_TIMEOUT"))
        run->connect_us = seconds_as_us(setting->value);
    else if (g_str_equal(setting->name, "HCCL_EXEC_TIMEOUT"))
        run->exec_us = seconds_as_us(setting->value);
    else if (g_str_equal(setting->name, "tls"))
        run->tls = number;
    else if (g_str_equal(setting->name, "HCCL_RDMA_TIMEOUT"))
        reading->rdma_timeout = number;
    else if (g_str_equal(setting->name, "HCCL_RDMA_RETRY_CNT"))
        reading->rdma_retries = number;
    // One try lasts 4.096 us times two to the power of the setting.
    if (reading->rdma_timeout >= 0 && reading->rdma_retries >= 0)
        run->retransmit_us = (INT64_C(4096) << reading->rdma_timeout) / 1000 * (reading->rdma_retries + 1);
}

static void read_mark(ProcessRun *run, const Fd__Event *event) {
    switch (event->mark->kind) {
    case FD__MARK__KIND__DESTROY:
        run->destroyed_us = event->time_us;
        break;
    case FD__MARK__KIND__RETRY_FAILED:
    case FD__MARK__KIND__HOST_WAITING:
    case FD__MARK__KIND__DISPATCH_TIMEOUT:
    case FD__MARK__KIND__IDLE:
        lazy_add(&run->evidence, event);
        break;
    default:
        break;
    }
}

static void read_event(Reading *reading, const Fd__Event *event) {
    ProcessRun *run = reading->run;
    run->pid = run->pid >= 0 ? run->pid : event->pid;
    run->begin_us = run->begin_us ? run->begin_us : event->time_us;
    if (event->fact_case != FD__EVENT__FACT_EXIT)
        run->last_us = MAX(run->last_us, MAX(event->time_us, event->last_us));
    process_run_withdraw(run, event);
    switch (event->fact_case) {
    case FD__EVENT__FACT_START:
        run->start = event;
        run->device = run->device >= 0 ? run->device : event->device;
        break;
    case FD__EVENT__FACT_EXIT:
        run->exit = event;
        break;
    case FD__EVENT__FACT_IDENTITY:
        read_identity(reading, event);
        break;
    case FD__EVENT__FACT_MEMBER:
        lazy_add(&run->addresses, event);
        break;
    case FD__EVENT__FACT_SETTING:
        read_setting(reading, event->setting);
        break;
    case FD__EVENT__FACT_WAIT:
        process_run_add_wait(run, event);
        break;
    case FD__EVENT__FACT_MARK:
        read_mark(run, event);
        break;
    default:
        lazy_add(&run->evidence, event);
    }
}

GPtrArray *process_runs_of(Process *process) {
    Reading reading = {.runs = g_ptr_array_new_with_free_func(free_run), .rdma_timeout = -1, .rdma_retries = -1};
    begin_run(&reading, process);
    const GPtrArray *events = process->ledger.events;
    g_autoptr(GArray) restarts = restarts_find(events);
    for (unsigned i = 0, next = 0; i < events->len; i++) {
        if (next < restarts->len && g_array_index(restarts, unsigned, next) == i) {
            restart_run(&reading);
            next++;
        }
        split_if_recovered(&reading, events->pdata[i]);
        read_event(&reading, events->pdata[i]);
    }
    bool is_rank = false;
    EACH (ProcessRun, run, reading.runs) {
        process_run_close_memberships(run);
        // A launcher or a helper is restarted too, and is not expected to join anything.
        is_rank |= run->memberships || run->blocks || run->evidence;
        run->restarted &= is_rank;
        if (run->last_us - run->destroyed_us > WINDING_DOWN_US)
            run->destroyed_us = 0;
    }
    return reading.runs;
}
