"""A second job on every node, which writes numbered evidence among INFO lines for as long as a round lasts."""
import os
import subprocess
import threading
import time

JOB = "load"
# Harmless, and yet each such line is an event of its own.
EVIDENCE = "retry exec success"
LINES_PER_WRITE, WRITES_PER_FILE, WRITE_EVERY_S = 10, 15, 0.1


class Load:
    """One rank. Its process only waits, and a thread writes its plog. Each line of evidence ends with its number."""

    def __init__(self, root):
        self.folder = root / "debug/plog"
        self.folder.mkdir(parents=True)
        self.process = subprocess.Popen(["cat"], stdin=subprocess.PIPE, stdout=subprocess.DEVNULL,
                                        stderr=subprocess.DEVNULL,
                                        env={"PATH": os.defpath, "FD_JOB_ID": JOB, "ASCEND_PROCESS_LOG_PATH": root})
        self.written = 0
        self.stopping = threading.Event()
        self.between_writes = threading.Lock()
        self.writer = threading.Thread(target=self._write, daemon=True)
        self.writer.start()

    def _line(self, level, text):
        pid = self.process.pid
        return f"[{level}] APP({pid},python3):{time.strftime('%F-%T')}.000.000 [step.cc:7] [{pid}]{text}\n"

    def _write(self):
        while not self.stopping.wait(WRITE_EVERY_S):
            serial = self.written // (LINES_PER_WRITE * WRITES_PER_FILE)
            path = self.folder / f"plog-{self.process.pid}_2026010100{serial:07}.log"
            with self.between_writes, path.open("a") as file:
                for number in range(self.written, self.written + LINES_PER_WRITE):
                    file.write(self._line("INFO", "all is well") * 10 + self._line("ERROR", f"{EVIDENCE} {number}"))
            self.written += LINES_PER_WRITE

    def stop(self):
        self.stopping.set()
        self.writer.join()
        self.process.communicate()
