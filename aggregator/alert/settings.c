#include "aggregator/alert/settings.h"

#include "common/each.h"
#include "common/error.h"
#include "common/help.h"

GOptionEntry *alert_options(AlertSettings *settings) {
    GOptionEntry *entries = g_new0(GOptionEntry, MOST_SINK_KINDS + 4), *entry = entries;
    *entry++ = (GOptionEntry)HELP_HEADING("Alert options (put a URL that holds a secret in the configuration file):");
    for (int i = 0; sink_kinds[i].name; i++)
        *entry++ = (GOptionEntry){sink_kinds[i].name, .arg = G_OPTION_ARG_FILENAME_ARRAY, &settings->urls[i],
                                  sink_kinds[i].help, "URL"};
    *entry++ = (GOptionEntry){"language", .arg = G_OPTION_ARG_FILENAME, &settings->language_name,
                              "The language of all that the sinks receive: en or zh (default: en)", "LANGUAGE"};
    *entry = (GOptionEntry){"public-url", .arg = G_OPTION_ARG_FILENAME, &settings->public_url,
                            "The http:// or https:// address at which people reach the web page, for links in alerts "
                            "(default: the address of --http)",
                            "URL"};
    return entries;
}

static bool add_sink(AlertSettings *settings, Sink *sink, GError **error) {
    g_ptr_array_add(settings->sinks, sink);
    EACH (const Sink, other, settings->sinks)
        if (other != sink && g_str_equal(other->key, sink->key))
            return error_set(error, "%s has the same URL as %s; remove one", sink->name, other->name);
    return true;
}

bool alert_settings_finish(AlertSettings *settings, const char *own_url, GError **error) {
    if (settings->language_name && !language_from_name(settings->language_name, &settings->language))
        return error_set(error, "--language takes en or zh");
    if (!settings->public_url)
        settings->public_url = g_strdup(own_url);
    else if (!url_is_http(settings->public_url) || strpbrk(settings->public_url, "?#"))
        return error_set(error, "--public-url takes an http:// or https:// URL without '?' or '#'");
    if (g_str_has_suffix(settings->public_url, "/"))
        *strrchr(settings->public_url, '/') = '\0';

    settings->sinks = g_ptr_array_new_with_free_func((GDestroyNotify)sink_free);
    g_ptr_array_add(settings->sinks, sink_new_journal());
    for (int kind = 0; kind < MOST_SINK_KINDS; kind++) {
        for (unsigned i = 0; settings->urls[kind] && settings->urls[kind][i]; i++) {
            Sink *sink = sink_new(&sink_kinds[kind], i + 1, settings->urls[kind][i], error);
            if (!sink || !add_sink(settings, sink, error))
                return false;
        }
    }
    return true;
}

void alert_settings_clear(AlertSettings *settings) {
    g_free(settings->public_url);
    g_free(settings->language_name);
    for (int kind = 0; kind < MOST_SINK_KINDS; kind++)
        g_strfreev(settings->urls[kind]);
    g_clear_pointer(&settings->sinks, g_ptr_array_unref);
}
