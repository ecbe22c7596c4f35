// Library macros spelt out for cppcheck, which reads no system headers.
#define g_autofree
#define g_autoptr(type) type *
#define g_auto(type) type
#define G_DEFINE_AUTOPTR_CLEANUP_FUNC(type, release)
#define G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(type, clear)
#define G_DEFINE_QUARK(name, prefix)
#define G_GNUC_PRINTF(format, first)
#define G_GNUC_FORMAT(format)
#define G_GNUC_UNUSED
#define G_GNUC_NULL_TERMINATED
#define G_N_ELEMENTS(array) (sizeof(array) / sizeof((array)[0]))
#define G_STRINGIFY(name) #name
#define FAULTD_VERSION "0"
#define PRId64 "ld"
#define PRIu64 "lu"
#define PRIx64 "lx"
#define cJSON_ArrayForEach(item, array) for (item = (array)->child; item; item = item->next)
