// Joins the lines that a process prints while it creates a communicator. They belong together by thread and order.
#include "aggregator/diagnose/events/process_run.h"
#include "aggregator/diagnose/time_limits.h"
#include "common/each.h"

// Looking further back than this many communicators would make a process that creates thousands cost their square.
enum { LOOK_BACK = 256 };

static bool strings_agree(const char *a, const char *b) {
    return a == b || !*a || !*b;
}

static bool numbers_agree(int a, int b) {
    return a == b || a < 0 || b < 0;
}

// Some lines print the generated id where others print the given name.
static const char *given_name(const Fd__Identity *identity) {
    return identity->comm == identity->generated_id ? "" : identity->comm;
}

static bool fits(const Membership *membership, const Fd__Identity *identity) {
    return strings_agree(membership->name, given_name(identity)) &&
           strings_agree(membership->generated_id, identity->generated_id) &&
           numbers_agree(membership->rank, identity->rank) && numbers_agree(membership->size, identity->size);
}

static bool is_named_by(const Membership *membership, const Fd__Identity *identity) {
    return (*identity->comm && membership->name == identity->comm) ||
           (*identity->generated_id && membership->generated_id == identity->generated_id) ||
           (*identity->comm && membership->generated_id == identity->comm);
}

static Membership *nth_latest(const ProcessRun *run, unsigned back) {
    bool exists = run->memberships && back < MIN(run->memberships->len, LOOK_BACK);
    return exists ? &g_array_index(run->memberships, Membership, run->memberships->len - 1 - back) : NULL;
}

static Membership *find_named(const ProcessRun *run, const Fd__Identity *identity) {
    Membership *membership;
    for (unsigned back = 0; (membership = nth_latest(run, back)); back++)
        if (is_named_by(membership, identity))
            return membership;
    return NULL;
}

// The communicator that the thread is creating, if the line can be about it.
static Membership *find_open(const ProcessRun *run, int thread, const Fd__Identity *identity) {
    Membership *membership;
    for (unsigned back = 0; (membership = nth_latest(run, back)); back++)
        if (membership->thread == thread)
            break;
    if (!membership || membership->inherited || !fits(membership, identity))
        return NULL;
    bool opens = identity->step == FD__IDENTITY__STEP__ENTERED || identity->step == FD__IDENTITY__STEP__ROOT;
    bool only_root_so_far = membership->is_root && membership->rank < 0;
    bool past_joining = identity->step == FD__IDENTITY__STEP__JOINING && membership->ready_us;
    return (opens && !only_root_so_far) || past_joining ? NULL : membership;
}

// Where the entry line is not logged, only the time since the name's last line shows that it is made again.
static bool begins_anew(const Membership *known, const Fd__Event *event) {
    Fd__Identity__Step step = event->identity->step;
    return step == FD__IDENTITY__STEP__ENTERED ||
           (step == FD__IDENTITY__STEP__READY && event->time_us - known->ready_us > ONE_CREATION_US);
}

bool process_run_rejoins(const ProcessRun *run, const Fd__Event *event) {
    const Membership *known = *given_name(event->identity) ? find_named(run, event->identity) : NULL;
    return known && known->ready_us && !known->inherited && begins_anew(known, event);
}

void process_run_hand_over_root(ProcessRun *ended, ProcessRun *resumed, int thread) {
    const Membership *latest = nth_latest(ended, 0);
    if (!latest || !latest->is_root || latest->rank >= 0 || latest->inherited || latest->thread != thread)
        return;
    g_array_set_size(ended->memberships, ended->memberships->len - 1);
    g_array_index(resumed->memberships, Membership, resumed->memberships->len - 1).inherited = false;
}

const Membership *process_run_widest(const ProcessRun *run) {
    const Membership *widest = NULL;
    EACH_IN_ARRAY (const Membership, membership, run->memberships)
        widest = !widest || membership->size > widest->size ? membership : widest;
    return widest;
}

static Membership *membership_for(ProcessRun *run, int thread, const Fd__Identity *identity) {
    Membership fresh = {.name = "", .generated_id = "", .root_server = "", .rank = -1, .size = -1, .thread = thread};
    Membership *open = find_open(run, thread, identity), *named = find_named(run, identity);
    bool creates = identity->step == FD__IDENTITY__STEP__ENTERED || identity->step == FD__IDENTITY__STEP__READY;
    if (named && named->inherited && creates) {
        g_array_remove_index(run->memberships, (guint)(named - (Membership *)(void *)run->memberships->data));
        named = NULL;
        open = find_open(run, thread, identity);
        open = open && open->rank < 0 ? open : NULL;
    }
    if (named && (!open || open->ready_us))
        return named;
    if (open)
        return open;
    if (!run->memberships)
        run->memberships = g_array_new(FALSE, FALSE, sizeof(Membership));
    g_array_append_val(run->memberships, fresh);
    return nth_latest(run, 0);
}

static int place_in(const Fd__Identity *group, const ProcessRun *run) {
    int world_rank = g_array_index(run->memberships, Membership, 0).rank;
    for (size_t i = 0; i < group->n_world_ranks; i++)
        if (group->world_ranks[i] == world_rank)
            return (int)i;
    return -1;
}

void process_run_join(ProcessRun *run, const Fd__Event *event, const Fd__Identity *identity) {
    Membership *membership = membership_for(run, event->thread, identity);
    membership->name = *membership->name ? membership->name : given_name(identity);
    membership->generated_id = *membership->generated_id ? membership->generated_id : identity->generated_id;
    membership->root_server = *membership->root_server ? membership->root_server : identity->root_server;
    membership->rank = membership->rank >= 0 ? membership->rank : identity->rank;
    membership->size = membership->size >= 0 ? membership->size : identity->size;
    if (identity->n_world_ranks) {
        membership->graph_group = identity;
        membership->rank = place_in(identity, run);
    }
    membership->is_root |= identity->step == FD__IDENTITY__STEP__ROOT;
    membership->failed |= identity->step == FD__IDENTITY__STEP__FAILED;
    if (!membership->entered_us && identity->step != FD__IDENTITY__STEP__DEVICE)
        membership->entered_us = event->time_us;
    if (!membership->ready_us && identity->step == FD__IDENTITY__STEP__READY)
        membership->ready_us = event->time_us;
}

void process_run_close_memberships(ProcessRun *run) {
    for (unsigned i = run->memberships ? run->memberships->len : 0; i-- > 0;) {
        Membership *membership = &g_array_index(run->memberships, Membership, i);
        if (membership->rank < 0 && !(membership->is_root && *membership->generated_id))
            g_array_remove_index(run->memberships, i);
        else if (!*membership->name)
            membership->name = *membership->generated_id ? membership->generated_id : "hccl_world_group";
    }
    if (run->memberships && !run->memberships->len)
        g_clear_pointer(&run->memberships, g_array_unref);
}
