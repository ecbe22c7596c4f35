#include "fdctl/api/draft.h"

#include <errno.h>
#include <unistd.h>

#include "common/error.h"

bool draft_open(Draft *draft, const char *path, GError **error) {
    if (access(path, F_OK) == 0)
        return error_set(error, "%s exists; remove it, or choose another name", path);
    draft->path = g_strdup(path);
    draft->temporary = g_strconcat(path, ".XXXXXX", NULL);
    int file = g_mkstemp(draft->temporary);
    draft->file = file < 0 ? NULL : fdopen(file, "w");
    return draft->file || error_set(error, "cannot write %s: %s", path, g_strerror(errno));
}

bool draft_finish(Draft *draft, GError **error) {
    if (fflush(draft->file) != 0 || ferror(draft->file) || fsync(fileno(draft->file)) != 0 ||
        rename(draft->temporary, draft->path) != 0)
        return error_set(error, "cannot write %s: %s", draft->path, g_strerror(errno));
    return true;
}

void draft_clear(Draft *draft) {
    if (draft->file) {
        fclose(draft->file);
        unlink(draft->temporary);
    }
    g_free(draft->temporary);
    g_free(draft->path);
}
