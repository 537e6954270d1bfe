"""The costs of a record and of a thread: the inputs of performance.md's model of a large host."""

import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from agents import Agent
from bench_load import napping, number
from benchlib import BUILD, Effort, Figure, cpu_seconds, peak_resident_mib, recording
from breakdown import program_totals, timing_bpf

FEW_THREADS, MANY_THREADS = 10, 10_000
NAPS = "SELECT count(*) FROM events WHERE state = 3"
ALL = "SELECT count(*) FROM events"


def ring_bytes_a_wait(path: Path) -> float:
    """By how many fit, while nobody reads."""
    ring_bytes = 4 << 20
    with napping(4) as workload:
        flags = ("--ring-size", ring_bytes, "--max-rate", 10_000_000)
        with recording("-p", workload.pid, *flags, path=path) as recorder:
            recorder.send_signal(signal.SIGSTOP)
            print("go", file=workload.stdin, flush=True)
            time.sleep(1.5)
            workload.kill()
            workload.wait()
            recorder.send_signal(signal.SIGCONT)
    return ring_bytes / number(path, NAPS)


def bench_records(effort: Effort) -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "records.wallprof"
        with napping(20) as workload, timing_bpf():
            flags = ("--max-rate", 10_000_000, "--no-sockets")
            with recording("-p", workload.pid, *flags, path=path) as recorder:
                before_s = cpu_seconds(recorder.pid)
                print("go", file=workload.stdin, flush=True)
                time.sleep(effort.pick(full=8, quick=3))
                own_s = cpu_seconds(recorder.pid) - before_s
                kernel_ns = program_totals(recorder.pid)[0].total()
        events = number(path, ALL)
        yield Figure("a wait with its waker: in the kernel", kernel_ns / events / 1e3, "us")
        yield Figure("  in the recorder's thread", own_s / events * 1e6, "us")
        yield Figure("  so that thread saturates at", events / own_s, "/s")
        yield Figure("  in the capture", path.stat().st_size / events, "bytes")
        yield Figure("  in the rings", ring_bytes_a_wait(Path(folder) / "full.wallprof"), "bytes")


def cost_over(pid: int, seconds: float) -> tuple[float, float]:
    """CPU seconds a second, and peak memory in MiB."""
    time.sleep(1.5)
    before_s = cpu_seconds(pid)
    time.sleep(seconds)
    return (cpu_seconds(pid) - before_s) / seconds, peak_resident_mib(pid)


def parked_costs(threads: int, seconds: float) -> list[float]:
    with napping(threads) as workload:
        with recording("-p", workload.pid) as recorder:
            recording_cpu, _ = cost_over(recorder.pid, seconds)
        with napping(1) as other, recording("-p", other.pid) as recorder:
            bystander_cpu, _ = cost_over(recorder.pid, seconds)
        with Agent("-p", workload.pid, "--interval", 1) as agent:
            return [recording_cpu, bystander_cpu, *cost_over(agent.pid, seconds)]


def bench_threads(effort: Effort) -> Iterator[Figure]:
    seconds = effort.pick(full=6, quick=3)
    few, many = (parked_costs(threads, seconds) for threads in (FEW_THREADS, MANY_THREADS))
    each = [(more - less) / (MANY_THREADS - FEW_THREADS) for less, more in zip(few, many)]
    yield Figure("a parked thread: a recording's CPU time, each second", each[0] * 1e6, "us")
    yield Figure("  the same, if another process is recorded", each[1] * 1e6, "us")
    yield Figure("  the agent's CPU time, each interval", each[2] * 1e6, "us")
    yield Figure("  its memory", each[3] * 1024, "KiB")


def bench_neighbour(effort: Effort) -> Iterator[Figure]:
    command = [str(BUILD / "workloads/agent_load"), "relay", "200000"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as noisy:
        try:
            assert noisy.stdin and noisy.stdout and noisy.stdout.readline() == b"ready\n"
            with Agent("-p", noisy.pid, "--interval", 2) as agent:
                noisy.stdin.close()
                first = agent.settled()
                time.sleep(effort.pick(full=8, quick=3))
                last = agent.settled()
        finally:
            noisy.kill()

    def growth(name: str) -> float:
        return last.total(name) - first.total(name)

    seconds = growth("wallprof_recorded_seconds_total")
    switches = growth("process_switches_total") / seconds
    yield Figure("switches a second, of 200 threads", switches, "", at_least=190_000)
    # The 200 waits that each interval's end goes through come on top of the budget.
    events = growth("wallprof_events_total") / seconds
    yield Figure("events a second in the agent", events, "", at_most=1000 + 200)
    yield Figure("their threshold", last.total("wallprof_threshold_seconds") * 1e3, "ms")
    yield Figure("lost events", last.total("wallprof_lost_events_total"), "", at_most=0)
