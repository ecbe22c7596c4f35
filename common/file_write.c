#include "common/file_write.h"

#include <errno.h>
#include <sys/stat.h>

#include "common/error.h"
#include "common/language.h"

bool file_write_failed(const char *path, int cause, GError **error) {
    g_set_error(error, G_FILE_ERROR, g_file_error_from_errno(cause), _("cannot write %s: %s"), path,
                _(g_strerror(cause)));
    return false;
}

// The error's code will not do: GLib has none for a quota or a file size limit.
int file_error_cause(const GError *error) {
    for (int cause = 1; cause <= EHWPOISON; cause++)
        if (g_str_has_suffix(error->message, g_strerror(cause)) ||
            g_str_has_suffix(error->message, _(g_strerror(cause))))
            return cause;
    return EIO;
}

bool file_write(const char *path, Span content, GFileSetContentsFlags flags, int mode, GError **error) {
    struct stat status;
    // A link is replaced, not followed, so one such as /dev/stdout is a device whatever it leads to.
    bool exists = (g_str_has_prefix(path, "/dev/") ? lstat(path, &status) : stat(path, &status)) == 0;
    if (exists && !S_ISREG(status.st_mode))
        return S_ISDIR(status.st_mode) ? file_write_failed(path, EISDIR, error)
                                       : error_set(error, "cannot write %s: %s", path, _("it is not a regular file"));
    g_autoptr(GError) failure = NULL;
    return g_file_set_contents_full(path, content.at, (gssize)content.len, G_FILE_SET_CONTENTS_CONSISTENT | flags, mode,
                                    &failure) ||
           file_write_failed(path, file_error_cause(failure), error);
}
