"""make install, the man pages that it makes from --help, and whether completion and the examples keep up with that."""
import os
import re
import subprocess
from pathlib import Path

import pytest

from tests.cluster import BUILD, PROGRAMS, SOURCE
from tests.private_root import output_of

DAEMONS = ["fd-agent", "fd-aggregator"]
PAGES = {"fd-agent": "man8/fd-agent.8", "fd-aggregator": "man8/fd-aggregator.8", "fdctl": "man1/fdctl.1"}
NOT_SETTINGS = {"--help", "--version", "--config", "--check", "--replay", "--job"}


def help_of(program: str, *command: str) -> str:
    return output_of(PROGRAMS / program, *command, "--help")


def flags(program: str, *command: str) -> set[str]:
    found = set(re.findall(r"^  (?:-\w, )?(--[\w-]+)", help_of(program, *command), re.MULTILINE))
    assert "--help" in found
    return found


def commands() -> list[str]:
    found = re.findall(r"^  ([a-z][a-z-]*)  ", help_of("fdctl"), re.MULTILINE)
    assert {"jobs", "diag", "version"} <= set(found)
    return found


def every_help(program: str) -> list[str]:
    return [help_of(program), *(help_of(program, command) for command in commands() if program == "fdctl")]


def complete(program, *words):
    script = 'source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _faultd "$1" "${@: -1}" "${@: -2:1}"'
    return set(output_of("bash", "-c", script + '; echo "${COMPREPLY[@]}"', SOURCE / "deploy/completion.bash",
                         PROGRAMS / program, *words).split())


def example(daemon):
    return SOURCE / f"deploy/examples/{daemon.removeprefix('fd-')}.conf"


def make(target: str, folder: Path, **environment: str) -> Path:
    """Runs make on the programs as they are, with the pages and the stage in `folder`. Returns the staged prefix."""
    output_of("make", "-C", SOURCE, f"BUILD={BUILD}", f"MAN_DIR={folder}/man", "PREFIX=/opt/faultd",
              f"DESTDIR={folder}/a stage", *(f"--assume-old={BUILD}/bin/{name}" for name in PAGES), target,
              env={**os.environ, **environment})
    return folder / "a stage/opt/faultd"


@pytest.fixture(scope="module")
def man_folder(tmp_path_factory: pytest.TempPathFactory) -> Path:
    return make("install", tmp_path_factory.mktemp("installed")) / "share/man"


def typeset(page: Path) -> str:
    done = subprocess.run(["groff", "-man", "-ww", "-Tascii", "-P-cbou", page], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def test_uninstall_removes_what_install_staged_and_nothing_else(tmp_path):
    prefix = make("install", tmp_path)
    assert output_of(prefix / "bin/fdctl", "version").startswith("faultd v")
    assert "ExecStart=/opt/faultd/bin/fd-agent\n" in (prefix / "lib/systemd/system/fd-agent.service").read_text()
    (prefix / "share/faultd/mine").touch()
    make("uninstall", tmp_path)
    assert [path.name for path in (tmp_path / "a stage").rglob("*") if path.is_file()] == ["mine"]


def test_the_agents_unit_has_only_settings_that_leave_it_in_the_hosts_mount_namespace():
    """Newer releases of systemd add settings that unshare it. Check exec_needs_mount_namespace() before adding one."""
    harmless = """Type ExecStart ExecReload Restart RestartSec RestartPreventExitStatus WatchdogSec TimeoutStopSec
        StateDirectory StateDirectoryMode UMask MemoryMax CPUQuota TasksMax LimitNOFILE OOMScoreAdjust OOMPolicy
        CapabilityBoundingSet NoNewPrivileges ProtectHostname KeyringMode LockPersonality RestrictAddressFamilies
        RestrictNamespaces RestrictRealtime SystemCallArchitectures SystemCallFilter SystemCallErrorNumber"""
    service = (SOURCE / "systemd/fd-agent.service").read_text().split("[Service]")[1].split("[Install]")[0]
    assert set(re.findall(r"^(\w+)=", service, re.MULTILINE)) == set(harmless.split())


@pytest.mark.parametrize("program", PAGES)
def test_help_is_ascii_fits_a_terminal_and_spells_defaults_one_way(program: str) -> None:
    for text in every_help(program):
        assert text.isascii() and max(map(len, text.splitlines())) <= 80, text
        assert not re.search(r"\(default[^:]|\([\d.]+\)", text), text


@pytest.mark.parametrize("program", PAGES)
def test_an_installed_page_has_every_row_and_example_of_help_and_no_warning(program: str, man_folder: Path) -> None:
    page = "".join(typeset(man_folder / PAGES[program]).split())
    for text in every_help(program):
        for line in re.findall(r"^  .*", text, re.MULTILINE):
            assert "".join(line.split()) in page, line


@pytest.mark.parametrize("program", PAGES)
def test_an_installed_page_has_the_usual_sections_in_order(program: str, man_folder: Path) -> None:
    page = typeset(man_folder / PAGES[program])
    own = ["COMMANDS", "FILES", "ENVIRONMENT"] if program == "fdctl" else [
        "CONFIGURATION FILE", "FILES", "ENVIRONMENT", "SIGNALS"]
    assert re.findall(r"^[A-Z][A-Z ]+$", page, re.MULTILINE) == [
        "NAME", "SYNOPSIS", "DESCRIPTION", "OPTIONS", *own, "EXIT STATUS", "EXAMPLES", "SEE ALSO"]
    assert re.search(rf"^NAME\n +{program} - [a-z]", page, re.MULTILINE)


def test_every_command_has_a_section_with_its_flags_or_a_reference_to_them(man_folder: Path) -> None:
    body = typeset(man_folder / PAGES["fdctl"]).split("\nFILES\n")[0]
    parts = re.split(r"^   fdctl ([a-z-]+) .*", body, flags=re.MULTILINE)
    sections = dict(zip(parts[1::2], parts[2::2]))
    assert list(sections) == sorted(commands())
    for command, text in sections.items():
        text += "".join(sections[other] for other in re.findall(r"as\s+for\s+fdctl\s+([a-z-]+)\.", text))
        assert flags("fdctl", command) - {"--help"} <= set(re.findall(r"--[\w-]+", text)), command


def test_the_pages_are_the_same_whatever_the_builders_locale(man_folder: Path, tmp_path: Path) -> None:
    prefix = make("install", tmp_path, LANGUAGE="zh_CN", LC_ALL="zh_CN.UTF-8")
    for page in PAGES.values():
        assert (prefix / "share/man" / page).read_bytes() == (man_folder / page).read_bytes()


def test_completion_offers_every_command_and_flag():
    assert complete("fdctl", "") == set(commands())
    assert complete("fdctl", "--server", "URL", "rep") == {"report"}
    assert complete("fdctl", "job", "") == {"end", "wrong"}
    assert complete("fdctl", "alerts", "") == {"list", "ack", "silence", "unsilence", "silences", "sinks", "test"}
    assert complete("fdctl", "check", "") == {"bandwidth"}
    assert complete("fdctl", "nodes", "") == complete("fd-agent", "") == set()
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
