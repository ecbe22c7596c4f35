#include "agent/collect/process/launcher_command.h"

static const struct {
    const char *name; // of a script, or of a module after `python -m`
    Launcher launcher;
} launchers[] = {
    {"torchrun", LAUNCHER_TORCHRUN},
    {"torch.distributed.run", LAUNCHER_TORCHRUN},
    {"torch.distributed.launch", LAUNCHER_TORCHRUN},
    {"deepspeed", LAUNCHER_DEEPSPEED},
    {"deepspeed.launcher.launch", LAUNCHER_DEEPSPEED},
    {"msrun", LAUNCHER_MSRUN},
};

static Launcher launcher_named(Span path) {
    const char *slash = path.len ? memrchr(path.at, '/', path.len) : NULL;
    Span name = slash ? span_skip(path, (size_t)(slash - path.at) + 1) : path;
    for (size_t i = 0; i < G_N_ELEMENTS(launchers); i++)
        if (span_is(name, launchers[i].name))
            return launchers[i].launcher;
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
