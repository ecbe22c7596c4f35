#include "agent/uplink/spool_mark.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "common/log.h"

// A text of fixed length, so that writing it takes no new disk space. A later state of one queue sorts later.
enum { ID_LENGTH = 32, MARK_LENGTH = ID_LENGTH + 21 };

static char *mark_of(const Queue *queue) {
    return g_strdup_printf("%*.*s %019" G_GINT64_FORMAT "\n", ID_LENGTH, ID_LENGTH, queue_id(queue),
                           queue_last_sequence(queue));
}

int spool_mark_open(const char *folder) {
    g_autofree char *path = g_build_filename(folder, "spool.mark", NULL);
    return open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
}

void spool_mark_write(int fd, const Queue *queue) {
    g_autofree char *mark = mark_of(queue);
    if (pwrite(fd, mark, MARK_LENGTH, 0) != MARK_LENGTH)
        log_debug("cannot write spool.mark");
}

bool spool_mark_shows_loss(int fd, const Queue *queue) {
    char saved[MARK_LENGTH];
    g_autofree char *mark = mark_of(queue);
    return pread(fd, saved, MARK_LENGTH, 0) == MARK_LENGTH && *saved &&
           (memcmp(saved, mark, ID_LENGTH) != 0 || memcmp(saved, mark, MARK_LENGTH) > 0);
}
