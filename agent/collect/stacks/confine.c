#include "agent/collect/stacks/confine.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <linux/audit.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#ifdef __aarch64__
#define OWN_ARCHITECTURE AUDIT_ARCH_AARCH64
#else
#define OWN_ARCHITECTURE AUDIT_ARCH_X86_64
#endif

// The bundles are compiled with the headers of Linux 4.18. These numbers are the same on every processor.
#ifndef SYS_pidfd_getfd
enum { SYS_pidfd_getfd = 438 };
#endif
#ifndef SYS_io_uring_setup
enum { SYS_pidfd_send_signal = 424, SYS_io_uring_setup = 425 };
#endif

// py-spy needs about 15 MB, and a few milliseconds of processor time a second.
enum { MEMORY_BYTES = 192 * 1024 * 1024, CPU_SECONDS = 30, NICENESS = 10 };
// x86-64 has a second set of system calls from this number on.
enum { FOREIGN_CALLS = 0x40000000 };

static bool keep_read_capabilities(void) {
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {{0}};
    if (syscall(SYS_capget, &header, sets) != 0)
        return false;
    uint32_t kept = sets[0].permitted & (CAP_TO_MASK(CAP_SYS_PTRACE) | CAP_TO_MASK(CAP_DAC_READ_SEARCH));
    sets[0] = (struct __user_cap_data_struct){kept, kept, sets[0].inheritable & kept};
    sets[1] = (struct __user_cap_data_struct){0};
    // Without the second, exec would give root every capability again.
    return syscall(SYS_capset, &header, sets) == 0 && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0;
}

#define REFUSE BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM)
#define REFUSE_CALL(name) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##name, 0, 1), REFUSE

static bool filter_system_calls(void) {
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, arch)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, OWN_ARCHITECTURE, 1, 0),
        REFUSE,
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, FOREIGN_CALLS, 0, 1),
        REFUSE,
        REFUSE_CALL(ptrace),
        REFUSE_CALL(process_vm_writev),
        REFUSE_CALL(kill),
        REFUSE_CALL(tkill),
        REFUSE_CALL(tgkill),
        REFUSE_CALL(rt_sigqueueinfo),
        REFUSE_CALL(rt_tgsigqueueinfo),
        REFUSE_CALL(pidfd_send_signal),
        REFUSE_CALL(pidfd_getfd),
        REFUSE_CALL(socket),
        REFUSE_CALL(io_uring_setup),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    return prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){G_N_ELEMENTS(rules), rules}) == 0;
}

static bool limit(int resource, rlim_t most) {
    struct rlimit now;
    return getrlimit(resource, &now) == 0 &&
           setrlimit(resource, &(struct rlimit){MIN(most, now.rlim_max), MIN(most, now.rlim_max)}) == 0;
}

// The agent is the last that the kernel kills for memory, and py-spy should be the first.
static bool offer_to_oom_killer(void) {
    static const char highest[] = "1000";
    int fd = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);
    return fd >= 0 && write(fd, highest, sizeof highest - 1) > 0;
}

bool confine_py_spy(void) {
    offer_to_oom_killer();
    setpriority(PRIO_PROCESS, 0, NICENESS);
    return limit(RLIMIT_DATA, MEMORY_BYTES) && limit(RLIMIT_CPU, CPU_SECONDS) && limit(RLIMIT_CORE, 0) &&
           keep_read_capabilities() && prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && filter_system_calls();
}
