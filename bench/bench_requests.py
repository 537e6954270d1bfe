"""What a timed call costs beside libbpf-tools' funclatency, and what timing queries costs."""

import os
import statistics
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager

from benchlib import BUILD, WALLPROF, Effort, Figure, interleave, recording, running
from harness import Process
from probing import play, ready
from throughput import NO_FSYNC, cost_to_service, under_pgbench

CALLS = 2000

# The scene of timed_calls, and what its function is like.
SHAPES = {
    "leaf": "a leaf",
    "frame": "calls its own code",
    "clock": "calls clock_gettime",
    "import": "calls unknown code",
}


def call_cost(effort: Effort, program: Process, scene: str) -> Iterator[Figure]:
    function, bursts_a_run = f"hot_{scene}", effort.pick(full=7, quick=3)

    def under(tool: Callable[[], AbstractContextManager[object]]) -> Callable[[], float]:
        def measure() -> float:
            with tool():
                bursts = [play(program, scene, CALLS) for _ in range(bursts_a_run)]
            return statistics.median(burst["elapsed_ns"] for burst in bursts) / CALLS

        return measure

    ours = [WALLPROF, "funclatency", "-p", program.pid, function]
    theirs = ["/usr/sbin/funclatency", "-p", program.pid, f":{function}"]
    runs = interleave(
        effort.rounds,
        ours=under(lambda: running(ours, ready="Tracing")),
        theirs=under(lambda: running(theirs, ready="Tracing")),
        request=under(lambda: recording("-p", program.pid, "--request", function)),
    )
    shape = SHAPES[scene]
    yield Figure(f"{shape}: libbpf-tools funclatency, a call", runs.median("theirs"), "ns")
    yield Figure(f"{shape}: funclatency", runs.ratio("ours", "theirs"), "times", at_most=1.1)
    yield Figure(f"{shape}: --request", runs.ratio("request", "theirs"), "times")


def bench_call(effort: Effort) -> Iterator[Figure]:
    cpu = max(os.sched_getaffinity(0))
    with ready(["taskset", "-c", cpu, BUILD / "workloads" / "timed_calls"]) as program:
        for scene in SHAPES:
            yield from call_cost(effort, program, scene)


def bench_pgbench(effort: Effort) -> Iterator[Figure]:
    with under_pgbench() as (pid, count):
        yield from cost_to_service(effort, count, "-p", pid, "--request", "postgres", at_most=5)


def bench_pgbench_no_fsync(effort: Effort) -> Iterator[Figure]:
    with under_pgbench(*NO_FSYNC) as (pid, count):
        yield from cost_to_service(effort, count, "-p", pid, "--request", "postgres", at_most=5)
