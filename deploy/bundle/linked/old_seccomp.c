// Lets the programs start threads in a container of Docker before 20.10.10.
//
// Its seccomp profile answers EPERM to system calls that it does not know. glibc 2.34 and later try clone3 first, and
// fall back to clone only on ENOSYS. Of several filters the newest decides the error, so one more makes the kernel look
// like Linux 5.0, also to child processes. It allows nothing that was forbidden.
//
// Tried with a filter that answers as that profile does, and not with Docker itself.
#include <errno.h>
#include <gnu/libc-version.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

// The same on every processor.
enum { FIRST_CALL_OF_LINUX_5_1 = 424, CLONE3 = 435 };

__attribute__((constructor)) static void hide_refused_calls(void) {
    if (strverscmp(gnu_get_libc_version(), "2.34") < 0 || syscall(CLONE3, NULL, 0) != -1 || errno != EPERM)
        return;
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, FIRST_CALL_OF_LINUX_5_1, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOSYS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){sizeof rules / sizeof *rules, rules}) != 0)
        perror("this container forbids clone3, so no thread can start; upgrade its runtime");
}
