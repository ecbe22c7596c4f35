#include "aggregator/diagnose/history/life.h"

#include "aggregator/diagnose/history/restarts.h"
#include "common/each.h"

// A process resumes its communicators one after another.
#define ONE_RECOVERY_US (30 * US_PER_S)
// It may also make them anew first, and say that it has resumed only then.
#define REJOIN_TO_RESUME_US (120 * US_PER_S)
// A process that logs on for longer than this had only closed one of its communicators.
#define WINDING_DOWN_US (90 * US_PER_S)

typedef struct {
    GPtrArray *lives;
    Life *life;
    bool is_resumed;     // the life began with a recovery in place
    bool device_is_sure; // from a line about a communicator, not from a side remark
    int rdma_timeout, rdma_retries;
} Reading;

static void free_life(void *data) {
    Life *life = data;
    g_clear_pointer(&life->memberships, g_array_unref);
    g_clear_pointer(&life->addresses, g_ptr_array_unref);
    g_clear_pointer(&life->blocks, g_array_unref);
    g_clear_pointer(&life->evidence, g_ptr_array_unref);
    g_clear_pointer(&life->recovered, g_ptr_array_unref);
    g_free(life);
}

static void begin_life(Reading *reading, Process *process) {
    Life *life = g_new(Life, 1);
    *life = (Life){.process = process, .server = ""};
    life->pid = life->device = life->logical_device = life->tls = -1;
    life->connect_us = life->exec_us = life->retransmit_us = -1;
    g_ptr_array_add(reading->lives, life);
    reading->life = life;
    reading->device_is_sure = reading->is_resumed = false;
}

// After a recovery in place the process is who it was, with a clean record.
static void resume_life(Reading *reading) {
    const Life *old = reading->life;
    begin_life(reading, old->process);
    Life *life = reading->life;
    *life = *old;
    reading->is_resumed = true;
    life->begin_us = life->destroyed_us = 0;
    life->restarted = false;
    life->blocks = NULL;
    life->evidence = life->recovered = NULL;
    life->addresses = old->addresses ? g_ptr_array_copy(old->addresses, NULL, NULL) : NULL;
    life->memberships = old->memberships ? g_array_copy(old->memberships) : NULL;
    EACH_IN_ARRAY (Membership, membership, life->memberships)
        membership->inherited = true;
}

static bool has_past(const Life *life, const Fd__Event *event) {
    return life->blocks || life->evidence || (life->begin_us && event->time_us - life->begin_us > ONE_RECOVERY_US);
}

static bool is_new_recovery(const Reading *reading, const Fd__Event *event) {
    const Life *life = reading->life;
    if (!reading->is_resumed)
        return life->memberships || has_past(life, event);
    return life->blocks || life->evidence || event->time_us - life->begin_us > REJOIN_TO_RESUME_US;
}

// A process that the agent watches is known by its start time, so there a second start line is only a re-init.
static void restart_life(Reading *reading) {
    if (reading->life->start)
        return;
    begin_life(reading, reading->life->process);
    reading->life->restarted = true;
}

static void split_if_recovered(Reading *reading, const Fd__Event *event) {
    Life *life = reading->life;
    if (event_is_mark(event, FD__MARK__KIND__RESUME)) {
        if (is_new_recovery(reading, event))
            resume_life(reading);
    } else if (event->fact_case == FD__EVENT__FACT_IDENTITY && life_rejoins(life, event)) {
        resume_life(reading);
        life_hand_over_root(life, reading->life, event->thread);
    }
}

static void read_identity(Reading *reading, const Fd__Event *event) {
    Life *life = reading->life;
    const Fd__Identity *identity = event->identity;
    bool sure = identity->step != FD__IDENTITY__STEP__DEVICE;
    if (event->device >= 0 && (life->device < 0 || (sure && !reading->device_is_sure))) {
        life->device = event->device;
        reading->device_is_sure = sure;
    }
    if (identity->logical_device >= 0 && (life->logical_device < 0 || (sure && !life->has_identity)))
        life->logical_device = identity->logical_device;
    if (*identity->server && (!*life->server || (sure && !life->has_identity)))
        life->server = identity->server;
    if (*identity->address || *identity->vnic_address)
        lazy_add(&life->addresses, event);
    if (!sure)
        return;
    life->has_identity |= identity->rank >= 0;
    life_join(life, event, identity);
}

static int64_t seconds_as_us(const char *text) {
    double seconds = g_ascii_strtod(text, NULL);
    return seconds >= 0 && seconds < 1e9 ? (int64_t)(seconds * US_PER_S) : -1;
}

static void read_setting(Reading *reading, const Fd__Setting *setting) {
    Life *life = reading->life;
    int number = (int)CLAMP(span_int(span_of(setting->value), -1), -1, 31);
    if (g_str_equal(setting->name, "HCCL_CONNECT_TIMEOUT"))
        life->connect_us = seconds_as_us(setting->value);
    else if (g_str_equal(setting->name, "HCCL_EXEC_TIMEOUT"))
        life->exec_us = seconds_as_us(setting->value);
    else if (g_str_equal(setting->name, "tls"))
        life->tls = number;
    else if (g_str_equal(setting->name, "HCCL_RDMA_TIMEOUT"))
        reading->rdma_timeout = number;
    else if (g_str_equal(setting->name, "HCCL_RDMA_RETRY_CNT"))
        reading->rdma_retries = number;
    // One try lasts 4.096 us times two to the power of the setting.
    if (reading->rdma_timeout >= 0 && reading->rdma_retries >= 0)
        life->retransmit_us = (INT64_C(4096) << reading->rdma_timeout) / 1000 * (reading->rdma_retries + 1);
}

static void read_mark(Life *life, const Fd__Event *event) {
    switch (event->mark->kind) {
    case FD__MARK__KIND__DESTROY:
        life->destroyed_us = event->time_us;
        break;
    case FD__MARK__KIND__RETRY_FAILED:
    case FD__MARK__KIND__HOST_WAITING:
    case FD__MARK__KIND__DISPATCH_TIMEOUT:
    case FD__MARK__KIND__IDLE:
        lazy_add(&life->evidence, event);
        break;
    default:
        break;
    }
}

static void read_event(Reading *reading, const Fd__Event *event) {
    Life *life = reading->life;
    life->pid = life->pid >= 0 ? life->pid : event->pid;
    life->begin_us = life->begin_us ? life->begin_us : event->time_us;
    if (event->fact_case != FD__EVENT__FACT_EXIT)
        life->last_us = MAX(life->last_us, MAX(event->time_us, event->last_us));
    life_withdraw(life, event);
    switch (event->fact_case) {
    case FD__EVENT__FACT_START:
        life->start = event;
        life->device = life->device >= 0 ? life->device : event->device;
        break;
    case FD__EVENT__FACT_EXIT:
        life->exit = event;
        break;
    case FD__EVENT__FACT_IDENTITY:
        read_identity(reading, event);
        break;
    case FD__EVENT__FACT_MEMBER:
        lazy_add(&life->addresses, event);
        break;
    case FD__EVENT__FACT_SETTING:
        read_setting(reading, event->setting);
        break;
    case FD__EVENT__FACT_WAIT:
        life_add_wait(life, event);
        break;
    case FD__EVENT__FACT_MARK:
        read_mark(life, event);
        break;
    default:
        lazy_add(&life->evidence, event);
    }
}

GPtrArray *lives_of(Process *process) {
    Reading reading = {.lives = g_ptr_array_new_with_free_func(free_life), .rdma_timeout = -1, .rdma_retries = -1};
    begin_life(&reading, process);
    const GPtrArray *events = process->ledger.events;
    g_autoptr(GArray) restarts = restarts_find(events);
    for (unsigned i = 0, next = 0; i < events->len; i++) {
        if (next < restarts->len && g_array_index(restarts, unsigned, next) == i) {
            restart_life(&reading);
            next++;
        }
        split_if_recovered(&reading, events->pdata[i]);
        read_event(&reading, events->pdata[i]);
    }
    bool is_rank = false;
    EACH (Life, life, reading.lives) {
        life_close_memberships(life);
        // A launcher or a helper is restarted too, and is not expected to join anything.
        is_rank |= life->memberships || life->blocks || life->evidence;
        life->restarted &= is_rank;
        if (life->last_us - life->destroyed_us > WINDING_DOWN_US)
            life->destroyed_us = 0;
    }
    return reading.lives;
}
