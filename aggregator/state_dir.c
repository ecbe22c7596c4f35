#include "aggregator/state_dir.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "common/error.h"

bool state_dir_claim(const char *path, GError **error) {
    g_autofree char *lock_path = g_build_filename(path, "aggregator.lock", NULL);
    int lock = g_mkdir_with_parents(path, 0700) == 0 ? open(lock_path, O_RDWR | O_CREAT | O_CLOEXEC, 0600) : -1;
    if (lock < 0)
        return error_set(error, "cannot write to %s: %s; give another --state-dir", path, g_strerror(errno));
    if (flock(lock, LOCK_EX | LOCK_NB) == 0)
        return true;
    close(lock);
    return error_set(error, "another fd-aggregator uses %s; stop it, or give another --state-dir", path);
}
