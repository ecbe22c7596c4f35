"""Disks, a network and clocks that can be made to fail. Each lives in namespaces that only one round uses."""
import contextlib
import errno
import glob
import subprocess


def run(*command, **options):
    subprocess.run([str(word) for word in command], check=True, text=True, **options)


class Disk:
    """A small tmpfs. The caller has a mount namespace of its own, whose end unmounts it."""

    def __init__(self, folder):
        folder.mkdir(parents=True)
        run("mount", "-t", "tmpfs", "-o", "size=48m", "chaos", folder)
        self.ballast = folder / "ballast"

    def fill(self):
        with self.ballast.open("ab", buffering=0) as file:
            try:
                while True:
                    file.write(bytes(1 << 20))
            except OSError as error:
                if error.errno != errno.ENOSPC:
                    raise

    def free(self):
        self.ballast.unlink()


class Network:
    """A cable from the caller's own network namespace to a second one, where `prefix` runs a command."""
    NEAR, FAR = "198.18.200.1", "198.18.200.2"

    def __init__(self):
        self.holder = subprocess.Popen(["unshare", "--net", "sh", "-c", "echo && exec cat"], stdin=subprocess.PIPE,
                                       stdout=subprocess.PIPE)
        self.holder.stdout.readline()
        self.prefix = ["nsenter", f"--net=/proc/{self.holder.pid}/ns/net"]
        run("ip", "link", "add", "name", "cable", "type", "veth", "peer", "name", "cable", "netns", self.holder.pid)
        for prefix, address in ([], self.NEAR), (self.prefix, self.FAR):
            run(*prefix, "ip", "-batch", "-",
                input=f"address add {address}/24 dev cable\nlink set cable up\nlink set lo up\n")

    @contextlib.contextmanager
    def dropping(self, port, percent, directions):
        """Drops packets on their way to the far side's `port` ("input"), from it ("output"), or both."""
        matches = {"input": "iif cable tcp dport", "output": "oif cable tcp sport"}
        chains = "".join(f"chain on_{hook} {{ type filter hook {hook} priority 0;"
                         f" {matches[hook]} {port} numgen random mod 100 <= {percent - 1} drop; }}\n"
                         for hook in directions)
        run(*self.prefix, "nft", "-f", "-", input=f"table inet chaos {{\n{chains}}}\n")
        yield
        run(*self.prefix, "nft", "delete", "table", "inet", "chaos")


class Clock:
    """The wall clock of the programs that run under `prefix`. Their monotonic clock stays true, as in a real step."""

    def __init__(self, path):
        self.path = path
        self.step(0)
        library, = glob.glob("/usr/lib/*/faketime/libfaketimeMT.so.1")
        self.prefix = ["env", f"LD_PRELOAD={library}", f"FAKETIME_TIMESTAMP_FILE={path}", "FAKETIME_NO_CACHE=1",
                       "FAKETIME_DONT_FAKE_MONOTONIC=1", "NO_FAKE_STAT=1"]

    def step(self, seconds):
        draft = self.path.with_suffix(".draft")
        draft.write_text(f"{seconds:+}\n")
        draft.replace(self.path)
