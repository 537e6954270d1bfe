"""What a recording takes from a service that is under a steady load."""

import ctypes
import os
import platform
import re
import socket
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

from benchlib import Effort, Figure, cpu_seconds, peak_resident_mib, recording
from databases import OwnPostgres
from servers import HOST, Redis
from slices import SETTLE_SECONDS, Slices, Switch, alternate, switchable

# How much work the service has done so far.
Counter = Callable[[], int]

SLICE_SECONDS = 0.05
# Workloads that share one CPU take the last, and the tools may run anywhere.
PINNED = ["taskset", "--cpu-list", str(max(os.sched_getaffinity(0)))]
SYS_BPF = {"x86_64": 321, "aarch64": 280}[platform.machine()]
BPF_ENABLE_STATS = 32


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


@contextmanager
def timing_bpf() -> Iterator[None]:
    """The kernel times every BPF program meanwhile, which adds to their cost."""
    attributes = ctypes.c_uint32(0)
    fd = ctypes.CDLL(None, use_errno=True).syscall(
        SYS_BPF, BPF_ENABLE_STATS, ctypes.byref(attributes), ctypes.sizeof(attributes)
    )
    if fd < 0:
        raise OSError(ctypes.get_errno(), "cannot turn on the timing of BPF programs")
    try:
        yield
    finally:
        os.close(fd)


def bpf_seconds(pid: int) -> float:
    total_ns = 0
    for path in Path(f"/proc/{pid}/fdinfo").iterdir():
        with suppress(FileNotFoundError):
            total_ns += sum(map(int, re.findall(r"run_time_ns:\s*(\d+)", path.read_text())))
    return total_ns / 1e9


def own_cost(effort: Effort, *arguments: object, peak_at_most: float | None) -> Iterator[Figure]:
    """Counted by the kernel, so far steadier than a throughput. It leaves out traps and caches."""
    seconds = effort.pick(full=4, quick=2)
    with recording(*arguments) as recorder, timing_bpf():
        time.sleep(SETTLE_SECONDS)
        before = cpu_seconds(recorder.pid), bpf_seconds(recorder.pid)
        time.sleep(seconds)
        after = cpu_seconds(recorder.pid), bpf_seconds(recorder.pid)
        peak_mib = peak_resident_mib(recorder.pid)
    for part, first, last in zip(("wallprof itself", "its BPF programs"), before, after):
        share = 100 * (last - first) / seconds / len(os.sched_getaffinity(0))
        yield Figure(f"share of all CPUs: {part}", share, "%")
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
    yield lost("  control: untraced against untraced", slices, "control")


def cost_to_service(
    effort: Effort,
    count: Counter,
    *arguments: object,
    at_most: float | None = None,
    peak_at_most: float | None = None,
) -> Iterator[Figure]:
    """`count` must answer within a millisecond or so, and rise by dozens in a slice."""
    with switchable_recording(*arguments) as recorder:
        slices = alternate(
            effort.slicing_seconds,
            lambda: rate(count, SLICE_SECONDS),
            traced=recorder.traced,
            empty=recorder.empty,
        )
        in_slices = recorder.percent_of_cpus()
    yield from throughput_lost(slices, at_most)
    yield Figure("share of all CPUs: wallprof itself, in the slices", in_slices, "%")
    yield from own_cost(effort, *arguments, peak_at_most=peak_at_most)


@contextmanager
def under_pgbench() -> Iterator[tuple[int, Counter]]:
    """Yields a server's pid, and the count of its transactions."""
    with OwnPostgres() as server:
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
