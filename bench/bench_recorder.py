"""What recording costs the traced program, a bystander and the machine, beside offcputime."""

import os
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from benchlib import BUILD, Effort, Figure, cpu_seconds, interleave, recording, running
from servers import Postgres
from slices import Slices, alternate, bare_ledger, switchable
from throughput import (
    NO_FSYNC,
    PINNED,
    SLICE_SECONDS,
    cost_to_service,
    lost,
    own_cost,
    rate,
    throughput_lost,
    under_pgbench,
    under_redis_benchmark,
)

Tool = Callable[[int], AbstractContextManager["subprocess.Popen[str]"]]

TRIPS_A_SLICE = 4000


def wallprof(
    pid: int, prefix: Sequence[str] = ()
) -> AbstractContextManager["subprocess.Popen[str]"]:
    return recording("-p", pid, prefix=prefix)


@contextmanager
def offcputime(pid: int, prefix: Sequence[str] = ()) -> Iterator["subprocess.Popen[str]"]:
    # It says nothing once it has attached, and it finds its tracepoint through tracefs.
    script = 'mount -t tracefs tracefs /sys/kernel/tracing 2>/dev/null; echo go; exec "$@"'
    own_mounts = ["unshare", "--mount", "sh", "-c", script, "-"]
    with running([*own_mounts, *prefix, "/usr/sbin/offcputime", "-p", pid], ready="go") as tool:
        while "clock_nanosleep" not in Path(f"/proc/{tool.pid}/stack").read_text():
            if tool.poll() is not None:
                raise RuntimeError(f"offcputime did not start: {tool.communicate()[0]}")
            time.sleep(0.002)
        yield tool


def beside_offcputime(effort: Effort, pid: int, measure: Callable[[], float]) -> Slices:
    def keep_going(duration: float) -> None:
        end = time.monotonic() + duration
        while time.monotonic() < end:
            measure()

    with (
        switchable(lambda prefix: wallprof(pid, prefix), keep_going) as ours,
        switchable(lambda prefix: offcputime(pid, prefix), lambda _: None) as theirs,
        bare_ledger() as bare,
    ):
        return alternate(
            effort.slicing_seconds,
            measure,
            effort.margin_percent,
            traced=ours.traced,
            empty=ours.empty,
            bare=bare.traced,
            offcputime=theirs.traced,
        )


@contextmanager
def ping_pong() -> Iterator["subprocess.Popen[str]"]:
    command = [*PINNED, str(BUILD / "bench/ping_pong")]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as it:
        assert it.stdout and it.stdout.readline() == "ready\n"
        yield it


def ns_a_switch(player: "subprocess.Popen[str]") -> float:
    assert player.stdout
    print(TRIPS_A_SLICE, file=player.stdin, flush=True)
    return int(player.stdout.readline().split()[1]) / (2 * TRIPS_A_SLICE)


def switch_cost(
    effort: Effort, player: "subprocess.Popen[str]", traced_pid: int, at_most: float
) -> Iterator[Figure]:
    slices = beside_offcputime(effort, traced_pid, lambda: ns_a_switch(player))
    names = {
        "traced": "added by wallprof",
        "empty": "  floor: empty programs on the same hooks",
        "bare": "  floor: a bare ledger on them",
        "control": "  control: untraced against untraced",
        "offcputime": "added by offcputime",
    }
    added = {variant: slices.added(variant) for variant in names}
    yield Figure("a context switch, untraced", slices.mean("untraced"), "ns")
    for variant, name in names.items():
        yield Figure(name, added[variant].value, "ns", margin=added[variant].margin)
    theirs = added["offcputime"].value if added["offcputime"].value > 0 else float("nan")
    yield Figure("wallprof's cost over offcputime's", added["traced"].value / theirs, "x", at_most)
    for variant in ("empty", "bare"):
        yield Figure(names[variant], added[variant].value / theirs, "x")


def bench_switch(effort: Effort) -> Iterator[Figure]:
    with ping_pong() as player:
        yield from switch_cost(effort, player, player.pid, at_most=0.1)


def bench_bystander(effort: Effort) -> Iterator[Figure]:
    with ping_pong() as player, ping_pong() as idle:
        yield from switch_cost(effort, player, idle.pid, at_most=1.2)


def bench_redis(effort: Effort) -> Iterator[Figure]:
    with under_redis_benchmark() as (pid, count):
        slices = beside_offcputime(effort, pid, lambda: rate(count, SLICE_SECONDS))
        yield from throughput_lost(slices, at_most=3)
        yield lost("lost under offcputime", slices, "offcputime")
        yield from own_cost(effort, "-p", pid, peak_at_most=None)


def bench_postgres(effort: Effort) -> Iterator[Figure]:
    with under_pgbench() as (pid, count):
        yield from cost_to_service(effort, count, "-p", pid, at_most=3, peak_at_most=64)


def bench_postgres_no_fsync(effort: Effort) -> Iterator[Figure]:
    with under_pgbench(*NO_FSYNC) as (pid, count):
        yield from cost_to_service(effort, count, "-p", pid, at_most=3, peak_at_most=64)


def bench_start(effort: Effort) -> Iterator[Figure]:
    floors_ms = []

    def ms_to_start(tool: Tool, pid: int) -> float:
        start = time.monotonic()
        with tool(pid) as process:
            elapsed_ms = (time.monotonic() - start) * 1000
            if tool is wallprof:
                floors_ms.append(1000 * cpu_seconds(process.pid) / len(os.sched_getaffinity(0)))
        return elapsed_ms

    with Postgres() as postgres:
        runs = interleave(
            effort.rounds,
            wallprof=lambda: ms_to_start(wallprof, postgres.pid),
            offcputime=lambda: ms_to_start(offcputime, postgres.pid),
        )
    yield Figure("until wallprof records PostgreSQL", runs.median("wallprof"), "ms", at_most=150)
    yield Figure("  floor: its CPU time, spread over all CPUs", statistics.median(floors_ms), "ms")
    yield Figure("until offcputime does", runs.median("offcputime"), "ms")
