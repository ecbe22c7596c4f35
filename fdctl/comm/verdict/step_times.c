// Rules about how each rank's time divides into computing, communicating and being free.
#include "common/each.h"
#include "fdctl/comm/format.h"
#include "fdctl/comm/statistics.h"
#include "fdctl/comm/verdict/rules.h"

static const double STRONG_CORRELATION = -0.7;
enum { FEWEST_CORRELATED = 4 };

static const StepFigure bound_figures[] = {[BOUND_HOST] = STEP_FREE, [BOUND_DEVICE] = STEP_COMPUTING};

// One figure of each rank of a stage that has all step times.
static GArray *stage_sample(const Profile *profile, int stage, StepFigure figure) {
    GArray *sample = ARRAY_OF(double);
    EACH (const ProfileRank, rank, profile->ranks) {
        if (rank->stage == stage && rank_has_all_steps(profile, rank))
            sample_add(sample, rank_figure_ms(rank, figure));
    }
    return sample;
}

static double excess_ms(const Profile *profile, const ProfileRank *rank, StepFigure figure) {
    g_autoptr(GArray) sample = stage_sample(profile, rank->stage, figure);
    double own_ms = rank_figure_ms(rank, figure);
    return rank_has_all_steps(profile, rank) && sample_statistics(sample).count > 1
               ? own_ms - sample_median_without(sample, own_ms)
               : 0;
}

Bound bound_from_step_times(const Profile *profile, const ProfileRank *rank, double cost_ms) {
    double free_ms = excess_ms(profile, rank, STEP_FREE), computing_ms = excess_ms(profile, rank, STEP_COMPUTING);
    if (MAX(free_ms, computing_ms) < cost_ms / 2)
        return BOUND_UNKNOWN;
    return free_ms > computing_ms ? BOUND_HOST : BOUND_DEVICE;
}

static const char *slow_rank_sentence(Pool *pool, const ProfileRank *rank, Bound bound) {
    const char *who = rank_phrase(pool, rank);
    if (bound == BOUND_HOST)
        return phrase(pool, "%s is host-bound: its card waits for the CPU.", who);
    if (bound == BOUND_DEVICE)
        return phrase(pool, "%s is device-bound: its card computes for longer.", who);
    return phrase(pool, "%s keeps the others waiting.", who);
}

static const char *slow_rank_action(Pool *pool, const ProfileRank *rank, Bound bound) {
    const char *host = *rank->host ? rank->host : phrase(pool, "the host of rank %d", rank->id);
    if (bound == BOUND_HOST)
        return phrase(pool,
                      "On %s, look at other processes on the CPUs, CPU binding, data loading and garbage collection.",
                      host);
    if (bound == BOUND_DEVICE)
        return phrase(pool,
                      "Compare the kernels' input shapes across ranks. If they are equal, check the card's frequency "
                      "and temperature on %s, starting with `npu-smi info`.",
                      host);
    if (rank->files.timeline_db)
        return phrase(pool, "Compare the timeline of rank %d with that of a healthy rank, just before that operator.",
                      rank->id);
    return phrase(pool, "Profile rank %d and a healthy rank with the export type db, to tell host from device.",
                  rank->id);
}

cJSON *report_slow_rank(CommVerdict *verdict, const ProfileRank *rank, Bound bound, double cost_ms,
                        const char *evidence) {
    Pool *pool = verdict->pool;
    cJSON *finding = comm_add_finding(verdict, SLOW_CARD, "slow_rank", cost_ms, slow_rank_action(pool, rank, bound),
                                      sentences_join(pool, slow_rank_sentence(pool, rank, bound), evidence));
    comm_blame_rank(finding, rank->id);
    if (bound_name(bound))
        cJSON_AddStringToObject(finding, "bound", bound_name(bound));
    return finding;
}

// The stages that have step times, ascending, as doubles.
static GArray *list_stages(const Profile *profile) {
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    GArray *stages = ARRAY_OF(double);
    EACH (const ProfileRank, rank, profile->ranks) {
        if (rank_has_all_steps(profile, rank) && g_hash_table_add(seen, GINT_TO_POINTER(rank->stage)))
            sample_add(stages, rank->stage);
    }
    sample_statistics(stages);
    return stages;
}

typedef struct {
    double r;
    int stage;
    Bound bound;
    bool measured;
} Correlation;

static void correlate(const CommVerdict *verdict, int stage, Bound bound, Correlation *strongest) {
    g_autoptr(GArray) busy = stage_sample(verdict->profile, stage, bound_figures[bound]);
    g_autoptr(GArray) communicating = stage_sample(verdict->profile, stage, STEP_NOT_OVERLAPPED);
    if (busy->len < FEWEST_CORRELATED)
        return;
    strongest->measured = true;
    double r = sample_correlation(busy, communicating);
    Statistics spread = sample_statistics(busy);
    if (spread.max - spread.min > comm_threshold_ms(verdict, NOTABLE_SHARE) && r < strongest->r)
        *strongest = (Correlation){r, stage, bound, true};
}

// Where operators cannot be compared, the step times alone can single a rank out.
static void blame_extreme_rank(CommVerdict *verdict, const Correlation *correlation) {
    StepFigure figure = bound_figures[correlation->bound];
    g_autoptr(GArray) sample = stage_sample(verdict->profile, correlation->stage, figure);
    Statistics spread = sample_statistics(sample);
    double cost_ms = spread.max - spread.median;
    if (cost_ms < MAX(comm_threshold_ms(verdict, NOTABLE_SHARE), 3 * (spread.median - spread.min)))
        return;
    NumberText cost = duration_text(cost_ms);
    const char *evidence =
        correlation->bound == BOUND_HOST
            ? phrase(verdict->pool, "It stands idle for %s longer than the others, which wait for it.", cost.text)
            : phrase(verdict->pool, "It computes for %s longer than the others, which wait for it.", cost.text);
    EACH (const ProfileRank, rank, verdict->profile->ranks) {
        if (rank->stage == correlation->stage && rank_figure_ms(rank, figure) == spread.max)
            report_slow_rank(verdict, rank, correlation->bound, cost_ms, evidence);
    }
}

static void report_correlation(CommVerdict *verdict, const Correlation *correlation) {
    Pool *pool = verdict->pool;
    g_autoptr(GArray) sample = stage_sample(verdict->profile, correlation->stage, STEP_NOT_OVERLAPPED);
    double least_ms = sample_statistics(sample).min;
    g_autoptr(GArray) least = ARRAY_OF(int);
    EACH (const ProfileRank, rank, verdict->profile->ranks) {
        if (rank->stage == correlation->stage && rank_figure_ms(rank, STEP_NOT_OVERLAPPED) == least_ms)
            g_array_append_val(least, rank->id);
    }
    const char *action =
        phrase(pool, "Look first at %s, where communication takes the least time.", ranks_phrase(pool, least));
    const char *text = correlation->bound == BOUND_HOST
                           ? phrase(pool,
                                    "Ranks that stand idle for longer spend less time communicating (r = %.2f), so the "
                                    "others wait for them.",
                                    correlation->r)
                           : phrase(pool,
                                    "Ranks that compute for longer spend less time communicating (r = %.2f), so the "
                                    "others wait for them.",
                                    correlation->r);
    cJSON *check = comm_add_check(verdict, "correlation", CHECK_FOUND, action, text);
    cJSON_AddNumberToObject(check, "r", ratio(correlation->r, 1));
}

void check_correlation(CommVerdict *verdict) {
    g_autoptr(GArray) stages = list_stages(verdict->profile);
    Correlation strongest = {0};
    EACH_IN_ARRAY (const double, stage, stages) {
        correlate(verdict, (int)*stage, BOUND_HOST, &strongest);
        correlate(verdict, (int)*stage, BOUND_DEVICE, &strongest);
    }
    if (!strongest.measured) {
        comm_add_check(
            verdict, "correlation", CHECK_UNKNOWN, NULL,
            phrase(verdict->pool, "Needs the step times of %d ranks of one pipeline stage.", FEWEST_CORRELATED));
    } else if (strongest.r > STRONG_CORRELATION) {
        comm_add_check(verdict, "correlation", CHECK_CLEAR, NULL,
                       N_("Neither free nor computing time explains the communication time."));
    } else {
        report_correlation(verdict, &strongest);
        if (!verdict->profile->operators->len)
            blame_extreme_rank(verdict, &strongest);
    }
}

void find_uneven_stages(CommVerdict *verdict) {
    g_autoptr(GArray) stages = list_stages(verdict->profile);
    int heaviest = 0, lightest = 0;
    double most_ms = 0, least_ms = G_MAXDOUBLE;
    EACH_IN_ARRAY (const double, stage, stages) {
        g_autoptr(GArray) computing = stage_sample(verdict->profile, (int)*stage, STEP_COMPUTING);
        double fastest_ms = sample_statistics(computing).min; // so that one slow card does not count as its stage
        heaviest = fastest_ms > most_ms ? (int)*stage : heaviest;
        lightest = fastest_ms < least_ms ? (int)*stage : lightest;
        most_ms = MAX(most_ms, fastest_ms);
        least_ms = MIN(least_ms, fastest_ms);
    }
    if (most_ms - least_ms < comm_threshold_ms(verdict, NOTABLE_SHARE))
        return;
    g_autoptr(GArray) members = ARRAY_OF(int);
    EACH (const ProfileRank, rank, verdict->profile->ranks) {
        if (rank->stage == heaviest)
            g_array_append_val(members, rank->id);
    }
    Pool *pool = verdict->pool;
    const char *text = phrase(pool,
                              "Pipeline stage %d (%s) computes for %s and stage %d for %s, so the lighter one waits. "
                              "That points to the split of the model rather than to a card.",
                              heaviest, ranks_phrase(pool, members), duration_text(most_ms).text, lightest,
                              duration_text(least_ms).text);
    cJSON *finding = comm_add_finding(verdict, UNEVEN_STAGES, "uneven_stages", most_ms - least_ms,
                                      phrase(pool, "Move layers from stage %d to stage %d.", heaviest, lightest), text);
    cJSON_AddNumberToObject(finding, "stage", heaviest);
    EACH_IN_ARRAY (const int, rank, members)
        comm_name_related_rank(finding, *rank);
}
