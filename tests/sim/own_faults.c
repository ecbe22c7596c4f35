#include "tests/sim/own_faults.h"

#include "tests/sim/say.h"

// The wording around the code is not published.
static void say_code(SimThread *thread, const char *call, int code, const char *meaning) {
    sim_say(thread, SAY_RUNTIME_ERROR, "%s:ErrCode=%d, desc=[%s]", call, code, meaning);
}

static void give_up(const SimThread *thread) {
    sim_exit(thread->rank, thread->at_us + sim_between_us(thread->rank->run, 1, 2), 1);
}

void sim_ai_core_fails(SimRank *rank, int64_t at_us) {
    SimThread thread = {rank, THREAD_RUNTIME, at_us};
    sim_say(&thread, SAY_RUNTIME_ERROR,
            "PrintErrorInfoForDavinciTask:%s failed, device_id=%d, stream_id=2, report_stream_id=2, task_id=4409, "
            "flip_num=0, fault kernel_name=GatherV2_17, program id=41, hash=7120583346920117734.",
            sim_spell(rank, "Aicore kernel execute", "[DFX_INFO]AI Core kernel execution"), rank->logical_device);
    say_code(&thread, "rtStreamSynchronize", 507015, "aicore exception");
    give_up(&thread);
}

static SimThread fail_allocation(SimRank *rank, int64_t at_us) {
    SimThread thread = {rank, THREAD_MAIN, at_us};
    sim_say(&thread, SAY_RUNTIME_ERROR,
            "DevMemAllocHugePageManaged:[drv api] halMemAlloc failed:size=4294967296(%s), type=2, moduleId=33, "
            "drvFlag=2377900603261207552, drvRetCode=6, device_id=%d!",
            sim_spell(rank, "Byte", "bytes"), rank->logical_device);
    say_code(&thread, "rtMalloc", 207001, "driver error:out of memory");
    return thread;
}

void sim_memory_runs_out(SimRank *rank, int64_t at_us) {
    SimThread thread = fail_allocation(rank, at_us);
    give_up(&thread);
}

void sim_allocator_recovers(SimRank *rank, int64_t at_us) {
    SimThread thread = fail_allocation(rank, at_us);
    sim_say(&thread, SAY_APP_ERROR,
            "NPUCachingAllocator.cpp:malloc:1103: \"[PTA]:\"Get a block from the existing pool failed. Try to free "
            "cached blocks and reallocate. This error log can be ignored.\"\"");
}

void sim_chip_fails(SimRank *rank, int64_t at_us) {
    SimThread thread = {rank, THREAD_RUNTIME, at_us};
    if (rank->run->options->seed % 2)
        sim_say(&thread, SAY_RUNTIME_ERROR, "ReportHeartBreakProcV2:Device[%d] lost heartbeat.", rank->logical_device);
    else
        say_code(&thread, "rtStreamSynchronize", 507054, "hbm Multi-bit ECC error");
    give_up(&thread);
}
