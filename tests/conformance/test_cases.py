"""fdctl diag on the log sets of ascend-fd's own tests."""
import json
import subprocess
import sys

from tests.cluster import BUILD


def test_root_cause_and_symptom_floors(shared):
    floors = ["--require", "root cause=29", "--require", "symptom=28"]
    done = subprocess.run([sys.executable, shared / "tools/score.py", shared / "cases", "--fdctl", BUILD / "bin/fdctl",
                           *floors], capture_output=True, text=True)
    print("", *(line for line in done.stdout.splitlines() if "root cause:" in line or "symptom:" in line), sep="\n")
    assert done.returncode == 0, done.stdout


def test_parse_then_diag_equals_direct_diag(fdctl, shared, tmp_path):
    def reports(folder, output, flags):
        fdctl("diag", "-i", folder, "-o", output, *flags)
        found = {file.name: json.loads(file.read_text()) | {"Task_id": ""} for file in output.glob("*/*.json")}
        for report in found.values():
            del report["Verdict"]["input"]
        return found

    answers = sorted(shared.glob("cases/*/expected.json"))
    assert answers
    for answer in answers:
        flags = json.loads(answer.read_text())["flags"]
        logs, scratch = answer.parent / "input", tmp_path / answer.parent.name
        for worker in logs.iterdir():
            fdctl("parse", "-i", worker, "-o", scratch / "parsed" / worker.name, *flags)
        assert reports(scratch / "parsed", scratch / "a", flags) == reports(logs, scratch / "b", flags), logs
