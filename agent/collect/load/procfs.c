#include "agent/collect/load/procfs.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "common/each.h"
#include "common/span.h"

#define CGROUP_ROOT "/sys/fs/cgroup"

typedef struct {
    char bytes[4096];
} FileStart;

// Three system calls and no allocation, since this runs for every thread of every rank.
static Span read_start(FileStart *start, const char *format, ...) G_GNUC_PRINTF(2, 3);
static Span read_start(FileStart *start, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_vsnprintf(start->bytes, sizeof start->bytes, format, arguments);
    va_end(arguments);
    int fd = open(start->bytes, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return SPAN_NONE;
    ssize_t size = read(fd, start->bytes, sizeof start->bytes);
    close(fd);
    return size > 0 ? (Span){start->bytes, (size_t)size} : SPAN_NONE;
}

GHashTable *procfs_thread_waits(int pid) {
    GHashTable *waits = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    g_autofree char *path = g_strdup_printf("/proc/%d/task", pid);
    g_autoptr(GArray) threads = process_list_numbers(path, G_MAXUINT);
    EACH_IN_ARRAY (const int, thread, threads) {
        FileStart start;
        Span line = read_start(&start, "%s/%d/schedstat", path, *thread);
        int64_t waited_us = span_int(span_after(line, " "), 0) / 1000;
        if (span_int(line, 0) > 0)
            g_hash_table_insert(waits, GINT_TO_POINTER(*thread), g_memdup2(&waited_us, sizeof waited_us));
    }
    return waits;
}

bool procfs_throttling(const char *file, Throttling *throttling) {
    FileStart start;
    Span text = read_start(&start, "%s", file);
    int64_t version_1_ns = span_int(span_after(text, "throttled_time "), 0);
    *throttling = (Throttling){
        .periods = span_int(span_after(text, "nr_periods "), 0),
        .throttled_periods = span_int(span_after(text, "nr_throttled "), 0),
        .throttled_us = span_int(span_after(text, "throttled_usec "), version_1_ns / 1000),
    };
    return throttling->periods > 0;
}

// Version 1 has a line and a tree for the cpu controller; version 2 has one of each for all.
static char *cpu_cgroup(int pid) {
    FileStart start;
    Span text = read_start(&start, "/proc/%d/cgroup", pid);
    static const struct {
        const char *mark, *tree;
    } layouts[] = {{":cpu,cpuacct:", "/cpu"}, {":cpuacct,cpu:", "/cpu"}, {":cpu:", "/cpu"}, {"0::", ""}};
    for (size_t i = 0; i < G_N_ELEMENTS(layouts); i++) {
        Span path = span_until(span_after(text, layouts[i].mark), "\n");
        if (path.at)
            return g_strdup_printf(CGROUP_ROOT "%s%.*s", layouts[i].tree, (int)path.len, path.at);
    }
    return NULL;
}

char *procfs_throttling_file(int pid) {
    g_autofree char *folder = cpu_cgroup(pid);
    for (; folder && g_str_has_prefix(folder, CGROUP_ROOT); *strrchr(folder, '/') = '\0') {
        g_autofree char *file = g_build_filename(folder, "cpu.stat", NULL);
        Throttling throttling;
        if (procfs_throttling(file, &throttling))
            return g_steal_pointer(&file);
    }
    return NULL;
}
