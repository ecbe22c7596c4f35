"""Keeps tests and benchmarks to their own processes, and within what the machine has."""
import os
import resource
import shutil
import signal
from collections.abc import Iterator
from pathlib import Path

# The rest is left to everything else that runs here.
MOST_SHARE = 0.75
# A command prefix, for what would otherwise outlive a test run that is killed.
ENDS_WITH_CALLER = ["setpriv", "--pdeathsig", "KILL"]


class MachineTooSmall(OSError):
    pass


def ancestors(pid: int) -> Iterator[int]:
    while pid := int(Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()[1]):
        yield pid


def signal_descendant(pid: int, how: signal.Signals) -> None:
    """For a pid that was read from a file, which may be wrong, or another process's by now."""
    handle = os.pidfd_open(pid)
    try:
        if os.getpid() not in ancestors(pid):
            raise PermissionError(f"process {pid} was not started by this test")
        signal.pidfd_send_signal(handle, how)
    finally:
        os.close(handle)


def new_cgroup(name: str) -> Path:
    """Of version 2 and inside our own, whose limits then hold for it too."""
    own = Path("/proc/self/cgroup").read_text().split("0::")[-1].strip()
    for _, folder, kind, *_ in map(str.split, Path("/proc/mounts").read_text().splitlines()):
        if kind == "cgroup2":
            group = Path(folder + own, name)
            group.mkdir()
            return group
    raise FileNotFoundError("no cgroup2 file system is mounted")


def cgroup_room(controller: str, *files: tuple[str, str]) -> Iterator[int]:
    """What is left under each limit of our cgroup and those above it. `files` are (limit, use), for each version."""
    for line in Path("/proc/self/cgroup").read_text().splitlines():
        _, controllers, path = line.split(":", 2)
        groups = [Path(path), *Path(path).parents] if controllers in ("", controller) else []
        for folder in (Path(f"/sys/fs/cgroup/{controllers}{group}") for group in groups):
            for limit, use in files:
                if (folder / limit).exists() and (most := (folder / limit).read_text().strip()) != "max":
                    yield int(most) - int((folder / use).read_text()) + reclaimable_bytes(folder, controller)


def reclaimable_bytes(group: Path, controller: str) -> int:
    """A cgroup's use of memory includes the page cache."""
    lines = (group / "memory.stat").read_text().splitlines() if controller == "memory" else []
    return sum(int(line.split()[1]) for line in lines if line.startswith(("active_file ", "inactive_file ")))


def soft_or_hard(limit: int, which: int) -> float:
    value = resource.getrlimit(limit)[which]
    return float("inf") if value == resource.RLIM_INFINITY else value


def free_memory_mb() -> float:
    available = int(Path("/proc/meminfo").read_text().split("MemAvailable:")[1].split()[0]) * 1024
    return min([available, *cgroup_room("memory", ("memory.max", "memory.current"),
                                        ("memory.limit_in_bytes", "memory.usage_in_bytes"))]) / 1e6


def free_processes() -> float:
    running = int(Path("/proc/loadavg").read_text().split()[3].split("/")[1])
    most = [int(Path(f"/proc/sys/kernel/{name}").read_text()) for name in ("pid_max", "threads-max")]
    return min([min(*most, soft_or_hard(resource.RLIMIT_NPROC, 0)) - running,
                *cgroup_room("pids", ("pids.max", "pids.current"))])


def require(what: str, *, memory_mb: float = 0, processes: int = 0, descriptors: int = 0, disk_mb: float = 0,
            folder: Path = Path(".")) -> None:
    """Refuses to go on with `what` unless there is room. `descriptors` are those of one process."""
    for needed, free, unit in [(memory_mb, free_memory_mb(), "MB of memory"),
                               (processes, free_processes(), "processes"),
                               (disk_mb, shutil.disk_usage(folder).free / 1e6, f"MB of disk in {folder}")]:
        if needed and needed > MOST_SHARE * free:
            raise MachineTooSmall(f"{what} needs {needed:,.0f} {unit}, and may take {MOST_SHARE:.0%} of the "
                                  f"{free:,.0f} that are free; use a larger machine")
    if descriptors > (most := soft_or_hard(resource.RLIMIT_NOFILE, 1)):
        raise MachineTooSmall(f"{what} needs {descriptors:,} open files, and {most:,} are allowed; raise `ulimit -Hn`")
