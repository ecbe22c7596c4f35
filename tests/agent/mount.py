"""A folder that is served through FUSE, as a stand-in for shared storage."""
import contextlib
import os
import signal
import subprocess

from tests.agent.node import append, error_line
from tests.agent.receiver import until
from tests.limits import ENDS_WITH_CALLER


class Mount:
    """What is written to `server` shows under `path`, as if from another node, also while that hangs."""

    def __init__(self, server, path, cache_s):
        self.server, self.path = server, path
        server.mkdir()
        path.mkdir(parents=True)
        self.daemon = subprocess.Popen([*ENDS_WITH_CALLER, "bindfs", "-f", "-o",
                                        f"attr_timeout={cache_s},entry_timeout={cache_s}", server, path])
        until(path.is_mount)

    def __enter__(self):
        return self

    def __exit__(self, *failure):
        subprocess.run(["umount", "--lazy", self.path], check=True)
        self.daemon.kill()
        self.daemon.wait()

    @contextlib.contextmanager
    def hung(self):
        self.daemon.send_signal(signal.SIGSTOP)
        os.waitpid(self.daemon.pid, os.WUNTRACED)
        try:
            yield
        finally:
            self.daemon.send_signal(signal.SIGCONT)

    def behind(self, path):
        return self.server / path.relative_to(self.path)

    def log(self, rank, text):
        append(self.behind(rank.plog()), error_line(rank.pid, text))
