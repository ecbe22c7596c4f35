"""Runs a scheduler's steps one at a time, as the aggregator would."""
import json
import secrets
import time
from typing import NamedTuple

from tests.cluster import BUILD, wait_for
from tests.private_root import output_of

FD_STEP = BUILD / "sim/fd-step"


class Result(NamedTuple):
    status: str
    retry_after_s: int
    detail: str


class Mark:
    """`run` gets fd-step's argument and returns its output. `fields` are further members of that argument."""

    def __init__(self, scheduler, node, run=lambda request: output_of(FD_STEP, request), **fields):
        now_us = time.time_ns() // 1000
        self.id, self.node, self.run = f"faultd-{secrets.token_hex(6)}", node, run
        self.fields = {"scheduler": scheduler, "id": self.id, "node": node, "devices": 1 << 2, "reason": "HBM ECC",
                       "fault_us": now_us, "decided_us": now_us, **fields}

    def step(self, name, status, detail=""):
        """Checks the status (None accepts any) and a part of the detail."""
        line, = self.run(json.dumps({**self.fields, "step": name}, default=str)).splitlines()
        words = line.split(" ", 2)
        result = Result(words[0], int(words[1]), words[2])
        assert status in (None, result.status) and detail in result.detail, result
        return result

    def finish(self, name, status, detail=""):
        """Repeats the step while it is waiting."""
        def ended():
            result = self.step(name, None)
            return result.status != "waiting" and result

        result = wait_for(ended, name, pause_s=0.2)
        assert result.status == status and detail in result.detail, result
