"""Telling the error that ended a job from its echoes, and from errors that the job got over."""
import pytest

from tests.diag import NO_FAULT, TRACEBACK, codes, diagnose_files, faults, first_event

STEPS = "step 1 loss 0.9\nstep 2 loss 0.8\n"
ANSWERS = 'INFO:     10.7.0.9:41 - "POST /v1/completions HTTP/1.1" 200 OK\n' * 2
DONE = "Training finished.\n"
LAUNCHER = "E0302 09:00:09.000000 7 api.py:8] failed (exitcode: 1) local_rank: 0 (pid: 90)\n"
UNCAUGHT = "[ERROR] 2026-03-02-09:00:01 (PID:90, Device:0, RankID:-1) ERR99999 UNKNOWN applicaiton exception\n"
OWN_ERROR = TRACEBACK + "LookupError: no spindle\n"
MEMORY = TRACEBACK + "RuntimeError: NPU out of memory.\n"
REPORT = "EZ9999: [PID: 90] 2026-03-02-09:00:00.500.000 no spindle[FUNC:Check]\n"
NAN_STEPS = "{'loss': 0.0, 'grad_norm': nan}\n" * 3

NOISE = {
    "trained on": TRACEBACK + "TimeoutError: reward\n" + STEPS,
    "trained on much later": TRACEBACK + "ImportError: libGL.so.1\n" + "option = 1\n" * 60 + STEPS,
    "served on": TRACEBACK + "ValueError: bad request\n" + ANSWERS,
    "came up": "OSError: [Errno 98] Address already in use\nINFO:     Application startup complete.\n",
    "smaller batch": MEMORY + STEPS,
    "other operator": "EZ1001: [PID: 90] 2026-03-02-08:00:00.000.000 too wide\n" + STEPS,
    "says it retries": "NPU out of memory, retrying with 4 samples\n",
    "thread at exit": DONE + "Exception in thread uploader:\n" + TRACEBACK + "RuntimeError: loop is closed\n",
    "thread cut off": "Exception in thread uploader:\n" + TRACEBACK + "EOFError\n",
    "a rate": "Error rate: 0.0%\n",
    "socket at exit": DONE + TRACEBACK + "ConnectionResetError: [Errno 104]\n",
    "watcher at exit": "Shutting down FastAPI HTTP server.\nEngine core proc died unexpectedly, shutting down\n",
    "traced script": "+ echo on NPU out of memory, halve the batch\n",
    "logged and went on": "2026-03-02 08:00:00 - job - ERROR - no revision\n2026-03-02 08:00:01 - job - INFO - ok\n",
    "overflow at the start": NAN_STEPS + STEPS,
    "withdrawn": "[ERROR] RUNTIME(90,python):2026-03-02-08:00:00.000.000 [a.cc:1]90 halMemAlloc failed\n"
                 "[ERROR] APP(90,python):2026-03-02-08:00:00.001.000 [a.cc:1]90 This error log can be ignored.\n",
}

# Each has the cause "no spindle", which no entry knows.
FAILURES = {
    "buffered steps": OWN_ERROR + STEPS + LAUNCHER,
    "uncaught": OWN_ERROR + UNCAUGHT + STEPS,
    "script says done": OWN_ERROR + DONE,
    "after the work": DONE + OWN_ERROR,
    "joined logs": REPORT + "2026-03-02 08:00:00 step 1 loss 0.9\n" * 2,
    "dead engine answers": REPORT + ANSWERS,
    "victim prints first": TRACEBACK + "RuntimeError: [gloo/pair.cc:5] Connection closed by peer\n" + OWN_ERROR,
    "crash at exit": OWN_ERROR + "double free or corruption (out)\nSegmentation fault (core dumped)\n",
    "loader": TRACEBACK + "LookupError: Caught LookupError in DataLoader worker process 1.\nOriginal " + OWN_ERROR,
    "ray": TRACEBACK + 'ray.exceptions.RayTaskError(LookupError): ray::run()\n  File "a.py", line 1, in f\n'
                       "LookupError: no spindle\n",
    "group": "  + Exception Group Traceback (most recent call last):\n  | ExceptionGroup: 1 sub-exception\n"
             + "".join(f"    | {line}\n" for line in OWN_ERROR.splitlines()),
    "boxed": "╭─ Traceback (most recent call last) ─╮\n│ run.py:4 in main │\n╰──╯\nLookupError: no spindle\n",
    "source text": TRACEBACK + '    note("NPU out of memory")\nLookupError: no spindle\n',
    "newline in the source": TRACEBACK + '    rows = text.split("\\n")[count]\nLookupError: no spindle\n',
    "newline in a raise": TRACEBACK + '    raise LookupError(f"{what}\\nsee above")\nLookupError: no spindle\n',
    "logged": "2026-03-02 09:00:00,000 - job - ERROR - no spindle\n" + LAUNCHER,
    "last words": "loading\n2026-03-02 09:00:00,000 - job - ERROR - no spindle\n",
    "points at the log": "[2026-03-02 09:00:00.1] [error] [90] [op.cpp:2] no spindle\n" + TRACEBACK
                         + "RuntimeError: Setup fail, enable log to find the first error.\n",
    "native check": "F0302 09:00:00.000000 90 a.cc:2] Check failed: no spindle\nAborted (core dumped)\n",
    "number in words": TRACEBACK + "RuntimeError: f:a.cpp:1 NPU function error: f(), error code is 123456\n"
                                   "[Error]: no spindle\n",
    "validation": TRACEBACK + "pydantic.ValidationError: 1 validation error for Config\n  no spindle\n",
}


@pytest.fixture
def diagnose(fdctl, tmp_path):
    return lambda console: diagnose_files(fdctl, tmp_path, {"train.log": console})


def assert_cause(report):
    assert "no spindle" in first_event(report)["key_info"]
    assert faults(report)[0]["cause_en"].endswith("no spindle")


@pytest.mark.parametrize("noise", NOISE)
def test_noise_is_no_fault_and_hides_none(diagnose, noise):
    assert codes(diagnose(NOISE[noise])) == NO_FAULT
    assert_cause(diagnose(NOISE[noise] + STEPS + OWN_ERROR + UNCAUGHT + LAUNCHER))


@pytest.mark.parametrize("failure", FAILURES)
def test_unknown_cause_comes_first_and_gives_the_name(diagnose, failure):
    assert_cause(diagnose(FAILURES[failure]))


@pytest.mark.parametrize("console, code", [
    (MEMORY + STEPS + MEMORY, "AISW_Framework_Custom_01"),
    (STEPS + NAN_STEPS, "FD_TRAIN_NAN_LOGGED"),
    (DONE + "Killed\n", "FD_PROCESS_ENDED_BY_SIGKILL"),
])
def test_earlier_progress_excuses_nothing(diagnose, console, code):
    assert codes(diagnose(console))[0] == code


def test_key_log_has_the_line_before_a_bare_end(diagnose):
    assert first_event(diagnose("no spindle\nAborted (core dumped)\n"))["key_info"].startswith("no spindle\n")


def test_key_log_has_the_compilers_error_before_a_failed_build(diagnose):
    compiler = "op.cpp:1:10: fatal error: acl.h: missing\n"
    report = diagnose(compiler + TRACEBACK + "RuntimeError: Error building extension\n")
    assert "acl.h: missing" in first_event(report)["key_info"]
