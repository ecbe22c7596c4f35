// Checks of what the job sends, and of what else runs meanwhile: small packets, misalignment, contention, profiling.
#include <math.h>
#include <string.h>

#include "common/each.h"
#include "fdctl/comm/format.h"
#include "fdctl/comm/statistics.h"
#include "fdctl/comm/verdict/rules.h"

static const double MANY_SMALL_SHARE = 0.2, SMALL_SDMA_MB = 16, SMALL_RDMA_MB = 1, CONTENDED_GB_PER_S = 14.4;
// Less is lost in the scatter of operators' times.
static const double LEAST_COST_MS = 0.05;
enum { ALIGNMENT_BYTES = 512, MOST_OPERATORS_LISTED = 10 };

// A rank's traffic on one type of link, divided into the part that a check objects to and the rest.
typedef struct {
    const ProfileRank *rank;
    LinkType link;
    guint count, all_count; // of operators
    double size_mb, time_ms, other_size_mb, other_time_ms;
    double serial_ms; // time_ms without counting parallel planes twice
    const char *operators[MOST_OPERATORS_LISTED];
} TrafficSplit;

// Adds an operator's flow, of which `size_mb` and `time_ms` are objected to.
static void split_add(TrafficSplit *split, const OpRecord *record, const Flow *flow, double size_mb, double time_ms) {
    split->all_count++;
    split->other_size_mb += flow->size_mb - size_mb;
    split->other_time_ms += flow->time_ms - time_ms;
    if (size_mb <= 0)
        return;
    split->size_mb += size_mb;
    split->time_ms += time_ms;
    split->serial_ms += time_ms * MIN(quotient(record->traffic.elapse_ms, flow->time_ms), 1);
    if (split->count < MOST_OPERATORS_LISTED)
        split->operators[split->count] = record->op->name;
    split->count++;
}

// Reports the check, as clear if the traffic is known to cost nothing. It is a finding too if the traffic would have
// gone notably faster at the bandwidth of the rest.
static void split_report(CommVerdict *verdict, const TrafficSplit *split, const char *name, double usual_gb_per_s,
                         const char *text, const char *action) {
    double rest_gb_per_s =
        split->other_size_mb >= 1 ? quotient(split->other_size_mb, split->other_time_ms) : usual_gb_per_s;
    double speed_share = rest_gb_per_s > 0 ? quotient(split->size_mb, split->time_ms) / rest_gb_per_s : 1;
    double cost_ms = split->serial_ms * MAX(1 - speed_share, 0);
    bool has_cost = cost_ms >= LEAST_COST_MS, is_harmless = !has_cost && rest_gb_per_s > 0;
    const char *cost = has_cost      ? phrase(verdict->pool, "That costs about %s.", duration_text(cost_ms).text)
                       : is_harmless ? N_("That costs no time.")
                                     : NULL;
    cJSON *check = comm_add_check(verdict, name, is_harmless ? CHECK_CLEAR : CHECK_FOUND, action,
                                  sentences_join(verdict->pool, text, cost));
    cJSON_AddNumberToObject(check, "cost_ms", ratio(cost_ms, 1));
    cJSON_AddNumberToObject(check, "operator_count", split->count);
    cJSON_AddItemToObject(check, "operators",
                          cJSON_CreateStringArray(split->operators, MIN(split->count, MOST_OPERATORS_LISTED)));
    if (cost_ms < comm_threshold_ms(verdict, NOTABLE_SHARE))
        return;
    cJSON *finding = comm_add_finding(verdict, SLOW_TRANSMISSION, name, cost_ms, action, text);
    comm_name_related_rank(finding, split->rank->id);
    comm_name_link_type(finding, split->link);
}

// The rank with the lowest bandwidth, or the first if they are all alike. Ranks mostly send the same things.
static ProfileRank *choose_rank(const Profile *profile, LinkType link, bool needs_timeline) {
    ProfileRank *first = NULL, *slowest = NULL;
    g_autoptr(GArray) bandwidths = ARRAY_OF(double);
    double lowest = G_MAXDOUBLE;
    EACH (ProfileRank, rank, profile->ranks) {
        const RankFiles *files = &rank->files;
        g_auto(Traffic) total = rank_traffic(rank, EVERY_STEP);
        if (!total.flows[link] ||
            (needs_timeline && !files->timeline_db && !files->traces->len && !files->kernel_csvs->len))
            continue;
        double bandwidth = traffic_bandwidth(&total, link);
        sample_add(bandwidths, bandwidth);
        first = first ?: rank;
        slowest = bandwidth < lowest ? rank : slowest;
        lowest = MIN(lowest, bandwidth);
    }
    Statistics spread = sample_statistics(bandwidths);
    return spread.max - spread.min < NOTABLE_SHARE * spread.mean ? first : slowest;
}

static bool find_small_packets(CommVerdict *verdict, const ProfileRank *rank, LinkType link) {
    double small_mb = link == LINK_RDMA ? SMALL_RDMA_MB : SMALL_SDMA_MB;
    TrafficSplit split = {.rank = rank, .link = link};
    EACH (const OpRecord, record, rank->records) {
        const Flow *flow = record->traffic.flows[link];
        bool small = flow && flow->size_mb < small_mb;
        if (flow)
            split_add(&split, record, flow, small ? flow->size_mb : 0, small ? flow->time_ms : 0);
    }
    if (split.count <= MANY_SMALL_SHARE * split.all_count)
        return false;
    const char *text = phrase(verdict->pool, "Rank %d moves under %g MB over %s in %s.", rank->id, small_mb,
                              link_name(link), operators_phrase(verdict->pool, split.count, split.all_count));
    split_report(
        verdict, &split, "small_packets", verdict->reference->gb_per_s[link == LINK_RDMA ? LINK_RDMA : LINK_HCCS], text,
        N_("Send more at a time: a larger batch, gradient accumulation, a lower ZeRO stage or a fused optimizer."));
    return true;
}

static void check_small_packets(CommVerdict *verdict) {
    const ProfileRank *sdma = choose_rank(verdict->profile, LINK_SDMA, false),
                      *rdma = choose_rank(verdict->profile, LINK_RDMA, false);
    bool found = sdma && find_small_packets(verdict, sdma, LINK_SDMA);
    found |= rdma && find_small_packets(verdict, rdma, LINK_RDMA);
    if (!found)
        comm_add_check(verdict, "small_packets", sdma || rdma ? CHECK_CLEAR : CHECK_UNKNOWN, NULL,
                       sdma || rdma ? N_("Few operators are small.") : N_("Needs Level1 data."));
}

// Packet sizes are exact to the byte, so this needs no sub-tasks. Profiles hold no addresses, so a misaligned address
// is not seen.
static void check_alignment(CommVerdict *verdict) {
    const ProfileRank *rank = choose_rank(verdict->profile, LINK_SDMA, false);
    if (!rank) {
        comm_add_check(verdict, "misalignment", CHECK_UNKNOWN, NULL, N_("Needs Level1 data of SDMA traffic."));
        return;
    }
    TrafficSplit split = {.rank = rank, .link = LINK_SDMA};
    EACH (const OpRecord, record, rank->records) {
        double size_mb = 0, time_ms = 0;
        for (LinkType link = 0; link < FLOW_LINKS; link++) {
            const Flow *flow = link == LINK_RDMA ? NULL : record->traffic.flows[link];
            for (guint i = 0; flow && i < flow->size_count; i++) {
                double bytes = round(flow->sizes[i].size_mb * 1e6);
                bool misaligned = bytes > ALIGNMENT_BYTES && fmod(bytes, ALIGNMENT_BYTES) != 0;
                size_mb += misaligned ? flow->sizes[i].size_mb * flow->sizes[i].count : 0;
                time_ms += misaligned ? flow->sizes[i].time_ms : 0;
            }
        }
        if (record->traffic.flows[LINK_SDMA])
            split_add(&split, record, record->traffic.flows[LINK_SDMA], size_mb, time_ms);
    }
    const char *text = phrase(verdict->pool, "Rank %d sends sizes that are not multiples of %d bytes in %s.", rank->id,
                              ALIGNMENT_BYTES, operators_phrase(verdict->pool, split.count, split.all_count));
    if (split.count)
        split_report(verdict, &split, "misalignment", verdict->reference->gb_per_s[LINK_HCCS], text,
                     N_("Pad the data to a multiple of 512 bytes for each rank."));
    else
        comm_add_check(verdict, "misalignment", CHECK_CLEAR, NULL,
                       phrase(verdict->pool, "SDMA sizes are multiples of %d bytes.", ALIGNMENT_BYTES));
}

static void split_by_contention(TrafficSplit *split, const ProfileRank *rank, const Timeline *timeline) {
    g_autoptr(GHashTable) matches = timeline_match(timeline, rank);
    g_array_sort(timeline->kernels, task_compare_starts);
    const TimedTask *kernel = (const TimedTask *)(void *)timeline->kernels->data,
                    *end = kernel + timeline->kernels->len;
    EACH (const OpRecord, record, rank->records) {
        const CommOp *op = g_hash_table_lookup(matches, record);
        const Flow *flow = record->traffic.flows[LINK_SDMA];
        if (!op || !flow)
            continue;
        while (kernel < end && (kernel->end_ns <= op->task.start_ns || !strcasestr(kernel->name, "matmul")))
            kernel++;
        bool contended = kernel < end && kernel->start_ns < op->task.end_ns &&
                         traffic_bandwidth(&record->traffic, LINK_SDMA) < CONTENDED_GB_PER_S;
        split_add(split, record, flow, contended ? flow->size_mb : 0, contended ? flow->time_ms : 0);
    }
}

static void check_contention(CommVerdict *verdict) {
    ProfileRank *rank = choose_rank(verdict->profile, LINK_SDMA, true);
    g_autoptr(Timeline) timeline = rank ? timeline_read(verdict->profile, rank, TIMELINE_KERNELS) : NULL;
    if (!timeline || !timeline->kernels->len) {
        comm_add_check(verdict, "contention", CHECK_UNKNOWN, NULL,
                       N_("Needs SDMA traffic, and a timeline database or kernel_details.csv."));
        return;
    }
    TrafficSplit split = {.rank = rank, .link = LINK_SDMA};
    split_by_contention(&split, rank, timeline);
    const char *text = phrase(verdict->pool, "Rank %d runs %s beside a matrix multiplication, at only %s.", rank->id,
                              operators_phrase(verdict->pool, split.count, split.all_count),
                              bandwidth_text(quotient(split.size_mb, split.time_ms)).text);
    if (split.count)
        split_report(verdict, &split, "contention", CONTENDED_GB_PER_S, text,
                     N_("Compare a run in which this communication does not overlap computing."));
    else
        comm_add_check(verdict, "contention", CHECK_CLEAR, NULL,
                       N_("No slow SDMA traffic overlaps a matrix multiplication."));
}

void check_transfers(CommVerdict *verdict) {
    check_small_packets(verdict);
    check_alignment(verdict);
    check_contention(verdict);
}

// One capture cannot show the overhead itself, so this goes by the profiler's settings.
void check_profiling_overhead(CommVerdict *verdict) {
    g_autoptr(GPtrArray) settings = g_ptr_array_new();
    g_autoptr(GArray) ranks = ARRAY_OF(int);
    bool known = false;
    EACH (const ProfileRank, rank, verdict->profile->ranks) {
        known |= rank->has_settings;
        if (rank->costly_settings->len)
            g_array_append_val(ranks, rank->id);
        EACH (char, setting, rank->costly_settings) {
            if (!g_ptr_array_find(settings, setting, NULL))
                g_ptr_array_add(settings, setting);
        }
    }
    g_ptr_array_add(settings, NULL);
    g_autofree char *names = g_strjoinv(", ", (char **)settings->pdata);
    if (ranks->len)
        comm_add_check(
            verdict, "profiling_overhead", CHECK_FOUND,
            phrase(verdict->pool, "Profile again at Level1 without %s, and see whether the problem stays.", names),
            phrase(verdict->pool, "The profiler ran with %s on %s, which slows the host down.", names,
                   ranks_phrase(verdict->pool, ranks)));
    else
        comm_add_check(verdict, "profiling_overhead", known ? CHECK_CLEAR : CHECK_UNKNOWN, NULL,
                       known ? N_("No costly profiler setting was on.") : N_("Needs profiler_info.json."));
}
