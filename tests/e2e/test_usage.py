"""fdctl's own command line."""


def test_version_is_printed_by_command_and_by_flag(fdctl):
    assert fdctl("version").stdout.startswith("faultd v")
    assert fdctl("--version").stdout == fdctl("version").stdout


def test_wrong_usage_is_one_line_that_points_to_help(fdctl):
    for arguments in ([], ["reprot"], ["version", "--bogus"]):
        done = fdctl(*arguments, status=2)
        assert done.stdout == "" and done.stderr.count("\n") == 1 and "--help" in done.stderr
