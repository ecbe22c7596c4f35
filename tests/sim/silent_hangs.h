// Hangs that no log shows: only the step lines stop, and the ranks' Python stacks say why.
#pragma once

#include "tests/sim/sim.h"

// They end as sim_scenarios does. Each job is cancelled when it has stood still for `exec_timeout_s`.
extern const SimScenario sim_silent_hangs[];

// A stack is its frames, innermost first: "function file:line;function file:line".
#define SIM_LOOP_FRAMES "train_step /job/train.py:212;train /job/train.py:340;<module> /job/train.py:402"
#define SIM_IN_ALL_REDUCE                                                                                              \
    "all_reduce /env/site-packages/torch/distributed/distributed_c10d.py:2501;"                                        \
    "wrapper /env/site-packages/torch/distributed/c10d_logger.py:81;" SIM_LOOP_FRAMES
#define SIM_IN_LOADER                                                                                                  \
    "read_shard /job/dataset.py:88;fetch /env/site-packages/torch/utils/data/_utils/fetch.py:52;"                      \
    "__next__ /env/site-packages/torch/utils/data/dataloader.py:708;" SIM_LOOP_FRAMES

// Where a rank of such a job is once it stands still.
const char *sim_hung_stack(const Sim *sim, const SimRank *rank);
// As `py-spy dump --json` prints it. Free it with g_free.
char *sim_spy_dump(const char *stack, bool holds_gil);
// As Megatron prints it, with its line end.
char *sim_step_line(int64_t wall_us, int step, int64_t step_us);
