"""The lint of the source's structure refuses each kind of breach, planted in a small tree, and names the files."""

import subprocess
import sys
from pathlib import Path

import pytest

LINT = Path(__file__).resolve().parents[2] / ".ci/structure.py"

SOUND = {
    "common/span.h": "typedef struct {\n    struct { int size; } inner;\n} Span;\ntypedef struct Table Table;\n",
    "common/span.c": '#include "common/span.h"\nstruct Table { int rows; };\n// typedef int Span;\n',
    "common/text.h": '#include "common/span.h"\ntypedef struct Table Table;\ntypedef void (*OnLine)(Span line);\n',
    "agent/parse/line.c": '#include "common/text.h"\nconst char *word = "fopen(";\n',
    "aggregator/diagnose/job.h": '#include "aggregator/diagnose/rules/all.h"\nReport *job_diagnose(Job *job);\n',
    "aggregator/diagnose/rules/all.h": '#include "aggregator/diagnose/finding.h"\n',
    "aggregator/store/jobs.c": 'const char *query = "SELECT id FROM jobs";\n',
    "aggregator/live/jobs.c": '#include "aggregator/diagnose/job.h"\n#include "aggregator/store/jobs.h"\n',
}


def lint(root: Path, planted: dict[str, str]) -> subprocess.CompletedProcess[str]:
    for name in SOUND | planted:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(SOUND.get(name, "") + planted.get(name, ""))
    return subprocess.run([sys.executable, LINT, root], capture_output=True, text=True)


def test_a_sound_tree_passes(tmp_path: Path) -> None:
    result = lint(tmp_path, {})
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")


@pytest.mark.parametrize("kind, planted", [
    ("circle", {"common/span.c": '#include "common/text.h"\n'}),
    ("circle", {"common/span.c": '#include "common/log.h"\n', "common/log.c": '#include "common/text.h"\n'}),
    ("circle", {"agent/a/one.c": '#include "agent/b/two.h"\n', "agent/b/three.c": '#include "agent/a/four.h"\n'}),
    ("circle", {"aggregator/diagnose/rules/hung.c": '#include "aggregator/diagnose/job.h"\n'}),
    ("type", {"fdctl/main.c": "typedef enum { SHORT, LONG } Span;\n"}),
    ("type", {"fdctl/main.c": "typedef struct Table { int legs; } Table;\n"}),
    ("type", {"fdctl/main.c": "typedef int OnLine(void);\n"}),
    ("order", {"fdctl/main.c": '#include "aggregator/live/jobs.h"\n'}),
    ("order", {"aggregator/store/nodes.c": '#include "aggregator/alert/sink.h"\n'}),
    ("order", {"agent/main.c": '#include "aggregator/report/json.h"\n'}),
    ("engine", {"aggregator/alert/sink.c": "void send(void) { job_diagnose(job); }\n"}),
    ("sql", {"aggregator/live/nodes.c": 'const char *query = "DELETE FROM nodes";\n'}),
    ("impure", {"agent/parse/line.c": "long now(void) { return g_get_real_time(); }\n"}),
])
def test_a_breach_is_refused(tmp_path: Path, kind: str, planted: dict[str, str]) -> None:
    result = lint(tmp_path, planted)
    assert result.returncode == 1
    assert [line.partition(":")[0] for line in result.stdout.splitlines() if not line.startswith(" ")] == [kind]
    assert all(name in result.stdout for name in planted)
