#include "fdctl/words.h"

// These are listed only for xgettext to find.
G_GNUC_UNUSED static const char *const defined_elsewhere[] = {
    // States of jobs, nodes and devices
    NC_("word", "running"),
    NC_("word", "ended"),
    NC_("word", "reporting"),
    NC_("word", "silent"),
    NC_("word", "awaited"),
    NC_("word", "replayed"),
    NC_("word", "port-down"),
    NC_("word", "faulty"),
    // Their service, and what is on record about it
    NC_("word", "in-service"),
    NC_("word", "suspect"),
    NC_("word", "out-of-service"),
    NC_("word", "maintenance"),
    NC_("word", "marked-wrong"),
    NC_("word", "widespread"),
    NC_("word", "driver"),
    NC_("word", "log"),
    NC_("word", "replay"),
    NC_("word", "busy"),
    NC_("word", "up"),
    NC_("word", "down"),
    // Decisions and their outcomes
    NC_("word", "take-out"),
    NC_("word", "bring-back"),
    NC_("word", "held"),
    NC_("word", "refused"),
    NC_("word", "pending"),
    NC_("word", "failing"),
    NC_("word", "done"),
    NC_("word", "left"),
    // Verdicts
    NC_("word", "healthy"),
    NC_("word", "cancelled"),
    NC_("word", "undetermined"),
    NC_("word", "suspected"),
    NC_("word", "confirmed"),
    // Actions
    NC_("word", "investigate"),
    NC_("word", "drain-node"),
    NC_("word", "check-network"),
    NC_("word", "restart-job"),
    NC_("word", "fix-job"),
    // Why an alert was resolved
    NC_("word", "cleared"),
    NC_("word", "recovered"),
    NC_("word", "job-ended"),
    NC_("word", "merged"),
    // Roles of faults
    NC_("word", "other"),
    NC_("word", "device"),
    NC_("word", "kernel"),
    NC_("word", "process"),
    NC_("word", "port"),
    NC_("word", "host"),
    NC_("word", "network"),
    NC_("word", "wait"),
    NC_("word", "echo"),
    NC_("word", "warning"),
    NC_("word", "harmless"),
    // Blames and scopes that are no roles
    NC_("word", "job"),
    NC_("word", "node"),
    NC_("word", "unknown"),
    NC_("word", "alert"),
    // g_strerror
    N_("No such file or directory"),
    N_("Permission denied"),
    N_("Is a directory"),
    N_("Not a directory"),
    N_("File exists"),
    N_("No space left on device"),
    N_("Disk quota exceeded"),
    N_("File too large"),
    N_("Read-only file system"),
    N_("Input/output error"),
    // curl_easy_strerror
    N_("Couldn't connect to server"),
    N_("Could not connect to server"),
    N_("Couldn't resolve host name"),
    N_("Could not resolve hostname"),
    N_("Timeout was reached"),
    N_("SSL connect error"),
    N_("SSL peer certificate or SSH remote key was not OK"),
    N_("Server returned nothing (no headers, no data)"),
    N_("Failure when receiving data from the peer"),
};

const char *word_shown(const char *word) {
    const char *shown = translate_word(language_get(), word);
    return shown == word ? _(word) : shown;
}

// NULL unless the message was printed with this format. The translation must keep the order of the values.
static char *reworded(const char *message, const char *format) {
    g_auto(GStrv) english = g_strsplit(format, "%s", -1);
    g_autofree char *pattern = g_strjoinv("\\E(.*)\\Q", english), *whole = g_strconcat("^\\Q", pattern, "\\E$", NULL);
    g_autoptr(GRegex) regex = g_regex_new(whole, G_REGEX_RAW | G_REGEX_DOTALL, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    if (!g_regex_match(regex, message, 0, &match))
        return NULL;
    g_auto(GStrv) pieces = g_strsplit(_(format), "%s", -1);
    GString *text = g_string_new(pieces[0]);
    for (int i = 1; pieces[i]; i++) {
        g_autofree char *value = g_match_info_fetch(match, i);
        bool is_cause = !pieces[i + 1] && g_str_has_suffix(format, ": %s");
        g_string_append(g_string_append(text, is_cause ? _(value) : value), pieces[i]);
    }
    return g_string_free(text, FALSE);
}

char *words_of_library_error(const char *message) {
    static const char *const formats[] = {
        N_("Unknown option %s"),
        N_("Missing argument for %s"),
        N_("Cannot parse integer value “%s” for %s"),
        N_("Integer value “%s” for %s out of range"),
        N_("Cannot parse double value “%s” for %s"),
        N_("Double value “%s” for %s out of range"),
        N_("Failed to open file “%s”: %s"),
        N_("Failed to create file “%s”: %s"),
        N_("Error reading file “%s”: %s"),
    };
    char *text = NULL;
    for (size_t i = 0; !text && i < G_N_ELEMENTS(formats); i++)
        text = reworded(message, formats[i]);
    return text ? text : g_strdup(message);
}
