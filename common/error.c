#include "common/error.h"

#include "common/language.h"

bool error_set(GError **error, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_propagate_error(error, g_error_new_valist(FAULTD_ERROR, 0, _(format), arguments));
    va_end(arguments);
    return false;
}
