#include "agent/collect/child/child.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/handle.h"
#include "common/spawn.h"

enum { EXIT_NOT_RUN = 127 };

static char **child_environment(void) {
    static const char *const passed[] = {"PATH", "LD_LIBRARY_PATH"};
    char **environment = g_environ_setenv(NULL, "TZ", "UTC", TRUE);
    for (size_t i = 0; i < G_N_ELEMENTS(passed); i++)
        if (g_getenv(passed[i]))
            environment = g_environ_setenv(environment, passed[i], g_getenv(passed[i]), TRUE);
    return environment;
}

// posix_spawn cannot give up rights. Only system calls are made after the fork, since the agent has threads.
static int spawn_confined(ChildProcess *child, const char *program, char **argv, char **environment, int output_fd) {
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    child->pid = fork();
    if (child->pid == 0) {
        for (int number = 1; number < NSIG; number++)
            signal(number, SIG_DFL);
        sigemptyset(&all);
        sigprocmask(SIG_SETMASK, &all, NULL);
        if (setpgid(0, 0) == 0 && dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO) >= 0 &&
            dup2(output_fd, STDOUT_FILENO) >= 0 && dup2(output_fd, STDERR_FILENO) >= 0 && child->confine())
            execve(program, argv, environment);
        _exit(EXIT_NOT_RUN);
    }
    int failure = child->pid < 0 ? errno : 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    // The child may not have got there by the time that it is killed.
    if (!failure)
        setpgid(child->pid, child->pid);
    return failure;
}

static void on_signal(uv_signal_t *handle, G_GNUC_UNUSED int signal) {
    ChildProcess *child = handle->data;
    int status = 0;
    if (waitpid(child->pid, &status, WNOHANG) == 0)
        return;
    handle_close(g_steal_pointer(&child->exit_signal));
    child->exited(status, child->user);
}

int child_start(ChildProcess *child, uv_loop_t *loop, const char *program, char **argv, int input_fd, int output_fd) {
    child->exit_signal = g_new0(uv_signal_t, 1);
    uv_signal_init(loop, child->exit_signal);
    child->exit_signal->data = child;
    uv_signal_start(child->exit_signal, on_signal, SIGCHLD);
    g_auto(GStrv) environment = child_environment();
    int failure = child->confine ? spawn_confined(child, program, argv, environment, output_fd)
                                 : spawn_program(&child->pid, program, argv, environment, input_fd, output_fd);
    if (failure)
        handle_close(g_steal_pointer(&child->exit_signal));
    return uv_translate_sys_error(failure);
}

void child_kill(const ChildProcess *child) {
    kill(-child->pid, SIGKILL);
}
