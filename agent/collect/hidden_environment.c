#include "agent/collect/hidden_environment.h"

bool environment_is_wiped(Span block) {
    return span_find(block, (Span){"\0\0", 2}) != NULL;
}

static GStrv split_arguments(Span arguments) {
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    for (Span argument; span_split(&arguments, '\0', &argument);) {
        g_autofree char *text = g_strndup(argument.at, argument.len);
        g_strv_builder_add(builder, text);
    }
    return g_strv_builder_end(builder);
}

// What follows the launcher's name, or NULL if this is not torchrun.
static char **torchrun_flags(GStrv arguments) {
    for (char **each = arguments; *each && each < arguments + 4; each++)
        if (g_regex_match_simple("(^|/)(torchrun|torch\\.distributed\\.(run|launch))$", *each, G_REGEX_RAW, 0))
            return each + 1;
    return NULL;
}

// torchrun takes --rdzv-id and --rdzv_id alike. "" for a last flag; NULL if it is not there.
static const char *flag_value(char **flags, const char *name) {
    for (; *flags; flags++) {
        g_autofree char *flag = g_strdelimit(g_strdup(*flags), "_", '-');
        const char *rest = g_str_has_prefix(flag, name) ? *flags + strlen(name) : "-";
        if (*rest == '=' || !*rest)
            return *rest ? rest + 1 : flags[1] ?: "";
    }
    return NULL;
}

static GStrv add_rendezvous(GStrv environment, char **flags) {
    // The launcher's own RANK counts pods, and its address is the workers' only under a static rendezvous.
    static const char *const replaced[] = {"RANK", "MASTER_ADDR", "MASTER_PORT"};
    for (size_t i = 0; i < G_N_ELEMENTS(replaced); i++)
        environment = g_environ_unsetenv(environment, replaced[i]);
    if (flag_value(flags, "--standalone"))
        return environment;
    environment = g_environ_setenv(environment, "TORCHELASTIC_RUN_ID", flag_value(flags, "--rdzv-id") ?: "none", TRUE);
    if (!g_str_equal(flag_value(flags, "--rdzv-backend") ?: "static", "static"))
        return environment;
    const char *endpoint = flag_value(flags, "--rdzv-endpoint"), *colon = endpoint ? strrchr(endpoint, ':') : NULL;
    g_autofree char *address =
        colon ? g_strndup(endpoint, colon - endpoint) : g_strdup(flag_value(flags, "--master-addr") ?: "127.0.0.1");
    environment = g_environ_setenv(environment, "MASTER_ADDR", address, TRUE);
    return g_environ_setenv(environment, "MASTER_PORT", colon ? colon + 1 : flag_value(flags, "--master-port") ?: "29500", TRUE);
}

GStrv environment_guess(GStrv parents, Span parents_arguments) {
    g_auto(GStrv) arguments = split_arguments(parents_arguments);
    char **flags = torchrun_flags(arguments);
    return flags ? add_rendezvous(g_strdupv(parents), flags) : g_strdupv(parents);
}
