// Once a kind is past its room, which of its events are kept depends on the order in which the files are read. An
// agent's own caps start again when it restarts.
#include "common/facts.h"

#include "common/catalog/catalog.h"
#include "common/limits.h"
#include "common/source.h"
#include "common/wording.h"

enum {
    ROOM = LIMIT_PROCESS_EVENTS,
    // For states and identities, of which the latest matters as much as the first.
    WIDE_ROOM = 10 * ROOM,
    // A line that goes on for a month is sent again 8,640 times. The copies cost no memory.
    RECOUNT_ROOM = 20 * ROOM,
    RESERVE_A_MINUTE = 32,
    RESERVE_CODES = 1000,
};

#define NEVER FACT_NEVER_FOLDS
#define PROCESS FACT_OF_PROCESS
#define WRITER FACT_OF_PLOG_WRITER
#define NODE FACT_OF_NODE
#define ORDINARY PRIORITY_ORDINARY
#define ESSENTIAL PRIORITY_ESSENTIAL
#define RECOVERY PRIORITY_RECOVERY
#define LOGGED_TROUBLE .is_trouble = true, .stands_us = FACT_LOGGED_FAULT_US

// Owner, priority, room, and how many alike stay unfolded.
static const FactPolicy POLICIES[FACT_KINDS] = {
    [FACT_UNKNOWN] = {PROCESS, ORDINARY, ROOM, NEVER},
    [FACT_START] = {PROCESS, ESSENTIAL, ROOM, NEVER, .is_routine = true},
    [FACT_EXIT] = {PROCESS, ESSENTIAL, ROOM, NEVER},
    [FACT_NODE_STATE] = {NODE, ORDINARY, WIDE_ROOM, NEVER},
    [FACT_GAP] = {NODE, ESSENTIAL, ROOM, 0},

    // The engine joins the lines about a communicator, and those of a wait block, by their order.
    [FACT_DEVICE_IDENTITY] = {PROCESS, ESSENTIAL, ROOM, 0, .is_routine = true},
    [FACT_COMM_IDENTITY] = {PROCESS, ESSENTIAL, WIDE_ROOM, NEVER, .is_routine = true},
    [FACT_MEMBER] = {PROCESS, ORDINARY, ROOM, NEVER},
    [FACT_RANK_TABLE_ENTRY] = {FACT_OF_JOB, ORDINARY, 4 * LIMIT_JOB_RANKS, NEVER},
    [FACT_SETUP_WAIT] = {PROCESS, ORDINARY, ROOM, NEVER},
    [FACT_TASK_WAIT] = {PROCESS, ORDINARY, ROOM, NEVER},
    [FACT_RETRIED_WAIT] = {PROCESS, ORDINARY, ROOM, 0},
    [FACT_HEARTBEAT] = {PROCESS, ORDINARY, ROOM, 0, .is_relayed = true},
    [FACT_HEARTBEAT_SUMMARY] = {PROCESS, ORDINARY, ROOM, 0},
    [FACT_CQE] = {PROCESS, ORDINARY, ROOM, 0, .may_recur = true},
    [FACT_MISMATCH] = {PROCESS, ORDINARY, ROOM, NEVER},

    [FACT_ACTIVE] = {WRITER, ORDINARY, WIDE_ROOM, NEVER, .is_sampled = true, .is_routine = true},
    [FACT_RESTART] = {PROCESS, RECOVERY, ROOM, NEVER, .ends_repeats = true, .is_routine = true},
    [FACT_TEARDOWN] = {PROCESS, ORDINARY, WIDE_ROOM, NEVER, .is_routine = true},
    [FACT_ALLOCATION_RECOVERED] = {PROCESS, RECOVERY, ROOM, 50, .is_routine = true, .reach_us = 30 * US_PER_S},
    [FACT_DISPATCH_RECOVERED] = {PROCESS, RECOVERY, ROOM, 50, .is_routine = true, .reach_us = FACT_FOREVER},
    // It withdraws errors in the process's other files too, so its own file cannot tell that it is a mere repeat.
    [FACT_RETRY_SUCCEEDED] = {PROCESS, RECOVERY, ROOM, NEVER, .ends_repeats = true, .is_routine = true,
                              .reach_us = 300 * US_PER_S},
    [FACT_RETRY_FAILED] = {PROCESS, ORDINARY, ROOM, 50, .is_routine = true},
    [FACT_SLOW_PROGRESS] = {PROCESS, ORDINARY, ROOM, 50, .may_be_noise = true, .is_routine = true},
    // A report shows the first ten, which may be the rows of one table.
    [FACT_ERROR_LINE] = {PROCESS, ORDINARY, ROOM, 10, .may_be_noise = true, .folds_by_text = true},

    [FACT_LOGGED_FAULT] = {WRITER, ORDINARY, ROOM, 0, .may_recur = true, LOGGED_TROUBLE},
    [FACT_INCIDENTAL_FAULT] = {WRITER, ORDINARY, ROOM, 0, .may_be_noise = true, LOGGED_TROUBLE},
    [FACT_UNLISTED_FAULT] = {WRITER, ORDINARY, ROOM, 0, .may_be_noise = true, .folds_by_text = true, LOGGED_TROUBLE},
    // Each traceback may be the final error of another process, so they fold only in a flood.
    [FACT_CAUGHT_EXCEPTION] = {WRITER, ORDINARY, ROOM, 1000, .may_be_noise = true, .folds_by_text = true,
                               LOGGED_TROUBLE},
    [FACT_FATAL_EXCEPTION] = {WRITER, ORDINARY, ROOM, 1000, .folds_by_text = true, LOGGED_TROUBLE},
    [FACT_DRIVER_FAULT] = {WRITER, ORDINARY, ROOM, 0, .is_trouble = true, .stands_us = FACT_FOREVER},
    // A job that restarts must still learn that the fault of its last attempt is over.
    [FACT_CLEARED_FAULT] = {WRITER, RECOVERY, 2 * ROOM, NEVER, .ends_repeats = true, .stands_us = US_PER_S * 24 * 3600},
    [FACT_INFERENCE] = {NODE, ORDINARY, ROOM, 0},
    [FACT_EARLIER_CRASH] = {NODE, ORDINARY, ROOM, NEVER},

    [FACT_SETTING] = {PROCESS, ORDINARY, ROOM, 0, .is_routine = true, .stands_us = FACT_FOREVER},
    [FACT_NODE_SETTING] = {NODE, ORDINARY, ROOM, 0, .is_routine = true, .stands_us = FACT_FOREVER},
    [FACT_PORT_UP] = {NODE, ORDINARY, WIDE_ROOM, NEVER, .is_routine = true, .stands_us = FACT_FOREVER},
    [FACT_PORT_DOWN] = {NODE, ORDINARY, WIDE_ROOM, NEVER, .is_trouble = true, .stands_us = FACT_FOREVER},
    // It goes to whoever asked, and is not stored.
    [FACT_NODE_CHECK] = {NODE, ORDINARY, ROOM, NEVER, .is_routine = true},
    // The store drops these two by age.
    [FACT_METRICS] = {PROCESS, PRIORITY_METRICS, UINT32_MAX, NEVER, .is_routine = true, .is_summed_up = true},
    [FACT_PROGRESS] = {NODE, PRIORITY_METRICS, UINT32_MAX, NEVER, .is_routine = true, .is_summed_up = true},
    [FACT_STALL] = {NODE, ORDINARY, WIDE_ROOM, NEVER, .is_summed_up = true},
    [FACT_STACKS] = {NODE, ORDINARY, WIDE_ROOM, NEVER, .is_summed_up = true},
};

static FactKind kind_of_wait(const Fd__Wait *wait) {
    switch (wait->kind) {
    case FD__WAIT__KIND__TASK:
    case FD__WAIT__KIND__AICPU_TASK:
    case FD__WAIT__KIND__TASK_DETAIL:
        return FACT_TASK_WAIT;
    case FD__WAIT__KIND__LINK:
    case FD__WAIT__KIND__PROBE:
    case FD__WAIT__KIND__SOCKET:
    case FD__WAIT__KIND__RUNTIME:
        return FACT_RETRIED_WAIT;
    default:
        return FACT_SETUP_WAIT;
    }
}

static FactKind kind_of_mark(const Fd__Mark *mark) {
    static const FactKind kinds[] = {
        [FD__MARK__KIND__ACTIVE] = FACT_ACTIVE,
        [FD__MARK__KIND__START] = FACT_RESTART,
        [FD__MARK__KIND__RUNTIME_START] = FACT_RESTART,
        [FD__MARK__KIND__RESUME] = FACT_RESTART,
        [FD__MARK__KIND__DESTROY] = FACT_TEARDOWN,
        [FD__MARK__KIND__ALLOCATION_RECOVERED] = FACT_ALLOCATION_RECOVERED,
        [FD__MARK__KIND__DISPATCH_RECOVERED] = FACT_DISPATCH_RECOVERED,
        [FD__MARK__KIND__RETRY_SUCCEEDED] = FACT_RETRY_SUCCEEDED,
        [FD__MARK__KIND__RETRY_FAILED] = FACT_RETRY_FAILED,
        [FD__MARK__KIND__HOST_WAITING] = FACT_SLOW_PROGRESS,
        [FD__MARK__KIND__DISPATCH_TIMEOUT] = FACT_SLOW_PROGRESS,
        [FD__MARK__KIND__IDLE] = FACT_SLOW_PROGRESS,
    };
    return (size_t)mark->kind < G_N_ELEMENTS(kinds) ? kinds[mark->kind] : FACT_UNKNOWN;
}

static FactKind kind_of_fault(const Fd__Event *event) {
    const Fd__Fault *fault = event->fault;
    if (fault->cleared)
        return FACT_CLEARED_FAULT;
    if (g_str_equal(event->source, SOURCE_NPU_INFO))
        return FACT_DRIVER_FAULT;
    if (fault->incidental)
        return FACT_INCIDENTAL_FAULT;
    if (fault->console && *fault->console->exception)
        return fault->console->reach == FD__CONSOLE_LINE__REACH__CAUGHT ? FACT_CAUGHT_EXCEPTION : FACT_FATAL_EXCEPTION;
    bool is_unlisted = g_str_equal(fault->code, CATALOG_UNLISTED_ERROR) && !fault->unexplained;
    return is_unlisted ? FACT_UNLISTED_FAULT : FACT_LOGGED_FAULT;
}

static bool is_node_setting(const Fd__Setting *setting) {
    return g_str_has_suffix(setting->name, "_version") || g_str_equal(setting->name, "container_ip");
}

FactKind fact_kind(const Fd__Event *event) {
    switch (event->fact_case) {
    case FD__EVENT__FACT_START:
        return FACT_START;
    case FD__EVENT__FACT_EXIT:
        return FACT_EXIT;
    case FD__EVENT__FACT_NODE_STATE:
        return FACT_NODE_STATE;
    case FD__EVENT__FACT_GAP:
        return FACT_GAP;
    case FD__EVENT__FACT_IDENTITY:
        return event->identity->step == FD__IDENTITY__STEP__DEVICE ? FACT_DEVICE_IDENTITY : FACT_COMM_IDENTITY;
    case FD__EVENT__FACT_MEMBER:
        return *event->process ? FACT_MEMBER : FACT_RANK_TABLE_ENTRY;
    case FD__EVENT__FACT_WAIT:
        return kind_of_wait(event->wait);
    case FD__EVENT__FACT_HEARTBEAT:
        return event->heartbeat->summary ? FACT_HEARTBEAT_SUMMARY : FACT_HEARTBEAT;
    case FD__EVENT__FACT_CQE:
        return FACT_CQE;
    case FD__EVENT__FACT_MISMATCH:
        return FACT_MISMATCH;
    case FD__EVENT__FACT_MARK:
        return kind_of_mark(event->mark);
    case FD__EVENT__FACT_ERROR:
        return FACT_ERROR_LINE;
    case FD__EVENT__FACT_FAULT:
        return kind_of_fault(event);
    case FD__EVENT__FACT_KV_LINK:
    case FD__EVENT__FACT_INSTANCE:
        return FACT_INFERENCE;
    case FD__EVENT__FACT_EARLIER_CRASH:
        return FACT_EARLIER_CRASH;
    case FD__EVENT__FACT_SETTING:
        return is_node_setting(event->setting) ? FACT_NODE_SETTING : FACT_SETTING;
    case FD__EVENT__FACT_PORT:
        return event->port->up ? FACT_PORT_UP : FACT_PORT_DOWN;
    case FD__EVENT__FACT_NODE_CHECK:
        return FACT_NODE_CHECK;
    case FD__EVENT__FACT_METRICS:
        return FACT_METRICS;
    case FD__EVENT__FACT_PROGRESS:
        return FACT_PROGRESS;
    case FD__EVENT__FACT_STALL:
        return FACT_STALL;
    case FD__EVENT__FACT_STACKS:
        return FACT_STACKS;
    default:
        return FACT_UNKNOWN;
    }
}

const FactPolicy *fact_kind_policy(FactKind kind) {
    return &POLICIES[kind];
}

const FactPolicy *fact_policy(const Fd__Event *event) {
    return &POLICIES[fact_kind(event)];
}

static bool is_from_plog(const Fd__Event *event) {
    return !*event->source || source_is_plog(event->source);
}

FactOwner fact_owner(const Fd__Event *event) {
    FactOwner owner = fact_policy(event)->owner;
    if (owner == FACT_OF_PLOG_WRITER)
        owner = is_from_plog(event) ? FACT_OF_PROCESS : FACT_OF_NODE;
    return owner == FACT_OF_PROCESS && !*event->process ? FACT_OF_NODE : owner;
}

static const char *code_of(const Fd__Event *event) {
    return event->fact_case == FD__EVENT__FACT_FAULT ? event->fault->code : NULL;
}

static char *subject_new(Fd__Event__FactCase fact, int device, const char *name) {
    return g_strdup_printf("%d %d %s", fact, device, name ?: "");
}

char *fact_subject(const Fd__Event *event) {
    if (!fact_policy(event)->stands_us)
        return NULL;
    const char *name = event->fact_case == FD__EVENT__FACT_SETTING ? event->setting->name : code_of(event);
    return subject_new(event->fact_case, event->device, name);
}

// A link-down fault is never sent as cleared, since it stays evidence for the job that it hit.
char *fact_ended_subject(const Fd__Event *event) {
    return fact_kind(event) == FACT_PORT_UP ? subject_new(FD__EVENT__FACT_FAULT, event->device, FACT_LINK_DOWN_CODE)
                                            : NULL;
}

static bool is_transfer_error(const Fd__Event *event) {
    bool names_own_fault =
        code_of(event) && !g_str_equal(code_of(event), CATALOG_UNLISTED_ERROR) && !event_says(event, SAYS_TRANSFER);
    return !names_own_fault && event->fact_case != FD__EVENT__FACT_HEARTBEAT;
}

bool fact_withdraws(const Fd__Event *recovery, const Fd__Event *error) {
    switch (fact_kind(recovery)) {
    case FACT_ALLOCATION_RECOVERED:
        return event_says(error, SAYS_ALLOCATION);
    case FACT_DISPATCH_RECOVERED:
        return event_says(error, SAYS_DISPATCH_TIMEOUT);
    case FACT_RETRY_SUCCEEDED:
        return is_transfer_error(error);
    default:
        return false;
    }
}

void fact_cap_clear(FactCap *cap) {
    g_clear_pointer(&cap->minutes, g_hash_table_unref);
    g_clear_pointer(&cap->codes, g_hash_table_unref);
    *cap = (FactCap){0};
}

// By the printed time, which no stage corrects.
static void *minute_key(FactKind kind, int64_t wall_us) {
    return GSIZE_TO_POINTER((size_t)(wall_us / (60 * US_PER_S)) * FACT_KINDS + kind);
}

static unsigned admitted_in(const FactCap *cap, const void *minute) {
    return cap->minutes ? GPOINTER_TO_UINT(g_hash_table_lookup(cap->minutes, minute)) : 0;
}

bool fact_cap_is_full(const FactCap *cap, FactKind kind, int64_t wall_us) {
    uint32_t room = POLICIES[kind].room, admitted = cap->admitted[kind];
    return admitted >= room &&
           (admitted - room >= room / 2 || admitted_in(cap, minute_key(kind, wall_us)) >= RESERVE_A_MINUTE);
}

// The rooms of faults are apart, and so are their codes: a warning must not use up the code of a later error.
static bool admit_new_code(FactCap *cap, FactKind kind, const char *code) {
    cap->codes = cap->codes ?: g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    return g_hash_table_size(cap->codes) < RESERVE_CODES &&
           g_hash_table_add(cap->codes, g_strdup_printf("%d %s", kind, code));
}

bool fact_cap_admit(FactCap *cap, const Fd__Event *event) {
    FactKind kind = fact_kind(event);
    if (fact_cap_is_full(cap, kind, event->wall_us))
        return code_of(event) && admit_new_code(cap, kind, code_of(event));
    if (cap->admitted[kind]++ >= POLICIES[kind].room) {
        void *minute = minute_key(kind, event->wall_us);
        cap->minutes = cap->minutes ?: g_hash_table_new(NULL, NULL);
        g_hash_table_insert(cap->minutes, minute, GUINT_TO_POINTER(admitted_in(cap, minute) + 1));
    }
    return true;
}

bool fact_cap_admit_any(FactCap *cap, const Fd__Event *event) {
    if (event->count <= 1 || cap->recounts == RECOUNT_ROOM)
        return fact_cap_admit(cap, event);
    cap->recounts++;
    return true;
}
