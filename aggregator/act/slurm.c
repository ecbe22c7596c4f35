// Drains a node in Slurm. The drain's reason ends in the mark's id, and that is how faultd knows its own.
//
// Slurm has no conditional update and keeps no trace of a resume. So a reason that a person sets between our look and
// our drain is replaced. And if we die between a drain and its record, and a person resumes the node before we are
// back, it is drained once more.
#include "aggregator/act/scheduler.h"
#include "aggregator/act/scontrol.h"
#include "common/text.h"

#define REASON_PREFIX "faultd: "
// deploy/slurm/scontrol-gate.sh knows this name too.
#define PROBE_NODE "faultd-no-such-node"
#define NAME_ADVICE "Give the agent's --node the name that `sinfo -N` shows"

// A step runs scontrol twice at most.
enum { SCONTROL_TIMEOUT_MS = 14000, REASON_BYTES = 200, QUOTE_BYTES = 300, UNREACHABLE_PAUSE_S = 10 };

typedef struct {
    const char *scontrol;
    GString *output; // of the last command
    bool is_unknown, is_drained, is_down;
    char *reason; // with Slurm's " [user@time]"; NULL if there is none
} SlurmNode;

static void slurm_node_clear(SlurmNode *node) {
    g_string_free(node->output, TRUE);
    g_free(node->reason);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(SlurmNode, slurm_node_clear)

// Slurm reads brackets, commas and blanks as a list of nodes, and a leading slash as a file of them.
static bool names_one_node(const char *name) {
    return g_regex_match_simple("\\A[A-Za-z0-9][A-Za-z0-9._-]{0,252}\\z", name, G_REGEX_RAW, 0) &&
           g_ascii_strcasecmp(name, "ALL") != 0;
}

static char *quoted(Span text) {
    g_autofree char *cut = text_clean(span_trim(text), QUOTE_BYTES);
    return text_one_line(cut);
}

static bool has_state(Span states, const char *wanted) {
    // The state of a node that does not respond may end in a star.
    for (Span state; span_split(&states, '+', &state);)
        if (span_is(span_until(state, "*"), wanted))
            return true;
    return false;
}

// Passing this also shows that the name is no NodeSet, which an update would take for all its nodes.
static bool slurm_node_read(SlurmNode *node, const SchedulerSettings *settings, const char *name) {
    *node = (SlurmNode){.scontrol = settings->scontrol, .output = g_string_new(NULL), .is_unknown = true};
    if (!names_one_node(name))
        return false;
    const char *arguments[] = {"--all", "show", "node", name, NULL};
    bool is_shown = scontrol_run(node->scontrol, arguments, SCONTROL_TIMEOUT_MS, node->output);
    g_autofree char *heading = g_strdup_printf("NodeName=%s ", name);
    g_autofree char *denial = g_strdup_printf("Node %s not found", name);
    Span record = span_after(span_of(node->output->str), heading);
    Span states = span_after(record, "\n   State="), reason = span_after(record, "\n   Reason=");
    node->is_unknown = !is_shown && strstr(node->output->str, denial);
    if (!is_shown || !states.at)
        return false;
    states = span_until(states, " \n");
    node->is_drained = has_state(states, "DRAIN");
    node->is_down = has_state(states, "DOWN");
    node->reason = reason.at ? g_strndup(reason.at, span_until(reason, "\n").len) : NULL;
    return true;
}

static bool update(SlurmNode *node, const char *name, const char *state, const char *reason) {
    g_autofree char *node_name = g_strconcat("NodeName=", name, NULL);
    const char *arguments[] = {"update", node_name, state, reason, NULL};
    return scontrol_run(node->scontrol, arguments, SCONTROL_TIMEOUT_MS, node->output);
}

static StepResult failure_of(const SlurmNode *node, const char *what) {
    if (node->is_unknown)
        return step_result(STEP_FAILED, "%s: Slurm has no node of this name. " NAME_ADVICE, what);
    g_autofree char *words = quoted(span_of(node->output->str));
    bool is_refused = strstr(words, "Invalid user id") || strstr(words, "permission denied");
    return step_result(STEP_FAILED, "%s: %s%s", what, *words ? words : "scontrol failed without a message",
                       is_refused ? ". Enable fd-scontrol.socket, and set --scontrol to its path" : "");
}

static bool has_own_reason(const SlurmNode *node, const Mark *mark) {
    g_autofree char *end = g_strdup_printf("(%s)", mark->id);
    Span rest = span_after(span_of(node->reason), end);
    // Slurm appends what it sees itself, as in " : Not responding". Any other addition is a person's.
    return span_starts(span_of(node->reason), REASON_PREFIX) && (span_starts(rest, " [") || span_starts(rest, " : "));
}

static StepResult left_to_another(const SlurmNode *node) {
    g_autofree char *reason = quoted(span_of(node->reason));
    return step_result(STEP_LEFT, "the node is out for somebody else's reason, and faultd leaves it to them: %s",
                       reason);
}

static bool is_out(const SlurmNode *node) {
    return node->reason || node->is_drained;
}

static StepResult take_out(const SchedulerSettings *settings, const Mark *mark) {
    g_auto(SlurmNode) node = {0};
    if (!slurm_node_read(&node, settings, mark->node))
        return failure_of(&node, "cannot drain the node");
    if (has_own_reason(&node, mark))
        return node.is_drained ? step_result(STEP_DONE, "drained")
                               : step_result(STEP_LEFT, "somebody has undrained the node, and faultd leaves it so");
    // This is no person's decision, and Slurm may return the node to service by itself.
    if (!node.is_drained && span_starts(span_of(node.reason), "Not responding")) {
        StepResult result = step_result(STEP_WAITING, "the node is down in Slurm, and will be drained if it returns");
        result.retry_after_s = UNREACHABLE_PAUSE_S;
        return result;
    }
    if (is_out(&node))
        return left_to_another(&node);
    g_autofree char *cut = text_clean(span_of(mark->reason), REASON_BYTES);
    g_autofree char *line = text_one_line(cut);
    // Slurm's reports part their columns by bars.
    g_autofree char *reason =
        g_strdup_printf("Reason=" REASON_PREFIX "%s (%s)", g_strdelimit(line, "|", ' '), mark->id);
    if (!update(&node, mark->node, "State=DRAIN", reason))
        return failure_of(&node, "cannot drain the node");
    return step_result(STEP_DONE, "drained");
}

static StepResult inspect(const SchedulerSettings *settings, const Mark *mark) {
    g_auto(SlurmNode) node = {0};
    if (!slurm_node_read(&node, settings, mark->node))
        return node.is_unknown ? step_result(STEP_LEFT, "somebody has removed the node from Slurm")
                               : failure_of(&node, "cannot inspect the node");
    bool is_own = has_own_reason(&node, mark);
    if (is_own && node.is_drained)
        return step_result(STEP_DONE, "drained");
    if (!is_own && is_out(&node))
        return left_to_another(&node);
    return step_result(STEP_LEFT, "somebody has resumed the node, and faultd leaves it so");
}

static StepResult bring_back(const SchedulerSettings *settings, const Mark *mark) {
    g_auto(SlurmNode) node = {0};
    if (!slurm_node_read(&node, settings, mark->node))
        return node.is_unknown ? step_result(STEP_DONE, "Slurm has no such node, so there is nothing to undo")
                               : failure_of(&node, "cannot undrain the node");
    if (is_out(&node) && !has_own_reason(&node, mark))
        return left_to_another(&node);
    // RESUME would also clear DOWN, which faultd did not set.
    if (node.is_drained && !update(&node, mark->node, "State=UNDRAIN", NULL))
        return failure_of(&node, "cannot undrain the node");
    return step_result(STEP_DONE,
                       node.is_down ? "undrained, but Slurm has the node DOWN until somebody resumes it" : "undrained");
}

// slurmctld checks the caller's right before it looks for the node.
static StepResult probe(const SchedulerSettings *settings) {
    g_auto(SlurmNode) node = {.scontrol = settings->scontrol, .output = g_string_new(NULL)};
    if (!update(&node, PROBE_NODE, "State=UNDRAIN", NULL) && strstr(node.output->str, "Invalid node name"))
        return step_result(STEP_DONE, "slurmctld answers, and would let faultd drain a node");
    return failure_of(&node, "could not drain a node");
}

const Scheduler slurm_scheduler = {
    .name = "slurm", .take_out = take_out, .inspect = inspect, .bring_back = bring_back, .probe = probe};
