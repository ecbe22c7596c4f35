// Joins the lines of a wait block, and takes back what the process turned out to survive.
#include <string.h>

#include "aggregator/diagnose/events/process_run.h"
#include "aggregator/diagnose/time_limits.h"
#include "common/catalog/catalog.h"
#include "common/each.h"

enum { LOOK_BACK = 64 };

static bool is_task(const Block *block) {
    return block->wait.kind == FD__WAIT__KIND__TASK || block->wait.kind == FD__WAIT__KIND__AICPU_TASK;
}

static Block *open_block(const ProcessRun *run, const Fd__Event *detail) {
    for (unsigned back = 1; run->blocks && back <= MIN(run->blocks->len, LOOK_BACK); back++) {
        Block *block = &g_array_index(run->blocks, Block, run->blocks->len - back);
        if (detail->time_us - block->event->time_us > BLOCK_SPAN_US)
            break;
        if (is_task(block) && block->event->thread == detail->thread)
            return block;
    }
    return NULL;
}

static void add_detail(Fd__Wait *wait, const Fd__Wait *detail) {
    wait->peer = wait->peer ? wait->peer : detail->peer;
    wait->comm = *wait->comm ? wait->comm : detail->comm;
    wait->tag = *wait->tag ? wait->tag : detail->tag;
    wait->data_type = *wait->data_type ? wait->data_type : detail->data_type;
    wait->rank = wait->rank >= 0 ? wait->rank : detail->rank;
    wait->size = wait->size >= 0 ? wait->size : detail->size;
    wait->index = wait->index >= 0 ? wait->index : detail->index;
    wait->count = wait->count >= 0 ? wait->count : detail->count;
    wait->local |= detail->local;
    wait->copy_failed |= detail->copy_failed;
}

// The group line gives the writer's rank even when its identity lines are gone.
static void join_from_group_line(ProcessRun *run, const Fd__Event *event) {
    Fd__Identity identity = FD__IDENTITY__INIT;
    identity.comm = event->wait->comm;
    identity.rank = event->wait->rank;
    identity.size = event->wait->size;
    process_run_join(run, event, &identity);
}

void process_run_add_wait(ProcessRun *run, const Fd__Event *event) {
    if (*event->wait->comm && event->wait->rank >= 0)
        join_from_group_line(run, event);
    bool is_detail = event->wait->kind == FD__WAIT__KIND__TASK_DETAIL;
    Block *open = is_detail ? open_block(run, event) : NULL;
    if (open) {
        add_detail(&open->wait, event->wait);
        return;
    }
    Block block = {event, *event->wait};
    if (is_detail)
        block.wait.kind = FD__WAIT__KIND__TASK;
    if (!run->blocks)
        run->blocks = g_array_new(FALSE, FALSE, sizeof(Block));
    g_array_append_val(run->blocks, block);
}

static bool mentions(const Fd__Event *event, const char *const *words) {
    for (; *words; words++)
        if (strcasestr(event->text, *words))
            return true;
    return false;
}

static bool is_allocation_error(const Fd__Event *event) {
    return mentions(event, (const char *const[]){"alloc", "out of memory", "207001", "[devmm]", NULL});
}

static bool is_dispatch_timeout(const Fd__Event *event) {
    return mentions(event, (const char *const[]){" dispatch timeout", NULL});
}

static bool is_transfer_error(const Fd__Event *event) {
    bool names_own_fault = event->fact_case == FD__EVENT__FACT_FAULT &&
                           !g_str_equal(event->fault->code, CATALOG_UNLISTED_ERROR) &&
                           !mentions(event, (const char *const[]){"cqe", "sdma", "HCCL(", NULL});
    return !names_own_fault && event->fact_case != FD__EVENT__FACT_HEARTBEAT;
}

static void withdraw_evidence(ProcessRun *run, const Fd__Event *mark, int64_t reach_us,
                              bool (*is_meant)(const Fd__Event *)) {
    for (unsigned i = run->evidence ? run->evidence->len : 0; i-- > 0;) {
        const Fd__Event *event = run->evidence->pdata[i];
        if (mark->time_us - event->time_us > reach_us)
            break;
        if (is_meant(event))
            g_ptr_array_remove_index(run->evidence, i);
    }
    if (run->evidence && !run->evidence->len)
        g_clear_pointer(&run->evidence, g_ptr_array_unref);
    lazy_add(&run->recovered, mark);
}

static void withdraw_blocks(ProcessRun *run, const Fd__Event *mark, int64_t reach_us) {
    while (run->blocks &&
           mark->time_us - g_array_index(run->blocks, Block, run->blocks->len - 1).event->time_us <= reach_us) {
        g_array_set_size(run->blocks, run->blocks->len - 1);
        if (!run->blocks->len)
            g_clear_pointer(&run->blocks, g_array_unref);
    }
}

void process_run_withdraw(ProcessRun *run, const Fd__Event *later) {
    if (event_is_mark(later, FD__MARK__KIND__ALLOCATION_RECOVERED)) {
        withdraw_evidence(run, later, ALLOCATION_REACH_US, is_allocation_error);
    } else if (event_is_mark(later, FD__MARK__KIND__DISPATCH_RECOVERED)) {
        withdraw_evidence(run, later, INT64_MAX, is_dispatch_timeout);
    } else if (event_is_mark(later, FD__MARK__KIND__RETRY_SUCCEEDED)) {
        withdraw_evidence(run, later, RETRY_REACH_US, is_transfer_error);
        withdraw_blocks(run, later, RETRY_REACH_US);
    }
}
