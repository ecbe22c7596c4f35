#include "agent/collect/storage/deadline.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    TIMEOUT_US = 200 * 1000,
    SHORT_TIMEOUT_US = 20 * 1000,
    LASTING_US = G_USEC_PER_SEC,
    MAX_OVERDUE = 512,
};

typedef struct {
    BlockingCall call;
    void *data;
    int thread_id;       // 0 until it has begun
    char *overdue_under; // its key in `overdue`, once the loop has given up
    bool done;
} PendingCall;

static GThreadPool *helper;
static unsigned misses;
// The lock covers the set of overdue subjects and each PendingCall.
static GMutex lock;
static GCond finished;
static GHashTable *overdue;

// A signal that went to a blocked thread would never be handled.
static int prepare_thread(void) {
    static __thread int thread_id;
    if (!thread_id) {
        sigset_t all;
        sigfillset(&all);
        pthread_sigmask(SIG_BLOCK, &all, NULL);
        thread_id = (int)syscall(SYS_gettid);
    }
    return thread_id;
}

static void perform(void *data, void *unused G_GNUC_UNUSED) {
    PendingCall *pending = data;
    g_atomic_int_set(&pending->thread_id, prepare_thread());
    pending->call.work(pending->data);
    g_mutex_lock(&lock);
    pending->done = true;
    bool abandoned = pending->overdue_under && g_hash_table_remove(overdue, pending->overdue_under);
    g_mutex_unlock(&lock);
    g_cond_signal(&finished);
    if (abandoned) {
        pending->call.discard(pending->data);
        g_free(pending);
    }
}

// False while the thread only waits for a CPU, which is no sign of a hung mount.
static bool is_blocked(const PendingCall *pending) {
    int thread_id = g_atomic_int_get(&pending->thread_id);
    g_autofree char *path = g_strdup_printf("/proc/thread-self/../%d/stat", thread_id);
    g_autofree char *stat = NULL;
    return thread_id && !(g_file_get_contents(path, &stat, NULL, NULL) && strstr(stat, ") R "));
}

// Called with the lock, which the helper must be free to take while its state is looked at.
static bool await(PendingCall *pending, int64_t timeout_us) {
    for (bool blocked = false; !pending->done && !blocked;) {
        int64_t until_us = g_get_monotonic_time() + timeout_us;
        while (!pending->done && g_cond_wait_until(&finished, &lock, until_us))
            continue;
        if (pending->done)
            break;
        g_mutex_unlock(&lock);
        blocked = is_blocked(pending);
        g_mutex_lock(&lock);
    }
    return pending->done;
}

static bool miss(void) {
    misses++;
    errno = ETIMEDOUT;
    return false;
}

bool deadline_run(const BlockingCall *call, void *data) {
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    overdue = overdue ?: g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    helper = helper ?: g_thread_pool_new(perform, NULL, 1, TRUE, NULL);
    unsigned overdue_count = g_hash_table_size(overdue);
    if (!helper || overdue_count >= MAX_OVERDUE || g_hash_table_contains(overdue, call->subject)) {
        call->discard(data);
        return miss();
    }
    PendingCall *pending = g_new(PendingCall, 1);
    *pending = (PendingCall){.call = *call, .data = data};
    g_thread_pool_push(helper, pending, NULL);
    if (await(pending, overdue_count && call->is_one_of_many ? SHORT_TIMEOUT_US : TIMEOUT_US)) {
        g_free(pending);
        return true;
    }
    pending->overdue_under = g_strdup(call->subject);
    g_hash_table_add(overdue, pending->overdue_under);
    g_thread_pool_free(g_steal_pointer(&helper), FALSE, FALSE);
    return miss();
}

unsigned deadline_misses(void) {
    return misses;
}

void stall_note(Stall *stall, unsigned misses_before) {
    stall->since_us = misses == misses_before ? 0 : stall->since_us ?: g_get_monotonic_time();
}

bool stall_is_lasting(const Stall *stall) {
    return stall->since_us && g_get_monotonic_time() - stall->since_us >= LASTING_US;
}
