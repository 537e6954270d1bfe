"""
Whether `wallprof diff` tells change from noise, on runs of the demo.

With WALLPROF_PAIRS=FOLDER the captures are kept there, and those already there are judged again.
"""

import json
import os
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from benchlib import BUILD, ROOT, WALLPROF, Effort, Figure

# The length of the pricer's slow look-up in each run of a round.
SEEK_MS = {"first": 60, "second": 60, "doubled": 120}
GREY = "#e8e8ea"


def record_demo(path: Path, seek_ms: int) -> None:
    command = [str(ROOT / "examples/shop/demo"), "5", "-o", str(path)]
    settings = {"SEEK_MS": str(seek_ms), "WALLPROF": WALLPROF, "WALLPROF_BUILD": str(BUILD)}
    subprocess.run(command, env=os.environ | settings, check=True, capture_output=True)


def diff(before: Path, after: Path, form: str) -> str:
    command = [WALLPROF, "diff", str(before), str(after), "--format", form]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def verdicts(value: Any) -> Iterator[str]:
    """Every "change" in a diff's JSON."""
    if isinstance(value, dict) and "change" in value:
        yield value["change"]
    elif isinstance(value, (dict, list)):
        for part in value.values() if isinstance(value, dict) else value:
            yield from verdicts(part)


def calls_any_change(before: Path, after: Path) -> bool:
    """In the requests, a finding, a total or the colour of a frame."""
    boxes = ElementTree.fromstring(diff(before, after, "svg")).findall(".//*[@data-name]/{*}rect")
    words = set(verdicts(json.loads(diff(before, after, "json"))))
    return {box.get("fill") for box in boxes} != {GREY} or words != {"same"}


def calls_the_slower_look_up(before: Path, after: Path) -> bool:
    rows = json.loads(diff(before, after, "json"))["findings"]
    return any(
        row["change"] == "grew" and row["kind"] == "network" and "fetch_price" in row["stack"]
        for row in rows
    )


def calls_the_longer_lock_in_requests(before: Path, after: Path) -> bool:
    causes = json.loads(diff(before, after, "json"))["requests"]["causes"]
    return any(cause["change"] == "grew" and cause["kind"] == "lock" for cause in causes)


def bench_demo(effort: Effort) -> Iterator[Figure]:
    rounds, false_calls, true_calls, by_request = effort.pick(full=20, quick=4), 0, 0, 0
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(os.environ.get("WALLPROF_PAIRS", scratch))
        folder.mkdir(exist_ok=True)
        for turn in range(rounds):
            runs = {name: folder / f"{turn:02}-{name}.wallprof" for name in SEEK_MS}
            for name, path in runs.items():
                if not path.exists():
                    record_demo(path, SEEK_MS[name])
            false_calls += calls_any_change(runs["first"], runs["second"])
            true_calls += calls_the_slower_look_up(runs["second"], runs["doubled"])
            by_request += calls_the_longer_lock_in_requests(runs["second"], runs["doubled"])
    yield Figure(f"of {rounds} unchanged pairs, with any change", false_calls, "", at_most=1)
    yield Figure(f"of {rounds} doubled waits, called", true_calls, "", at_least=rounds)
    yield Figure(f"of {rounds} doubled waits, called by request", by_request, "", at_least=rounds)
