"""What a recording takes from a service that is under a steady load."""

import os
import socket
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

from benchlib import Effort, Figure, peak_resident_mib, recording
from breakdown import breakdown
from databases import OwnPostgres
from servers import HOST, Redis
from slices import SETTLE_SECONDS, Slices, Switch, alternate, bare_ledger, switchable

# How much work the service has done so far.
Counter = Callable[[], int]

SLICE_SECONDS = 0.05
# Workloads that share one CPU take the last, and the tools may run anywhere.
PINNED = ["taskset", "--cpu-list", str(max(os.sched_getaffinity(0)))]
# A disk's speed swings by more than any tracer costs. Without it the CPUs are full, the worst case.
NO_FSYNC = ("-c", "fsync=off")


@contextmanager
def child(*command: object) -> Iterator["subprocess.Popen[str]"]:
    words = [str(word) for word in command]
    with subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as run:
        try:
            yield run
        finally:
            run.kill()


def counter_of(process: "subprocess.Popen[str]", question: str = "") -> Counter:
    """For a process that answers each line with a count."""

    def count() -> int:
        assert process.stdin and process.stdout
        print(question, file=process.stdin, flush=True)
        return int(process.stdout.readline())

    return count


def rate(count: Counter, seconds: float) -> float:
    first, began = count(), time.monotonic()
    time.sleep(seconds)
    return (count() - first) / (time.monotonic() - began)


def own_cost(effort: Effort, *arguments: object, peak_at_most: float | None) -> Iterator[Figure]:
    with recording(*arguments) as recorder:
        time.sleep(SETTLE_SECONDS)
        yield from breakdown(recorder.pid, effort.pick(full=2, quick=1))
        peak_mib = peak_resident_mib(recorder.pid)
    yield Figure("wallprof's peak resident memory", peak_mib, "MiB", peak_at_most)


def switchable_recording(*arguments: object) -> AbstractContextManager[Switch]:
    return switchable(lambda prefix: recording(*arguments, prefix=prefix))


def lost(name: str, slices: Slices, variant: str, at_most: float | None = None) -> Figure:
    estimate = slices.percent_lost(variant)
    return Figure(name, estimate.value, "%", at_most, margin=estimate.margin)


def throughput_lost(slices: Slices, at_most: float | None) -> Iterator[Figure]:
    yield Figure("untraced", slices.mean("untraced"), "/s")
    yield lost("throughput lost", slices, "traced", at_most)
    yield lost("  floor: empty programs on the same hooks", slices, "empty")
    yield lost("  floor: a bare ledger on them", slices, "bare")
    yield lost("  control: untraced against untraced", slices, "control")
    yield Figure(f"  disturbed rounds, beside {len(slices.rounds)}", slices.disturbed, "")


def cost_to_service(
    effort: Effort,
    count: Counter,
    *arguments: object,
    at_most: float | None = None,
    peak_at_most: float | None = None,
) -> Iterator[Figure]:
    """`count` must answer within a millisecond or so, and rise by dozens in a slice."""
    with switchable_recording(*arguments) as recorder, bare_ledger() as bare:
        slices = alternate(
            effort.slicing_seconds,
            lambda: rate(count, SLICE_SECONDS),
            effort.margin_percent,
            traced=recorder.traced,
            empty=recorder.empty,
            bare=bare.traced,
        )
        in_slices = recorder.own_percent()
    yield from throughput_lost(slices, at_most)
    yield Figure("share of all CPUs: wallprof itself, in the slices", in_slices, "%")
    yield from own_cost(effort, *arguments, peak_at_most=peak_at_most)


@contextmanager
def under_pgbench(*settings: str) -> Iterator[tuple[int, Counter]]:
    """Yields a server's pid, and the count of its transactions."""
    with OwnPostgres(*settings) as server:
        server.init_pgbench(scale=4)
        command = server.client("pgbench", "--no-vacuum", "-c", 4, "-j", 2, "-T", 3600)
        question = "SELECT pg_snapshot_xmax(pg_current_snapshot());"
        with child(*command), child(*server.client("psql", "-XAtq")) as psql:
            yield server.pid, counter_of(psql, question)


@contextmanager
def under_redis_benchmark() -> Iterator[tuple[int, Counter]]:
    """Likewise. Its one client shares its CPU, so nothing that a request costs is hidden."""
    with Redis() as redis, socket.create_connection((HOST, redis.port)) as connection:
        os.sched_setaffinity(redis.pid, {int(PINNED[-1])})
        replies = connection.makefile("rb")

        def count() -> int:
            connection.sendall(b"INFO stats\r\n")
            stats = replies.read(int(replies.readline()[1:]) + 2)
            return int(stats.split(b"total_commands_processed:")[1].split()[0])

        load = redis.client("redis-benchmark", "--csv", "-n", 10**9, "-c", 1, "-t", "get")
        with child(*PINNED, *load):
            yield redis.pid, count
