"""What finding requests on sockets costs: a request, Redis, the start, and memory."""

import os
import resource
import socket
import sqlite3
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from pathlib import Path

from benchlib import Effort, Figure, interleave, peak_resident_mib, recording
from servers import HOST, Redis

IDLE_CONNECTIONS = 50_000
CONNECTIONS_AN_ADDRESS = 20_000


def bench_request(effort: Effort) -> Iterator[Figure]:
    """The client shares the server's CPU, so that all of the cost shows in the rate."""
    pinned = ["taskset", "-c", max(os.sched_getaffinity(0))]
    with Redis() as redis:
        os.sched_setaffinity(redis.pid, {max(os.sched_getaffinity(0))})

        def rate() -> float:
            return redis.benchmark("-t", "get", "-n", 50_000, "-c", 1, prefix=pinned)

        def under(*flags: str) -> Callable[[], float]:
            def measure() -> float:
                with recording("-p", redis.pid, *flags):
                    return rate()

            return measure

        runs = interleave(
            effort.many_rounds, bare=rate, threads=under("--no-sockets"), sockets=under()
        )
    added_ns = runs.paired("sockets", "threads", lambda ours, base: 1e9 / ours - 1e9 / base)
    points = runs.percent_lost("sockets") - runs.percent_lost("threads")
    margin = 100 * runs.ratio_margin("sockets", "threads")
    yield Figure("added to a request", added_ns, "ns", at_most=1000)
    yield Figure("added to the throughput that Redis loses", points, "%", at_most=2, margin=margin)


def bench_start(effort: Effort) -> Iterator[Figure]:
    def start_ms(*flags: str) -> float:
        began = time.monotonic()
        with recording("-p", os.getpid(), *flags):
            return 1000 * (time.monotonic() - began)

    runs = interleave(effort.rounds, bare=lambda: start_ms("--no-sockets"), sockets=start_ms)
    yield Figure("added to the start", runs.added("sockets"), "ms")


def map_mib(recorder_pid: int) -> float:
    """Of the recorder's BPF maps, as the kernel counts it."""
    infos = (path.read_text() for path in Path(f"/proc/{recorder_pid}/fdinfo").iterdir())
    maps = (info for info in infos if "map_type:" in info)
    return sum(int(info.split("memlock:")[1].split()[0]) for info in maps) / 2**20


def memory_mib(recorder_pid: int) -> float:
    return map_mib(recorder_pid) + peak_resident_mib(recorder_pid)


def bench_idle_connections(effort: Effort) -> Iterator[Figure]:
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
    count = min(IDLE_CONNECTIONS, hard - 1000)
    with Redis("--maxclients", str(count + 100)) as redis, ExitStack() as connections:
        with recording("-p", redis.pid) as recorder:
            time.sleep(2)
            before = memory_mib(recorder.pid)
            for number in range(count):
                source = (f"127.0.0.{2 + number // CONNECTIONS_AN_ADDRESS}", 0)
                connections.enter_context(socket.create_connection((HOST, redis.port), 60, source))
            time.sleep(2)
            growth = memory_mib(recorder.pid) - before
    yield Figure(f"memory added by {count:,} idle connections", growth, "MiB", at_most=8)


def bench_new_connections(effort: Effort) -> Iterator[Figure]:
    count = effort.pick(full=200_000, quick=40_000)
    with Redis() as redis, tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "new.wallprof")
        with recording("-p", redis.pid, path=path) as recorder:
            redis.benchmark("-t", "get", "-n", count, "-k", 0)
            before = memory_mib(recorder.pid)
            rate = redis.benchmark("-t", "get", "-n", count, "-k", 0)
            growth = memory_mib(recorder.pid) - before
        with closing(sqlite3.connect(path)) as db:
            [(counted,)] = db.execute("SELECT sum(count) FROM buckets WHERE outcome = 0")
    yield Figure("new connections", rate, "/s", at_least=10_000)
    yield Figure("memory added by as many again", growth, "MiB", at_most=4)
    yield Figure("requests miscounted", 100 * abs(counted / (2 * count) - 1), "%", at_most=1)
