#include "aggregator/act/scontrol.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/spawn.h"

// The last line from the socket, if scontrol succeeded.
#define SUCCESS_LINE "fd-scontrol: ok\n"

enum { OUTPUT_BYTES = 256 * 1024, REAP_PAUSE_US = 1000 };

// Returns 0 at the end of the stream, or an error number.
static int read_all(int fd, int64_t deadline_us, GString *output) {
    while (output->len < OUTPUT_BYTES) {
        int64_t left_ms = (deadline_us - g_get_monotonic_time()) / G_TIME_SPAN_MILLISECOND;
        int ready = left_ms > 0 ? poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, (int)left_ms) : 0;
        if (ready == 0)
            return ETIMEDOUT;
        char bytes[4096];
        ssize_t count = ready < 0 ? -1 : read(fd, bytes, sizeof bytes);
        if (count > 0)
            g_string_append_len(output, bytes, count);
        else if (count == 0 || errno != EINTR)
            return count == 0 ? 0 : errno;
    }
    return EFBIG;
}

// Other variables could change what scontrol prints, or which cluster it asks.
static char **slurm_environment(void) {
    static const char *const KEPT[] = {"PATH", "LD_LIBRARY_PATH", "SLURM_CONF", "SLURM_CONF_SERVER"};
    char **environment = g_new0(char *, 1);
    for (size_t i = 0; i < G_N_ELEMENTS(KEPT); i++)
        if (g_getenv(KEPT[i]))
            environment = g_environ_setenv(environment, KEPT[i], g_getenv(KEPT[i]), TRUE);
    return environment;
}

static int spawn(pid_t *pid, const char *program, const char *const *arguments, int output_fd) {
    g_autoptr(GPtrArray) argv = g_ptr_array_new();
    g_ptr_array_add(argv, (char *)program);
    for (const char *const *argument = arguments; *argument; argument++)
        g_ptr_array_add(argv, (char *)*argument);
    g_ptr_array_add(argv, NULL);
    g_auto(GStrv) environment = slurm_environment();
    return spawn_program(pid, program, (char **)argv->pdata, environment, -1, output_fd);
}

// Kills the child's process group at the deadline.
static bool has_succeeded(pid_t pid, int64_t deadline_us) {
    int status = 0;
    pid_t reaped;
    while ((reaped = waitpid(pid, &status, WNOHANG)) == 0) {
        if (g_get_monotonic_time() >= deadline_us)
            kill(-pid, SIGKILL);
        g_usleep(REAP_PAUSE_US);
    }
    return reaped == pid && WIFEXITED(status) && WEXITSTATUS(status) == 0;
}

// Each of these returns 0 if scontrol has run, or an error number.
static int run_child(const char *program, const char *const *arguments, int64_t deadline_us, GString *output,
                     bool *succeeded) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return errno;
    pid_t pid;
    int failure = spawn(&pid, program, arguments, ends[1]);
    close(ends[1]);
    if (!failure) {
        failure = read_all(ends[0], deadline_us, output);
        *succeeded = has_succeeded(pid, failure ? 0 : deadline_us);
    }
    close(ends[0]);
    return failure;
}

// The request is the arguments, one a line.
static int run_by_socket(const char *path, const char *const *arguments, int64_t deadline_us, GString *output,
                         bool *succeeded) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    if (g_strlcpy(address.sun_path, path, sizeof address.sun_path) >= sizeof address.sun_path)
        return ENAMETOOLONG;
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0)
        return errno;
    g_autofree char *request = g_strjoinv("\n", (char **)arguments);
    bool is_sent = connect(fd, (struct sockaddr *)&address, sizeof address) == 0 &&
                   send(fd, request, strlen(request), MSG_NOSIGNAL) >= 0 && shutdown(fd, SHUT_WR) == 0;
    int failure = is_sent ? read_all(fd, deadline_us, output) : errno;
    close(fd);
    *succeeded = g_str_has_suffix(output->str, SUCCESS_LINE);
    return failure;
}

bool scontrol_run(const char *program, const char *const *arguments, int timeout_ms, GString *output) {
    int64_t deadline_us = g_get_monotonic_time() + timeout_ms * G_TIME_SPAN_MILLISECOND;
    struct stat file;
    bool is_socket = g_path_is_absolute(program) && stat(program, &file) == 0 && S_ISSOCK(file.st_mode);
    bool succeeded = false;
    g_string_truncate(output, 0);
    int failure = (is_socket ? run_by_socket : run_child)(program, arguments, deadline_us, output, &succeeded);
    if (failure == ETIMEDOUT)
        g_string_printf(output, "%s gave no answer in %d s. Check that slurmctld runs", program, timeout_ms / 1000);
    else if (failure)
        g_string_printf(output, "cannot run %s: %s. Check --scontrol", program, g_strerror(failure));
    return succeeded && !failure;
}
