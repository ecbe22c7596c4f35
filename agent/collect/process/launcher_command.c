#include "agent/collect/process/launcher_command.h"

#include "agent/collect/process/environment.h"

static const struct {
    const char *name; // of a script, or of a module after `python -m`
    Launcher launcher;
} known_launchers[] = {
    {"torchrun", LAUNCHER_TORCHRUN},
    {"torch.distributed.run", LAUNCHER_TORCHRUN},
    {"torch.distributed.launch", LAUNCHER_TORCHRUN},
    {"deepspeed", LAUNCHER_DEEPSPEED},
    {"deepspeed.launcher.launch", LAUNCHER_DEEPSPEED},
    {"msrun", LAUNCHER_MSRUN},
};

static Launcher launcher_named(Span path) {
    for (size_t i = 0; i < G_N_ELEMENTS(known_launchers); i++)
        if (span_is(span_basename(path), known_launchers[i].name))
            return known_launchers[i].launcher;
    return LAUNCHER_NONE;
}

// The first argument that is no option of the interpreter. What follows it is the script's own.
static Span take_script(Span *arguments) {
    for (Span argument; span_split(arguments, '\0', &argument);) {
        if (!span_starts(argument, "-"))
            return argument;
        if (span_is(argument, "-W") || span_is(argument, "-X"))
            span_split(arguments, '\0', &argument);
    }
    return span_of("");
}

Launcher launcher_of_command(Span command, Span *flags) {
    Span program = span_of("");
    span_split(&command, '\0', &program);
    Launcher launcher = launcher_named(program) ?: launcher_named(take_script(&command));
    if (flags)
        *flags = command;
    return launcher;
}

GStrv command_split(Span arguments) {
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    for (Span argument; span_split(&arguments, '\0', &argument);) {
        g_autofree char *text = g_strndup(argument.at, argument.len);
        g_strv_builder_add(builder, text);
    }
    return g_strv_builder_end(builder);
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

// In place of --rdzv-id, torchrun takes PET_RDZV_ID, and so on.
static const char *setting(GStrv launchers, char **flags, const char *flag, const char *fallback) {
    g_autofree char *upper = g_strdelimit(g_ascii_strup(flag + strlen("--"), -1), "-", '_');
    g_autofree char *variable = g_strconcat("PET_", upper, NULL);
    return flag_value(flags, flag) ?: environment_get(launchers, variable) ?: fallback;
}

static GStrv with_rendezvous(GStrv launchers, char **flags) {
    GStrv environment = g_strdupv(launchers);
    // The launcher's own RANK counts pods, and its address is the workers' only under a static rendezvous.
    static const char *const replaced[] = {"RANK", "MASTER_ADDR", "MASTER_PORT"};
    for (size_t i = 0; i < G_N_ELEMENTS(replaced); i++)
        environment = g_environ_unsetenv(environment, replaced[i]);
    if (flag_value(flags, "--standalone") || environment_number(launchers, "PET_STANDALONE") > 0)
        return environment;
    environment =
        g_environ_setenv(environment, "TORCHELASTIC_RUN_ID", setting(launchers, flags, "--rdzv-id", "none"), TRUE);
    if (!g_str_equal(setting(launchers, flags, "--rdzv-backend", "static"), "static"))
        return environment;
    const char *endpoint = setting(launchers, flags, "--rdzv-endpoint", ""), *colon = strrchr(endpoint, ':');
    g_autofree char *address = colon ? g_strndup(endpoint, colon - endpoint)
                                     : g_strdup(setting(launchers, flags, "--master-addr", "127.0.0.1"));
    environment = g_environ_setenv(environment, "MASTER_ADDR", address, TRUE);
    return g_environ_setenv(environment, "MASTER_PORT",
                            colon ? colon + 1 : setting(launchers, flags, "--master-port", "29500"), TRUE);
}

GStrv launcher_guess_environment(GStrv parents, Span parents_arguments) {
    Span rest;
    if (launcher_of_command(parents_arguments, &rest) != LAUNCHER_TORCHRUN)
        return g_strdupv(parents);
    g_auto(GStrv) flags = command_split(rest);
    return with_rendezvous(parents, flags);
}
