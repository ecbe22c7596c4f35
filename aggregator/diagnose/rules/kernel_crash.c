// Kernels that crashed on a device. A bug in the job does that as well as a bad card, so a crash is the job's until
// different jobs have had one on the same card.
#include <string.h>

#include "aggregator/diagnose/rules/fault_choice.h"
#include "aggregator/diagnose/rules/queries.h"

enum { MOST_JOBS_CITED = 3, SHORTEST_HASH = 16, CARDS_THAT_SHOW_A_SPREAD = 2 };

#define RECURRING_ADVICE                                                                                               \
    N_("Take the node out of service, and check the card with `npu-smi info -t health -i CARD -c CHIP` and "           \
       "`npu-smi info -t ecc -i CARD`.")

// Without the hash and the numbers of its build, which change with the shapes: "MatMul" for "MatMul_7".
static const char *kernel_family(Pool *pool, const char *name) {
    const char *end = strchr(name, '_');
    while (end && !g_ascii_isdigit(end[1]) && strspn(end + 1, "0123456789abcdef") < SHORTEST_HASH)
        end = strchr(end + 1, '_');
    return end ? pool_printf(pool, "%.*s", (int)(end - name), name) : pool_string(pool, name);
}

static bool is_crash_line(const FaultHit *hit) {
    return hit_blaming_role(hit) == ROLE_KERNEL && !hit->of_earlier_run;
}

// The plog faults of older agents, stores and parsed folders carry no captures.
static Span kernel_of(const FaultHit *hit) {
    const char *captured = fault_hit_attribute(hit, "kernel_name");
    return captured ? span_of(captured) : event_kernel_name(hit->event);
}

// Device (NULL for none) -> the kernel that crashed on it last. Only some lines of a crash name it.
static GHashTable *kernels_by_device(const Attempt *attempt, Pool *pool) {
    GHashTable *kernels = pool_table(pool);
    EACH_IN_ARRAY (const FaultHit, hit, attempt->hits) {
        Span name = is_crash_line(hit) ? kernel_of(hit) : SPAN_NONE;
        if (name.len)
            g_hash_table_insert(kernels, hit->device, pool_copy_text(pool, name.at, name.len));
    }
    return kernels;
}

static const char *kernel_on(GHashTable *kernels, const Device *device) {
    return g_hash_table_lookup(kernels, device) ?: g_hash_table_lookup(kernels, NULL) ?: "";
}

// Also where that came too late to be a finding.
static bool crashed_elsewhere_too(GHashTable *kernels, const Device *device, Pool *pool) {
    const char *family = kernel_family(pool, kernel_on(kernels, device));
    EACH_KEY (const Device, other, kernels)
        if (other && other != device && kernel_family(pool, kernel_on(kernels, other)) == family)
            return true;
    return false;
}

static KernelCrash crash_on(const Attempt *attempt, const Device *device, const Fd__Event *line, GHashTable *kernels,
                            Pool *pool) {
    const Fd__ProcessStart *start = device->run && device->run->start ? device->run->start->start : NULL;
    return (KernelCrash){.job = pool_string(pool, attempt->scope->name_in_folder),
                         .job_name = pool_string(pool, start ? start->job_name : NULL),
                         .owner = pool_string(pool, start ? start->owner : NULL),
                         .node = pool_string(pool, device->place.node),
                         .device = device->place.device,
                         .kernel = kernel_family(pool, kernel_on(kernels, device)),
                         .ranks = attempt->rank_count,
                         .time_us = line->time_us,
                         .wall_us = line->wall_us,
                         .text = pool_string(pool, line->text),
                         .is_widespread = crashed_elsewhere_too(kernels, device, pool)};
}

// Every container numbers its devices from 0, so only a physical id names one card in two jobs. The jobs in one folder
// all read its consoles.
static bool is_on_record(const Attempt *attempt, const Device *device, const Fd__Event *line) {
    bool is_of_this_job = attempt->is_watched || *line->process ||
                          node_time(device->server->node, line->time_us) <= attempt->end_us + FAILURE_WAVE_US;
    return device->run && (device->run->device >= 0 || line->device >= 0) && line->time_us && is_of_this_job;
}

// The latest last.
static GArray *crashes_on_card(const Attempt *attempt, const Device *device, Pool *pool) {
    GArray *crashes = pool_array(pool, sizeof(KernelCrash));
    EACH (const Fd__Event, event, device->server->events)
        if (event->fact_case == FD__EVENT__FACT_EARLIER_CRASH && event->device == device->place.device)
            g_array_append_vals(crashes, (KernelCrash[]){kernel_crash_of_event(event)}, 1);
    EACH_IN_ARRAY (const KernelCrash, crash, attempt->scope->crashes_in_folder)
        if (crash->device == device->place.device && g_str_equal(crash->node, device->place.node))
            g_array_append_vals(crashes, crash, 1);
    g_array_sort(crashes, kernel_crash_compare);
    return crashes;
}

static bool is_widespread(const GArray *history, const KernelCrash *crash) {
    EACH_IN_ARRAY (const KernelCrash, other, history)
        if (other->is_widespread &&
            (other->time_us == crash->time_us || (*crash->kernel && g_str_equal(other->kernel, crash->kernel))))
            return true;
    return crash->is_widespread;
}

static bool kernels_differ(const KernelCrash *a, const KernelCrash *b) {
    return *a->kernel && *b->kernel && !g_str_equal(a->kernel, b->kernel);
}

// One bug crashes its kernel again when the job is submitted again. A job of one rank has no other card on which the
// kernel ran well.
static bool are_independent(const KernelCrash *a, const KernelCrash *b) {
    if (g_str_equal(a->job, b->job) || a->time_us == b->time_us)
        return false;
    bool is_resubmitted = *a->job_name && g_str_equal(a->job_name, b->job_name) && g_str_equal(a->owner, b->owner);
    return kernels_differ(a, b) || (!is_resubmitted && a->ranks > 1 && b->ranks > 1);
}

// The crashes (KernelCrash) of earlier jobs that no bug has in common with this one or with each other, the latest
// first.
static GPtrArray *independent_crashes(const GArray *history, const KernelCrash *own, Pool *pool) {
    GPtrArray *counted = pool_list(pool);
    for (unsigned i = is_widespread(history, own) ? 0 : history->len; i-- > 0 && counted->len < MOST_JOBS_CITED;) {
        const KernelCrash *crash = &g_array_index(history, KernelCrash, i);
        bool counts = crash->time_us < own->time_us && own->time_us - crash->time_us <= CRASH_HISTORY_US &&
                      are_independent(crash, own) && !is_widespread(history, crash);
        EACH (const KernelCrash, other, counted)
            counts &= are_independent(crash, other);
        if (counts)
            g_ptr_array_add(counted, (void *)crash);
    }
    return counted;
}

// Jobs without a name may be one script that was run again and again.
static bool rules_out_one_bug(const KernelCrash *own, const GPtrArray *earlier) {
    EACH (const KernelCrash, crash, earlier) {
        bool is_other_work = *own->job_name && *crash->job_name &&
                             (!g_str_equal(own->job_name, crash->job_name) || !g_str_equal(own->owner, crash->owner));
        if (kernels_differ(own, crash) || (is_other_work && earlier->len > 1))
            return true;
    }
    return false;
}

static const char *kernel_text(Pool *pool, const char *name) {
    return *name ? phrase(pool, " The kernel was %s.", name) : "";
}

// Returns whether earlier jobs make it the card's.
static bool blame_card(const Attempt *attempt, Candidate *found, GHashTable *kernels, Candidates *out) {
    const Device *device = found->devices->pdata[0];
    if (found->devices->len > 1 || !is_on_record(attempt, device, found->decisive))
        return false;
    KernelCrash own = crash_on(attempt, device, found->decisive, kernels, out->pool);
    const GPtrArray *earlier = independent_crashes(crashes_on_card(attempt, device, out->pool), &own, out->pool);
    if (!earlier->len)
        return false;
    found->state = rules_out_one_bug(&own, earlier) ? VERDICT_CONFIRMED : VERDICT_SUSPECTED;
    found->action = ACTION_DRAIN_NODE;
    found->blame = BLAME_DEVICE;
    found->advice = RECURRING_ADVICE;
    found->held_until_us = found->since_us + OTHER_EXITS_US;
    const char *jobs = NULL;
    EACH (const KernelCrash, crash, earlier) {
        const char *job = attempt->scope->name_in_folder ? phrase(out->pool, "the job of %s", crash->job) : crash->job;
        jobs = jobs ? phrase(out->pool, "%s, %s", jobs, job) : job;
        Evidence evidence = {device->place.name, node_time(device->server->node, crash->time_us),
                             crash->wall_us ?: crash->time_us,
                             phrase(out->pool, "In %s: %s", job, *crash->text ? crash->text : N_("a crash")), ""};
        g_array_append_val(found->evidence, evidence);
    }
    candidate_says(out, found,
                   "failed: %s.%s Kernels crashed on this card alone in %u different jobs (before: %s), so %s.",
                   found->line->entry->name, kernel_text(out->pool, kernel_on(kernels, device)), earlier->len + 1, jobs,
                   found->state == VERDICT_CONFIRMED ? N_("the card is at fault") : N_("the card is suspected"));
    return true;
}

static const char *why_it_is_the_jobs(const Candidate *found, GHashTable *kernels, Pool *pool) {
    if (found->devices->len < 2)
        return N_("Nothing shows the card to be at fault, so this counts as an error in the job.");
    const char *family = kernel_family(pool, kernel_on(kernels, found->devices->pdata[0]));
    bool is_same = *family;
    EACH (const Device, device, found->devices)
        is_same &= kernel_family(pool, kernel_on(kernels, device)) == family;
    return phrase(pool,
                  is_same
                      ? N_("The same kernel crashed on %u cards, so this is an error in the job, not in the hardware.")
                      : N_("Kernels crashed on %u cards, so this is an error in the job, not in the hardware."),
                  found->devices->len);
}

static void blame_job(Candidate *found, const Device *device, GHashTable *kernels, Candidates *out) {
    found->action = ACTION_FIX_JOB;
    found->blame = BLAME_JOB;
    candidate_says_of_rank(out, found, device ? device->place : found->line->place, "failed: %s.%s %s",
                           found->line->entry->name, kernel_text(out->pool, kernel_on(kernels, device)),
                           why_it_is_the_jobs(found, kernels, out->pool));
}

// A kernel that communicates crashes when its peer has failed.
static GPtrArray *crashes_before_other_faults(const GPtrArray *faults, Pool *pool) {
    GPtrArray *crashes = pool_list(pool);
    int64_t other_us = 0;
    EACH (const OwnFault, fault, faults) {
        if (hit_blaming_role(fault->cause) != ROLE_KERNEL)
            other_us = earliest(other_us, fault->since_us);
        else if (crashes->len || !other_us || fault->since_us <= other_us + TOO_CLOSE_US)
            g_ptr_array_add(crashes, (void *)fault);
    }
    return crashes;
}

void rule_kernel_crash(const Attempt *attempt, Candidates *out) {
    OwnFaults faults = own_faults_choose(attempt, out);
    const GPtrArray *crashes = crashes_before_other_faults(faults.placed, out->pool);
    GHashTable *kernels = kernels_by_device(attempt, out->pool);
    if (crashes->len) {
        Candidate *found = candidate_add_faults(out, BASIS_KERNEL_CRASH, crashes);
        found->gives_way.to_fault_before_us = found->since_us ? found->since_us + TOO_CLOSE_US : INT64_MAX;
        if (!blame_card(attempt, found, kernels, out))
            blame_job(found, found->devices->pdata[0], kernels, out);
    }
    if (faults.unplaced && hit_blaming_role(faults.unplaced->cause) == ROLE_KERNEL)
        blame_job(candidate_add_unplaced(out, BASIS_CRASH_WITHOUT_DEVICE, faults.unplaced), NULL, kernels, out);
}

void record_kernel_crashes(Report *report, const Attempt *attempt, const GPtrArray *findings) {
    EACH (const Candidate, finding, findings) {
        if (finding->basis != BASIS_KERNEL_CRASH)
            continue;
        g_autoptr(Pool) scratch = pool_new();
        GHashTable *kernels = kernels_by_device(attempt, scratch);
        for (unsigned i = 0; i < MIN(finding->devices->len, CARDS_THAT_SHOW_A_SPREAD); i++) {
            const Device *device = finding->devices->pdata[i];
            if (!is_on_record(attempt, device, finding->decisive))
                continue;
            KernelCrash crash = crash_on(attempt, device, finding->decisive, kernels, report->pool);
            crash.is_widespread |= finding->devices->len > 1;
            g_array_append_val(report->crashes, crash);
        }
    }
}
