// /api/v1/backup: a worker thread copies the database while ingest goes on.
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "aggregator/serve/api.h"
#include "common/error.h"

typedef struct {
    uv_work_t work;
    Request *request;
    const char *path;
    int copy;
    GError *error;
} Backup;

// One at a time, since each takes as much disk as the database.
static Backup *running;

static void copy_database(uv_work_t *work) {
    Backup *backup = work->data;
    g_autofree char *copy_path = g_strconcat(backup->path, ".backup", NULL);
    unlink(copy_path);
    if (store_copy(backup->path, copy_path, &backup->error) &&
        (backup->copy = open(copy_path, O_RDONLY | O_CLOEXEC)) < 0)
        error_set(&backup->error, "cannot read %s: %s", copy_path, g_strerror(errno));
    unlink(copy_path);
}

static void send_copy(uv_work_t *work, G_GNUC_UNUSED int status) {
    g_autofree Backup *backup = work->data;
    g_autoptr(GError) error = backup->error;
    running = NULL;
    if (error)
        request_fail(backup->request, MHD_HTTP_INSUFFICIENT_STORAGE, "%s", error->message);
    else
        request_reply_file(backup->request, "application/vnd.sqlite3", backup->copy,
                           (uint64_t)lseek(backup->copy, 0, SEEK_END));
    request_resume(backup->request);
}

static void back_up(Request *request, void *user) {
    const Core *core = user;
    if (running) {
        request_fail(request, MHD_HTTP_CONFLICT, "another backup is being made; try again when it is done");
        return;
    }
    running = g_new(Backup, 1);
    *running = (Backup){.work.data = running, .request = request, .path = core->path};
    request_defer(request);
    uv_queue_work(request_loop(request), &running->work, copy_database, send_copy);
}

const Route api_backup_routes[] = {
    {"POST", "/api/v1/backup", ACCESS_ADMIN, back_up},
    {0},
};
