#include "agent/collect/devices/dcmi_child.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "agent/collect/devices/dcmi_library.h"
#include "common/exit_status.h"

static int agent_socket;
static _Thread_local const DcmiQuestion *open_question;

static void send_answer(const DcmiAnswer *answer) {
    (void)TEMP_FAILURE_RETRY(send(agent_socket, answer, sizeof *answer, MSG_NOSIGNAL));
}

static void answer_question(void *answer, G_GNUC_UNUSED void *user) {
    open_question = &((DcmiAnswer *)answer)->question;
    dcmi_library_ask(answer);
    open_question = NULL;
    send_answer(answer);
    g_free(answer);
}

// Names the question that crashed. The handler also keeps the kernel from logging the crash, in a line that the agent
// would take for a job's.
static void on_crash(int signal) {
    if (open_question && open_question->topic != DCMI_DEVICES)
        send_answer(&(DcmiAnswer){.question = *open_question, .status = DCMI_CRASHED});
    raise(signal);
}

static void handle_crashes(void) {
    static const int signals[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT};
    for (size_t i = 0; i < G_N_ELEMENTS(signals); i++)
        sigaction(signals[i], &(struct sigaction){.sa_handler = on_crash, .sa_flags = SA_RESETHAND | SA_NODEFER}, NULL);
}

void dcmi_child_run(const char *library_path) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    prctl(PR_SET_NAME, "fd-agent-dcmi");
    handle_crashes();
    // The library starts shells, which must not hold the socket. Standard output is /dev/null.
    agent_socket = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    dup2(STDOUT_FILENO, STDIN_FILENO);
    dcmi_library_set_up(library_path, send_answer);

    // This thread never enters the library, so it always sees the agent go.
    GThreadPool *workers = g_thread_pool_new(answer_question, NULL, -1, FALSE, NULL);
    DcmiAnswer blank = {0};
    while (TEMP_FAILURE_RETRY(recv(agent_socket, &blank.question, sizeof blank.question, 0)) == sizeof blank.question)
        g_thread_pool_push(workers, g_memdup2(&blank, sizeof blank), NULL);
    // The library's exit handlers may wait for a thread that hangs.
    _exit(EXIT_DONE);
}
