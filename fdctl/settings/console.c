#include "fdctl/settings/console.h"

#include <stdio.h>

#include "common/error.h"
#include "common/text.h"

bool settings_confirm(const char *question, bool force, GError **error) {
    if (force)
        return true;
    fprintf(stderr, "%s [y/N] ", question);
    char answer[8] = "";
    if (fgets(answer, sizeof answer, stdin) &&
        (g_ascii_strcasecmp(g_strstrip(answer), "y") == 0 || g_ascii_strcasecmp(answer, "yes") == 0))
        return true;
    return error_set(error, "nothing was changed; answer y, or pass --force");
}

void settings_print(const cJSON *document) {
    g_autofree char *text = cJSON_Print(document);
    g_autofree char *printable = text_printable(text);
    puts(printable);
}
