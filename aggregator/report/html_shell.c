#include "aggregator/report/html_shell.h"

#include <glib.h>
#include <string.h>

#include "common/json.h"
#include "common/language.h"
#include "common/text.h"
#include "common/walltime.h"

extern const EmbeddedFile embedded_aggregator_report_assets[];

// The shared file, followed by the page's files of the same kind.
static char *bundle(const HtmlPage *page, const char *shared) {
    GString *text = g_string_new(embedded_find(embedded_aggregator_report_assets, shared)->content);
    for (const char *const *name = page->files; *name; name++) {
        if (g_str_has_suffix(*name, strrchr(shared, '.')))
            g_string_append(text, embedded_find(page->assets, *name)->content);
    }
    return g_string_free(text, FALSE);
}

static char *bundle_hash(const HtmlPage *page, const char *shared) {
    g_autofree char *text = bundle(page, shared);
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
    g_checksum_update(checksum, (const guchar *)text, -1);
    guint8 digest[32];
    gsize length = sizeof digest;
    g_checksum_get_digest(checksum, digest, &length);
    return g_base64_encode(digest, length);
}

char *html_shell_policy(const HtmlPage *page) {
    g_autofree char *style = bundle_hash(page, "style.css"), *script = bundle_hash(page, "dom.js");
    return g_strdup_printf("default-src 'none'; style-src 'sha256-%s'; script-src 'sha256-%s'; img-src data:; "
                           "%sbase-uri 'none'; form-action 'none'",
                           style, script, page->fetches ? "connect-src 'self'; " : "");
}

// JSON holds "<" only inside strings, where the escape means the same and cannot end the element.
static void append_data(GString *html, const char *json) {
    for (; *json; json++) {
        if (*json == '<')
            g_string_append(html, "\\u003c");
        else
            g_string_append_c(html, *json);
    }
}

static void add_translation(const char *message, const char *chinese, void *object) {
    cJSON_AddStringToObject(object, message, chinese);
}

static void append_translations(GString *html) {
    g_autoptr(cJSON) translations = cJSON_CreateObject();
    page_translations_each(add_translation, translations);
    g_autofree char *json = cJSON_PrintUnformatted(translations);
    g_string_append(html, "<script type=\"application/json\" id=\"page-chinese\">");
    append_data(html, json);
    g_string_append(html, "</script>\n");
}

char *html_shell_render(const HtmlPage *page) {
    g_autofree char *policy = html_shell_policy(page);
    g_autofree char *style = bundle(page, "style.css"), *script = bundle(page, "dom.js");
    g_autofree char *line = text_one_line(page->title), *title = g_markup_escape_text(line, -1);
    GString *html = g_string_new(NULL);
    g_string_printf(html,
                    "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
                    "<meta http-equiv=\"Content-Security-Policy\" content=\"%s\">\n"
                    "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
                    "<link rel=\"icon\" href=\"data:,\">\n<title>%s</title>\n<style>%s</style>\n</head>\n<body>\n"
                    "<main id=\"page\" data-saved=\"%s\"></main>\n<noscript>This page needs JavaScript. "
                    "<span lang=\"zh-CN\">此页面需要启用 JavaScript。</span></noscript>\n"
                    "<script type=\"application/json\" id=\"page-data\">",
                    policy, title, style, page->saved_us ? walltime_format(page->saved_us, ' ').text : "");
    append_data(html, page->data_json ? page->data_json : "null");
    g_string_append(html, "</script>\n");
    append_translations(html);
    g_string_append_printf(html, "<script>%s</script>\n</body>\n</html>\n", script);
    return g_string_free(html, FALSE);
}
