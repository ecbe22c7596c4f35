"""Checks the source against the structure that docs/dev/architecture.md describes. Needs no build.

Usage: structure.py [ROOT]. Prints each breach with its files, and exits with 1 if there is one.
"""

import graphlib
import re
import sys
from collections import defaultdict
from pathlib import Path
from typing import Iterator, NamedTuple

# What the files of a folder may include besides that folder. The longest folder that holds a file decides.
MAY_INCLUDE = {
    "common/": ("proto/",),
    "agent/": ("proto/", "common/"),
    "agent/parse/": ("proto/", "common/"),
    "aggregator/": ("proto/", "common/"),
    "aggregator/diagnose/": ("proto/", "common/"),
    "aggregator/report/": ("proto/", "common/", "aggregator/diagnose/"),
    "fdctl/": ("proto/", "common/", "agent/parse/", "aggregator/diagnose/", "aggregator/report/"),
}
# A folder of the aggregator includes only those with a lower number.
LAYERS = {"diagnose": 0, "report": 1, "store": 2, "live": 3, "alert": 4, "act": 4, "serve": 5}

ENGINE = "aggregator/diagnose/job.h"
PURE = ("agent/parse/", "aggregator/diagnose/")
IMPURE_CALL = re.compile(
    r"(?<![\w.>])(f?open(at)?|f?stat|opendir|socket|time|clock_gettime|gettimeofday|getenv|u?sleep|uv_\w+|sqlite3_\w+"
    r"|g_(get_(real|monotonic)_time|date_time_new_now\w*|getenv|file_\w+|mapped_file_\w+|dir_\w+|spawn_\w+))\s*\(")
SQL = re.compile(r'"(SELECT|INSERT|UPDATE|DELETE|CREATE|PRAGMA) [^"]|\bsqlite3_\w+\(|#include "common/database\.h"')

COMMENT_OR_LITERAL = re.compile(r"""//[^\n]*|/\*.*?\*/|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'""", re.S)


class Source(NamedTuple):
    path: str
    text: str  # without comments
    code: str  # without comments and literals


class Include(NamedTuple):
    path: str
    line: int
    header: str

    def __str__(self) -> str:
        return f"{self.path}:{self.line} includes {self.header}"


def read_source(root: Path, file: Path) -> Source:
    def blank(match: re.Match[str]) -> str:
        return re.sub(r"[^\n]", " ", match[0])

    text = COMMENT_OR_LITERAL.sub(lambda match: blank(match) if match[0][0] == "/" else match[0], file.read_text())
    return Source(file.relative_to(root).as_posix(), text, COMMENT_OR_LITERAL.sub(blank, text))


def line_of(match: re.Match[str]) -> int:
    return match.string.count("\n", 0, match.start()) + 1


def includes_of(source: Source) -> Iterator[Include]:
    for match in re.finditer(r'^#\s*include "(.+)"', source.text, re.M):
        yield Include(source.path, line_of(match), match[1])


def layer_of(path: str) -> str | None:
    top, _, rest = path.partition("/")
    folder = rest.partition("/")[0]
    return folder if top == "aggregator" and folder in LAYERS else None


def wrong_directions(includes: list[Include]) -> Iterator[str]:
    for include in includes:
        folder = max((folder for folder in MAY_INCLUDE if include.path.startswith(folder)), key=len)
        own, other = layer_of(include.path), layer_of(include.header)
        if not include.header.startswith((folder, *MAY_INCLUDE[folder])):
            yield f"order: {include}, but {folder} takes only {', '.join(MAY_INCLUDE[folder])}"
        elif own and other and own != other and LAYERS[other] >= LAYERS[own]:
            yield f"order: {include}, but {other}/ is not below {own}/"


def siblings(include: Include) -> tuple[str, str] | None:
    """The two entries of one folder that an include joins. An entry is a module (x.c with x.h) or a whole subfolder."""
    own, other = (re.findall(r"[^/]+/?", re.sub(r"\.[ch]$", "", path)) for path in (include.path, include.header))
    for depth, (left, right) in enumerate(zip(own, other), 1):
        if left != right:
            return "".join(own[:depth]), "".join(other[:depth])
    return None


def circles(includes: list[Include]) -> Iterator[str]:
    """Every circle of modules or of folders is a circle among the entries of the deepest folder that holds it all."""
    graph: dict[str, dict[str, list[Include]]] = defaultdict(lambda: defaultdict(list))
    for include in includes:
        if pair := siblings(include):
            graph[pair[0]][pair[1]].append(include)
    while True:
        try:
            return graphlib.TopologicalSorter(graph).prepare()
        except graphlib.CycleError as error:
            circle = error.args[1][::-1]
        steps = list(zip(circle, circle[1:]))
        yield f"circle: {' -> '.join(circle)}" + "".join(
            f"\n    {graph[own][other][0]} (1 of {len(graph[own][other])})" for own, other in steps)
        own, other = min(steps, key=lambda step: len(graph[step[0]][step[1]]))
        del graph[own][other]


def misplaced_calls(sources: list[Source]) -> Iterator[str]:
    functions = [name for source in sources if source.path == ENGINE
                 for name in re.findall(r"^\w[\w ]*[ *]([a-z_0-9]+)\(", source.code, re.M)]
    engine_use = re.compile("|".join([f'#include "{re.escape(ENGINE)}"', *(rf"\b{name}\(" for name in functions)]))
    for source in sources:
        if source.path.startswith(PURE):
            for match in IMPURE_CALL.finditer(source.code):
                yield f"impure: {source.path}:{line_of(match)} calls {match[1]}, but parse/ and diagnose/ are pure"
        if source.path.startswith("aggregator/"):
            layer = layer_of(source.path)
            if layer not in ("diagnose", "live") and (use := engine_use.search(source.text)):
                yield f"engine: {source.path}:{line_of(use)} uses {ENGINE}, which in the daemon only live/ may"
            if layer != "store" and (use := SQL.search(source.text)):
                yield f"sql: {source.path}:{line_of(use)} uses SQLite, which in the aggregator only store/ may"


def defined_types(code: str) -> set[str]:
    """`typedef struct X X;` only declares X: its definition is where the members are."""
    names = set(re.findall(r"\b(?:struct|union|enum)\s+(\w+)\s*\{", code))
    for typedef in re.finditer(r"\btypedef\b", code):
        rest = code[typedef.end():]
        while "{" in rest.partition(";")[0]:
            rest, bodies = re.subn(r"\{[^{}]*\}", " ", rest, count=1)
            if not bodies:
                break
        declaration = rest.partition(";")[0]
        name = re.search(r"\(\s*\*\s*(\w+)\s*\)|(\w+)\s*(?:\((?!\s*\*)|\[|$)", declaration)
        if name and not re.fullmatch(r"\s*(?:struct|union|enum)\s+(\w+)\s+\1\s*", declaration):
            names.add(name[1] or name[2])
    return names


def double_names(sources: list[Source]) -> Iterator[str]:
    paths = defaultdict(list)
    for source in sources:
        for name in defined_types(source.code):
            paths[name].append(source.path)
    for name in sorted(paths):
        if len(paths[name]) > 1:
            yield f"type: {name} is defined in {', '.join(paths[name])}"


def main(root: Path) -> int:
    folders = sorted({folder.partition("/")[0] for folder in MAY_INCLUDE})
    sources = [read_source(root, file) for folder in folders for file in sorted((root / folder).rglob("*.[ch]"))]
    includes = [include for source in sources for include in includes_of(source)]
    breaches = [*wrong_directions(includes), *circles(includes), *misplaced_calls(sources), *double_names(sources)]
    for breach in breaches:
        print(breach)
    return 1 if breaches else 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).resolve().parent.parent))
