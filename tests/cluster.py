"""Runs an aggregator and its agents on free loopback ports. Needs only the standard library, so scripts use it too."""
import contextlib
import json
import os
import secrets
import signal
import socket
import subprocess
import time
from pathlib import Path

SOURCE = Path(__file__).parent.parent
BUILD = Path(os.environ.get("FAULTD_BUILD", SOURCE / "build"))
PROGRAMS = Path(os.environ.get("FAULTD_PROGRAMS", BUILD / "bin"))
PATIENCE_S = 60


def free_ports(count, host="127.0.0.1"):
    """Below the range of outgoing connections, so that none of those takes one before the daemon does."""
    ports = set()
    while len(ports) < count:
        with contextlib.suppress(OSError):
            with socket.create_server((host, 10_000 + secrets.randbelow(22_000))) as probe:
                ports.add(probe.getsockname()[1])
    return list(ports)


def wait_for(condition, what, timeout_s=PATIENCE_S, pause_s=0.02):
    """Returns the first true value of `condition()`. One that is costly, as running fdctl is, is asked less often."""
    deadline = time.monotonic() + timeout_s
    while True:
        asked = time.monotonic()
        if value := condition():
            return value
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout_s} s for {what}")
        time.sleep(max(pause_s, min(3 * (time.monotonic() - asked), 0.25)))


class Daemon:
    """A program whose output goes to a file, and which can be started again with the same arguments."""

    def __init__(self, command, log_path, **options):
        self.command = [str(word) for word in command]
        self.log_path = log_path
        self.options = options
        self.start()

    def start(self):
        with open(self.log_path, "ab") as log:
            self.process = subprocess.Popen(self.command, stdin=subprocess.DEVNULL, stdout=log, stderr=log,
                                            **self.options)

    def log(self):
        return self.log_path.read_text(errors="replace")

    def wait_for(self, condition, what):
        """Like the function, but gives up as soon as the program has exited."""
        def check():
            assert self.process.poll() is None, f"{self.command[0]} exited:\n{self.log()}"
            return condition()
        return wait_for(check, what, pause_s=0.1)

    def stop(self, how=signal.SIGTERM):
        """Returns the exit status."""
        self.process.send_signal(how)
        try:
            return self.process.wait(PATIENCE_S)
        finally:
            self.process.kill()


class Cluster:
    """Starts the aggregator at once. As a context manager, it stops all that it started.

    `flags` and `options` go to the aggregator and its Popen, and `prefix` is a command that executes it. A `secure`
    cluster uses TLS and tokens.
    """

    def __init__(self, folder, *flags, secure=False, host="127.0.0.1", prefix=(), **options):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.state_dir = self.folder / "aggregator"
        self.trust_dir = self.folder / "trust" if secure else None
        self.agent_port, self.http_port = free_ports(2, host) if host.startswith("127.") else free_ports(2)
        self.agent_url = f"{'tls+tcp' if secure else 'tcp'}://{host}:{self.agent_port}"
        self.server = f"{'https' if secure else 'http'}://{host}:{self.http_port}"
        self.environment = {"FD_SERVER": self.server}
        self.agents = {}
        if self.trust_dir:
            self.fdctl("trust", self.trust_dir, "--host", host)
            self.environment.update(FD_CA_FILE=str(self.trust_dir / "ca.pem"),
                                    FD_TOKEN_FILE=str(self.trust_dir / "admin.token"))
            flags += ("--trust-dir", self.trust_dir)
        self.aggregator = Daemon([*prefix, PROGRAMS / "fd-aggregator", "--config", os.devnull,
                                  "--listen", self.agent_url, "--http", self.server,
                                  "--state-dir", self.state_dir, *flags],
                                 self.folder / "aggregator.log", **options)
        self._await_aggregator()

    def __enter__(self):
        return self

    def __exit__(self, *failure):
        for agent in self.agents.values():
            agent.stop()
        died = self.aggregator.process.poll() is not None
        status = self.aggregator.stop()
        assert status == 0 or (died and status == -signal.SIGKILL), f"status {status}:\n{self.aggregator.log()}"

    def _await_aggregator(self):
        self.aggregator.wait_for(lambda: self.fdctl("jobs", "-n", 1, status=None).returncode == 0, "the aggregator")

    def start_aggregator(self):
        """Again, after `cluster.aggregator.stop()`."""
        self.aggregator.start()
        self._await_aggregator()

    def fdctl(self, *arguments, status=0, **options):
        """Checks the exit status (None accepts any) and returns the finished process."""
        done = subprocess.run([PROGRAMS / "fdctl", *map(str, arguments)], capture_output=True, text=True,
                              timeout=4 * PATIENCE_S, env={**os.environ, **self.environment}, **options)
        assert status is None or done.returncode == status, done.stdout + done.stderr
        return done

    def start_fdctl(self, *arguments):
        """Returns its Popen at once."""
        return subprocess.Popen([PROGRAMS / "fdctl", *map(str, arguments)], stdout=subprocess.DEVNULL,
                                stderr=subprocess.DEVNULL, env={**os.environ, **self.environment})

    def json(self, *arguments):
        return json.loads(self.fdctl(*arguments, "--json").stdout)

    def job(self, job_id):
        """Its row of `fdctl jobs`, or None."""
        return next((job for job in self.json("jobs") if job["id"] == job_id), None)

    def node(self, name):
        """Its row of `fdctl nodes`, or None."""
        return next((node for node in self.json("nodes") if node["name"] == name), None)

    def final_report(self, job_id, *flags):
        return self.json("report", job_id, "--wait", PATIENCE_S, *flags)

    def agent_command(self, node, *flags):
        command = [PROGRAMS / "fd-agent", "--config", os.devnull, "--aggregator", self.agent_url, "--node", node,
                   "--state-dir", self.folder / f"agent-{node}", "--journal", "none", "--host-log-dir", "none"]
        if self.trust_dir:
            token_file = self.folder / f"{node}.token"
            token_file.write_text(self.fdctl("enroll", node).stdout)
            command += ["--token-file", token_file, "--ca-file", self.trust_dir / "ca.pem"]
        return [str(word) for word in (*command, *flags)]

    def start_agent(self, node, *flags, **options):
        """Returns its Daemon once the aggregator has heard it. Without --plog-dir it takes every job here."""
        agent = self.agents[node] = Daemon(self.agent_command(node, *flags), self.folder / f"{node}.log", **options)
        agent.wait_for(lambda: (self.node(node) or {}).get("state") == "reporting", f"{node} to report")
        return agent

    def replay(self, node, folder, job_id, *flags):
        done = subprocess.run(self.agent_command(node, "--replay", folder, "--job", job_id, *flags),
                              capture_output=True, text=True, timeout=4 * PATIENCE_S)
        assert done.returncode == 0, done.stderr
