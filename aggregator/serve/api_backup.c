// /api/v1/backup: a worker copies the database while ingest goes on.
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "aggregator/serve/api.h"

// One at a time, since each takes as much disk as the database.
static struct {
    Request *request;
    const char *path;
} running;

// SQLite makes the copy only outside a transaction, so it has a connection of its own.
static void copy_database(G_GNUC_UNUSED Store *snapshot, G_GNUC_UNUSED void *user) {
    g_autofree char *copy_path = g_strconcat(running.path, ".backup", NULL);
    g_autoptr(GError) error = NULL;
    unlink(copy_path);
    int copy = store_copy(running.path, copy_path, &error) ? open(copy_path, O_RDONLY | O_CLOEXEC) : -1;
    if (error)
        request_fail(running.request, MHD_HTTP_INSUFFICIENT_STORAGE, "%s", error->message);
    else if (copy < 0)
        request_fail(running.request, MHD_HTTP_INSUFFICIENT_STORAGE, "cannot read %s: %s", copy_path,
                     g_strerror(errno));
    else
        request_reply_file(running.request, "application/vnd.sqlite3", copy, (uint64_t)lseek(copy, 0, SEEK_END));
    unlink(copy_path);
}

static void finish(const GError *error, G_GNUC_UNUSED void *user) {
    api_finish_read(g_steal_pointer(&running.request), error);
}

static void back_up(Request *request, const Api *api) {
    if (running.request) {
        request_fail(request, MHD_HTTP_CONFLICT, "another backup is being made; try again when it is done");
        return;
    }
    running.request = request;
    running.path = api->live->path;
    request_defer(request);
    transactions_read(api->live->transactions, (SnapshotWork){WORK_SCAN, copy_database, finish, NULL});
}

const Route api_backup_routes[] = {
    {"POST", "/api/v1/backup", ACCESS_ADMIN, back_up},
    {0},
};
