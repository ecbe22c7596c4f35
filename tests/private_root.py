"""A throw-away copy of a minimal Debian, in which packages can be installed and real systemd can run."""
import contextlib
import ctypes
import os
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.cluster import SOURCE, wait_for
from tests.limits import ENDS_WITH_CALLER, new_cgroup, require

PACKAGES = ["fd-agent", "fd-aggregator", "fdctl"]
PATIENCE_S = 1800
OLDEST = "bullseye"
INSTALLED = {"bookworm": "procps", OLDEST: "python3,openssh-server,iproute2,rpm"}


def output_of(*command, status=0, **options):
    """Checks the exit status (None accepts any) and returns standard output."""
    done = subprocess.run([str(word) for word in command], capture_output=True, text=True, timeout=PATIENCE_S,
                          **options)
    assert status is None or done.returncode == status, f"{command}:\n{done.stdout[-4000:]}{done.stderr[-4000:]}"
    return done.stdout


def pristine_root(suite="bookworm"):
    return output_of(SOURCE / "deploy/root.sh", "create", suite, f"--include=systemd,dbus,{INSTALLED[suite]}").strip()


class PrivateRoot:
    """Until it is booted it has this machine's network, for apt. Commands start in `home`."""

    def __init__(self, folder, suite="bookworm"):
        self.suite = suite
        self.path = folder / "root"
        self.home = self.path / "root"
        # Of the process that started its systemd. That is our own child, so its pid cannot become another's.
        self.namespaces = None
        self.cleanups = contextlib.ExitStack()

    def __enter__(self):
        self.path.parent.mkdir(exist_ok=True)
        require("A private root", memory_mb=1000, disk_mb=2000, folder=self.path.parent)
        output_of("cp", "-a", pristine_root(self.suite), self.path)
        self.cleanups.callback(shutil.rmtree, self.path)
        return self

    def __exit__(self, *failure):
        self.cleanups.close()

    def command(self, script):
        if self.namespaces:
            files = {"mount": "mnt", "pid": "pid_for_children", "net": "net", "uts": "uts", "ipc": "ipc",
                     "cgroup": "cgroup"}
            enter = [SOURCE / "deploy/root.sh", "limit", "nsenter",
                     *(f"--{kind}={self.namespaces / file}" for kind, file in files.items()),
                     "env", "-i", "-C", "/root", "HOME=/root", "LANG=C.UTF-8",
                     "PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"]
        else:
            enter = [SOURCE / "deploy/root.sh", "run", self.path, self.home, "env"]
        return [*enter, "DEBIAN_FRONTEND=noninteractive", "bash", "-euo", "pipefail", "-c", script]

    def run(self, script, status=0):
        return output_of(*self.command(script), status=status, stdin=subprocess.DEVNULL)

    def boot(self):
        cgroup = new_cgroup(f"faultd-test-{os.urandom(8).hex()}")
        self.cleanups.callback(wait_for, lambda: self._remove(cgroup), "the root's processes to end")
        parent = subprocess.Popen([*ENDS_WITH_CALLER, SOURCE / "tests/system/boot.sh", self.path, cgroup],
                                  stdin=subprocess.DEVNULL)
        self.cleanups.callback(parent.wait)
        self.cleanups.callback(parent.kill)
        wait_for(lambda: output_of("pgrep", "-xP", parent.pid, "systemd", status=None), "systemd")
        self.namespaces = Path(f"/proc/{parent.pid}/ns")
        wait_for(lambda: self.run("systemctl is-active basic.target", status=None) == "active\n", "the boot")

    @staticmethod
    def _remove(cgroup):
        output_of("find", cgroup, "-type", "d", "-delete", status=None)
        return not cgroup.exists()

    def in_its_network(self, function):
        """Calls `function` on a thread that has joined the booted root's network namespace."""
        def call():
            with open(self.namespaces / "net") as namespace:
                assert ctypes.CDLL(None).setns(namespace.fileno(), 0) == 0
            return function()
        with ThreadPoolExecutor(1) as thread:
            return thread.submit(call).result()

    def unit(self, name, key):
        return self.run(f"systemctl show --value --property={key} {name}").strip()
