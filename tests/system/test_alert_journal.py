"""The fields of an alert in the journal, read from a stand-in for journald's socket in a mount namespace."""
import socket
import sys

from tests.cluster import PATIENCE_S, Cluster
from tests.faults import crash_job

# A program takes standard error for the journal if that is connected to a socket in journald's folder.
UNDER_JOURNAL = """
import os, socket, subprocess, sys
subprocess.run(["mount", "-t", "tmpfs", "none", "/run"], check=True)
os.makedirs("/run/systemd/journal")
os.symlink(sys.argv[1], "/run/systemd/journal/socket")
server = socket.create_server("/run/systemd/journal/stdout", family=socket.AF_UNIX)
server.set_inheritable(True)
stream = socket.socket(socket.AF_UNIX)
stream.connect("/run/systemd/journal/stdout")
os.dup2(stream.fileno(), 2)
os.execv(sys.argv[2], sys.argv[2:])
"""


def test_an_alert_has_its_facts_as_fields(tmp_path):
    path = str(tmp_path / "j")
    prefix = ["unshare", "--user", "--map-root-user", "--mount", sys.executable, "-c", UNDER_JOURNAL, path]
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as journal:
        journal.bind(path)
        journal.settimeout(PATIENCE_S)
        with Cluster(tmp_path, prefix=prefix) as cluster:
            crash_job(cluster, "run-1", "node-a")
            while "FAULTD_ALERT=" not in (entry := journal.recv(65536).decode()):
                pass
            [alert] = cluster.json("alerts")
    fields = dict(line.split("=", 1) for line in entry.splitlines())
    assert (fields["FAULTD_ALERT"], fields["FAULTD_DEVICES"]) == (alert["id"], "node-a device-1")
    assert alert["summary"] in fields["MESSAGE"]
    for key in ("status", "severity", "job", "action", "job_name", "owner", "blame", "rank", "pid", "evidence_file"):
        assert fields[f"FAULTD_{key.upper()}"] == ("" if alert[key] is None else str(alert[key]))
