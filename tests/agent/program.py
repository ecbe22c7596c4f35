"""A Python program that does what training and inference programs do to hide from /proc, on request.

    python3 program.py CODE

The code has the functions below. Only the standard library is used, and the file may be run from anywhere.
"""
import ctypes
import os
import sys
import time


def set_title():
    """As setproctitle does: zeros over the start-up environment. The program's own copy stays."""
    with open("/proc/self/stat") as stat:
        start, end = map(int, stat.read().rsplit(")", 1)[1].split()[47:49])
    os.environ.update(os.environ)
    ctypes.memset(start, 0, end - start)


def log(text, owner=None, level="ERROR", module="APP"):
    """As CANN does: opens, appends and closes. Before 9.0 the `owner` in the file's name is the forking parent."""
    folder = os.path.join(os.environ["ASCEND_PROCESS_LOG_PATH"], "debug/plog")
    pid = os.getpid()
    os.makedirs(folder, exist_ok=True)
    with open(f"{folder}/plog-{owner or pid}_1.log", "a") as file:
        file.write(f"[{level}] {module}({pid},python3):{time.strftime('%F-%T')}.000.000 [step.cc:7] [{pid}]{text}\n")


def wait_for_file(path):
    deadline = time.monotonic() + 60
    while not os.path.exists(path) and time.monotonic() < deadline:
        time.sleep(0.02)


def fork(work):
    """The child exits with what `work` returns."""
    child = os.fork()
    if not child:
        os._exit(work() or 0)
    return child


if __name__ == "__main__":
    exec(sys.argv[1])
