#include <criterion/criterion.h>

#include "agent/collect/process/launcher_command.h"

// Blanks stand for the zeros of /proc/PID/cmdline.
static void expect_launcher(const char *command, Launcher expected, const char *expected_flags) {
    g_autofree char *bytes = g_strdelimit(g_strdup(command), " ", '\0');
    Span flags;
    cr_expect_eq(launcher_of_command((Span){bytes, strlen(command)}, &flags), expected, "%s", command);
    if (expected_flags)
        cr_expect_str_eq(command + (flags.at - bytes), expected_flags, "%s", command);
}

Test(launcher_command, a_launcher_runs_as_a_program_a_script_or_a_module) {
    expect_launcher("torchrun --standalone train.py ", LAUNCHER_TORCHRUN, "--standalone train.py ");
    expect_launcher("/opt/env/bin/python3 /opt/env/bin/torchrun train.py ", LAUNCHER_TORCHRUN, "train.py ");
    expect_launcher("python -u -m torch.distributed.launch --nnodes=2 ", LAUNCHER_TORCHRUN, "--nnodes=2 ");
    expect_launcher("python -u -m deepspeed.launcher.launch train.py ", LAUNCHER_DEEPSPEED, "train.py ");
    expect_launcher("python3 /usr/bin/msrun --join=True ", LAUNCHER_MSRUN, "--join=True ");
}

Test(launcher_command, the_interpreters_options_may_have_values) {
    expect_launcher("python -u -W ignore -X faulthandler -m torch.distributed.run a.py ", LAUNCHER_TORCHRUN, "a.py ");
}

Test(launcher_command, a_scripts_own_arguments_name_no_launcher) {
    expect_launcher("python train.py --launcher torchrun ", LAUNCHER_NONE, NULL);
    expect_launcher("python train.py deepspeed ", LAUNCHER_NONE, NULL);
    expect_launcher("python /opt/torchrun/train.py ", LAUNCHER_NONE, NULL);
}

Test(launcher_command, a_cut_or_unread_command_names_none) {
    expect_launcher("", LAUNCHER_NONE, NULL);
    expect_launcher("python -X", LAUNCHER_NONE, NULL);
    cr_expect_eq(launcher_of_command(SPAN_NONE, NULL), LAUNCHER_NONE);
}
