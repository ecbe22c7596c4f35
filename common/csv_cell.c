#include "common/csv_cell.h"

#include <csv.h>
#include <glib.h>
#include <string.h>

void csv_cell_write(FILE *file, const char *text) {
    g_autofree char *guarded = *text && strchr("=+-@\t\r", *text) ? g_strconcat("'", text, NULL) : NULL;
    if (guarded)
        text = guarded;
    if (strpbrk(text, ",\"\r\n"))
        csv_fwrite(file, text, strlen(text));
    else
        fputs_unlocked(text, file);
}
