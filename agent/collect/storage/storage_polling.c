// The calls of storage.h that polling repeats, and so makes many at a time.
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "agent/collect/storage/storage_call.h"
#include "common/each.h"

enum { BATCH_US = 20 * 1000, STAT_FLAGS = AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH };

typedef struct {
    int fd;
    char *name;
    int failure; // 0 for none
    struct stat status;
} Inquiry;

static GHashTable *announced; // device -> GArray of Inquiry
static GHashTable *fetched;   // descriptor -> Inquiry, without its name

static void lookup_clear(void *lookup) {
    g_free(((Lookup *)lookup)->path);
}

static long make_lookups(Call *call) {
    int64_t until_us = g_get_monotonic_time() + BATCH_US;
    EACH_IN_ARRAY (Lookup, lookup, call->batch) {
        int fd = (int)fd_open_in_root(lookup->root_fd, lookup->path);
        lookup->outcome = fd >= 0 && fstat(fd, &lookup->status) == 0 ? LOOKUP_FOUND : LOOKUP_MISSING;
        if (fd >= 0)
            close(fd);
        if (g_get_monotonic_time() > until_us)
            break;
    }
    return 0;
}

void storage_look_up_all(GArray *lookups) {
    Call *call = call_new(make_lookups, -1, NULL);
    call->batch = g_array_copy(lookups);
    g_array_set_clear_func(call->batch, lookup_clear);
    unsigned digest = 0;
    EACH_IN_ARRAY (Lookup, lookup, call->batch) {
        lookup->path = g_strdup(lookup->path);
        digest += g_str_hash(lookup->path);
    }
    g_autofree char *subject = g_strdup_printf("lookups %u", digest);
    g_autoptr(Call) done = call_on_path(subject, call);
    for (unsigned i = 0; done && i < lookups->len; i++) {
        g_array_index(lookups, Lookup, i).outcome = g_array_index(done->batch, Lookup, i).outcome;
        g_array_index(lookups, Lookup, i).status = g_array_index(done->batch, Lookup, i).status;
    }
}

static long make_stat(Call *call) {
    return fstatat(call->fd, call->path, &call->status, STAT_FLAGS);
}

static void inquiry_clear(void *inquiry) {
    g_free(((Inquiry *)inquiry)->name);
}

void storage_announce_stat(int fd, const char *name) {
    if (!fd_may_hang(fd))
        return;
    announced = announced ?: g_hash_table_new(NULL, NULL);
    void *device = GSIZE_TO_POINTER(file_system_of(fd)->device);
    GArray *inquiries = g_hash_table_lookup(announced, device);
    if (!inquiries) {
        inquiries = g_array_new(FALSE, FALSE, sizeof(Inquiry));
        g_array_set_clear_func(inquiries, inquiry_clear);
        g_hash_table_insert(announced, device, inquiries);
    }
    g_array_append_vals(inquiries, &(Inquiry){fd, .name = g_strdup(name)}, 1);
}

// Stops early on a slow server, so that the sum of its answers does not look like a hang.
static long make_inquiries(Call *call) {
    int64_t until_us = g_get_monotonic_time() + BATCH_US;
    long count = 0;
    for (; count < call->batch->len && g_get_monotonic_time() < until_us; count++) {
        Inquiry *inquiry = &g_array_index(call->batch, Inquiry, count);
        inquiry->failure = fstatat(inquiry->fd, inquiry->name, &inquiry->status, STAT_FLAGS) == 0 ? 0 : errno;
    }
    return count;
}

static gboolean fetch(void *device, void *inquiries, void *unused G_GNUC_UNUSED) {
    Call *call = call_new(make_inquiries, -1, NULL);
    call->batch = inquiries;
    g_autoptr(Call) done = call_on_device(GPOINTER_TO_SIZE(device), call);
    fetched = fetched ?: g_hash_table_new_full(NULL, NULL, NULL, g_free);
    for (long i = 0; done && i < done->result; i++) {
        const Inquiry *inquiry = &g_array_index(done->batch, Inquiry, i);
        Inquiry answer = {.failure = inquiry->failure, .status = inquiry->status};
        g_hash_table_insert(fetched, GINT_TO_POINTER(inquiry->fd), g_memdup2(&answer, sizeof answer));
    }
    return TRUE;
}

void storage_fetch_announced(void) {
    if (announced)
        g_hash_table_foreach_remove(announced, fetch, NULL);
}

bool storage_stat(int fd, const char *name, struct stat *status) {
    g_autofree Inquiry *answer = NULL;
    if (fetched && g_hash_table_steal_extended(fetched, GINT_TO_POINTER(fd), NULL, (void **)&answer)) {
        *status = answer->status;
        return (errno = answer->failure) == 0;
    }
    g_autoptr(Call) done = call_on_fd(call_new(make_stat, fd, name));
    if (done)
        *status = done->status;
    return done != NULL;
}
