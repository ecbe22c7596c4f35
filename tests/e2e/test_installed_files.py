"""make install, and whether the man pages, completion and example configurations keep up with --help."""
import re
import subprocess

import pytest

from tests.cluster import BUILD, PROGRAMS
from tests.private_root import SOURCE, output_of

DAEMONS = ["fd-agent", "fd-aggregator"]
NOT_SETTINGS = {"--help", "--version", "--config", "--check", "--replay", "--job"}


def flags(program, *command):
    found = set(re.findall(r"^  (?:-\w, )?(--[\w-]+)", output_of(PROGRAMS / program, *command, "--help"), re.MULTILINE))
    assert "--help" in found
    return found


def commands(*under):
    found = re.findall(r"^  ([a-z][a-z-]*)(?: \S+)?  ", output_of(PROGRAMS / "fdctl", *under, "--help"), re.MULTILINE)
    assert found
    return found


def man_page(program):
    return next((SOURCE / "docs/man").glob(f"{program}.?")).read_text().replace("\\-", "-")


def complete(program, *words):
    script = 'source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _faultd "$1" "${@: -1}" "${@: -2:1}"'
    return set(output_of("bash", "-c", script + '; echo "${COMPREPLY[@]}"', SOURCE / "deploy/completion.bash",
                         PROGRAMS / program, *words).split())


def example(daemon):
    return SOURCE / f"deploy/examples/{daemon.removeprefix('fd-')}.conf"


def test_uninstall_removes_what_install_staged_and_nothing_else(tmp_path):
    stage = tmp_path / "a stage"
    make = ["make", "-C", SOURCE, f"BUILD={BUILD}", "PREFIX=/opt/faultd", f"DESTDIR={stage}"]
    output_of(*make, *(f"--assume-old={BUILD}/bin/{name}" for name in (*DAEMONS, "fdctl")), "install")
    prefix = stage / "opt/faultd"
    assert output_of(prefix / "bin/fdctl", "version").startswith("faultd v")
    assert "ExecStart=/opt/faultd/bin/fd-agent\n" in (prefix / "lib/systemd/system/fd-agent.service").read_text()
    (prefix / "share/faultd/mine").touch()
    output_of(*make, "uninstall")
    assert [path.name for path in stage.rglob("*") if path.is_file()] == ["mine"]


def test_the_agents_unit_has_only_settings_that_leave_it_in_the_hosts_mount_namespace():
    """Newer releases of systemd add settings that unshare it. Check exec_needs_mount_namespace() before adding one."""
    harmless = """Type ExecStart ExecReload Restart RestartSec RestartPreventExitStatus WatchdogSec TimeoutStopSec
        StateDirectory StateDirectoryMode UMask MemoryMax CPUQuota TasksMax LimitNOFILE OOMScoreAdjust OOMPolicy
        CapabilityBoundingSet NoNewPrivileges ProtectHostname KeyringMode LockPersonality RestrictAddressFamilies
        RestrictNamespaces RestrictRealtime SystemCallArchitectures SystemCallFilter SystemCallErrorNumber"""
    service = (SOURCE / "systemd/fd-agent.service").read_text().split("[Service]")[1].split("[Install]")[0]
    assert set(re.findall(r"^(\w+)=", service, re.MULTILINE)) == set(harmless.split())


@pytest.mark.parametrize("program", [*DAEMONS, "fdctl"])
def test_a_man_page_has_exactly_the_flags_of_its_program(program):
    expected = flags(program).union(*(flags(program, command) for command in commands() if program == "fdctl"))
    assert set(re.findall(r"--[a-z][\w-]*", man_page(program))) == expected


def test_every_command_has_a_section_in_the_man_page():
    assert set(re.findall(r"^\.SS ([a-z-]+)", man_page("fdctl"), re.MULTILINE)) == set(commands())


def test_completion_offers_every_command_and_flag():
    assert complete("fdctl", "") == set(commands())
    assert complete("fdctl", "--server", "URL", "rep") == {"report"}
    assert complete("fdctl", "job", "") == {"end", "wrong"}
    assert complete("fdctl", "alerts", "") == set(commands("alerts"))
    assert complete("fdctl", "diag", "-i", "") == set()
    for command in commands():
        assert complete("fdctl", command, "--") == flags("fdctl", command)
    for daemon in DAEMONS:
        assert complete(daemon, "--") == flags(daemon)


@pytest.mark.parametrize("daemon", DAEMONS)
def test_an_example_configuration_shows_every_setting(daemon):
    keys = re.findall(r"^#?([a-z-]+) = ", example(daemon).read_text(), re.MULTILINE)
    assert {f"--{key}" for key in keys} == flags(daemon) - NOT_SETTINGS


@pytest.mark.parametrize("daemon", DAEMONS)
def test_every_example_value_is_valid_and_a_misspelt_key_names_its_line(daemon, tmp_path):
    lines = [re.sub(r"^#(?=\w)", "", line) for line in example(daemon).read_text().splitlines()] + ["stat-dir = x"]
    (tmp_path / "all.conf").write_text("\n".join(lines))
    done = subprocess.run([PROGRAMS / daemon, "--config", tmp_path / "all.conf"], capture_output=True, text=True)
    assert done.returncode == 2 and f"line {len(lines)}: unknown key 'stat-dir'" in done.stderr
