#include "common/spawn.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <unistd.h>

int spawn_program(pid_t *pid, const char *program, char **argv, char **environment, int input_fd, int output_fd) {
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    const int streams[] = {[STDIN_FILENO] = input_fd, [STDOUT_FILENO] = output_fd, [STDERR_FILENO] = output_fd};
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
        if (streams[fd] >= 0)
            posix_spawn_file_actions_adddup2(&files, streams[fd], fd);
        else
            posix_spawn_file_actions_addopen(&files, fd, "/dev/null", O_RDWR, 0);
    }

    sigset_t none, all;
    sigemptyset(&none);
    sigfillset(&all);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &all);

    int failure = posix_spawnp(pid, program, &files, &attributes, argv, environment);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&files);
    return failure;
}
