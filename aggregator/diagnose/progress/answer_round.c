#include "aggregator/diagnose/progress/answer_round.h"

#include "common/each.h"

// As unsigned, an unknown rank comes last.
static int compare_ranks(const void *left, const void *right) {
    const Device *a = ((const RankAnswer *)left)->device, *b = ((const RankAnswer *)right)->device;
    return ORDER((unsigned)a->place.rank, (unsigned)b->place.rank) ?: ORDER(a->index, b->index);
}

static const ProcessReading *newest_between(LatestReadings readings, int64_t from_us, int64_t before_us) {
    for (size_t i = 0; i < G_N_ELEMENTS(readings.latest); i++) {
        const ProcessReading *reading = readings.latest[i];
        if (reading && reading->request >= from_us && (!before_us || reading->request < before_us))
            return reading;
    }
    return NULL;
}

static bool is_complete(const Attempt *attempt, const AnswerRound *round, unsigned expected) {
    int64_t late_us = attempt->now_us - round->answers.request - round->answers.span_us;
    return round->answered >= expected || !attempt->running ||
           late_us >= (round->answered * 10 >= expected * 9 ? ANSWERS_DUE_US : ANSWERS_OVER_US);
}

AnswerRound answer_round_latest(const Attempt *attempt, const StackState *state, Fd__Stacks__Purpose purpose,
                                int64_t from_us, int64_t before_us) {
    AnswerRound round = {.ranks = pool_array(attempt->pool, sizeof(RankAnswer))};
    EACH (Device, device, attempt->devices) {
        const JobProcess *process = device->run ? device->run->process : NULL;
        if (!process)
            continue;
        RankAnswer rank = {device,
                           newest_between(stack_state_readings(state, process->node->name, process->key, purpose),
                                          from_us, before_us)};
        g_array_append_val(round.ranks, rank);
        round.answers.request = MAX(round.answers.request, rank.reading ? rank.reading->request : 0);
    }
    g_array_sort(round.ranks, compare_ranks);
    g_autoptr(GHashTable) servers = g_hash_table_new(NULL, NULL);
    unsigned expected = 0;
    EACH_IN_ARRAY (RankAnswer, rank, round.ranks) {
        rank->reading = rank->reading && rank->reading->request == round.answers.request ? rank->reading : NULL;
        expected += rank->reading || (!rank->device->server->silent.event && !rank->device->exit.event);
        if (!rank->reading)
            continue;
        round.answered++;
        round.answers.nodes += g_hash_table_add(servers, rank->device->server);
        round.answers.time_us = MAX(round.answers.time_us, rank->reading->time_us);
        round.answers.span_us = MAX(round.answers.span_us, rank->reading->span_us);
    }
    round.is_complete = round.answered && is_complete(attempt, &round, expected);
    return round;
}

AnswerRound answer_round_settled(const Attempt *attempt, const StackState *state, Fd__Stacks__Purpose purpose,
                                 int64_t from_us) {
    AnswerRound latest = answer_round_latest(attempt, state, purpose, from_us, 0);
    if (!latest.answered || latest.answered == latest.ranks->len)
        return latest;
    AnswerRound earlier = answer_round_latest(attempt, state, purpose, from_us, latest.answers.request);
    // Nodes that did not answer the request before either are not waited for anew.
    latest.is_complete |= earlier.answered && latest.answered >= earlier.answered &&
                          attempt->now_us - from_us - latest.answers.span_us >= ANSWERS_OVER_US;
    bool is_dying = !attempt->running || attempt_first_failed_exit(attempt);
    return earlier.answered > latest.answered && (!latest.is_complete || is_dying) ? earlier : latest;
}
