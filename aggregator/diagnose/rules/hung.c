// A job that makes no progress, and the ranks whose stacks show that they hold it up.
#include "aggregator/diagnose/rules/candidate.h"
#include "aggregator/diagnose/rules/queries.h"
#include "aggregator/diagnose/rules/stall_text.h"

enum { CITED_FRAMES = 8, CITED_RANKS = 3 };

static void cite_stack(Candidates *out, Candidate *found, const RankActivity *rank) {
    if (!rank || !rank->reading)
        return;
    const GArray *stack = rank_activity_stack(out->pool, rank);
    const StackFrame *own = rank_activity_frame(rank);
    g_autoptr(GString) text = g_string_new(NULL);
    // The innermost frame, and those that are not the runtime's.
    unsigned cited = 0;
    EACH_IN_ARRAY (const StackFrame, frame, stack) {
        bool is_runtime = frame_author(&(Fd__Frame){.file = EVENT_STRING(frame->file)}) == AUTHOR_RUNTIME;
        if ((!cited || !is_runtime) && cited++ < CITED_FRAMES)
            g_string_append_printf(text, "%s%s (%s:%d)", text->len ? "\n" : "", frame->function,
                                   span_basename(span_of(frame->file)).at, frame->line);
    }
    Evidence evidence = {rank->device->place.name, rank->reading->time_us, 0,
                         own ? pool_string(out->pool, text->str)
                             : phrase(out->pool, "/proc shows that it is %s", rank_activity_text(out->pool, rank)),
                         own ? own->file : ""};
    g_array_append_val(found->evidence, evidence);
}

// HCCL's heartbeat or an expired wait points to the same device.
static bool is_awaited_in_logs(const Attempt *attempt, const Device *device) {
    EACH_IN_ARRAY (const HeartbeatLine, report, attempt->heartbeats)
        if (report->subject == device && report->line.time_us >= attempt->stall->facts.since_us)
            return true;
    EACH_IN_ARRAY (const Edge, edge, device->wait.event ? NULL : attempt->graph->edges)
        if (waitgraph_device(attempt, edge->to) == device)
            return true;
    return false;
}

static bool names_culprits(const StalledJob *stall) {
    if (stall->shape != SHAPE_PAUSE)
        return stall->shape == SHAPE_HELD_UP || stall->shape == SHAPE_OTHER_COLLECTIVE;
    return stall->odd->len && stall->pause != ACTIVITY_IDLE && stall->waiting * 2 >= stall->ranks->len &&
           activity_is_pause(((const RankActivity *)stall->odd->pdata[0])->activity);
}

static void judge_cause(const Attempt *attempt, const RankActivity *first, Candidate *found) {
    bool is_of_job = first->activity != ACTIVITY_STOPPED && first->activity != ACTIVITY_STORAGE &&
                     !activity_is_pause(first->activity);
    bool is_sure = first->activity == ACTIVITY_STOPPED || is_awaited_in_logs(attempt, first->device);
    found->state = is_sure ? VERDICT_CONFIRMED : VERDICT_SUSPECTED;
    found->blame = is_of_job ? BLAME_JOB : BLAME_UNKNOWN;
    found->action = is_of_job && first->activity != ACTIVITY_LOADER ? ACTION_FIX_JOB : ACTION_INVESTIGATE;
}

void rule_hung(const Attempt *attempt, Candidates *out) {
    const StalledJob *stall = attempt->stall;
    if (!stall || !stall->is_hung)
        return;
    const RankActivity *first = stall->odd->len ? stall->odd->pdata[0] : NULL;
    g_autoptr(GPtrArray) devices = g_ptr_array_new();
    EACH (const RankActivity, rank, stall->odd)
        g_ptr_array_add(devices, rank->device);
    bool blames = first && names_culprits(stall);
    Device *culprit = blames ? devices->pdata[0] : NULL;
    Candidate candidate = {blames ? BASIS_STUCK_STACKS : BASIS_STALL_ALONE, REASON_HUNG, VERDICT_UNDETERMINED,
                           ACTION_INVESTIGATE, .since_us = stall->facts.since_us,
                           .advice = stall_advice(out->pool, stall), .by_server = true,
                           .gives_way = {.to_fault_before_us = stall->noticed_us, .to_blame_of = {culprit}},
                           // Whoever ends the job does so because it hangs.
                           .death_us = blames ? stall->facts.since_us : 0};
    Candidate *found = candidate_add(out, candidate, blames ? devices : NULL);
    found->summary = stall_text(out->pool, attempt);
    if (first && (blames || stall->shape == SHAPE_MOST_STUCK)) {
        judge_cause(attempt, first, found);
        found->stack = rank_activity_stack(out->pool, first);
    } else if (stall->shape == SHAPE_ALL_WAIT || stall->shape == SHAPE_WITHOUT_FRAMES) {
        candidate_suspects(found, devices);
    }
    for (unsigned i = 0; found->stack && i < MIN(stall->odd->len, CITED_RANKS); i++)
        cite_stack(out, found, stall->odd->pdata[i]);
    cite_stack(out, found, stall->typical);
}
