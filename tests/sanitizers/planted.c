// Makes the mistake that its argument names, in a child whose output and exit status nobody looks at.
#include <glib.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static GMutex lock;
static GHashTable *table;
static volatile int counter;

static void *count(void *unused) {
    counter++;
    return NULL;
}

static void *insert(void *unused) {
    g_hash_table_insert(table, &lock, NULL);
    return NULL;
}

static void *do_both_locked(void *unused) {
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock);
    count(NULL);
    return insert(NULL);
}

static void in_two_threads(GThreadFunc work) {
    GThread *other = g_thread_new("other", work, NULL);
    work(NULL);
    g_thread_join(other);
}

static void make_mistake(const char *mistake) {
    table = g_hash_table_new(NULL, NULL);
    if (g_str_equal(mistake, "leak"))
        for (int i = 0; i < 100; i++)
            g_string_new("lost");
    else if (g_str_equal(mistake, "overrun"))
        counter = (unsigned char)g_strdup(mistake)[strlen(mistake) + 1];
    else if (g_str_equal(mistake, "overflow"))
        counter = INT_MAX, counter++;
    else if (g_str_equal(mistake, "race"))
        in_two_threads(count);
    else if (g_str_equal(mistake, "table-race"))
        in_two_threads(insert);
    else
        in_two_threads(do_both_locked);
}

int main(int argc, char **argv) {
    if (fork() == 0) {
        close(STDERR_FILENO);
        make_mistake(argv[argc - 1]);
        exit(0);
    }
    wait(NULL);
    return 0;
}
