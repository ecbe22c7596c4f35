"""Fixtures for every test that runs the real programs."""
import os
import subprocess
from pathlib import Path

import pytest

from tests.cluster import PROGRAMS

pytest_plugins = ["tests.sanitizers.reports"]

# Tests expect English unless they ask for Chinese. This is no fixture, because those of a module start programs too.
for variable in ("LANGUAGE", "LC_ALL", "LC_MESSAGES"):
    os.environ.pop(variable, None)
os.environ["LANG"] = "C.UTF-8"


@pytest.fixture(autouse=True)
def private_settings(monkeypatch, tmp_path_factory):
    """Keeps the caller's custom entities and aggregator out of the tests."""
    monkeypatch.setenv("ASCEND_FD_HOME_PATH", str(tmp_path_factory.mktemp("home")))
    for name in ("FD_SERVER", "FD_TOKEN", "FD_JOB_ID"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def fdctl():
    """Runs fdctl, checks its exit status (None accepts any) and returns the finished process."""
    def run(*arguments, status=0, **options):
        done = subprocess.run([PROGRAMS / "fdctl", *map(str, arguments)], capture_output=True, text=True, timeout=120,
                              **options)
        assert status is None or done.returncode == status, done.stdout + done.stderr
        return done
    return run


@pytest.fixture
def shared():
    """The reference material; only conformance tests may use it."""
    return Path(os.environ["FAULTD_SHARED"])
