"""A throw-away copy of a minimal Debian, in which packages can be installed and real systemd can run."""
import contextlib
import ctypes
import re
import shutil
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.cluster import wait_for

SOURCE = Path(__file__).parent.parent
PATIENCE_S = 1800


def output_of(*command, status=0, **options):
    """Checks the exit status (None accepts any) and returns standard output."""
    done = subprocess.run([str(word) for word in command], capture_output=True, text=True, timeout=PATIENCE_S,
                          **options)
    assert status is None or done.returncode == status, f"{command}:\n{done.stdout[-4000:]}{done.stderr[-4000:]}"
    return done.stdout


def documented(page, heading):
    """The shell commands under one heading of a page of the manual."""
    section = (SOURCE / "docs" / page).read_text().split(f"# {heading}\n")[1].split("\n## ")[0]
    blocks = re.findall(r"^```sh\n(.*?)^```", section, re.MULTILINE | re.DOTALL)
    assert blocks, f"no commands under {heading}"
    return "".join(blocks)


def pristine_root():
    return output_of(SOURCE / "deploy/root.sh", "create", "clean", "--include=systemd,dbus,procps").strip()


class PrivateRoot:
    """Until it is booted it has this machine's network, for apt. Commands start in `home`."""

    def __init__(self, folder):
        self.path = folder / "root"
        self.home = self.path / "root"
        self.init_pid = None
        self.cleanups = contextlib.ExitStack()

    def __enter__(self):
        output_of("cp", "-a", pristine_root(), self.path)
        self.cleanups.callback(shutil.rmtree, self.path)
        return self

    def __exit__(self, *failure):
        self.cleanups.close()

    def command(self, script):
        if self.init_pid:
            enter = ["nsenter", "--all", "--target", str(self.init_pid),
                     "env", "-i", "-C", "/root", "HOME=/root", "PATH=/usr/sbin:/usr/bin", "LANG=C.UTF-8"]
        else:
            enter = [SOURCE / "deploy/root.sh", "run", self.path, self.home, "env"]
        return [*enter, "DEBIAN_FRONTEND=noninteractive", "bash", "-euo", "pipefail", "-c", script]

    def run(self, script, status=0):
        return output_of(*self.command(script), status=status, stdin=subprocess.DEVNULL)

    def boot(self):
        hierarchy = output_of("findmnt", "--types=cgroup2", "--first-only", "--noheadings", "--output=TARGET").strip()
        own = re.search(r"^0::(.*)", Path("/proc/self/cgroup").read_text(), re.MULTILINE)[1]
        cgroup = Path(tempfile.mkdtemp(prefix="faultd-test-", dir=hierarchy + own))
        self.cleanups.callback(wait_for, lambda: self._remove(cgroup), "the root's processes to end")
        parent = subprocess.Popen([SOURCE / "tests/system/boot.sh", self.path, cgroup], stdin=subprocess.DEVNULL)
        self.cleanups.callback(parent.wait)
        self.cleanups.callback(parent.kill)
        self.init_pid = int(wait_for(lambda: output_of("pgrep", "-xP", parent.pid, "systemd", status=None), "systemd"))
        wait_for(lambda: self.run("systemctl is-active basic.target", status=None) == "active\n", "the boot")

    @staticmethod
    def _remove(cgroup):
        output_of("find", cgroup, "-type", "d", "-delete", status=None)
        return not cgroup.exists()

    def in_its_network(self, function):
        """Calls `function` on a thread that has joined the booted root's network namespace."""
        def call():
            with open(f"/proc/{self.init_pid}/ns/net") as namespace:
                assert ctypes.CDLL(None).setns(namespace.fileno(), 0) == 0
            return function()
        with ThreadPoolExecutor(1) as thread:
            return thread.submit(call).result()

    def unit(self, name, key):
        return self.run(f"systemctl show --value --property={key} {name}").strip()
