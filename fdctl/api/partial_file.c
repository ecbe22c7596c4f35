#include "fdctl/api/partial_file.h"

#include <errno.h>
#include <unistd.h>

#include "common/error.h"
#include "common/file_write.h"

bool partial_file_open(PartialFile *partial, const char *path, GError **error) {
    if (access(path, F_OK) == 0)
        return error_set(error, "%s exists; remove it, or choose another name", path);
    partial->path = g_strdup(path);
    partial->temporary = g_strconcat(path, ".XXXXXX", NULL);
    int file = g_mkstemp(partial->temporary);
    partial->file = file < 0 ? NULL : fdopen(file, "w");
    return partial->file || file_write_failed(path, errno, error);
}

bool partial_file_finish(PartialFile *partial, GError **error) {
    if (fflush(partial->file) != 0 || ferror(partial->file) || fsync(fileno(partial->file)) != 0 ||
        rename(partial->temporary, partial->path) != 0)
        return file_write_failed(partial->path, errno, error);
    return true;
}

void partial_file_clear(PartialFile *partial) {
    if (partial->file) {
        fclose(partial->file);
        unlink(partial->temporary);
    }
    g_free(partial->temporary);
    g_free(partial->path);
}
