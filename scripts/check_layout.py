#!/usr/bin/python3
"""
Fails on an include in src/ that points down architecture.md's list or closes a circle, on a
crowded folder, and on a language that is named in code outside runtime/ and bpf/.
"""

import re
import sys
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
SOURCE = ROOT / "src"
LIST = ROOT / "docs/architecture.md"
# More entries than this, and a folder's listing needs a second screen.
MAX_ENTRIES = 40
LANGUAGE = re.compile(
    r"(?<![a-z0-9])(go_|goroutine|c?python|java(?!script)|jvm|hotspot|v8|ruby|php|dotnet)", re.I
)
COMMENT_OR_LITERAL = re.compile(r"""/\*.*?\*/|"(\\.|[^"\\])*"|'(\\.|[^'\\])'""", re.DOTALL)

Include = tuple[Path, Path]


def includes() -> Iterator[Include]:
    """Generated headers are left out."""
    for path in sorted(SOURCE.rglob("*.[ch]")):
        for name in re.findall(r'^#\s*include "([^"]+)"', path.read_text(), re.MULTILINE):
            if (SOURCE / name).exists():
                yield path.relative_to(SOURCE), Path(name)


def wrong_directions(found: list[Include]) -> Iterator[str]:
    layers = re.findall(r"^\| `(\w+)/` \|", LIST.read_text(), re.MULTILINE)
    unlisted = {folder.name for folder in SOURCE.iterdir()} ^ set(layers)
    for name in sorted(unlisted):
        yield f"{name}/ must be both in src/ and in the list of {LIST.name}"
    for user, used in [] if unlisted else found:
        if layers.index(used.parts[0]) > layers.index(user.parts[0]):
            yield f"src/{user} includes {used}, which comes later in the list of {LIST.name}"


def circles(what: str, edges: list[Include]) -> Iterator[str]:
    """Reports one circle after another, each without an edge of the one before."""
    graph: dict[Path, set[Path]] = {}
    for user, used in edges:
        if user != used:
            graph.setdefault(user, set()).add(used)
    while True:
        try:
            TopologicalSorter(graph).prepare()
            return
        except CycleError as error:
            circle = error.args[1][::-1]
            graph[circle[0]].remove(circle[1])
            yield f"these {what} include each other: {' > '.join(map(str, circle))}"


def crowded_folders() -> Iterator[str]:
    for top in SOURCE, ROOT / "tests":
        for folder in top, *top.rglob("*/"):
            count = len(list(folder.iterdir())) if folder.name != "__pycache__" else 0
            if count > MAX_ENTRIES:
                yield f"{folder.relative_to(ROOT)} has {count} entries; split it"


def named_languages() -> Iterator[str]:
    """Comments, and strings for users, may name them."""
    for path in sorted(SOURCE.rglob("*.[ch]")):
        name = path.relative_to(SOURCE)
        code = COMMENT_OR_LITERAL.sub(" ", path.read_text())
        if name.parts[0] not in ("runtime", "bpf") and (word := LANGUAGE.search(f"{name} {code}")):
            yield f"src/{name} names a language ({word[0]}); put that behind runtime/runtime.h"


def main() -> int:
    found = list(includes())
    # NAME.c and NAME.h are one unit.
    units = [(user.with_suffix(""), used.with_suffix("")) for user, used in found]
    faults = [
        *wrong_directions(found),
        *circles("files", units),
        *circles("folders", [(user.parent, used.parent) for user, used in found]),
        *crowded_folders(),
        *named_languages(),
    ]
    for fault in faults:
        print(f"check-layout: {fault}", file=sys.stderr)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
