"""
What the benchmarks share. A file bench_NAME.py has sections, each a function that yields figures:

    def bench_switch(effort: Effort) -> Iterator[Figure]:
        runs = interleave(effort.rounds, bare=lambda: ping_pong(), traced=traced_ping_pong)
        yield Figure("added a switch", runs.added("traced"), "ns", at_most=300)
"""

import ctypes
import math
import os
import signal
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

ROOT = Path(__file__).resolve().parents[1]
BUILD = Path(os.environ.get("WALLPROF_BUILD", ROOT / "build"))
WALLPROF = os.environ.get("WALLPROF", str(BUILD / "wallprof"))

T = TypeVar("T")


@dataclass(frozen=True)
class Effort:
    quick: bool

    @property
    def rounds(self) -> int:
        return self.pick(full=11, quick=5)

    @property
    def slicing_seconds(self) -> int:
        """For slices.alternate(). A margin shrinks with the root of this."""
        return self.pick(full=50, quick=12)

    @property
    def margin_percent(self) -> float:
        """For the same, of a throughput."""
        return self.pick(full=1, quick=math.inf)

    def pick(self, full: T, quick: T) -> T:
        return quick if self.quick else full


@dataclass(frozen=True)
class Figure:
    """One row of the table. Without a bound it is there for comparison."""

    name: str
    value: float
    unit: str
    at_most: float | None = None
    at_least: float | None = None
    margin: float | None = None  # how far noise may have moved it

    @property
    def missed(self) -> bool:
        # Written so that a value that is not a number misses any target.
        return not (
            (self.at_most is None or self.value <= self.at_most)
            and (self.at_least is None or self.value >= self.at_least)
        )

    def amount(self, value: float) -> str:
        digits = f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
        return f"{digits} {self.unit}".strip()

    def row(self) -> str:
        bounds = ((">=", self.at_least), ("<=", self.at_most))
        target = ", ".join(f"{sign} {self.amount(n)}" for sign, n in bounds if n is not None)
        verdict = "" if not target else "MISSED" if self.missed else "met"
        margin = "" if self.margin is None else f" +- {self.margin:.1f}"
        return table_row(self.name, self.amount(self.value) + margin, target, verdict)


def table_row(name: str, figure: str, target: str, verdict: str) -> str:
    return f"  {name:<58} {figure:>14}  {target:<16} {verdict}".rstrip()


@dataclass(frozen=True)
class Runs:
    """Each variant's results, by round. Comparisons pair the runs of one round."""

    results: dict[str, list[float]]

    def median(self, variant: str) -> float:
        return statistics.median(self.results[variant])

    def paired(self, variant: str, base: str, compare: Callable[[float, float], float]) -> float:
        return statistics.median(map(compare, self.results[variant], self.results[base]))

    def added(self, variant: str, base: str = "bare") -> float:
        return self.paired(variant, base, lambda ours, theirs: ours - theirs)

    def ratio(self, variant: str, base: str = "bare") -> float:
        return self.paired(variant, base, lambda ours, theirs: ours / theirs)


def interleave(rounds: int, **variants: Callable[[], float]) -> Runs:
    """Runs each variant once a round, in an order that turns, so that drift favours none."""
    names = list(variants)
    results: dict[str, list[float]] = {name: [] for name in names}
    for turn in range(rounds):
        first = turn % len(names)
        for name in names[first:] + names[:first]:
            results[name].append(variants[name]())
    return Runs(results)


@contextmanager
def running(command: Sequence[object], ready: str) -> Iterator["subprocess.Popen[str]"]:
    """Runs a tool from its first line that holds `ready` until the block ends, then SIGINT."""
    words = [str(word) for word in command]
    # A tool that outlived a killed benchmark would slow every later one.
    tied = ["setpriv", "--pdeathsig", "KILL", "stdbuf", "-oL", *words]
    with subprocess.Popen(
        tied, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as tool:
        assert tool.stdout
        try:
            said = ""
            while ready not in said:
                line = tool.stdout.readline()
                if not line:
                    raise RuntimeError(f"{words[0]} did not start: {said}")
                said += line
            yield tool
            tool.send_signal(signal.SIGINT)
            said += tool.communicate(timeout=120)[0]
            if tool.returncode != 0:
                raise RuntimeError(f"{words[0]} failed: {said}")
        finally:
            tool.kill()


@contextmanager
def recording(
    *arguments: object, path: Path | None = None, prefix: Sequence[str] = ()
) -> Iterator["subprocess.Popen[str]"]:
    """`wallprof record`, under way throughout the block. The capture is kept only at `path`."""
    with tempfile.TemporaryDirectory() as folder:
        command = [WALLPROF, "record", "-o", path or f"{folder}/bench.wallprof", *arguments]
        with running([*prefix, *command], ready="wallprof: recording ") as recorder:
            yield recorder


def cpu_seconds(pid: int) -> float:
    """Of a live process, with the threads that have exited."""
    clock = ctypes.c_int()
    if code := ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock)):
        raise OSError(code, f"cannot read the CPU time of process {pid}")
    return time.clock_gettime(clock.value)


def peak_resident_mib(pid: int) -> float:
    """Of a live process, so far."""
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) / 1024
