"""
A soak of the agent with its defaults, alone in a PID namespace with a small host's processes.
It lasts 10 minutes, or one with QUICK=1, or as many seconds as SOAK_SECONDS says.
"""

import os
import signal
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager

from agents import Agent, Metrics
from benchlib import BUILD, Effort, Figure, peak_resident_mib

SCRAPE_SECONDS = 10
SWITCHES_PER_SECOND = 100_000
MIB = 1 << 20


@contextmanager
def load(agent: Agent, mode: str, number: int) -> Iterator[None]:
    command = [*agent.inside, str(BUILD / "workloads/agent_load"), mode, str(number)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, start_new_session=True) as process:
        try:
            assert process.stdout and process.stdout.readline() == b"ready\n"
            yield
        finally:
            os.killpg(process.pid, signal.SIGKILL)


class Phase:
    """Scrapes as Prometheus would, for some whole intervals."""

    def __init__(self, agent: Agent, seconds: float):
        self.scrapes: list[Metrics] = [agent.metrics()]
        start = time.monotonic()
        for _ in range(max(1, round(seconds / SCRAPE_SECONDS))):
            time.sleep(SCRAPE_SECONDS)
            self.scrapes.append(agent.metrics())
        self.seconds = time.monotonic() - start

    def rate(self, name: str) -> float:
        return (self.scrapes[-1].total(name) - self.scrapes[0].total(name)) / self.seconds

    def cpu_percent(self) -> float:
        return 100 * self.rate("process_cpu_seconds_total")

    def level(self, name: str) -> float:
        """Of a gauge, in the second half."""
        half = self.scrapes[len(self.scrapes) // 2:]
        return statistics.median(scrape.total(name) for scrape in half)


def bench_soak(effort: Effort) -> Iterator[Figure]:
    seconds = float(os.environ.get("SOAK_SECONDS", effort.pick(full=600, quick=60)))
    with (
        tempfile.TemporaryDirectory(dir="/var/tmp") as folder,
        Agent("--dir", folder, isolated=True) as agent,
        load(agent, "daemons", 50),
        load(agent, "churn", 10),
    ):
        agent.metrics_when(lambda metrics: metrics.total("wallprof_recorded_seconds_total"))
        before = Phase(agent, 0.35 * seconds)
        with load(agent, "switches", SWITCHES_PER_SECOND):
            storm = Phase(agent, 0.2 * seconds)
        calming = Phase(agent, SCRAPE_SECONDS)
        after = Phase(agent, 0.45 * seconds - SCRAPE_SECONDS)
        peak_mib = peak_resident_mib(agent.pid)
        agent.stop()

    def growth(name: str) -> float:
        return after.level(name) - before.level(name)

    last = after.scrapes[-1]
    # The interval in which the storm ended is counted one scrape later.
    counter = "process_switches_total"
    switches = calming.scrapes[-1].total(counter) - storm.scrapes[0].total(counter)
    quiet = "CPU, quiet: 500 threads, 10 new processes a second"
    yield Figure(quiet, before.cpu_percent(), "%", 0.5)
    yield Figure("CPU under a storm of switches", storm.cpu_percent(), "%", 5)
    yield Figure("  switches a second", switches / storm.seconds, "", at_least=95_000)
    yield Figure("CPU, quiet again", after.cpu_percent(), "%", 0.5)
    yield Figure("peak resident memory", peak_mib, "MiB", 100)
    yield Figure("growth of memory", growth("process_resident_memory_bytes") / MIB, "MiB", 2)
    yield Figure("growth of descriptors", growth("process_open_fds"), "", 2)
    yield Figure("services with series", last.total("wallprof_services"), "", 200)
    yield Figure("lost events", last.total("wallprof_lost_events_total"), "")
    yield Figure("captures on disk", last.total("wallprof_flight_bytes") / MIB, "MiB", 256)
