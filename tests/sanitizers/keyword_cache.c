// Linked into test programs: keeps what Vectorscan compiles in the folder that FAULTD_KEYWORD_CACHE names.
// Thousands of short processes compile the same few lists, which under a sanitizer or an emulator is most of their
// time.
#include <dlfcn.h>
#include <glib.h>
#include <hs.h>

hs_error_t hs_compile_lit_multi(const char *const *words, const unsigned *flags, const unsigned *ids,
                                const size_t *lengths, unsigned count, unsigned mode,
                                const hs_platform_info_t *platform, hs_database_t **database,
                                hs_compile_error_t **failure) {
    g_autoptr(GChecksum) sum = g_checksum_new(G_CHECKSUM_SHA256);
    for (unsigned i = 0; i < count; i++) {
        g_checksum_update(sum, (const guchar *)(size_t[]){mode, flags[i], ids[i], lengths[i]}, sizeof(size_t[4]));
        g_checksum_update(sum, (const guchar *)words[i], lengths[i]);
    }
    const char *folder = g_getenv("FAULTD_KEYWORD_CACHE");
    g_autofree char *path = folder ? g_build_filename(folder, g_checksum_get_string(sum), NULL) : NULL;
    g_autofree char *stored = NULL, *compiled = NULL;
    size_t size;
    if (path && g_file_get_contents(path, &stored, &size, NULL) &&
        hs_deserialize_database(stored, size, database) == HS_SUCCESS)
        return HS_SUCCESS;

    __typeof__(&hs_compile_lit_multi) compile = dlsym(RTLD_NEXT, "hs_compile_lit_multi");
    hs_error_t outcome = compile(words, flags, ids, lengths, count, mode, platform, database, failure);
    if (path && outcome == HS_SUCCESS && hs_serialize_database(*database, &compiled, &size) == HS_SUCCESS)
        g_file_set_contents(path, compiled, size, NULL);
    return outcome;
}
