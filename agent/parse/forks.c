#include "agent/parse/forks.h"

#include "common/each.h"
#include "common/span.h"

// CANN has device folders for this many devices, so a set of them is one word.
enum { MOST_DEVICES = 64 };
typedef uint64_t DeviceSet;

// A folder has the driver's number for its device. That is the logical id in a container, and the physical one on a
// host. Under ASCEND_RT_VISIBLE_DEVICES in a container it is neither, but still rises with the physical id.
typedef enum { BY_LOGICAL_ID, BY_PHYSICAL_ID, BY_ORDER, NUMBERINGS } Numbering;

typedef struct {
    int pid;
    int64_t first_wall_us;
    int logical, physical; // -1 if unknown
    bool has_joined;       // it logged that it was making a communicator
    bool has_sure_logical; // from such a line, and not from one that only mentions a device
    bool acts_as_rank;     // it logged what only a member of a communicator can
} ForkedProcess;

struct Forks {
    int parent_pid;
    GHashTable *processes; // pid -> ForkedProcess
    GPtrArray *users;      // the processes that have named a device
    DeviceSet folders, logical_ids, physical_ids;
    bool has_forked_user, has_forked_member;
};

Forks *forks_new(int parent_pid) {
    Forks *forks = g_new(Forks, 1);
    *forks = (Forks){parent_pid, g_hash_table_new_full(NULL, NULL, NULL, g_free), .users = g_ptr_array_new()};
    return forks;
}

void forks_free(Forks *forks) {
    if (!forks)
        return;
    g_ptr_array_unref(forks->users);
    g_hash_table_unref(forks->processes);
    g_free(forks);
}

static DeviceSet set_of(int64_t id) {
    return id >= 0 && id < MOST_DEVICES ? UINT64_C(1) << id : 0;
}

static void learn_ids(Forks *forks, ForkedProcess *process, int logical, int physical, bool joins) {
    bool was_user = process->logical >= 0 || process->physical >= 0;
    if (set_of(logical) && (process->logical < 0 || (joins && !process->has_sure_logical)))
        process->logical = logical;
    forks->logical_ids |= set_of(process->logical);
    if (set_of(physical) && process->physical < 0) {
        process->physical = physical;
        forks->physical_ids |= set_of(physical);
    }
    process->has_sure_logical |= joins && set_of(logical);
    process->has_joined |= joins;
    forks->has_forked_member |= joins && process->pid != forks->parent_pid;
    if (was_user || (process->logical < 0 && process->physical < 0))
        return;
    g_ptr_array_add(forks->users, process);
    forks->has_forked_user |= process->pid != forks->parent_pid;
}

static bool is_joining(const Fd__Identity *identity) {
    return identity->step != FD__IDENTITY__STEP__DEVICE && identity->step != FD__IDENTITY__STEP__FAILED;
}

void forks_add_event(Forks *forks, const Fd__Event *event) {
    ForkedProcess *process = g_hash_table_lookup(forks->processes, GINT_TO_POINTER(event->pid));
    if (!process) {
        process = g_new(ForkedProcess, 1);
        *process = (ForkedProcess){event->pid, INT64_MAX, .logical = -1, .physical = -1};
        g_hash_table_insert(forks->processes, GINT_TO_POINTER(event->pid), process);
    }
    if (event->wall_us)
        process->first_wall_us = MIN(process->first_wall_us, event->wall_us);
    if (event->fact_case == FD__EVENT__FACT_IDENTITY)
        learn_ids(forks, process, event->identity->logical_device, event->device, is_joining(event->identity));
    else if (event->fact_case == FD__EVENT__FACT_FAULT)
        learn_ids(forks, process, event->fault->logical_device, -1, false);
    process->acts_as_rank |= event->fact_case == FD__EVENT__FACT_WAIT || event->fact_case == FD__EVENT__FACT_CQE;
}

static bool differ(int id, int other) {
    return id >= 0 && other >= 0 && id != other;
}

bool forks_is_parents_line(const Forks *forks, int pid) {
    const ForkedProcess *parent = g_hash_table_lookup(forks->processes, GINT_TO_POINTER(forks->parent_pid));
    const ForkedProcess *writer = g_hash_table_lookup(forks->processes, GINT_TO_POINTER(pid));
    return parent && parent->has_joined && !forks->has_forked_member && writer && writer->acts_as_rank &&
           !differ(writer->logical, parent->logical) && !differ(writer->physical, parent->physical);
}

// The N of .../device-N/FILE, as a set; empty for any other path.
static DeviceSet folder_of(const char *path) {
    g_autofree char *folder = g_path_get_dirname(path);
    g_autofree char *name = g_path_get_basename(folder);
    return g_str_has_prefix(name, "device-") ? set_of(span_id(span_after(span_of(name), "device-"))) : 0;
}

void forks_add_device_log(Forks *forks, const char *path) {
    forks->folders |= folder_of(path);
}

static DeviceSet folder_in_order(const Forks *forks, int physical) {
    if (physical < 0 || __builtin_popcountll(forks->folders) != __builtin_popcountll(forks->physical_ids))
        return 0;
    DeviceSet rest = forks->folders;
    for (int lower = __builtin_popcountll(forks->physical_ids & (set_of(physical) - 1)); lower > 0; lower--)
        rest &= rest - 1;
    return rest & -rest;
}

static DeviceSet folder_under(const Forks *forks, Numbering numbering, const ForkedProcess *process) {
    return numbering == BY_ORDER ? folder_in_order(forks, process->physical)
                                 : set_of(numbering == BY_LOGICAL_ID ? process->logical : process->physical);
}

// How many of the folders get one device each. Workers that each see a single device all call it 0.
static int count_matches(const Forks *forks, Numbering numbering) {
    DeviceSet devices[MOST_DEVICES] = {0}, matched = 0, contested = 0;
    EACH (const ForkedProcess, process, forks->users) {
        DeviceSet folder = folder_under(forks, numbering, process) & forks->folders;
        if (!folder)
            continue;
        DeviceSet *own = &devices[__builtin_ctzll(folder)];
        *own |= set_of(process->physical);
        matched |= folder;
        contested |= __builtin_popcountll(*own) > 1 ? folder : 0;
    }
    return contested ? 0 : __builtin_popcountll(matched);
}

// Of the processes that used the device one after another: the last to begin by then, or else the first.
static int pid_at(const Forks *forks, Numbering numbering, DeviceSet folder, int64_t wall_us) {
    const ForkedProcess *latest = NULL, *first = NULL;
    EACH (const ForkedProcess, process, forks->users) {
        if (!(folder_under(forks, numbering, process) & folder))
            continue;
        if (!first || process->first_wall_us < first->first_wall_us)
            first = process;
        if (process->first_wall_us <= wall_us && (!latest || process->first_wall_us > latest->first_wall_us))
            latest = process;
    }
    return first ? (latest ?: first)->pid : -1;
}

int forks_device_log_pid(const Forks *forks, const Fd__Event *event) {
    if (!forks->has_forked_user)
        return forks->parent_pid;
    DeviceSet folder = folder_of(event->file);
    int most = 0, pid = -1;
    for (Numbering numbering = BY_LOGICAL_ID; numbering < NUMBERINGS; numbering++) {
        int matches = count_matches(forks, numbering);
        // In a tie the earlier numbering wins over BY_ORDER, and always if the logical ids are exactly the folders'.
        // Otherwise both must give the same pid.
        bool loses_tie = numbering == BY_ORDER || forks->logical_ids == forks->folders;
        if (!matches || matches < most || (matches == most && loses_tie))
            continue;
        int found = pid_at(forks, numbering, folder, event->wall_us);
        pid = matches > most || found == pid ? found : -1;
        most = matches;
    }
    return pid;
}
