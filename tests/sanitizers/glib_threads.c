// Tells ThreadSanitizer what GLib does. GLib is not instrumented and builds its locks on futexes, so without these
// stand-ins for its functions every locked access would look like a race, and no race on a container would be seen.
#include <dlfcn.h>
#include <glib.h>
#include <sanitizer/tsan_interface.h>

// The runtime has these, and no header for them.
void __tsan_read1(void *address);
void __tsan_write1(void *address);
void AnnotateIgnoreWritesBegin(const char *file, int line);
void AnnotateIgnoreWritesEnd(const char *file, int line);

static void *look_up(void **cache, const char *name) {
    if (!__atomic_load_n(cache, __ATOMIC_RELAXED))
        __atomic_store_n(cache, dlsym(RTLD_NEXT, name), __ATOMIC_RELAXED);
    return __atomic_load_n(cache, __ATOMIC_RELAXED);
}

// GLib's own function of that name.
#define REAL(name)                                                                                                     \
    ({                                                                                                                 \
        static void *cache;                                                                                            \
        (__typeof__(&name))look_up(&cache, #name);                                                                     \
    })

// For a call in which GLib allocates and frees under a lock of its own.
#define UNWATCHED(call)                                                                                                \
    ({                                                                                                                 \
        AnnotateIgnoreWritesBegin(__FILE__, __LINE__);                                                                 \
        __auto_type outcome = call;                                                                                    \
        AnnotateIgnoreWritesEnd(__FILE__, __LINE__);                                                                   \
        outcome;                                                                                                       \
    })

static void *acquired(void *address) {
    if (address)
        __tsan_acquire(address);
    return address;
}

// Locks

void g_mutex_lock(GMutex *mutex) {
    REAL(g_mutex_lock)(mutex);
    __tsan_acquire(mutex);
}

gboolean g_mutex_trylock(GMutex *mutex) {
    return REAL(g_mutex_trylock)(mutex) && acquired(mutex);
}

void g_mutex_unlock(GMutex *mutex) {
    __tsan_release(mutex);
    REAL(g_mutex_unlock)(mutex);
}

void g_cond_wait(GCond *condition, GMutex *mutex) {
    __tsan_release(mutex);
    REAL(g_cond_wait)(condition, mutex);
    __tsan_acquire(mutex);
}

gboolean g_cond_wait_until(GCond *condition, GMutex *mutex, gint64 end_us) {
    __tsan_release(mutex);
    gboolean signalled = REAL(g_cond_wait_until)(condition, mutex, end_us);
    __tsan_acquire(mutex);
    return signalled;
}

// Initialising once. The callers' inline fast paths acquire the same addresses.

gboolean(g_once_init_enter)(volatile void *location) {
    gboolean is_first = UNWATCHED(REAL(g_once_init_enter)(location));
    __tsan_acquire((void *)location);
    return is_first;
}

void(g_once_init_leave)(volatile void *location, gsize result) {
    __tsan_release((void *)location);
    UNWATCHED((REAL(g_once_init_leave)(location, result), 0));
}

typedef struct {
    GOnce *once;
    GThreadFunc function;
    void *argument;
} OnceCall;

static void *call_once(void *data) {
    OnceCall *call = data;
    void *result = call->function(call->argument);
    __tsan_release((void *)&call->once->status);
    return result;
}

void *g_once_impl(GOnce *once, GThreadFunc function, void *argument) {
    void *result = REAL(g_once_impl)(once, call_once, &(OnceCall){once, function, argument});
    __tsan_acquire((void *)&once->status);
    return result;
}

// Queues: what was done before an item went in precedes what is done after it comes out.

void g_async_queue_push(GAsyncQueue *queue, void *item) {
    __tsan_release(item);
    UNWATCHED((REAL(g_async_queue_push)(queue, item), 0));
}

void *g_async_queue_pop(GAsyncQueue *queue) {
    return acquired(UNWATCHED(REAL(g_async_queue_pop)(queue)));
}

void *g_async_queue_try_pop(GAsyncQueue *queue) {
    return acquired(UNWATCHED(REAL(g_async_queue_try_pop)(queue)));
}

// Thread pools

typedef struct {
    GFunc function;
    void *user;
} PoolWork;

static void run_in_pool(void *item, void *data) {
    PoolWork *work = acquired(data);
    work->function(acquired(item), work->user);
    // On another address than the one acquired, or each item would seem to follow those that ended before it.
    __tsan_release(&work->user);
}

GThreadPool *g_thread_pool_new(GFunc function, void *user, int most, gboolean exclusive, GError **error) {
    PoolWork *work = g_memdup2(&(PoolWork){function, user}, sizeof *work);
    __tsan_release(work);
    return UNWATCHED(REAL(g_thread_pool_new)(run_in_pool, work, most, exclusive, error));
}

gboolean g_thread_pool_push(GThreadPool *pool, void *item, GError **error) {
    __tsan_release(item);
    return UNWATCHED(REAL(g_thread_pool_push)(pool, item, error));
}

void g_thread_pool_free(GThreadPool *pool, gboolean immediate, gboolean wait) {
    PoolWork *work = UNWATCHED(pool->user_data);
    UNWATCHED((REAL(g_thread_pool_free)(pool, immediate, wait), 0));
    if (wait)
        g_free(acquired(&work->user) - offsetof(PoolWork, user));
}

// It keeps each name for ever, in a table with a lock of GLib's own.
const char *g_strsignal(int number) {
    return UNWATCHED(REAL(g_strsignal)(number));
}

// Counted references: whoever drops the last one comes after all the other holders.

static _Thread_local GDestroyNotify clear_box;

static void clear_after_holders(void *box) {
    GDestroyNotify clear = clear_box;
    __tsan_acquire(box);
    if (clear)
        clear(box);
}

void g_atomic_rc_box_release_full(void *box, GDestroyNotify clear) {
    clear_box = clear;
    __tsan_release(box);
    REAL(g_atomic_rc_box_release_full)(box, clear_after_holders);
}

void g_atomic_rc_box_release(void *box) {
    g_atomic_rc_box_release_full(box, NULL);
}

// Containers: a call counts as an access to the container's length, which for a table is its first byte.

gboolean g_hash_table_insert(GHashTable *table, void *key, void *value) {
    __tsan_write1(table);
    return REAL(g_hash_table_insert)(table, key, value);
}

gboolean g_hash_table_replace(GHashTable *table, void *key, void *value) {
    __tsan_write1(table);
    return REAL(g_hash_table_replace)(table, key, value);
}

gboolean g_hash_table_add(GHashTable *table, void *key) {
    __tsan_write1(table);
    return REAL(g_hash_table_add)(table, key);
}

gboolean g_hash_table_remove(GHashTable *table, const void *key) {
    __tsan_write1(table);
    return REAL(g_hash_table_remove)(table, key);
}

void *g_hash_table_lookup(GHashTable *table, const void *key) {
    __tsan_read1(table);
    return REAL(g_hash_table_lookup)(table, key);
}

gboolean g_hash_table_contains(GHashTable *table, const void *key) {
    __tsan_read1(table);
    return REAL(g_hash_table_contains)(table, key);
}

void g_hash_table_iter_init(GHashTableIter *iterator, GHashTable *table) {
    __tsan_read1(table);
    REAL(g_hash_table_iter_init)(iterator, table);
}

void g_ptr_array_add(GPtrArray *array, void *item) {
    __tsan_write1(&array->len);
    REAL(g_ptr_array_add)(array, item);
}

GArray *g_array_append_vals(GArray *array, const void *items, unsigned count) {
    __tsan_write1(&array->len);
    return REAL(g_array_append_vals)(array, items, count);
}
