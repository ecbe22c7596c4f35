// Members that wait together in one call, but not for the same thing.
#include <string.h>

#include "aggregator/diagnose/rules/rules.h"

typedef const char *(*Aspect)(Attempt *attempt, const WaitGroup *group, const Fd__Wait *wait);

static const char *operator_name(Attempt *attempt, const WaitGroup *group, const Fd__Wait *wait) {
    Span name = operator_of(wait->tag, group->comm);
    return name.len ? pool_printf(attempt->pool, "%.*s", (int)name.len, name.at) : NULL;
}

// Counts rightly differ between the ranks of an all-to-all and of the V operators.
static const char *element_count(Attempt *attempt, const WaitGroup *group, const Fd__Wait *wait) {
    Span name = operator_of(wait->tag, group->comm);
    bool may_differ = !name.len || name.at[name.len - 1] == 'V' || strcasestr(wait->tag, "alltoall");
    return wait->count < 0 || may_differ ? NULL : pool_printf(attempt->pool, "%" G_GINT64_FORMAT, wait->count);
}

static const char *data_type(G_GNUC_UNUSED Attempt *attempt, G_GNUC_UNUSED const WaitGroup *group,
                             const Fd__Wait *wait) {
    return *wait->data_type ? wait->data_type : NULL;
}

// Only ranks at one index are in the same call. Without indexes, that is known only if nobody is absent.
static bool are_in_one_call(const WaitGroup *group) {
    int64_t index = -1;
    EACH_IN_ARRAY (const Waiter, waiter, group->waiters) {
        const Fd__Wait *wait = &waiter->block->wait;
        if (strstr(wait->tag, "SendRecv") || (index >= 0 && wait->index >= 0 && wait->index != index))
            return false;
        index = MAX(index, wait->index);
    }
    return group->stage == STAGE_EXECUTION && (index >= 0 || !group->absent);
}

static bool blame_aspect(Attempt *attempt, const WaitGroup *group, Aspect aspect, const char *what) {
    g_autoptr(GArray) votes = g_array_new(FALSE, FALSE, sizeof(Vote));
    EACH_IN_ARRAY (const Waiter, waiter, group->waiters) {
        const char *value = aspect(attempt, group, &waiter->block->wait);
        if (value)
            vote_cast(votes, waiter->device, value);
    }
    const char *usual = "", *odd = "";
    GPtrArray *devices = dissenters(attempt, votes, &usual, &odd);
    if (!devices)
        return false;
    Charge charge = {"operator-mismatch",
                     devices->len < votes->len ? VERDICT_CONFIRMED : VERDICT_SUSPECTED,
                     ACTION_FIX_JOB,
                     SYMPTOM_OPERATOR,
                     attempt->wait_began_us,
                     .advice = "Find the branch in the program that only these ranks take; no hardware is at fault."};
    Finding *finding = finding_add(attempt, charge, devices);
    finding_says(attempt, finding, "called a collective in %s with another %s than its peers: %s against %s.",
                 group->comm->name, what, odd, usual);
    EACH (const Device, device, devices)
        finding_cite(attempt, finding, &device->wait, NULL);
    return true;
}

void rule_operator_mismatch(Attempt *attempt) {
    EACH (const WaitGroup, group, attempt->graph->wait_groups)
        if (are_in_one_call(group) && (blame_aspect(attempt, group, operator_name, "operator") ||
                                       blame_aspect(attempt, group, element_count, "element count") ||
                                       blame_aspect(attempt, group, data_type, "data type")))
            return;
}
