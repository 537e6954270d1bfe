"""Where a recording's CPU time goes, in an unbroken run. It leaves out traps and evicted caches."""

import ctypes
import json
import os
import platform
import re
import subprocess
import tempfile
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from benchlib import Figure, cpu_seconds
from servers import output_of

SYS_BPF = {"x86_64": 321, "aarch64": 280}[platform.machine()]
BPF_ENABLE_STATS = 32
SAMPLE_HZ = 4999
# Smaller shares of all CPUs get no row.
LEAST_PERCENT = 0.02

# By a function that is on the stack. A timer cannot sample the hooks that run with interrupts off.
KERNEL_PARTS = {
    "the resume hook's walk of the kernel stack": r"bpf_get_stack",
    "its copies of the user stack": r"_copy_stack_page|bpf_ringbuf_output",
}
OWN_PARTS = {
    "unwinding and naming": r" (unwind_user|unwind_kernel|kernel_names_unwind)\b",
    "storing": r" (capture_|window_stack|sqlite3)",
}


@contextmanager
def timing_bpf() -> Iterator[None]:
    """The kernel times every BPF program meanwhile, which adds a reading of the clock to each."""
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


def descriptors(pid: int, field: str) -> Iterator[str]:
    """What the kernel says of those that have the field."""
    for path in Path(f"/proc/{pid}/fdinfo").iterdir():
        with suppress(FileNotFoundError):
            if field in (info := path.read_text()):
                yield info


def program_totals(pid: int) -> tuple[Counter[str], Counter[str]]:
    """The nanoseconds and the runs of each BPF program, so far, within timing_bpf()."""
    ns, runs = Counter[str](), Counter[str]()
    for number in {info.split("prog_id:")[1].split()[0] for info in descriptors(pid, "prog_type:")}:
        program = json.loads(output_of(["bpftool", "--json", "prog", "show", "id", number]))
        ns[program["name"]] += program.get("run_time_ns", 0)
        runs[program["name"]] += program.get("run_cnt", 0)
    return ns, runs


def descendants(pid: int) -> Iterator[int]:
    for path in Path(f"/proc/{pid}/task").glob("*/children"):
        for child in map(int, path.read_text().split()):
            yield child
            yield from descendants(child)


def percent_of_cpus(used_seconds: float, seconds: float) -> float:
    return 100 * used_seconds / seconds / len(os.sched_getaffinity(0))


def sampled(
    pids: Iterable[int], unwinding: str, parts: dict[str, str], seconds: float
) -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as folder:
        data, processes = f"{folder}/perf.data", ",".join(map(str, pids))
        record = f"perf record -N -e cpu-clock -F {SAMPLE_HZ} --call-graph {unwinding}".split()
        record += ["-o", data, "-p", processes, "--", "sleep", str(seconds)]
        subprocess.run(record, check=True, capture_output=True)
        stacks = output_of(["perf", "script", "--no-inline", "-F", "ip,sym", "-i", data])
    for name, pattern in parts.items():
        count = sum(bool(re.search(pattern, stack)) for stack in stacks.split("\n\n"))
        yield Figure(f"  {name}", percent_of_cpus(count / SAMPLE_HZ, seconds), "%")


def breakdown(recorder_pid: int, seconds: float) -> Iterator[Figure]:
    """The workload is every other process that this one has started."""
    ns_before, runs_before = program_totals(recorder_pid)
    own_before = cpu_seconds(recorder_pid)
    with timing_bpf():
        time.sleep(seconds)
    own = percent_of_cpus(cpu_seconds(recorder_pid) - own_before, seconds)
    ns, runs = program_totals(recorder_pid)
    ns, runs = ns - ns_before, runs - runs_before

    yield Figure("share of all CPUs: wallprof itself", own, "%")
    yield from sampled([recorder_pid], "dwarf", OWN_PARTS, seconds)
    in_programs = percent_of_cpus(ns.total() / 1e9, seconds)
    yield Figure("share of all CPUs: its BPF programs", in_programs, "%")
    for name, total_ns in ns.most_common():
        if (share := percent_of_cpus(total_ns / 1e9, seconds)) >= LEAST_PERCENT:
            each = f"{runs[name] / seconds:,.0f}/s of {total_ns / runs[name]:,.0f} ns"
            yield Figure(f"  {name}, {each}", share, "%")
    workload = set(descendants(os.getpid())) - {recorder_pid}
    yield from sampled(workload, "fp", KERNEL_PARTS, seconds)
