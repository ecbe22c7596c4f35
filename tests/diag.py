"""Runs `fdctl diag` on one server's logs, given as text, and reads its report."""
import json

TRACEBACK = 'Traceback (most recent call last):\n  File "/job/run.py", line 4, in main\n'
NO_FAULT = ["NORMAL_OR_UNSUPPORTED"]


def diagnose_files(fdctl, folder, files, *flags):
    for name, text in files.items():
        path = folder / "logs/worker-0" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    return json.loads(fdctl("diag", "-i", folder / "logs", "--json", *flags).stdout)


def faults(report):
    return report["Knowledge_Graph"]["fault"]


def codes(report):
    return [fault["code"] for fault in faults(report)]


def first_event(report):
    return next(iter(faults(report)[0]["event_attr"].values()))[0]


def culprits(report):
    return report["Root_Cluster"]["root_cause_device"]
