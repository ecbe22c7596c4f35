"""Installing from a clone. It compiles the tree once more, so .ci/run leaves it out."""
import json

from tests.cluster import SOURCE
from tests.manual import documented
from tests.private_root import PrivateRoot, output_of
from tests.sim.live import FD_SIM


def test_a_clone_installs_in_a_clean_root_and_diagnoses_without_its_source(tmp_path):
    with PrivateRoot(tmp_path) as root:
        output_of("git", "clone", "--bare", "--no-local", SOURCE, root.home / "origin.git")
        planted = json.loads(output_of(FD_SIM, "write", "ai-core-fault", "-o", root.home / "logs"))
        # Unoptimised only to save time.
        root.run("export URL=file:///mnt/origin.git CFLAGS=-O0\n" + documented("install.md", "From source"))
        report = json.loads(root.run("rm -r faultd origin.git; /usr/local/bin/fdctl diag -i logs --json"))
        assert report["Verdict"]["findings"][0]["devices"] == planted["attempts"][0]["culprits"]
        root.run("systemd-analyze verify --man=no --recursive-errors=no fd-agent.service fd-aggregator.service")
