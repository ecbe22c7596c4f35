"""The sanitizers can fail a test: a mistake is planted in a child of a program that itself succeeds."""
import os
import subprocess
import sys

import pytest

from tests.cluster import BUILD, SOURCE

PLANTED = BUILD / "sim/planted"
SANITIZER = os.environ.get("FAULTD_SANITIZER")
REPORTS = {
    "address": {"leak": "detected memory leaks", "overrun": "heap-buffer-overflow", "overflow": "integer overflow"},
    "thread": {"race": "in count", "table-race": "in g_hash_table_insert"},
}


@pytest.mark.skipif(SANITIZER not in REPORTS, reason="the programs were built without sanitizers")
def test_each_planted_mistake_fails_its_test_and_sound_code_passes(tmp_path):
    reports = REPORTS[SANITIZER]
    (tmp_path / "test_planted.py").write_text(
        f"import subprocess, pytest\n@pytest.mark.parametrize('mistake', {[*reports, 'none']})\n"
        f"def test_it(mistake):\n    subprocess.run(['{PLANTED}', mistake], check=True)\n")
    done = subprocess.run([sys.executable, "-m", "pytest", "-p", "tests.sanitizers.reports", "-rE"], cwd=tmp_path,
                          env={**os.environ, "PYTHONPATH": SOURCE}, capture_output=True, text=True)
    assert done.returncode == 1 and f"{len(reports) + 1} passed, {len(reports)} errors" in done.stdout, done.stdout
    for mistake, words in reports.items():
        assert f"ERROR test_planted.py::test_it[{mistake}]" in done.stdout and words in done.stdout, done.stdout
