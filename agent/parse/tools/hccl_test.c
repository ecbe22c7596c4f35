#include "agent/parse/tools/hccl_test.h"

#include <string.h>

#include "common/error.h"
#include "common/regex.h"

static char **servers_in(Span text) {
    static Regex option = {.source = "mpi(?:run|exec)\\b.*?\\s(?:-H|--?hosts?)[ =]+(?<list>\\S+)"};
    g_autoptr(RegexMatch) match = regex_find(&option, text);
    if (!match)
        return NULL;
    Span named = regex_group(match, "list");
    g_autofree char *list = g_strndup(named.at, named.len);
    char **servers = g_strsplit(list, ",", -1);
    for (char **server = servers; *server; server++)
        *strchrnul(*server, ':') = '\0'; // the count of ranks follows
    return servers;
}

bool hccl_test_read(Span text, HcclTestResult *result, GError **error) {
    *result = (HcclTestResult){0};
    static Regex row = {.source = "(?<![\\d.])(?<size>\\d++)\\h*\\|\\h*(?<time>\\d+\\.?\\d*)\\h*\\|\\h*[\\d.]+\\h*\\|"};
    g_autoptr(RegexMatch) match = regex_find(&row, text);
    for (; match; regex_find_next(&match)) {
        int64_t bytes = span_int(regex_group(match, "size"), 0);
        double time_us = g_ascii_strtod(regex_group(match, "time").at, NULL); // a bar follows it
        if (time_us > 0) {
            result->largest_bytes = MAX(result->largest_bytes, bytes);
            result->peak_gb_per_s = MAX(result->peak_gb_per_s, bytes / time_us / 1000);
        }
    }
    if (!result->largest_bytes && span_has(text, "error in init_hcclComm"))
        return error_set(error, "the test failed to start (init_hcclComm); diagnose its plog with 'fdctl diag'");
    if (!result->largest_bytes)
        return error_set(error, "it has no row of hccl_test results; save the test's standard output to the file");
    result->servers = servers_in(text);
    return true;
}

static bool is_test_program(const char *path) {
    static const char *const collectives[] = {"all_gather", "all_reduce", "alltoall", "broadcast", "reduce", "scatter"};
    g_autofree char *name = g_path_get_basename(path);
    for (size_t i = 0; i < G_N_ELEMENTS(collectives); i++)
        if (g_str_has_prefix(name, collectives[i]) && g_str_has_suffix(name, "_test"))
            return true;
    return false;
}

const char *hccl_test_largest_size(const char *const *arguments) {
    if (!arguments[0] || !is_test_program(arguments[0]))
        return NULL;
    const char *size = "default";
    for (const char *const *word = arguments + 1; *word; word++) {
        if ((strcmp(*word, "-e") == 0 || strcmp(*word, "--maxbytes") == 0) && word[1])
            size = word[1];
        else if (g_str_has_prefix(*word, "--maxbytes="))
            size = strchr(*word, '=') + 1;
        else if (g_str_has_prefix(*word, "-e"))
            size = *word + strlen("-e");
    }
    return size;
}
