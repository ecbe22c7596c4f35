#include "common/frames.h"

#include <fnmatch.h>
#include <glib.h>
#include <string.h>

// The first row that fits decides. Functions are patterns of fnmatch, joined by "|"; NULL fits any. `path` is a folder
// or a file, at the start of the frame's path or after a slash.
static const struct {
    FrameKind kind;
    const char *path, *functions;
} rows[] = {
    {FRAME_PAIRWISE, "distributed_c10d.py",
     "send|recv|isend|irecv|batch_isend_irecv|send_object_list|recv_object_list"},
    {FRAME_PAIRWISE, "p2p_communication.py", NULL},
    {FRAME_PAIRWISE, "torch/distributed/pipelining/", NULL},
    {FRAME_PAIRWISE, "deepspeed/runtime/pipe/", NULL},
    {FRAME_PAIRWISE, NULL, "forward_backward_pipelining_with*|_communicate_shapes"},
    {FRAME_START_UP, NULL, "init_process_group|build_train_valid_test_data*|load_dataset"},
    {FRAME_COLLECTIVE, "distributed_c10d.py", NULL},
    {FRAME_COLLECTIVE, "c10d_logger.py", NULL},

    // These recompute activations, and save nothing.
    {FRAME_PLAIN, "torch/utils/checkpoint.py", NULL},
    {FRAME_PLAIN, "tensor_parallel/", "checkpoint|save_*"},
    {FRAME_PLAIN, "activation_checkpointing/", NULL},
    {FRAME_PLAIN, NULL, "save_for_backward"},
    {FRAME_CHECKPOINT, "torch/serialization.py", NULL},
    {FRAME_CHECKPOINT, "torch_npu/utils/serialization.py", NULL},
    {FRAME_CHECKPOINT, "mindspore/train/serialization.py", NULL},
    {FRAME_CHECKPOINT, "torch/distributed/checkpoint/", NULL},
    {FRAME_CHECKPOINT, "dist_checkpointing/", NULL},
    {FRAME_CHECKPOINT, "safetensors/", NULL},
    {FRAME_CHECKPOINT, NULL,
     "*save*checkpoint*|*write*checkpoint*|*load*checkpoint*|*save*ckpt*|*load*ckpt*|save_pretrained|from_pretrained|"
     "checkpoint|save|save_*"},
    // Compiled code runs through these.
    {FRAME_PLAIN, "torch/_inductor/output_code.py", NULL},
    {FRAME_PLAIN, "torch/_inductor/utils.py", NULL},
    {FRAME_PLAIN, "torch/_inductor/runtime/", "run"},
    {FRAME_COMPILING, "torch/_inductor/", NULL},
    {FRAME_COMPILING, "torch/_dynamo/convert_frame.py", NULL},
    {FRAME_COMPILING, "torchair/", "*compile*|*optimize*|load"},
    {FRAME_COMPILING, "triton/compiler/", NULL},
    {FRAME_COMPILING, "tbe/", NULL},
    {FRAME_COMPILING, "cpp_extension.py", NULL},
    {FRAME_COMPILING, "file_baton.py", NULL},
    {FRAME_COMPILING, "mindspore/", "compile"},
    {FRAME_EVALUATION, NULL,
     "evaluate*|_evaluate|evaluation*|run_eval*|do_eval*|eval|eval_*|prediction_loop|"
     "validate|_validate|validate_model|validate_epoch|validation*|run_validation|estimate_loss"},
    // The RL phases, and SGLang's idle loop (recv_requests), are unconfirmed by stacks of real jobs.
    {FRAME_RL_PHASE, "verl/workers/rollout/", NULL},
    {FRAME_RL_PHASE, NULL, "generate_sequences|rollout*|*_rollout|update_weights*|sync_*weights|compute_reward*"},
    {FRAME_IDLE, "shm_broadcast.py", "dequeue|acquire_read"},
    {FRAME_IDLE, NULL, "_process_input_queue|recv_requests"},
    {FRAME_ACTOR_LOOP, "ray/", "main_loop"},

    {FRAME_LOADER, "torch/utils/data/", NULL},
    {FRAME_LOADER, "dataloader.py", "__next__|_next_data|_get_data|_try_get_data"},
    {FRAME_LOADER, "mindspore/dataset/", NULL},

    {FRAME_DEVICE_WAIT, "torch_npu/", "synchronize"},
    {FRAME_DEVICE_WAIT, "torch/", "synchronize"},
    {FRAME_DEVICE_WAIT, "torch/nn/parallel/distributed.py", NULL},
    {FRAME_DEVICE_WAIT, NULL, "get_grad_norm_fp32|asnumpy"},
    {FRAME_OPAQUE, NULL, "_engine_run_backward|custom_backward|_exec_pip"},
    {FRAME_OPAQUE, "torch/autograd/", "backward"},
    {FRAME_OPAQUE, "torch/distributed/", NULL},

    {FRAME_LOCK, "threading.py", "wait|wait_for|acquire|__enter__|join|_wait_for_tstate_lock|_shutdown"},
    {FRAME_LOCK, "multiprocessing/synchronize.py", NULL},
    {FRAME_LOCK, "filelock/", NULL},
    {FRAME_HOST_CALL, "socket.py", NULL},
    {FRAME_HOST_CALL, "ssl.py", NULL},
    {FRAME_HOST_CALL, "selectors.py", NULL},
    {FRAME_HOST_CALL, "subprocess.py", NULL},
    {FRAME_HOST_CALL, "multiprocessing/connection.py", NULL},
    {FRAME_HOST_CALL, "multiprocessing/popen_fork.py", NULL},
    {FRAME_HOST_CALL, "urllib3/", NULL},
    {FRAME_HOST_CALL, "logging/", NULL},
};

static bool has_part(const char *file, const char *part) {
    for (const char *at = file; (at = strstr(at, part)); at++)
        if (at == file || at[-1] == '/')
            return true;
    return false;
}

static bool is_among(const char *function, const char *patterns) {
    for (const char *end; *patterns; patterns = end + (*end != '\0')) {
        char pattern[64];
        end = strchrnul(patterns, '|');
        g_strlcpy(pattern, patterns, MIN((size_t)(end - patterns) + 1, sizeof pattern));
        if (fnmatch(pattern, function, 0) == 0)
            return true;
    }
    return false;
}

FrameKind frame_kind(const Fd__Frame *frame) {
    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++)
        if ((!rows[i].path || has_part(frame->file, rows[i].path)) &&
            (!rows[i].functions || is_among(frame->function, rows[i].functions)))
            return rows[i].kind;
    return FRAME_PLAIN;
}

FrameAuthor frame_author(const Fd__Frame *frame) {
    static const char *const runtimes[] = {"<frozen ",   "torch/",        "torch_npu/",
                                           "mindspore/", "ray/_private/", "threading.py",
                                           "queue.py",   "selectors.py",  "multiprocessing/"};
    for (size_t i = 0; i < G_N_ELEMENTS(runtimes); i++)
        if (has_part(frame->file, runtimes[i]))
            return AUTHOR_RUNTIME;
    // These are often run from a copy of their source.
    static const char *const frameworks[] = {"megatron/",    "mindspeed/", "mindspeed_llm/",
                                             "mindformers/", "deepspeed/", "transformers/",
                                             "verl/",        "vllm/",      "vllm_ascend/"};
    for (size_t i = 0; i < G_N_ELEMENTS(frameworks); i++)
        if (has_part(frame->file, frameworks[i]))
            return AUTHOR_PACKAGE;
    if (strstr(frame->file, "-packages/"))
        return AUTHOR_PACKAGE;
    return strstr(frame->file, "/lib/python3") || strstr(frame->file, "/lib64/python3") ? AUTHOR_RUNTIME : AUTHOR_JOB;
}

unsigned frames_own(const Fd__Frame *const *frames, unsigned count) {
    unsigned own = 0;
    FrameAuthor best = AUTHOR_RUNTIME;
    for (unsigned i = 0; i < count && best != AUTHOR_JOB; i++) {
        FrameAuthor author = frame_author(frames[i]);
        // A script that only calls into an installed trainer says less than that trainer's frames.
        bool is_entry = best == AUTHOR_PACKAGE && (i + 2 >= count || g_str_equal(frames[i]->function, "<module>"));
        if (author < best && !is_entry) {
            best = author;
            own = i;
        }
    }
    return own;
}
