#include "agent/collect/process/environment.h"

#include "common/text.h"

enum { VARIABLE_BYTES = 4096, JOB_ID_BYTES = 200 };

// clang-format off
static const char *const shared_names[] = {
    "FD_JOB_ID", "MINDX_TASK_ID", "APP_TYPE", "MA_VJ_NAME",
    "SLURM_JOB_ID", "SLURM_STEP_ID", "SLURM_RESTART_COUNT", "SLURM_PROCID", "SLURM_NTASKS",
    "TORCHELASTIC_RUN_ID", "TORCHELASTIC_RESTART_COUNT", "MASTER_ADDR", "MASTER_PORT",
    "RANK", "LOCAL_RANK", "WORLD_SIZE", "LOCAL_WORLD_SIZE", "RANK_ID", "RANK_SIZE", "RANK_TABLE_FILE",
    "ASCEND_VISIBLE_DEVICES", "ASCEND_RT_VISIBLE_DEVICES", "ASCEND_DEVICE_ID",
    "ASCEND_GLOBAL_LOG_LEVEL", "ASCEND_MODULE_LOG_LEVEL", "ASCEND_GLOBAL_EVENT_ENABLE",
    "ASCEND_LOG_PRINT_TO_STDOUT", "ASCEND_SLOG_PRINT_TO_STDOUT", "PROFILING_MODE", "PROFILER_SAMPLECONFIG",
    "HCCL_BUFFSIZE", "HCCL_CONNECT_TIMEOUT", "HCCL_EXEC_TIMEOUT", "HCCL_EVENT_TIMEOUT",
    "HCCL_RDMA_TIMEOUT", "HCCL_RDMA_RETRY_CNT", "HCCL_RDMA_TC", "HCCL_RDMA_SL",
    "HCCL_DFS_CONFIG", "HCCL_DIAGNOSE_ENABLE", "HCCL_ENTRY_LOG_ENABLE", "HCCL_OP_EXPANSION_MODE",
    NULL,
};

static const char *const local_names[] = {
    "ASCEND_PROCESS_LOG_PATH", "ASCEND_WORK_PATH", "MINDIE_LOG_PATH", "MIES_INSTALL_PATH", "TZ",
    "FD_JOB_NAME", "SLURM_JOB_NAME", "RAY_JOB_ID", "RAY_RAYLET_PID", "ASCEND_HOME_PATH",
    "TORCHELASTIC_MAX_RESTARTS", "CROSS_RANK", "CROSS_SIZE", "MS_NODE_ID", "MS_ROLE",
    "PET_MASTER_ADDR", "PET_MASTER_PORT", "PET_RDZV_ID", "PET_RDZV_BACKEND", "PET_RDZV_ENDPOINT", "PET_STANDALONE",
    NULL,
};
// clang-format on

// In order of precedence.
static const char *const id_names[] = {"FD_JOB_ID", "MINDX_TASK_ID", "SLURM_JOB_ID", "MA_VJ_NAME", NULL};
static const char *const job_names[] = {"FD_JOB_NAME", "SLURM_JOB_NAME", "MA_VJ_NAME", NULL};

// Launchers that start one process for each rank: the variable with its number, and one that only they set.
static const struct {
    const char *rank, *proof;
} launchers[] = {
    {"RANK", "TORCHELASTIC_RUN_ID"}, // torchrun, torch.distributed.launch
    {"RANK", "CROSS_RANK"},          // DeepSpeed
    {"RANK_ID", "MS_NODE_ID"},       // msrun
};

bool environment_is_shared(const char *name) {
    return g_strv_contains(shared_names, name);
}

GStrv environment_select(Span block) {
    GStrv selected = g_new0(char *, 1);
    for (Span variable; span_split(&block, '\0', &variable);) {
        Span name_span = span_before(variable, "=");
        if (!name_span.at || variable.len > VARIABLE_BYTES)
            continue;
        g_autofree char *name = g_strndup(variable.at, variable.len);
        name[name_span.len] = '\0';
        if (environment_is_shared(name) || g_strv_contains(local_names, name))
            selected = g_environ_setenv(selected, name, name + name_span.len + 1, FALSE);
    }
    return selected;
}

const char *environment_get(GStrv environment, const char *name) {
    const char *value = g_environ_getenv(environment, name);
    return value && *value ? value : NULL;
}

int environment_number(GStrv environment, const char *name) {
    const char *text = environment_get(environment, name);
    guint64 number = 0;
    return text && g_ascii_string_to_unsigned(text, 10, 0, G_MAXINT, &number, NULL) ? (int)number : -1;
}

static const char *first_of(GStrv environment, const char *const *names) {
    const char *value = NULL;
    for (; *names && !value; names++)
        value = environment_get(environment, *names);
    return value;
}

static char *torchrun_job(GStrv environment, const char *node) {
    const char *run = environment_get(environment, "TORCHELASTIC_RUN_ID");
    if (run && !g_str_equal(run, "none"))
        return g_strdup(run);
    const char *address = environment_get(environment, "MASTER_ADDR");
    const char *port = environment_get(environment, "MASTER_PORT");
    if (!address || !port)
        return g_strdup("");
    bool local = g_str_has_prefix(address, "127.") || g_str_equal(address, "localhost") || g_str_equal(address, "::1");
    return g_strconcat(local ? node : address, ":", port, NULL);
}

char *environment_job(GStrv environment, const char *node) {
    g_autofree char *job = g_strdup(first_of(environment, id_names)) ?: torchrun_job(environment, node);
    return text_clean(span_of(job), JOB_ID_BYTES);
}

bool environment_has_job_id(GStrv environment) {
    return first_of(environment, id_names) != NULL;
}

const char *environment_ray_job(GStrv environment) {
    const char *job = environment_get(environment, "RAY_JOB_ID");
    // Ray starts some workers before it has a job for them.
    return g_strcmp0(job, "ffffffff") == 0 ? NULL : job;
}

const char *environment_job_name(GStrv environment) {
    // For MindIE the operator puts the service's label here, and for training the job's UID.
    bool is_service = environment_get(environment, "APP_TYPE");
    return first_of(environment, job_names) ?: is_service ? environment_get(environment, "MINDX_TASK_ID") : NULL;
}

int environment_world_rank(GStrv environment) {
    if (g_strcmp0(environment_get(environment, "MS_ROLE"), "MS_SCHED") == 0)
        return -1;
    for (size_t i = 0; i < G_N_ELEMENTS(launchers); i++)
        if (environment_get(environment, launchers[i].proof))
            return environment_number(environment, launchers[i].rank);
    return -1;
}

bool environment_logs_to_stdout(GStrv environment) {
    return g_strcmp0(environment_get(environment, "ASCEND_LOG_PRINT_TO_STDOUT"), "1") == 0 ||
           g_strcmp0(environment_get(environment, "ASCEND_SLOG_PRINT_TO_STDOUT"), "1") == 0;
}

char *environment_plog_root(GStrv environment, const char *home) {
    const char *root = environment_get(environment, "ASCEND_PROCESS_LOG_PATH");
    const char *work = environment_get(environment, "ASCEND_WORK_PATH");
    if (root)
        return g_strdup(root);
    if (work)
        return g_build_filename(work, "log", NULL);
    return home ? g_build_filename(home, "ascend/log", NULL) : NULL;
}

char *environment_mindie_root(GStrv environment, const char *home) {
    const char *root = environment_get(environment, "MINDIE_LOG_PATH");
    if (root)
        return g_strdup(root);
    return home && environment_get(environment, "MIES_INSTALL_PATH") ? g_build_filename(home, "mindie/log", NULL)
                                                                     : NULL;
}
