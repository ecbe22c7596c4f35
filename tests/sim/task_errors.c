// The block of errors that HCCL logs for a failed task, in each mode of running operators.
#include "tests/sim/heartbeat.h"
#include "tests/sim/stall.h"
#include "tests/sim/startup.h"

typedef enum { MODE_FFTS, MODE_TASKS, MODE_AICPU } Mode;

static const struct {
    const char *g2_prefix, *g3_name;
} MODES[] = {
    [MODE_FFTS] = {"[TaskExceptionHandler][DealExceptionOp]", "HOST"},
    [MODE_TASKS] = {"[TaskExceptionHandler][Callback]", "HOST_TS"},
    [MODE_AICPU] = {"[TaskExceptionHandler][Callback][HOST]", "AICPU"},
};

static const struct {
    const char *name;
    int type, index, count;
} OPERATORS[] = {
    [SIM_TP] = {"AllReduce", 2, 3840, 1048576},
    [SIM_PP] = {"Broadcast", 1, 640, 524288},
    [SIM_DP] = {"ReduceScatter", 7, 320, 8388608},
    [SIM_ALL] = {"AllReduce", 2, 321, 64},
};

typedef struct {
    SimThread thread;
    const SimGroup *group;
    const SimRank *peer;
    int64_t queued_us;
    bool is_copy;
    Mode mode;
    const char *prefix, *tag; // set by say_block
} Task;

const char *sim_operator(const SimGroup *group) {
    return OPERATORS[group->kind].name;
}

static Mode usual_mode(const SimRank *rank) {
    const SimOptions *options = rank->run->options;
    return !options->awaited_ranks ? MODE_FFTS : options->devices == 16 ? MODE_AICPU : MODE_TASKS;
}

static int position(const Task *task, const SimRank *rank) {
    return rank->group_ranks[task->group->kind];
}

static void say_body(Task *task, const char *format, ...) G_GNUC_PRINTF(2, 3);
static void say_body(Task *task, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *body = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    const char *what = task->mode == MODE_FFTS ? sim_spell(task->thread.rank, "FFTS+", "Task") : "Task";
    sim_say(&task->thread, SAY_TASK_ERROR, "%s%s run failed, %s", task->prefix, what, body);
}

static void say_task(Task *task) {
    const char *algorithm = "AlgType(level 0-1-2):[ring-ring-ring].";
    if (task->mode == MODE_FFTS) {
        say_body(task, "base information is streamID:[6], taskID[4417], tag[%s], %s", task->tag, algorithm);
        return;
    }
    sim_say(&task->thread, SAY_TASK_ERROR, "%sTask from HCCL run failed.", task->prefix);
    say_body(task, "base information is streamID:[6], taskID[4417], taskType[%s], tag[%s], %s",
             task->is_copy ? "Memcpy" : "Notify Wait", task->tag, algorithm);
    if (task->is_copy)
        say_body(task,
                 "para information is src:[0x12c1a0200000], dst:[0x12c180400000], size:[0x200000], notify "
                 "id:[0xffffffffffffffff], link type:[HCCS], remote rank:[%d], tag[%s].",
                 position(task, task->peer), task->tag);
    else
        say_body(task,
                 "para information is notify id:[0x00000000000001a8], stage:[ffffffff], remote rank:[%d], tag[%s].",
                 position(task, task->peer), task->tag);
}

static void say_group(Task *task) {
    const SimRank *rank = task->thread.rank;
    const SimGroup *group = task->group;
    if (task->mode == MODE_AICPU)
        say_body(task, "%s information is group:[%s], user define information[], rankSize[%u], rankId[%d %d], tag[%s].",
                 sim_spell(rank, "group", "groupRank"), group->name, group->members->len, position(task, rank),
                 position(task, task->peer), task->tag);
    else
        say_body(task,
                 "groupRank information is group:[%s], user define information[Unspecified], rankSize[%u], rankId[%d], "
                 "tag[%s].",
                 group->name, group->members->len, position(task, rank), task->tag);
}

static void say_operator(Task *task) {
    const SimRank *rank = task->thread.rank;
    SimGroupKind kind = task->group->kind;
    bool reduces = strstr(task->tag, "Reduce");
    g_autofree char *data =
        g_strdup_printf("index[%d], count[%d], %ssrc[0x12c1a0200000], dst[0x12c180400000], dataType[bfloat16].",
                        OPERATORS[kind].index, OPERATORS[kind].count, reduces ? "reduceType[sum], " : "");
    if (task->mode != MODE_AICPU)
        say_body(task, "opData information is timeStamp:[%s], deviceId[%d], %s",
                 sim_header_time(sim_wall_us(rank->run->sim, rank->server, task->queued_us)).text, rank->logical_device,
                 data);
    else if (rank->run->options->dialect == SIM_G3)
        say_body(task, "opData information is deviceId:[%d], %s", rank->logical_device, data);
}

static void say_device_side(Task *task) {
    enum { ALL_GATHER = 6 };
    const SimRank *rank = task->thread.rank;
    SimGroupKind kind = task->group->kind;
    sim_say(
        &task->thread, SAY_AICPU_ERROR,
        "[TaskException][AICPU]base information is streamId:6, sqid:58, head:912, tail:1040, type:%s, localRank:%d, "
        "remoteRank:%d, taskId:4417, notifyId:424, addr1High:0x0, addr1Low:0x0, addr2High:0x0, addr2Low:0x0.",
        task->is_copy ? "SDMA" : "NOTIFY WAIT", position(task, rank), position(task, task->peer));
    sim_say(&task->thread, SAY_AICPU_ERROR,
            "[TaskException]opData information is tag:%s, group:%s, opIndex:%d, count:%d, dataType:11, opType:%d, "
            "rootId:0, dstAddr:0x12c180400000, srcAddr:0x12c1a0200000.",
            task->tag, task->group->name, OPERATORS[kind].index, OPERATORS[kind].count,
            rank->odd_operator ? ALL_GATHER : OPERATORS[kind].type);
}

static void say_block(Task *task) {
    SimRank *rank = task->thread.rank;
    g_autofree char *g3_prefix =
        g_strdup_printf("[TaskExecStage][%s][%s]", task->is_copy ? "RunFailed" : "Timeout", MODES[task->mode].g3_name);
    g_autofree char *tag = g_strdup_printf("%s_%s", rank->odd_operator ? rank->odd_operator : sim_operator(task->group),
                                           task->group->name);
    task->prefix = sim_spell(rank, MODES[task->mode].g2_prefix, g3_prefix);
    task->tag = tag;
    if (task->mode == MODE_AICPU)
        say_device_side(task);
    say_task(task);
    say_group(task);
    say_operator(task);
    sim_say_summary(&task->thread);

    // Some programs destroy their communicators on the way out, and some do not.
    int64_t leave_us = task->thread.at_us + sim_between_us(rank->run, 1, 2);
    if (rank->rank % 4 == 0)
        sim_shut_down(rank, leave_us, 1);
    else
        sim_exit(rank, leave_us, 1);
}

static Task wait_in_ring(SimRank *rank, const SimGroup *group, int64_t since_us, int64_t until_us) {
    return (Task){.thread = {rank, THREAD_RUNTIME, until_us},
                  .group = group,
                  .peer = sim_ring_neighbour(rank, group->kind, -1),
                  .queued_us = since_us,
                  .mode = usual_mode(rank)};
}

void sim_time_out(SimRank *rank, const SimGroup *group, int64_t since_us) {
    Task task = wait_in_ring(rank, group, since_us, since_us + sim_exec_timeout_us(rank->run));
    int timeout_s = rank->run->options->exec_timeout_s, dies = rank->run->options->devices / 8;
    g_autofree char *device = g_strdup_printf("The error from device(chipId:%d, dieId:%d), serial number is 1, ",
                                              rank->device / dies, rank->device % dies);
    if (task.mode == MODE_FFTS)
        sim_say(&task.thread, SAY_RUNTIME_ERROR,
                "ProcessStarsHcclFftsPlusTimeoutErrorInfo:%shccl fftsplus task timeout occurred during task execution, "
                "stream_id:6, sq_id:6, task_id:4417, stuck notify num:1, timeout%s%d%s.",
                device, sim_spell(rank, ":", "="), timeout_s, sim_spell(rank, "", "s"));
    else
        sim_say(&task.thread, SAY_RUNTIME_ERROR,
                "ProcessStarsWaitTimeoutErrorInfo:%snotify wait timeout occurred during task execution, stream_id:6, "
                "sq_id:6, task_id:4417, notify_id=424, timeout=%ds.",
                device, timeout_s);
    say_block(&task);
}

void sim_abort_wait(SimRank *rank, const SimGroup *group, int64_t at_us) {
    Task task = wait_in_ring(rank, group, rank->run->fault_us, at_us);
    rank->failed_in = group;
    sim_say(&task.thread, SAY_RUNTIME_ERROR, "rtStreamSynchronize:ErrCode=507904, desc=[hccl op retry failed]");
    say_block(&task);
}

void sim_fail_copy(SimRank *rank, const SimRank *mate, int64_t at_us) {
    say_block(&(Task){.thread = {rank, THREAD_RUNTIME, at_us},
                      .group = rank->groups[SIM_TP],
                      .peer = mate,
                      .queued_us = at_us,
                      .is_copy = true,
                      .mode = MAX(usual_mode(rank), MODE_TASKS)});
}
