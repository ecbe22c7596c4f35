#include "agent/collect/storage/deadline.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    PATIENCE_US = 200 * 1000,
    SHORT_PATIENCE_US = 20 * 1000,
    LASTING_US = G_USEC_PER_SEC,
    MAX_OVERDUE = 512,
};

typedef struct {
    Errand errand;
    void *data;
    int thread_id;       // 0 until it has begun
    char *overdue_under; // its key in `overdue`, once the loop has given up
    bool done;
} Run;

static GThreadPool *helper;
static unsigned misses;
// The lock covers the set of overdue subjects and each Run.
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
    Run *run = data;
    g_atomic_int_set(&run->thread_id, prepare_thread());
    run->errand.work(run->data);
    g_mutex_lock(&lock);
    run->done = true;
    bool abandoned = run->overdue_under && g_hash_table_remove(overdue, run->overdue_under);
    g_mutex_unlock(&lock);
    g_cond_signal(&finished);
    if (abandoned) {
        run->errand.discard(run->data);
        g_free(run);
    }
}

// As opposed to waiting for a CPU, which says nothing about the subject.
static bool is_blocked(const Run *run) {
    int thread_id = g_atomic_int_get(&run->thread_id);
    g_autofree char *path = g_strdup_printf("/proc/thread-self/../%d/stat", thread_id);
    g_autofree char *stat = NULL;
    return thread_id && !(g_file_get_contents(path, &stat, NULL, NULL) && strstr(stat, ") R "));
}

// Called with the lock, which the helper must be free to take while its state is looked at.
static bool await(Run *run, int64_t patience_us) {
    for (bool blocked = false; !run->done && !blocked;) {
        int64_t until_us = g_get_monotonic_time() + patience_us;
        while (!run->done && g_cond_wait_until(&finished, &lock, until_us))
            continue;
        if (run->done)
            break;
        g_mutex_unlock(&lock);
        blocked = is_blocked(run);
        g_mutex_lock(&lock);
    }
    return run->done;
}

static bool miss(void) {
    misses++;
    errno = ETIMEDOUT;
    return false;
}

bool deadline_run(const Errand *errand, void *data) {
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    overdue = overdue ?: g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    helper = helper ?: g_thread_pool_new(perform, NULL, 1, TRUE, NULL);
    unsigned overdue_count = g_hash_table_size(overdue);
    if (!helper || overdue_count >= MAX_OVERDUE || g_hash_table_contains(overdue, errand->subject)) {
        errand->discard(data);
        return miss();
    }
    Run *run = g_new(Run, 1);
    *run = (Run){.errand = *errand, .data = data};
    g_thread_pool_push(helper, run, NULL);
    if (await(run, overdue_count && errand->is_one_of_many ? SHORT_PATIENCE_US : PATIENCE_US)) {
        g_free(run);
        return true;
    }
    run->overdue_under = g_strdup(errand->subject);
    g_hash_table_add(overdue, run->overdue_under);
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
