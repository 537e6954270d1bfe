"""
`wallprof top` on its screen, alone in a PID namespace with three services and a small host's
processes. The soak lasts 10 minutes, or one with QUICK=1, or as many seconds as SOAK_SECONDS says.
"""

import os
import signal
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from agents import OWN_NAMESPACE
from benchlib import BUILD, WALLPROF, Effort, Figure, cpu_seconds, peak_resident_mib
from terminals import Terminal

SERVER = Path(__file__).resolve().parents[1] / "tests/workloads/python/fault_server.py"
PAUSE_MS = 10  # between the requests of each service's client
FAULT_MS = 50
CAUSE = "sleep in charge_card"


@dataclass
class Host:
    terminal: Terminal
    pid: int  # of top
    servers: list["subprocess.Popen[str]"]

    def set_fault(self, server: int, ms: int) -> None:
        print(ms, file=self.servers[server].stdin, flush=True)

    def watch(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while (left := deadline - time.monotonic()) > 0:
            self.terminal.read(left)

    def resident_mib(self) -> float:
        pages = int(Path(f"/proc/{self.pid}/statm").read_text().split()[1])
        return pages * os.sysconf("SC_PAGESIZE") / 2**20


@contextmanager
def running_inside(pid: int, *command: object) -> Iterator[tuple["subprocess.Popen[str]", str]]:
    """The process, and the first line that it prints."""
    words = [str(word) for word in ("nsenter", f"--target={pid}", "--pid", "--mount", *command)]
    with subprocess.Popen(
        words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, start_new_session=True
    ) as child:
        try:
            assert child.stdout
            yield child, child.stdout.readline()
        finally:
            os.killpg(child.pid, signal.SIGKILL)


@contextmanager
def small_host(*options: object) -> Iterator[Host]:
    with Terminal(*OWN_NAMESPACE, WALLPROF, "top", *options) as terminal, ExitStack() as stack:
        terminal.wait_for("FIRST CAUSE")
        parent = terminal.popen.pid
        pid = int(Path(f"/proc/{parent}/task/{parent}/children").read_text())

        def start(*command: object) -> tuple["subprocess.Popen[str]", str]:
            return stack.enter_context(running_inside(pid, *command))

        start(BUILD / "workloads/agent_load", "daemons", 50)
        start(BUILD / "workloads/agent_load", "churn", 10)
        servers = [start(sys.executable, SERVER, "serve", f"service{n}") for n in range(3)]
        start(sys.executable, SERVER, "call", PAUSE_MS, *(line.split()[1] for _, line in servers))
        terminal.wait_for(r"(?s:.*\n.service\d :\d+ +\d){3}")
        yield Host(terminal, pid, [server for server, _ in servers])


def bench_soak(effort: Effort) -> Iterator[Figure]:
    seconds = float(os.environ.get("SOAK_SECONDS", effort.pick(full=600, quick=60)))
    # The history is full after half of the time; in the whole soak that is the default.
    with small_host("--keep", f"{seconds / 2:.0f}s") as host:
        host.set_fault(0, FAULT_MS)
        host.watch(3)
        start, used, written = time.monotonic(), cpu_seconds(host.pid), len(host.terminal.output)
        resident = []
        for _ in range(60):
            host.watch(seconds / 60)
            resident.append(host.resident_mib())
        elapsed = time.monotonic() - start
        percent = 100 * (cpu_seconds(host.pid) - used) / elapsed
        written = len(host.terminal.output) - written
        peak_mib = peak_resident_mib(host.pid)

    first, middle, last = (statistics.median(resident[at:at + 6]) for at in (0, 30, 54))
    yield Figure("CPU: 3 services, 500 threads, 10 new processes a second", percent, "%", 3)
    yield Figure("peak resident memory", peak_mib, "MiB", 100)
    yield Figure("growth of memory while the history fills", middle - first, "MiB", 16)
    yield Figure("growth of memory after that", last - middle, "MiB", 1)
    yield Figure("output to the terminal", written / elapsed, "B/s")


def bench_fault(effort: Effort) -> Iterator[Figure]:
    delays = []
    rounds = effort.pick(full=12, quick=3)
    with small_host() as host:
        for turn in range(rounds):
            host.terminal.wait_until(lambda: CAUSE not in host.terminal.text, "recovery")
            host.watch(1 + 2 * turn / rounds)  # at each part of an interval
            start = time.monotonic()
            host.set_fault(turn % 3, FAULT_MS)
            host.terminal.wait_for(rf"FIRST CAUSE\n!service{turn % 3} .* {CAUSE}")
            delays.append(time.monotonic() - start)
            host.set_fault(turn % 3, 0)

    median = statistics.median(delays)
    yield Figure("from a fault until it is first, with its cause: median", median, "s")
    yield Figure("  longest", max(delays), "s", 3)
