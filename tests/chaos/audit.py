"""Compares what the disturbed cluster stored and concluded with the reference, and with the lines that were written."""
import json
import re
from collections import Counter

from tests.chaos import load
from tests.chaos.testbed import NODES

JOB = "job"
# A file in the state folder. The report of such a job stands, and nobody sends its events again.
DAMAGED_AFTER_END = "damaged-after-end"
# Lines with these facts are folded when they repeat. A restarted agent folds anew, so their places may differ.
FOLDED = {"fault", "identity", "wait", "heartbeat", "cqe", "setting"}
# The reference asks no driver either, and the agents keep all that a round writes.
NO_EXCUSE = re.compile("hccn_tool|npu-smi|NPU driver|the aggregator lost|stored twice")
LOST_SPOOL = re.compile("spool was damaged|lost its spool|ended unseen")


def process_events(cluster, job):
    """Without the marks of mere activity, which depend on when the agent happened to read."""
    return [event for event in cluster.json("events", job) if "process" in event and event["type"] != "gap"
            and event.get("mark", {}).get("kind") != "ACTIVE"]


def place(event):
    return event["node"], event["process"], event["type"], event.get("file"), event.get("offset"), event.get("text")


def fact(event):
    return json.dumps(event[event["type"]], sort_keys=True) if event["type"] in FOLDED else ""


def identity(event):
    return (event["node"], event["process"], event["type"], fact(event)) if event["type"] in FOLDED else place(event)


def repeated(events):
    """A log that is begun anew has other marks at the same place."""
    copies = Counter((*place(event), fact(event), event.get("count"), str(event.get("mark"))) for event in events)
    return [key for key, count in copies.items() if count > 1]


def conclusion(report):
    verdict = report["Verdict"]
    return verdict["state"], sorted((finding["devices"], finding["action"]) for finding in verdict["findings"])


def blamed(report):
    return {device for finding in report["Verdict"]["findings"] for device in finding["devices"]}


def evidence_gaps(report):
    return [gap for gap in report["Verdict"]["gaps"] if not NO_EXCUSE.search(gap["reason"])]


class Audit:
    """`problems` is empty if the round is sound. `gaps` are the reasons that the reports gave for any difference."""

    def __init__(self, testbed, plan):
        self.problems, self.gaps, self.events, self.plan = [], set(), 0, plan
        self._check_job(testbed)
        self._check_load(testbed)

    def _expect_none(self, what, items):
        if items:
            self.problems.append(f"{len(items)} {what}, such as {min(items, key=str)}")

    def _losses_of_both_copies(self, report):
        return [gap for gap in report["Verdict"]["gaps"]
                if self.plan.loses_both_copies and "the aggregator lost" in gap["reason"]]

    def _check_events(self, events, missing, report):
        """Each of `missing` starts with its node."""
        gaps = [gap for gap in evidence_gaps(report) if gap["file"] or gap["lost"] or LOST_SPOOL.search(gap["reason"])]
        excused = {gap["node"] for gap in gaps}
        if losses := self._losses_of_both_copies(report):
            gaps, excused = gaps + losses, set(NODES)
        self.events += len(events)
        self._expect_none("events lost in silence", [key for key in missing if key[0] not in excused])
        self._expect_none("events stored twice", [] if self.plan.repeats_events else repeated(events))
        self._expect_none("nodes still unheard", [] if losses else report["Verdict"]["unheard_nodes"])
        if missing:
            self.gaps.update(gap["reason"] for gap in gaps)

    def _check_job(self, testbed):
        report, expected = testbed.subject.json("report", JOB), testbed.reference.json("report", JOB)
        events = process_events(testbed.subject, JOB)
        stored, seen = set(map(identity, events)), set(map(identity, process_events(testbed.reference, JOB)))
        missing = seen - stored
        if missing and (testbed.subject.state_dir / DAMAGED_AFTER_END).exists():
            holes = [event["gap"] for event in testbed.subject.json("events", JOB)
                     if event["type"] == "gap" and "node" not in event]
            if len(missing) <= sum(int(hole["lost"]) for hole in holes):
                self.gaps.update(hole["reason"] for hole in holes)
                missing = set()
        self._check_events(events, missing, report)
        # Only the first error lines of a burst are kept, and a restarted agent sees a new burst.
        self._expect_none("events that the reference lacks", [key for key in stored - seen if key[2] != "error"])
        if conclusion(report) == conclusion(expected):
            return
        gaps = evidence_gaps(report) + self._losses_of_both_copies(report)
        self.gaps.update(gap["reason"] for gap in gaps)
        # A gap excuses a weaker verdict, never one against another device.
        if not gaps or not blamed(report) <= blamed(expected):
            self.problems.append(f"the verdict is {conclusion(report)}, not {conclusion(expected)}")

    def _check_load(self, testbed):
        events = process_events(testbed.subject, load.JOB)
        stored = {(event["node"], int(event["text"].split()[-1])) for event in events if event["type"] == "mark"}
        written = {(node, number) for node, rank in testbed.loads.items() for number in range(rank.written)}
        self._check_events(events, written - stored, testbed.subject.json("report", load.JOB))
