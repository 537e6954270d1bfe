"""
Short traced and untraced slices of one run, in turn. A shared machine's speed drifts within
seconds, by more than a tracer costs. hook_switch.c turns the tracer off and on.
"""

import math
import random
import signal
import socket
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path

from benchlib import BUILD, cpu_seconds, running
from breakdown import percent_of_cpus

# Given words to put before its command, starts a tracer.
Launch = Callable[[list[str]], AbstractContextManager[subprocess.Popen[str]]]
Variant = Callable[[], AbstractContextManager[object]]

# In this time the recorder reads the service's symbols and settles on a threshold.
SETTLE_SECONDS = 2
# A round with a slice this far from its others was disturbed, whichever slice that is.
DISTURBED_RATIO = 1.5
# A run that is to be sharp goes on for up to so many times its length.
MOST_LENGTHS = 8


class Switch:
    """A tracer that is off but within traced()."""

    def __init__(self, pid: int, controller: socket.socket):
        self.pid, self.controller = pid, controller
        self.tell(b"u")
        self.first_cpu_seconds, self.traced_seconds = cpu_seconds(pid), 0.0

    def tell(self, command: bytes) -> None:
        self.controller.sendall(command)
        if (answer := self.controller.recv(4096)) != command:
            raise RuntimeError(f"hook_switch failed: {answer.decode()}")

    @contextmanager
    def traced(self) -> Iterator[None]:
        self.tell(b"t")
        began = time.monotonic()
        yield
        self.traced_seconds += time.monotonic() - began
        self.tell(b"u")

    @contextmanager
    def empty(self) -> Iterator[None]:
        """Programs that do nothing are on its hooks."""
        self.tell(b"e")
        yield
        self.tell(b"u")

    def own_percent(self) -> float:
        """The share of all CPUs that its own threads took in the traced slices."""
        used = cpu_seconds(self.pid) - self.first_cpu_seconds
        return percent_of_cpus(used, self.traced_seconds)


@contextmanager
def switchable(launch: Launch, settle: Callable[[float], object] = time.sleep) -> Iterator[Switch]:
    """`settle` keeps the workload going for so many seconds."""
    with tempfile.TemporaryDirectory() as folder, socket.socket(socket.AF_UNIX) as listener:
        path = str(Path(folder, "switch"))
        listener.bind(path)
        listener.listen()
        listener.settimeout(30)
        preload = ["env", f"LD_PRELOAD={BUILD / 'bench/hook_switch'}", f"HOOK_SWITCH={path}"]
        with launch(preload) as tracer:
            settle(SETTLE_SECONDS)
            tracer.send_signal(signal.SIGRTMIN)
            with listener.accept()[0] as controller:
                yield Switch(tracer.pid, controller)


def bare_ledger() -> AbstractContextManager[Switch]:
    """The programs of bare_ledger.bpf.c."""
    command = [BUILD / "bench/bare_ledger", BUILD / "obj/bench/bare_ledger.bpf.o"]
    return switchable(lambda prefix: running([*prefix, *command], "attached"), lambda _: None)


@dataclass(frozen=True)
class Estimate:
    value: float
    margin: float  # half the width of its 95% confidence interval


@dataclass(frozen=True)
class Slices:
    """
    Each variant's results, by round. These are means and not medians, which would leave out the
    work that a tracer does only now and then.
    """

    rounds: list[dict[str, float]]
    disturbed: int  # further rounds, which are left out

    def mean(self, variant: str) -> float:
        return statistics.fmean(results[variant] for results in self.rounds)

    def added(self, variant: str, over: str | None = None) -> Estimate:
        bases = [over] if over else [name for name in ("untraced", "control") if name != variant]
        differences = [
            results[variant] - statistics.fmean(results[base] for base in bases)
            for results in self.rounds
        ]
        error = statistics.stdev(differences) / math.sqrt(len(differences))
        return Estimate(statistics.fmean(differences), 1.96 * error)

    def percent_lost(self, variant: str) -> Estimate:
        """For a throughput."""
        added, scale = self.added(variant), 100 / self.mean("untraced")
        return Estimate(-added.value * scale, added.margin * scale)


def calm_slices(rounds: list[dict[str, float]]) -> Slices:
    usual = {name: statistics.median(results[name] for results in rounds) for name in rounds[0]}

    def is_calm(results: dict[str, float]) -> bool:
        shares = [results[name] / usual[name] for name in usual]
        return max(shares) < DISTURBED_RATIO * min(shares)

    calm = list(filter(is_calm, rounds))
    if len(calm) < len(rounds) / 4:
        raise RuntimeError("most slices were disturbed: the machine must do nothing else")
    return Slices(calm, len(rounds) - len(calm))


def alternate(
    seconds: float,
    measure: Callable[[], float],
    margin_percent: float = math.inf,
    /,
    **variants: Variant,
) -> Slices:
    """
    A round measures once under each variant, in a random order, and twice under none: "untraced",
    and "control", whose difference from that shows what the method can tell. The run is made
    longer until that difference has a margin within `margin_percent`, whatever its value.
    """
    variants = {"untraced": nullcontext, "control": nullcontext, **variants}
    rounds = []
    for _ in range(MOST_LENGTHS):
        end = time.monotonic() + seconds
        while time.monotonic() < end:
            results = {}
            for name in random.sample(list(variants), len(variants)):
                with variants[name]():
                    results[name] = measure()
            rounds.append(results)
        slices = calm_slices(rounds)
        if slices.percent_lost("control").margin <= margin_percent:
            break
    return slices
