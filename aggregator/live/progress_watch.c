#include "aggregator/live/progress_watch.h"

#include "aggregator/live/agent_requests.h"
#include "aggregator/live/jobs.h"
#include "common/each.h"
#include "common/limits.h"

#define BUSY FD__STALL__COUNTERS__BUSY
#define QUIET FD__STALL__COUNTERS__QUIET

// Steps that a node may not have been able to send are not overdue.
#define HEARD_WITHIN_US (8 * US_PER_S)
#define READING_GAP_US (15 * US_PER_S)
// Counters may be quiet this long until a whole step has shown how long they usually are.
#define QUIET_IN_FIRST_STEP_US (600 * US_PER_S)
#define UPDATE_GAP_US (4 * US_PER_S)
#define LONGEST_SPAN_US (10 * US_PER_S)
// Dumps come further apart as a stall ages, up to these. A large job's cost the aggregator more.
#define LONGEST_DUMP_GAP_US (600 * US_PER_S)
#define IDLE_DUMP_GAP_US (3600 * US_PER_S)
#define HUNG_DUMP_GAP_US (300 * US_PER_S)
#define DUMP_GAP_A_NODE_US (US_PER_S / 32)
// After a burst, a job whose step time keeps jumping is sampled once an hour.
#define SAMPLE_GAP_US (3600 * US_PER_S)
#define SLOWER_AGAIN 1.1
enum { SAMPLE_BURST = 8, ROUNDS_OF_SLOWDOWN = 3, STEPS_A_ROUND = 10, DUMP_GAP_SHARE = 4 };

typedef struct {
    Fleet *fleet;
    FleetJob *job;
    JobProgress *progress;
    const WatchSettings *settings;
    int64_t now_us;
    PaceView pace;
    WorkView ports, cores;
} WatchedJob;

static const ReportProgress *judged_progress(const FleetJob *job) {
    static const ReportProgress unknown = {.step = -1, .total = -1};
    return job->verdict.latest ? &job->verdict.latest->report->progress : &unknown;
}

static bool steps_are_overdue(const WatchedJob *watched) {
    const PaceView *pace = &watched->pace;
    const FleetNode *node = pace->counts_steps ? fleet_find_node(watched->fleet, pace->node) : NULL;
    return node && watched->now_us - node->record.heard_us < HEARD_WITHIN_US &&
           watched->now_us - pace->last_us >= MAX(watched->settings->hang_after_us, pace->patience_us);
}

// When the counters last showed work, if that is too long ago; else 0. A reading covers the time before it, so less of
// the wait is left by then.
static int64_t quiet_since_us(const WatchedJob *watched, const WorkView *work) {
    int64_t since_us = MAX(work->last_us, watched->pace.last_us);
    int64_t limit_us = MAX(watched->settings->hang_after_us * 2 / 3, 2 * work->usual_gap_us - READING_GAP_US);
    if (watched->pace.counts_steps)
        limit_us = MAX(limit_us,
                       work->gap_in_step_us < 0 ? QUIET_IN_FIRST_STEP_US : 2 * work->gap_in_step_us - READING_GAP_US);
    return work->state == QUIET && watched->now_us - since_us >= limit_us ? since_us : 0;
}

static int64_t stalled_since_us(const WatchedJob *watched) {
    if (watched->pace.is_idle)
        return 0;
    if (steps_are_overdue(watched))
        return watched->pace.last_us;
    if (watched->ports.state == BUSY)
        return 0;
    return quiet_since_us(watched, &watched->ports) ?: quiet_since_us(watched, &watched->cores);
}

static void write_stall(const WatchedJob *watched, Fd__Stall stall) {
    stall.has_since_us = stall.has_stacks_from_us = stall.has_step = stall.has_steps_are_overdue = stall.has_ports =
        true;
    stall.has_cores = stall.has_announced = stall.has_after_last_step = stall.has_is_server = true;
    stall.has_pause_limit_us = stall.has_is_over = true;
    Fd__Event event = FD__EVENT__INIT;
    event.time_us = event.wall_us = watched->now_us;
    event.fact_case = FD__EVENT__FACT_STALL;
    event.stall = &stall;
    jobs_add_event(watched->fleet, watched->job, fleet_number(watched->fleet, &event), watched->now_us);
}

static void ask(const WatchedJob *watched, Fd__Request__Kind kind, int64_t span_us) {
    agent_requests_make(watched->fleet, watched->job, kind, span_us, watched->now_us);
}

static void ask_for_stacks(const WatchedJob *watched) {
    ask(watched, FD__REQUEST__KIND__DUMP_STALLED, MIN(watched->settings->hang_after_us / 3, LONGEST_SPAN_US));
}

static void open_stall(const WatchedJob *watched, int64_t since_us) {
    const PaceView *pace = &watched->pace;
    Fd__Stall stall = FD__STALL__INIT;
    stall.since_us = since_us;
    stall.step = pace->step;
    stall.steps_are_overdue = steps_are_overdue(watched);
    stall.ports = watched->ports.state;
    stall.cores = watched->cores.state;
    stall.announced = pace->announced;
    stall.after_last_step = pace->after_last_step;
    stall.is_server = pace->is_server;
    stall.pause_limit_us = watched->settings->pause_limit_us;
    write_stall(watched, stall);
    ask_for_stacks(watched);
    if (stall.ports != BUSY)
        ask(watched, FD__REQUEST__KIND__CHECK_DEVICES, 0);
}

// It takes a sign of progress. After a restart of the aggregator, the signs that there is none may be missing.
static bool has_gone_on(const WatchedJob *watched) {
    const Fd__Stall *stall = &watched->progress->stall;
    const WorkView *work = stall->ports && watched->ports.state ? &watched->ports : &watched->cores;
    bool was_interrupted = watched->progress->interrupted_us > stall->since_us;
    bool works_again =
        (work->state == BUSY && work->last_us > stall->since_us) ||
        (stall->cores == QUIET && watched->cores.state == BUSY && watched->cores.last_us > stall->since_us);
    return watched->pace.last_us > stall->since_us || ((!stall->steps_are_overdue || was_interrupted) && works_again);
}

static void close_stall(const WatchedJob *watched) {
    Fd__Stall stall = watched->progress->stall;
    stall.is_over = true;
    if (watched->progress->interrupted_us < stall.since_us)
        stall.mistaken_for = EVENT_STRING(judged_progress(watched->job)->signature);
    write_stall(watched, stall);
}

// Stacks that were taken while the devices worked do not say why they have stopped since.
static void update_stall(const WatchedJob *watched) {
    const Fd__Stall *written = &watched->progress->stall;
    Fd__Stall stall = *written;
    stall.steps_are_overdue |= steps_are_overdue(watched);
    stall.ports = watched->ports.state ?: stall.ports;
    stall.cores = watched->cores.state ?: stall.cores;
    stall.announced = watched->pace.counts_steps ? watched->pace.announced : stall.announced;
    bool has_fallen_quiet = (written->ports == BUSY && stall.ports == QUIET) ||
                            (written->cores == BUSY && stall.cores == QUIET) ||
                            (written->announced && !stall.announced);
    if (stall.steps_are_overdue == written->steps_are_overdue && stall.ports == written->ports &&
        stall.cores == written->cores && stall.announced == written->announced)
        return;
    if (has_fallen_quiet) {
        ask_for_stacks(watched);
        ask(watched, FD__REQUEST__KIND__CHECK_DEVICES, 0);
        stall.stacks_from_us = watched->progress->requests[FD__REQUEST__KIND__DUMP_STALLED].id;
    }
    write_stall(watched, stall);
}

static void follow_stall(const WatchedJob *watched) {
    const JobProgress *progress = watched->progress;
    ProgressState state = judged_progress(watched->job)->state;
    if (state != PROGRESS_HUNG && watched->now_us - progress->stall_written_us >= UPDATE_GAP_US)
        update_stall(watched);
    int64_t age_us = watched->now_us - progress->stall.since_us;
    bool is_harmless = state == PROGRESS_IDLE || progress->stall.ports == BUSY;
    int64_t gap_us = state == PROGRESS_HUNG ? HUNG_DUMP_GAP_US
                     : is_harmless          ? MIN(age_us, IDLE_DUMP_GAP_US)
                                            : MIN(age_us / DUMP_GAP_SHARE, LONGEST_DUMP_GAP_US);
    gap_us =
        MAX(gap_us, MAX(watched->settings->hang_after_us, g_hash_table_size(watched->job->parts) * DUMP_GAP_A_NODE_US));
    if (ABS(watched->now_us - progress->requests[FD__REQUEST__KIND__DUMP_STALLED].id) >= gap_us)
        ask_for_stacks(watched);
}

static bool has_named_slow_rank(const FleetJob *job) {
    EACH (const Finding, warning, judged_progress(job)->warnings)
        if (warning->places->len)
            return true;
    return false;
}

// A few rounds for each slowdown, or until a rank is named; and anew when it gets worse.
static void follow_slowdown(const WatchedJob *watched) {
    JobProgress *progress = watched->progress;
    const PaceView *pace = &watched->pace;
    if (!pace->slower_since_us || (double)pace->step_us > SLOWER_AGAIN * (double)progress->sampled_step_us)
        progress->rounds_in_slowdown = 0;
    AgentRequest last = progress->requests[FD__REQUEST__KIND__SAMPLE_STACKS];
    if (!pace->slower_since_us || pace->is_server || watched->job->open < 2 ||
        pace->stepped_us - pace->slower_since_us < watched->settings->hang_after_us / 3 ||
        watched->now_us < agent_request_due_us(last) + UPDATE_GAP_US ||
        progress->rounds_in_slowdown >= (has_named_slow_rank(watched->job) ? 1 : ROUNDS_OF_SLOWDOWN) ||
        progress->samples_booked_until_us > watched->now_us + SAMPLE_BURST * SAMPLE_GAP_US)
        return;
    progress->rounds_in_slowdown++;
    progress->sampled_step_us = pace->step_us;
    progress->samples_booked_until_us = MAX(progress->samples_booked_until_us, watched->now_us) + SAMPLE_GAP_US;
    ask(watched, FD__REQUEST__KIND__SAMPLE_STACKS,
        MIN(MAX(STEPS_A_ROUND * pace->step_us, watched->settings->hang_after_us), LIMIT_SAMPLE_S * US_PER_S));
}

static void watch_job(const WatchedJob *watched) {
    const JobProgress *progress = watched->progress;
    int64_t since_us = progress->stall.since_us ? 0 : stalled_since_us(watched);
    if (since_us)
        open_stall(watched, since_us);
    else if (!progress->stall.since_us)
        follow_slowdown(watched);
    else if (has_gone_on(watched))
        close_stall(watched);
    // Once a rank has gone, the stacks of the others show only how the job ends.
    else if (progress->interrupted_us < progress->stall.since_us)
        follow_stall(watched);
}

void progress_watch_tick(Fleet *fleet, const WatchSettings *settings, int64_t now_us) {
    if (!settings->hang_after_us || now_us < fleet->waiting_until_us)
        return;
    EACH_VALUE (FleetJob, job, fleet->jobs) {
        DeviceWork *devices = job->progress->devices;
        if (job->record.end != JOB_RUNNING || !job->live)
            continue;
        device_work_drop_stale(devices, now_us);
        watch_job(&(WatchedJob){fleet, job, job->progress, settings, now_us, pace_view(job->progress->pace),
                                device_work_view(devices, SIGNAL_PORTS), device_work_view(devices, SIGNAL_CORES)});
    }
}

ReportProgress progress_of_job(const FleetJob *job) {
    ReportProgress progress = *judged_progress(job);
    PaceView pace = pace_view(job->progress->pace);
    if (!job->progress->stall.since_us && pace.counts_steps)
        progress = pace_progress(&pace);
    else if (!job->progress->stall.since_us && progress.state > PROGRESS_RUNNING)
        progress.state = PROGRESS_RUNNING;
    return progress;
}
