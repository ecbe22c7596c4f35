"""The guards that keep tests and benchmarks from harming the machine that they run on."""
import signal
import subprocess
import sys

import pytest

from tests.cluster import SOURCE
from tests.limits import MachineTooSmall, require, signal_descendant


def test_a_process_is_signalled_by_its_ancestor_and_not_by_its_sibling():
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as child:
        code = f"from tests.limits import *; signal_descendant({child.pid}, signal.SIGKILL)"
        sibling = subprocess.run([sys.executable, "-c", code], cwd=SOURCE, capture_output=True, text=True)
        assert "was not started by this test" in sibling.stderr
        signal_descendant(child.pid, signal.SIGTERM)
        assert child.wait() == -signal.SIGTERM


@pytest.mark.parametrize("need, words", [("memory_mb", "MB of memory"), ("processes", "processes"),
                                         ("descriptors", "open files"), ("disk_mb", "MB of disk")])
def test_more_than_the_machine_has_is_refused(need, words):
    require("A little", **{need: 1})
    with pytest.raises(MachineTooSmall, match=f"Too much needs 1,000,000,000,000 {words}"):
        require("Too much", **{need: 10**12})
