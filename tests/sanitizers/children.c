// Linked into the sanitized agent. It starts its child with an empty environment and no output, where a sanitizer's
// report would be lost, so this stand-in for libuv's function hands the sanitizers' settings down.
#include <dlfcn.h>
#include <glib.h>
#include <uv.h>

int uv_spawn(uv_loop_t *loop, uv_process_t *child, const uv_process_options_t *options) {
    static const char *const passed[] = {"ASAN_OPTIONS", "UBSAN_OPTIONS", "TSAN_OPTIONS", "G_SLICE"};
    g_auto(GStrv) environment = options->env ? g_strdupv(options->env) : g_get_environ();
    for (size_t i = 0; i < G_N_ELEMENTS(passed); i++)
        if (g_getenv(passed[i]))
            environment = g_environ_setenv(environment, passed[i], g_getenv(passed[i]), TRUE);
    uv_process_options_t extended = *options;
    extended.env = environment;
    return ((__typeof__(&uv_spawn))dlsym(RTLD_NEXT, "uv_spawn"))(loop, child, &extended);
}
