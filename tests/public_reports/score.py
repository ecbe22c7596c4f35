"""Scores `fdctl diag` on logs that are modelled on public reports; see docs/dev/testing.md.

    python3 -m tests.public_reports.score [FOLDER_OF_CASES]
"""
import json
import subprocess
import sys
from pathlib import Path

from tests.cluster import BUILD

CASES = Path(__file__).parent / "cases"
HARDWARE = {"device", "node"}


def cases_in(folder):
    return sorted(file.parent for file in Path(folder).glob("*/expected.json"))


def quoted_lines(report):
    """What a reader sees first: the summary, the decisive evidence and the first fault's key log."""
    verdict, fault = report["Verdict"], report["Knowledge_Graph"]["fault"][0]
    evidence = [piece["text"] for finding in verdict["findings"][:1] for piece in finding["evidence"][:1]]
    key_logs = [events[0]["key_info"] for events in fault.get("event_attr", {}).values()]
    return "\n".join([verdict["summary"], *evidence, *key_logs[:1]])


def misses(expected, report):
    """The ways in which a report falls short of a case's labels."""
    verdict = report["Verdict"]
    is_well = verdict["state"] in ("healthy", "cancelled")
    if is_well != (expected["blame"] == "none"):
        return [f"state {verdict['state']}"]
    if is_well:
        return []
    named = set(report["Root_Cluster"]["root_cause_device"]) - {"Unknown Device"}
    checks = {
        "no decisive line": any(text in quoted_lines(report) for text in expected["decisive"]),
        f"action {verdict['action']}": verdict["action"] in expected["actions"],
        f"blame {verdict['blame']}": verdict["blame"] not in HARDWARE or expected["blame"] in HARDWARE | {"network"},
        f"devices {sorted(named)}": not expected["devices"] or named == set(expected["devices"]),
    }
    return [miss for miss, passed in checks.items() if not passed]


def main():
    cases = cases_in(sys.argv[1] if sys.argv[1:] else CASES)
    right = 0
    for case in cases:
        done = subprocess.run([BUILD / "bin/fdctl", "diag", "-i", case / "input", "--json"], capture_output=True,
                              check=True)
        found = misses(json.loads((case / "expected.json").read_text()), json.loads(done.stdout))
        right += not found
        if found:
            print(f"{case.name}: {', '.join(found)}")
    print(f"right: {right} of {len(cases)}")


if __name__ == "__main__":
    main()
